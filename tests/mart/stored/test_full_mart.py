"""What the first release left in a mart and in its topics, opened by today's commands. README.md says how."""

import json
import lzma
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx
import psycopg
import pytest
from confluent_kafka import Producer
from sqlalchemy import NullPool, create_engine, inspect, text

from tests.support.cluster import Cluster, Record

HERE = Path(__file__).parent
STORED = [json.loads(line) for line in lzma.decompress((HERE / "full.topics.jsonl.xz").read_bytes()).splitlines()]
IDLE = "--until-idle", 0.1
PAGES = {
    "/?period=7d": "Sales",
    "/violations?period=now": "quantity/positive",
    "/rules/orders/quantity/positive?period=now": "0 is too few",
    "/records/orders/raw/0/1": "0 is too few",
    # Its version's definition, which masks the phone number and no more, was only in the topic.
    "/records/orders/raw/0/91": "Centre",
    "/": "The share of keys that are invalid",
    "/findings": "the mean rose",
    "/rulesets": "channel-case",
    "/history/rules/orders.yaml": "steward",
    "/checks": "revenue",
    "/checks/runs/1": "FR",
    "/checks/history/revenue": "2024-02-10",
    "/profiles/feed": "total",
    "/profiles/feed/field?field=total": "mean",
    "/users": "steward",
}


def stored(topic):
    """A record's offset is its place among those of its partition."""
    lines = [line for line in STORED if line["topic"] == topic]
    return [Record(x["value"], x["key"], [*x["headers"].items()], x["partition"], x["timestamp"]) for x in lines]


@pytest.fixture
def broker(tmp_path, monkeypatch):
    """librdkafka's mock cluster, since the stored names and offsets need a broker to themselves."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [address] = [f"{each.host}:{each.port}" for each in host.list_topics(timeout=30).brokers.values()]
    for topic in ("raw", "good", "good.dead", "shop.rulesets", "shop.findings"):
        host.list_topics(topic, 30)
    monkeypatch.setenv("BROKER", address)
    monkeypatch.setenv("MART", "sqlite:///quality.db")
    monkeypatch.chdir(shutil.copytree(HERE / "shop", tmp_path / "shop"))
    yield Cluster(address)  # noqa: PT022 - the broker lives as long as `host`


def run_script(url, name):
    script = (HERE / name).read_text("utf-8")
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(script)
    else:
        with psycopg.connect(url) as connection:
            connection.execute(script)


def test_the_mart_opens_whole_and_all_its_writers_go_on(mart_url, broker, start, monkeypatch):
    monkeypatch.setenv("MART", mart_url)
    run_script(mart_url, f"full.{mart_url.partition(':')[0]}.sql")
    run_script("sqlite:///shop.db", "shop/shop.sql")
    engine = create_engine(mart_url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool)

    def rows(query):
        with engine.connect() as connection:
            return sorted(map(tuple, connection.execute(text(query))), key=repr)

    catalogue = inspect(engine)
    columns = {view: [each["name"] for each in catalogue.get_columns(view)] for view in catalogue.get_view_names()}
    queries = [f"SELECT {', '.join(names)} FROM {view}" for view, names in columns.items()]
    before = {query: rows(query) for query in queries}
    assert len(before) == 17
    assert all(before.values())
    assert rows("SELECT * FROM mart_version") == [("0005",)]

    url = start("console", "settings.yaml", "--port", 0).wait_for_log("serving the console")["url"]
    assert rows("SELECT * FROM mart_version") >= [("0006",)]
    assert {query: rows(query) for query in queries} == before

    for topic in ("good", "shop.rulesets", "shop.findings"):
        broker.publish(topic, stored(topic))
    loader, watcher = start("mart", "load", "settings.yaml", *IDLE), start("profile", "watch", "settings.yaml", *IDLE)
    checks = start("check", "run", "settings.yaml", "--param", "day=2024-02-13")
    assert (loader.wait(), watcher.wait(), checks.wait()) == (0, 0, 1)

    # Each record, window and day counts once, and the stored reference and models still judge.
    assert rows("SELECT sum(records) FROM fact_record_count") == [(120,)]
    assert rows("SELECT count(*) FROM fact_current_status") == [(70,)]
    windows = rows("SELECT window_number, records, deviates FROM fact_profile_window")
    assert windows == [(2, 20, False), (3, 20, True), (4, 20, False), (5, 20, False)]
    assert rows("SELECT count(DISTINCT definition_id) FROM fact_profile_window") == [(1,)]
    runs = rows("SELECT check_name, count(*), count(error) FROM fact_check_run GROUP BY 1")
    assert runs == [("mix", 2, 0), ("phones", 2, 0), ("revenue", 4, 0)]
    # Not revenue: a check's version covers its template's SQL, and that of `forecast` has changed since.
    assert rows("SELECT name FROM dim_definition WHERE name IN ('mix', 'phones')") == [("mix",), ("phones",)]

    with httpx.Client(base_url=url, trust_env=False, timeout=60) as browser:
        csrf = re.search(r'name="csrf" value="([^"]*)"', browser.get("/login").text)[1]
        login = browser.post("/login", data={"csrf": csrf, "name": "steward", "password": "correct horse battery"})
        assert login.status_code == 303
        pages = {page: browser.get(page) for page in PAGES}
    assert [page for page, word in PAGES.items() if not pages[page].is_success or word not in pages[page].text] == []
    assert "555-0191" not in pages["/records/orders/raw/0/91"].text


def test_run_publishes_the_definition_and_the_records_that_the_release_did(broker, start):
    broker.publish("raw", stored("raw"))
    assert start("run", "settings.yaml", *IDLE).wait() == 0
    [definition] = broker.read("shop.rulesets")
    assert (definition.key.decode(), definition.value.decode()) in [(x.key, x.value) for x in stored("shop.rulesets")]

    # The first 90 were checked by an earlier version of the rule set.
    for output, then in zip(broker.read("good")[90:], stored("good")[90:], strict=True):
        assert (output.key.decode(), output.value.decode()) == (then.key, then.value)
        assert {name: output.header(name) for name, _ in then.headers} == dict(then.headers)
