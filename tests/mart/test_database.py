import subprocess
import sys
from dataclasses import replace

import pytest
from sqlalchemy import inspect, text

from rulestream.errors import OutageError, SetupError
from rulestream.mart.database import Mart
from rulestream.mart.schema import revisions
from tests.mart.feed import rows
from tests.support.waiting import free_port

OPEN_ON_A_SIGN = """
import sys, alembic.command
from rulestream.mart.database import Mart
from rulestream.mart.definitions import store_definition
mart = Mart(sys.argv[1])
print(flush=True)
input()
with mart.writing() as connection:
    print(store_definition(connection, "check", "nulls", "v1", {}))
"""


def test_processes_may_create_one_mart_at_the_same_moment(mart, mart_url):
    call = [sys.executable, "-c", OPEN_ON_A_SIGN, mart_url]
    processes = [subprocess.Popen(call, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
    ids = {(int(process.communicate()[0]),) for process in processes}
    assert list(ids) == rows(mart, "SELECT id FROM definitions")
    assert rows(mart, "SELECT * FROM mart_version") == [(revisions()[-1],)]


def test_a_mart_from_a_later_release_is_refused(mart, mart_url):
    with mart.writing() as connection:
        connection.execute(text("UPDATE mart_version SET version_num = '9999'"))
    with Mart(mart_url) as again, pytest.raises(SetupError, match=r"later release.*9999.*upgrade rulestream"):
        again.migrate()


def test_a_database_with_other_tables_of_our_names_is_left_as_it_was(mart):
    with mart.engine.begin() as connection:
        connection.execute(text("CREATE TABLE rules (n INTEGER)"))
    with pytest.raises(SetupError, match="a database of its own"):
        mart.migrate()
    assert inspect(mart.engine).get_table_names() == ["rules"]


def test_a_wrong_login_or_database_is_a_mistake_and_no_answer_is_an_outage(postgres):
    database = postgres.create_database()
    changes = [
        ({"password": "mistyped"}, SetupError),
        ({"name": "other"}, SetupError),
        ({"port": free_port()}, OutageError),
    ]
    for change, kind in changes:
        wrong = replace(database, **change)
        with Mart(wrong.url) as mart, pytest.raises(kind, match="cannot use the mart at postgresql://") as refusal:
            mart.migrate()
        assert wrong.password not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "words"), [("notes.txt", "not a database"), ("no/such.db", "does not exist"), (".", "unable to open")]
)
def test_a_wrong_file_is_a_mistake(tmp_path, name, words):
    (tmp_path / "notes.txt").write_text("These are notes. " * 20)
    with pytest.raises(SetupError, match=words):
        Mart(f"sqlite:///{name}", tmp_path).migrate()
