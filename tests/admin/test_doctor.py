"""What needs no Kafka: the settings, the mart, databases and channels."""

import resource
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest

from rulestream.mart.database import Mart, revisions
from tests.admin.reports import Report
from tests.support.cluster import unique
from tests.support.command import COMMAND, rulestream, write_yaml
from tests.support.receiver import Receiver
from tests.support.shop import RULES
from tests.support.waiting import free_port

PIPELINE = {"name": "orders", "input": "raw", "output": "good", "ruleset": "orders.yaml"}
CHECKS = "checks:\n  - {name: count, sql: SELECT 1 AS value, bounds: [{min: 1}]}\n"


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "orders.yaml").write_text(RULES)
    return lambda **sections: write_yaml(tmp_path / "settings.yaml", {"name": "shop", **sections})


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


def test_a_line_for_each_thing_and_a_count(settings, tmp_path):
    execute(tmp_path / "shop.db", "CREATE TABLE orders (n)")
    (tmp_path / "checks").mkdir()
    (tmp_path / "checks" / "nightly.yaml").write_text(CHECKS)
    done = rulestream("doctor", settings(databases={"shop": "sqlite:///shop.db"}, console={"session": "1h"}))
    assert (done.returncode, done.stderr) == (0, "problems: 0, warnings: 0, ok: 5\n")
    subjects = [line.partition(":")[0] for line in done.stdout.splitlines()]
    assert subjects == [f"ok       {each}" for each in ("settings", "checks", "console", "mart", "database shop")]


@pytest.mark.parametrize("text", [None, "name: [", "name: shop\nkafak: {}", "name: shop\npipelines: [{name: a}]"])
def test_a_file_that_every_service_rejects_is_status_2(tmp_path, text):
    if text:
        (tmp_path / "settings.yaml").write_text(text)
    done = rulestream("doctor", tmp_path / "settings.yaml")
    assert (done.returncode, done.stdout, "settings.yaml" in done.stderr) == (2, "", True)


def test_every_server_that_is_down_is_reported_with_a_hint(settings):
    address = f"127.0.0.1:{free_port()}"
    file = settings(
        kafka={"bootstrap.servers": address},
        registry={"url": f"http://{address}"},
        pipelines=[PIPELINE, PIPELINE | {"name": "other", "ruleset": "absent.yaml"}],
        mart={"url": f"postgresql://user:hunter2@{address}/mart"},
        databases={"shop": f"postgresql://user:hunter2@{address}/shop", "file": "sqlite:///absent.db"},
        alerts={"channels": {"hook": {"type": "webhook", "url": f"http://{address}/hunter2"}}},
    )
    report = Report(file, 1)
    for subject in ("kafka", "registry", "mart", "database shop", "database file", "channel hook"):
        report.says("problem", subject, "; check ")
    report.says("problem", "pipeline other", "absent.yaml")
    report.says("ok", "pipeline orders")
    assert "hunter2" not in report.text
    assert not (file.parent / "absent.db").exists()


def test_monitors_bring_the_mart_into_the_report(settings):
    assert Report(settings(monitors={}), 0).subjects("ok") == {"settings", "monitors", "mart"}
    Report(settings(monitors={"timezone": "Mars"}), 1).says("problem", "monitors", "name a time zone")


def test_a_missing_secret_is_only_its_sections_problem(settings):
    with Receiver() as receiver:
        file = settings(
            kafka={"bootstrap.servers": "${UNSET_BROKERS}"},
            registry={"url": "${UNSET_REGISTRY}"},
            pipelines=[PIPELINE | {"format": "avro"}],
            databases={"shop": "${UNSET_DATABASE}"},
            mart={"url": "sqlite:///quality.db"},
            alerts={"channels": {"hook": {"type": "webhook", "url": receiver.url}}},
        )
        report = Report(file, 1)
    assert report.subjects("problem") == {"kafka", "registry", "databases"}
    assert report.subjects("ok") == {"settings", "pipeline orders", "mart", "channel hook"}
    report.says("problem", "kafka", "UNSET_BROKERS is not set")


def test_a_missing_extra_is_only_its_sections_problem(settings, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['sqlalchemy'] = None\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    report = Report(settings(pipelines=[PIPELINE], mart={"url": "sqlite:///quality.db"}), 1)
    report.says("problem", "mart", "extra [mart]")
    report.says("problem", "kafka", "add kafka:")
    report.says("ok", "pipeline orders")


def test_too_few_file_descriptors_are_a_problem(settings):
    pipelines = [PIPELINE | {"name": f"p{number}"} for number in range(20)]
    file = settings(kafka={"bootstrap.servers": f"127.0.0.1:{free_port()}"}, pipelines=pipelines)
    done = subprocess.run(
        [*COMMAND, "doctor", file],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)),
        capture_output=True,
        text=True,
    )
    assert "problem  file descriptors: these settings need 40 Kafka clients" in done.stdout


def test_a_registry_that_hides_its_subjects_is_a_problem(settings, registry):
    registry.register("raw-value", '"string"')
    registry.may_read = "nothing"
    Report(settings(registry={"url": registry.url, "username": "reader"}), 1).says("problem", "registry", "no subject")


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        (f"UPDATE mart_version SET version_num = '{revisions()[-2]}'", "warning", "will be migrated"),
        ("UPDATE mart_version SET version_num = '9999'", "problem", "later release"),
        ("DROP TABLE mart_version", "problem", "a database of its own"),
    ],
)
def test_a_mart_of_another_release_is_left_as_it_is(settings, tmp_path, change, status, words):
    with Mart("sqlite:///quality.db", tmp_path) as mart:
        mart.migrate()
    execute(tmp_path / "quality.db", change)
    execute(tmp_path / "quality.db", "PRAGMA journal_mode = DELETE")
    before = (tmp_path / "quality.db").read_bytes()
    Report(settings(mart={"url": "sqlite:///quality.db"}), int(status == "problem")).says(status, "mart", words)
    assert (tmp_path / "quality.db").read_bytes() == before


def test_the_privileges_on_a_mart_in_postgresql_are_checked(settings, postgres):
    database, user = postgres.create_database(), unique().replace("-", "_")
    database.execute(f"CREATE USER {user} PASSWORD 'throwaway'; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    Report(settings(mart={"url": database.url}), 0).says("ok", "mart", "will be set up")
    assert not database.execute("SELECT 1 FROM pg_tables WHERE schemaname = 'public'")
    file = settings(mart={"url": replace(database, user=user).url})
    Report(file, 1).says("problem", "mart", "CREATE on its schema")
    with Mart(database.url) as mart:
        mart.migrate()
    database.execute(f"GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA public TO {user}")
    report = Report(file, 1)
    report.says("problem", "mart", "UPDATE and DELETE on")
    report.says("problem", "mart", "USAGE on")
    database.execute(
        "; ".join(f"GRANT ALL ON ALL {each} IN SCHEMA public TO {user}" for each in ("TABLES", "SEQUENCES"))
    )
    Report(file, 0).says("ok", "mart", "up to date")
    database.execute(f"ALTER USER {user} SET default_transaction_read_only = on")
    Report(file, 1).says("problem", "mart", "read-only")
