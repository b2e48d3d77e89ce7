"""MariaDB, Debezium, Kafka and `rulestream run`, with the connector that deploy/connect has for it."""

import json
from pathlib import Path

import pytest

from tests.support.cluster import unique
from tests.support.command import write_yaml
from tests.support.connect import Connect, source_variables
from tests.support.waiting import wait_until

CONNECTOR = Path(__file__).parents[2] / "deploy" / "connect" / "mariadb-source.json"
HOUR = 3_600_000_000

# Each column's type, a value in SQL, and what rules see of it.
COLUMNS = {
    "opens": ("time", "'09:30:00'", "_value == time('09:30:00')"),
    "longest": ("time(6)", "'838:59:59.999999'", "_value == hours(839) - minutes(0.000001) / 60"),
    "lowest": ("time", "'-838:59:59'", "_value == minutes(1) / 60 - hours(839)"),
    "just_negative": ("time(3)", "'-00:00:00.5'", "_value == minutes(-0.5) / 60"),
    "zero_date": ("date", "'0000-00-00'", "_value == null"),
    "zero_day": ("date", "'2024-03-00'", "_value == null"),
    "zero_required": ("datetime NOT NULL", "'0000-00-00 00:00:00'", "_value == timestamp('1970-01-01')"),
    "earliest": ("datetime", "'0001-01-01 00:00:00'", "_value == timestamp('0001-01-01')"),
    "latest": ("datetime(3)", "'9999-12-31 23:59:59.999'", "_value == timestamp('9999-12-31T23:59:59.999Z')"),
    "fine": ("datetime(6)", "'2024-03-01 09:15:30.123456'", "_value == timestamp('2024-03-01T09:15:30.123456Z')"),
    "zoned": ("timestamp(6) NULL", "'2024-03-01 09:15:30.5'", "_value == timestamp('2024-03-01T09:15:30.5Z')"),
    "built": ("year", "2155", "_value == 2155"),
    "one_bit": ("bit(1)", "1", "_value == true"),
    "many_bits": ("bit(12)", "2049", "_value == 2049"),
    "size": ("enum('s', 'm,l')", "'m,l'", "_value == 'm,l'"),
    "flags": ("set('x', 'y', 'z')", "'z,x'", "_value == 'x,z'"),
    "paid": ("tinyint(1)", "2", "_value == 2"),
    "small": ("tinyint unsigned", "255", "_value == 255"),
    "medium": ("int unsigned", "4294967295", "_value == 4294967295"),
    "large": ("bigint unsigned", "18446744073709551615", "_value == 18446744073709551615"),
    "price": ("decimal(12, 2)", "-42.50", "_value == -42.5"),
    "document": ("json", """'{"a": 1}'""", "parse_json(_value) != null"),
    "place": ("point", "point(1, 2)", "_value.y == 2"),
}
RULES = [
    {"name": "present", "field": "spent", "test": "spent != null"},
    {"name": "status-case", "field": "status", "set": "upper(status)"},
    {"name": "carry-over", "field": "carried", "when": "spent == hours(36)", "set": "-spent - hours(1)"},
    *({"name": name, "field": name, "test": test} for name, (_, _, test) in COLUMNS.items()),
]


def insert(key, spent):
    values = ", ".join(value for _, value, _ in COLUMNS.values())
    return f"INSERT INTO shifts VALUES ({key}, 'n', '{spent}', NULL, {values});"


@pytest.mark.timeout(900)  # the first run fetches the connector
def test_a_snapshot_and_changes_of_every_column_type_are_validated(kafka, java, mariadb, start, tmp_path):
    source, name = mariadb.create_database(), unique("shop").replace("-", "_")
    columns = ", ".join(f"{column} {of}" for column, (of, _, _) in COLUMNS.items())
    source.execute(f"CREATE TABLE shifts (id int PRIMARY KEY, status char(1), spent time, carried time, {columns})")
    source.execute(insert(1, "36:00:00"))
    table, env = f"{name}.{source.name}.shifts", source_variables(source) | {"KAFKA_BOOTSTRAP": kafka.bootstrap}

    with Connect(tmp_path / "connect", kafka.bootstrap, env, ["mariadb"]) as connect:
        connect.add(json.loads(CONNECTOR.read_text().replace("shop", name)))
        wait_until(lambda: connect.failures() or kafka.partitions(table), "the snapshot", 120)
        assert not connect.failures()
        service = start("run", write_settings(tmp_path, name, kafka, inputs=[table, name])).wait_until_ready()
        source.execute(f"""
            {insert(2, "08:00:00")} {insert(3, "36:00:00")}
            UPDATE shifts SET spent = '-100:00:00' WHERE id = 2;
            ALTER TABLE shifts ADD COLUMN note text;
            DELETE FROM shifts WHERE id = 3""")
        outputs = kafka.read(f"valid.{table}", at_least=6, seconds=120)
        wait_until(lambda: b"ADD COLUMN note" in kafka.read(f"valid.{name}", at_least=1)[-1].value, "the DDL")
        assert (connect.failures(), service.stop()) == ([], 0)

    changes = {(json.loads(each.key)["payload"]["id"], each.header("rulestream.op")): each for each in outputs}
    written = [(1, "snapshot"), (2, "insert"), (2, "update"), (3, "insert")]
    assert changes.keys() == {*written, (3, "delete"), (3, None)}
    assert (changes[3, "delete"].header("rulestream.status"), changes[3, None].value) == ("SKIP", None)
    rows = [changes[key].json["payload"]["after"] for key in written]
    for row in rows:
        assert [entry for entry in row["_quality"]["results"] if entry["status"] == "FAIL"] == []
        assert {entry["rule"] for entry in row["_quality"]["results"] if entry["status"] == "PASS"} >= COLUMNS.keys()
    assert [(row["status"], row["spent"], row["carried"]) for row in rows] == [
        ("N", 36 * HOUR, -37 * HOUR),
        ("N", 8 * HOUR, None),
        ("N", -100 * HOUR, None),
        ("N", 36 * HOUR, -37 * HOUR),
    ]
    assert untouched(outputs) == untouched(kafka.read(table))
    assert [each.value for each in kafka.read(f"valid.{name}")] == [each.value for each in kafka.read(name)]
    assert kafka.read(f"{name}.dead") == []


def untouched(records):
    rows = [each.json["payload"]["after"] for each in records if each.value]
    return [row and {column: row[column] for column in COLUMNS} for row in rows]


def write_settings(folder, name, kafka, inputs):
    write_yaml(folder / "rules.yaml", {"ruleset": "shifts", "stages": [{"name": "all", "rules": RULES}]})
    topics = {"input": inputs, "output": "valid.{topic}", "dead_letter": f"{name}.dead"}
    pipelines = [{"name": "shifts", "ruleset": "rules.yaml", "results": "all", **topics}]
    settings = {"name": name, "kafka": {"bootstrap.servers": kafka.bootstrap}, "http": {"port": 0}}
    return write_yaml(folder / "settings.yaml", settings | {"pipelines": pipelines})
