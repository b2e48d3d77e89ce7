import contextlib
import subprocess
import sys
from dataclasses import replace

import pytest
from sqlalchemy import func, inspect, text

from rulestream.errors import OutageError, SetupError
from rulestream.mart import bulk
from rulestream.mart.database import Mart, revisions, write_lock
from rulestream.mart.tables import streams
from tests.mart.feed import rows
from tests.support.waiting import free_port

OPEN_ON_A_SIGN = """
import sys, alembic.command
from rulestream.mart.database import write_lock, Mart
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


def test_a_mart_from_a_later_release_is_rejected(mart, mart_url):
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
        with Mart(wrong.url) as mart, pytest.raises(kind, match="cannot use the mart at postgresql://") as rejection:
            mart.migrate()
        assert wrong.password not in str(rejection.value)


@pytest.mark.parametrize(
    ("name", "words"), [("notes.txt", "not a database"), ("no/such.db", "does not exist"), (".", "unable to open")]
)
def test_a_wrong_file_is_a_mistake(tmp_path, name, words):
    (tmp_path / "notes.txt").write_text("These are notes. " * 20)
    with pytest.raises(SetupError, match=words):
        Mart(f"sqlite:///{name}", tmp_path).migrate()


def test_a_loader_that_freezes_with_the_write_lock_loses_the_lock_and_its_batch(postgres):
    with Mart(postgres.create_database().url) as mart, contextlib.ExitStack() as frozen:
        frozen.enter_context(write_lock(mart)).execute(text("INSERT INTO offsets VALUES ('p', 't', 0, 1)"))
        with write_lock(mart, timeout=0.5) as connection:
            connection.execute(text("INSERT INTO offsets VALUES ('p', 't', 0, 2)"))
        with pytest.raises(OutageError, match="cannot use the mart"):
            frozen.close()
        assert rows(mart, "SELECT next_offset FROM offsets") == [(2,)]


def test_a_connection_that_is_lost_before_rows_are_appended_is_an_outage(postgres):
    database = postgres.create_database()
    with Mart(database.url) as mart, contextlib.ExitStack() as stack:
        connection = stack.enter_context(write_lock(mart))
        bulk.append(connection, streams, [(1, "p", "lost")])
        database.execute("SELECT pg_terminate_backend(%s, 60000)", [connection.scalar(func.pg_backend_pid())])
        with pytest.raises(OutageError, match="cannot use the mart"), stack:
            bulk.append(connection, streams, [(2, "p", "lost")])
        with write_lock(mart) as connection:
            bulk.append(connection, streams, [(1, "p", "a\0b\ud800\t\\N"), (2, "p", "")])
        assert rows(mart, "SELECT topic FROM streams ORDER BY id") == [("a\ufffdb\ufffd\t\\N",), ("",)]


def test_a_loader_that_is_busy_in_the_database_keeps_the_write_lock(postgres):
    with Mart(postgres.create_database().url) as mart, write_lock(mart) as busy:
        backend = busy.connection.driver_connection.pgconn
        backend.send_query(b"SELECT pg_sleep(60)")
        with pytest.raises(OutageError, match="other loaders have been writing"), write_lock(mart, timeout=0.2):
            pass
        busy.connection.driver_connection.cancel()
        assert b"canceling statement" in backend.get_result().error_message
        assert backend.get_result() is None
