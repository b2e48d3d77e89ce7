"""PostgreSQL, Debezium, Kafka, `rulestream run`, the JDBC sink and PostgreSQL again, set up as deploy/connect says."""

import json
from decimal import Decimal
from pathlib import Path

import pytest

from tests.support.cluster import unique
from tests.support.connect import Connect, source_variables
from tests.support.waiting import wait_until

DEPLOY = Path(__file__).parents[2] / "deploy" / "connect"
RESULT_COLUMNS = ["_quality_status", "_quality_ruleset", "_quality_version", "_quality_results"]

BEFORE_THE_SNAPSHOT = """
ALTER TABLE orders ALTER COLUMN notes SET STORAGE EXTERNAL;
INSERT INTO orders VALUES
  (1, 'N', 'a@example.com', 'app', 149.90, 1.0842, '2024-03-01', NULL, '2024-03-01 09:15:30.123456', false, 'door'),
  (2, 'C', 'b@example.com', 'web', 20.00, 1, '2024-02-29', '2024-03-02 14:30+02', '1969-12-31 23:59:59', true, NULL),
  (3, ' n', 'c@example.com', 'web', 1.28, 0.00671234567890123456789, '2024-03-03', NULL, NULL, true, repeat('x', 9000));
"""
CHANGES = r"""
INSERT INTO orders (id, status, email, total) VALUES (4, 'a', 'd@example.com', -42.50), (5, 'N', 'e@example.com', 1);
INSERT INTO orders (id, status, channel, notes) VALUES (6, 'N', NULL, E'Größe 注文 📦 "quoted" back\\slash\nline two');
INSERT INTO orders (id, status, email, total, ordered_on, shipped_at)
  VALUES (9007199254740993, 'C', 'f@example.com', 9999999999.99, '2024-03-08', '2024-03-07 23:59:59.999999+00');
UPDATE orders SET status = 'N' WHERE id = 2;
UPDATE orders SET paid = false WHERE id = 3;
UPDATE orders SET id = 11 WHERE id = 1;
DELETE FROM orders WHERE id = 5;
"""
ADDED_COLUMN = """
ALTER TABLE orders ADD COLUMN discount numeric(5, 2);
INSERT INTO orders (id, status, email, discount) VALUES (7, 'n', 'g@example.com', 12.50);
UPDATE orders SET discount = 0.05 WHERE id = 4;
"""
WITHOUT_THE_OLD_ROW = """
ALTER TABLE orders REPLICA IDENTITY DEFAULT;
UPDATE orders SET total = 2.56 WHERE id = 3;
"""
MENDED = {3: {"status": "N"}, 4: {"status": "A", "total": Decimal("42.50")}, 7: {"status": "N"}}


@pytest.mark.timeout(900)  # the first run fetches the connectors
def test_the_target_table_follows_the_source_with_values_mended(kafka, java, postgres, start, tmp_path):
    source, target = postgres.create_database(), postgres.create_database()
    name = copy_settings(tmp_path)
    for database in (source, target):
        database.execute((DEPLOY / "orders.sql").read_text())
    source.execute((DEPLOY / "source.sql").read_text() + BEFORE_THE_SNAPSHOT)

    with Connect(tmp_path / "connect", kafka.bootstrap, environment(source, target)) as connect:
        connect.add(json.loads((tmp_path / "source.json").read_text()))
        wait_until(lambda: connect.failures() or kafka.partitions(f"{name}.public.orders"), "the snapshot", 120)
        assert not connect.failures()
        service = start(
            "run", tmp_path / "rulestream.yaml", env={"KAFKA_BOOTSTRAP": kafka.bootstrap, "METRICS_PORT": "0"}
        )
        service.wait_until_ready()
        connect.add(json.loads((tmp_path / "sink.json").read_text()))

        def target_catches_up():
            expected = {key: row | MENDED.get(key, {}) for key, row in rows(source).items()}
            service.wait_for(lambda: data(target) == expected or connect.failures(), "the target to match", 120)
            assert not connect.failures()

        target_catches_up()
        for statements in (CHANGES, ADDED_COLUMN, WITHOUT_THE_OLD_ROW):
            source.execute(statements)
            target_catches_up()
        assert service.stop() == 0

    arrived = rows(target)
    assert {key: (row["_quality_status"], violations(row)) for key, row in arrived.items()} == {
        2: ("FAIL", ["closed-stays-closed"]),
        3: ("PASS", []),
        4: ("WARN", ["total-not-negative"]),
        6: ("WARN", ["email-present"]),
        7: ("PASS", []),
        11: ("PASS", []),
        9007199254740993: ("FAIL", ["shipped-after-ordered"]),
    }
    assert {row["_quality_ruleset"] for row in arrived.values()} == {"orders"}
    assert [entry["was"] for entry in json.loads(arrived[4]["_quality_results"])] == ['"a"', "-42.50"]
    assert json.loads(arrived[3]["_quality_results"])[-1]["reason"] == "unavailable"
    assert kafka.read(f"{name}.orders.validated.dead") == []


def copy_settings(folder):
    """As they are, but under a name of their own, since tests share the broker."""
    name = unique("shop").replace("-", "_")
    for path in DEPLOY.iterdir():
        (folder / path.name).write_text(path.read_text().replace("shop", name))
    return name


def environment(source, target):
    return {
        **source_variables(source),
        "TARGET_URL": f"jdbc:postgresql://{target.host}:{target.port}/{target.name}",
        "TARGET_USER": target.user,
        "TARGET_PASSWORD": target.password,
    }


def rows(database):
    return {row["id"]: row for row in database.execute("SELECT * FROM orders")}


def data(database):
    return {
        key: {column: value for column, value in row.items() if column not in RESULT_COLUMNS}
        for key, row in rows(database).items()
    }


def violations(row):
    return [entry["rule"] for entry in json.loads(row["_quality_results"]) if entry["status"] in ("WARN", "FAIL")]
