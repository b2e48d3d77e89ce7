"""Marked personal data through Debezium, Kafka, `run`, the alerter, the mart and the JDBC sink."""

import json

import pytest

from tests.alerts.support import SECRET
from tests.end_to_end.test_database_to_database import DEPLOY, environment
from tests.engine.test_protection import pseudonym, secret  # noqa: F401
from tests.support.apicurio import apicurio
from tests.support.command import rulestream
from tests.support.connect import AVRO_CONVERTER, Connect
from tests.support.receiver import Receiver
from tests.support.waiting import wait_until

MARKER = "zq7marked"
PIN = 73737373
FORMATS = ("json", "avro")

RULES = """\
ruleset: people
protect:
  email: {hmac: PSEUDONYM_KEY}
  card: {last: 4}
  iban: remove
  pin: {hmac: PSEUDONYM_KEY}
stages:
  - rules:
      - {name: card-case, field: card, set: lower(card)}
      - {name: iban, field: iban, test: is_iban(iban), severity: WARN, message: "{iban} of {email}, {_key}"}
      - {name: same-card, field: card, test: number(_before.card) > 0, severity: WARN}
      - {name: visits, field: visits, test: visits >= 0}
"""
TABLE = f"""
CREATE TABLE people (email text PRIMARY KEY, card text NOT NULL, iban text NOT NULL, pin int, visits int, notes text);
ALTER TABLE people REPLICA IDENTITY FULL;
CREATE PUBLICATION rulestream FOR TABLE people;
INSERT INTO people SELECT name || '@{MARKER}.example', 'X{MARKER}1111', '{MARKER}', NULL, 1
  FROM unnest(ARRAY['updated', 'deleted', 'renamed']) name;
"""
CHANGES = f"""
INSERT INTO people VALUES
  ('inserted@{MARKER}.example', '{MARKER}2222', '{MARKER}', NULL, 1, NULL),
  ('failed@{MARKER}.example', '{MARKER}', '{MARKER}', {PIN}, -1, NULL),
  ('dead@{MARKER}.example', '{MARKER}', '{MARKER}', NULL, 1, repeat('x', 30000));
UPDATE people SET visits = 2, card = '{MARKER}3333' WHERE email LIKE 'updated%';
UPDATE people SET email = 'new@{MARKER}.example' WHERE email LIKE 'renamed%';
DELETE FROM people WHERE email LIKE 'deleted%';
"""


def expected(**people):
    return {pseudonym(f"{name}@{MARKER}.example"): (card, None, visits) for name, (card, visits) in people.items()}


@pytest.mark.timeout(900)  # the first run fetches the connectors
def test_no_clear_value_is_in_anything_written_and_the_sink_still_follows(kafka, java, postgres, start, shop, tmp_path):
    source, target, mart = (postgres.create_database() for _ in range(3))
    source.execute(TABLE)
    shop.rules.write_text(RULES)
    inputs = {format_: f"{shop.name.replace('-', '_')}_{format_}.public.people" for format_ in FORMATS}
    connect = Connect(tmp_path / "connect", kafka.bootstrap, environment(source, target), ("postgres", "jdbc", "avro"))

    with apicurio(tmp_path) as registry, connect, Receiver() as receiver:
        shop.settings |= settings(shop.name, inputs, registry, mart, receiver)
        for format_, topic in inputs.items():
            prefix = topic.partition(".")[0]
            changed = {"slot.name": prefix, "topic.prefix": prefix, "table.include.list": "public.people"}
            connect.add(connector("source", format_, registry, changed | {"topic.creation.default.partitions": "1"}))
        wait_until(lambda: connect.failures() or all(map(kafka.partitions, inputs.values())), "the snapshots", 120)
        assert not connect.failures()
        service = start("run", shop.file)
        service.wait_until_ready()
        for format_ in FORMATS:
            changed = {"topics": f"{shop.name}.{format_}", "collection.name.format": f"people_{format_}"}
            connect.add(connector("sink", format_, registry, changed))

        def targets_become(rows):
            service.wait_for(lambda: connect.failures() or tables(target) == [rows] * 2, "the targets to match", 120)
            assert not connect.failures()

        first = ("**********1111", 1)
        targets_become(expected(updated=first, deleted=first, renamed=first))
        source.execute(CHANGES)
        targets_become(expected(updated=("*********3333", 2), inserted=("*********2222", 1), new=first))
        assert service.stop() == 0
        readers = [rulestream(*command, shop.file, "--until-idle", 0.5) for command in (["alert"], ["mart", "load"])]

    assert [done.returncode for done in readers] == [0, 0], readers
    ours = {topic: kafka.read(topic) for topic in kafka.admin.list_topics(timeout=30).topics if shop.name in topic}
    for format_, topic in inputs.items():
        assert MARKER in str(kafka.read(topic))
        assert [len(ours[f"{shop.name}.{format_}.{kind}"]) for kind in ("held", "dead")] == [1, 1]
        assert {alert["kind"] for alert in receiver.alerts if alert["pipeline"] == format_} == {"result", "dead_letter"}
    violated = mart.execute("SELECT DISTINCT rule FROM fact_violation JOIN dim_rule USING (rule_id)")
    assert {row["rule"] for row in violated} == {"iban", "same-card", "visits", "protect"}
    written = {
        **ours,
        "alerts": receiver.calls,
        "logs": [service.log, *readers],
        "mart": dump(mart),
        "target": dump(target),
    }
    assert [name for name, all_of_it in written.items() if MARKER in str(all_of_it) or str(PIN) in str(all_of_it)] == []


def settings(name, inputs, registry, mart, receiver):
    pipelines = [
        {
            "name": format_,
            "input": topic,
            "output": f"{name}.{format_}",
            "quarantine": f"{name}.{format_}.held",
            "ruleset": "orders.yaml",
            "layout": "flat",
            "limits": {"record_bytes": 20_000},
        }
        for format_, topic in inputs.items()
    ]
    route = {"name": "all", "to": "hook", "status": ["WARN", "FAIL"], "digest": "none"}
    return {
        "pipelines": pipelines,
        "registry": {"url": registry, "timeout_seconds": 30},
        "mart": {"url": mart.url, "attributes": {"email": "email"}},
        "alerts": {"channels": {"hook": {"type": "webhook", "url": receiver.url, "secret": SECRET}}, "routes": [route]},
    }


def connector(kind, format_, registry, changed):
    """As deploy/connect has it, but for what is `changed` and the format."""
    config = json.loads((DEPLOY / f"{kind}.json").read_text())["config"] | changed
    as_confluent = {"as-confluent": "true", "use-id": "contentId", "headers.enabled": "false", "auto-register": "true"}
    options = as_confluent | {"url": registry.replace("ccompat/v6", "registry/v2")}
    for part in ("key", "value") if format_ == "avro" else ():
        config[f"{part}.converter"] = AVRO_CONVERTER
        config |= {f"{part}.converter.apicurio.registry.{name}": value for name, value in options.items()}
        config["schema.name.adjustment.mode"] = "avro"
    return {"name": f"{kind}-{format_}", "config": config}


def dump(database):
    names = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return {row["tablename"]: database.execute(f'SELECT * FROM "{row["tablename"]}"') for row in names}


def tables(target):
    rows = dump(target).values()
    return [{row["email"]: (row["card"], row["iban"], row["visits"]) for row in table} for table in rows]
