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


SHOP = """
CREATE TABLE customers (id int PRIMARY KEY, name text);
CREATE TABLE orders (id int PRIMARY KEY, customer_id int, total numeric(10, 2));
CREATE TABLE order_lines (order_id int, line int, amount numeric(10, 2), PRIMARY KEY (order_id, line));
CREATE PUBLICATION rulestream FOR ALL TABLES;
INSERT INTO customers VALUES (0, 'in the snapshot');
"""
# Every 97th order has no customer, every 89th a wrong total, and every 83rd is missing. Half precede their customer.
TRANSACTIONS = """
DO $$ BEGIN FOR n IN 1..2000 LOOP
  INSERT INTO customers SELECT n, 'early' WHERE n % 97 > 0 AND n % 2 = 0;
  INSERT INTO orders SELECT n, n, 1.25 * (1 + n % 4) + CASE n % 89 WHEN 0 THEN 0.01 ELSE 0 END WHERE n % 83 > 0;
  INSERT INTO order_lines SELECT n, line, 1.25 FROM generate_series(0, n % 4) AS line;
  INSERT INTO customers SELECT n, 'late' WHERE n % 97 > 0 AND n % 2 = 1;
  COMMIT;
END LOOP; END $$
"""
REFERENCES = {
    "orders": """
ruleset: orders
lookups:
  customers: {topic: shop.public.customers, wait: 5s}
  lines: {topic: shop.public.order_lines, key: order_id, many: true, wait: 5s}
stages:
  - rules:
      - {name: customer-exists, test: "lookup('customers', customer_id) != null"}
      - {name: total-adds-up, test: "total == sum(line.amount for line in lookup('lines', id))"}
""",
    "order_lines": """
ruleset: order-lines
lookups:
  orders: {topic: shop.public.orders, wait: 5s}
stages:
  - rules:
      - {name: order-exists, test: "lookup('orders', order_id) != null"}
""",
}

pytestmark = pytest.mark.timeout(900)  # the first run fetches the connectors


@pytest.fixture(scope="module")
def source(postgres):
    return postgres.create_database()


@pytest.fixture(scope="module")
def target(postgres):
    return postgres.create_database()


@pytest.fixture(scope="module")
def connect(kafka, java, source, target, tmp_path_factory):
    with Connect(tmp_path_factory.mktemp("connect"), kafka.bootstrap, environment(source, target)) as worker:
        yield worker


def test_the_target_table_follows_the_source_with_values_mended(kafka, connect, source, target, start, tmp_path):
    name = copy_settings(tmp_path)
    for database in (source, target):
        database.execute((DEPLOY / "orders.sql").read_text())
    source.execute((DEPLOY / "source.sql").read_text() + BEFORE_THE_SNAPSHOT)

    connect.add(json.loads((tmp_path / "source.json").read_text()))
    wait_until(lambda: connect.failures() or kafka.partitions(f"{name}.public.orders"), "the snapshot", 120)
    assert not connect.failures()
    service = start("run", tmp_path / "rulestream.yaml", env={"KAFKA_BOOTSTRAP": kafka.bootstrap, "METRICS_PORT": "0"})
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


def test_references_between_tables_give_no_false_orphan_and_no_false_total(shop, connect, postgres, start):
    kafka, database, name = shop.kafka, postgres.create_database(), copy_settings(shop.folder)
    database.execute(SHOP)
    topics = {table: f"{name}.public.{table}" for table in ("customers", *REFERENCES)}
    for topic in topics.values():
        kafka.create_topic(topic, 3, {"cleanup.policy": "compact"})
    connector = json.loads((shop.folder / "source.json").read_text())
    connector["config"] |= {"database.dbname": database.name, "table.include.list": r"public\..*"}
    connect.add(connector)
    (shop.folder / "rules").mkdir()
    for table, rules in REFERENCES.items():
        (shop.folder / "rules" / f"{table}.yaml").write_text(rules.replace("shop", name))
    shop.pipeline |= {"input": [*topics.values()], "output": "ok.{topic}", "ruleset": "rules/{table}.yaml"}
    shop.pipeline["layout"] = "flat"
    service = start("run", shop.file).wait_until_ready()
    kafka.read(topics["customers"], at_least=1, seconds=120)

    database.execute(TRANSACTIONS)

    def verdicts(table, key):
        [counted] = database.execute(f"SELECT count(*) FROM {table}")
        outputs = [each.json["payload"]["after"] for each in kafka.read(f"ok.{topics[table]}", counted["count"], 120)]
        return sorted((row[key], violations(row)) for row in outputs)

    planted = {"customer-exists": 97, "total-adds-up": 89}
    assert verdicts("orders", "id") == [
        (n, [rule for rule, every in planted.items() if n % every == 0]) for n in range(1, 2001) if n % 83
    ]
    assert verdicts("order_lines", "order_id") == [
        (n, [] if n % 83 else ["order-exists"]) for n in range(1, 2001) for _ in range(1 + n % 4)
    ]
    assert service.stop() == 0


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
