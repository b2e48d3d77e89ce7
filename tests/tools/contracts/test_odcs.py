import json

import pytest

from tests.support.command import rulestream
from tests.tools.contracts.support import FILES, broken_checks, imported, violations
from tests.tools.support import call

GOOD = {
    "id": 65535,
    "customer_id": 1,
    "status": "it's",
    "total": 1000,
    "placed": "2020-01-01T00:00:00Z",
    "due": "30.12.2030",
    "address": {"zip": "01234"},
    "lines": [{"qty": 1}],
}
VECTOR = {"dimensions": 2, "elementType": "float32", "normalized": True}


def contract(write, *properties, **table):
    schema = [{"name": "t", "properties": properties, **table}]
    return write("c.json", json.dumps({"kind": "DataContract", "apiVersion": "v3.0.2", "schema": schema}, indent=1))


def test_rows_break_the_rules_that_they_should(write):
    imported(FILES / "shop.odcs.yaml")
    assert violations("orders", GOOD) == violations("orders", {"id": 1, "customer_id": 1, "total": None}) == {}
    assert violations("orders", GOOD, GOOD) == {"id-unique": "FAIL"}
    assert violations("orders", GOOD | {"status": "lost"}) == {"status-valid": "WARN"}
    for rule, change in [
        ("id-format", {"id": 65536}),
        ("customer_id-required", {"customer_id": None}),
        ("customer_id-type", {"customer_id": "1"}),
        ("total-exclusive-minimum", {"total": 0}),
        ("total-multiple-of", {"total": 0.001}),
        ("placed-minimum", {"placed": "2020-01-01T00:00:00+01:00"}),
        ("placed-timezone", {"placed": "2021-01-01T00:00:00"}),
        ("due-maximum", {"due": "31.12.2030"}),
        ("address-zip-required", {"address": {}}),
        ("address-zip-pattern", {"address": {"zip": "012345"}}),
        ("lines-min-items", {"lines": []}),
        ("lines-each-qty-minimum", {"lines": [{"qty": 1}, {"qty": 0}]}),
    ]:
        assert violations("orders", GOOD | change) == {rule: "FAIL"}


def test_the_rules_read_a_csv_file_and_mask_what_is_classified(write):
    imported(FILES / "shop.odcs.yaml")
    write("customers.csv", "id,email\n1,jo@example.com\n")
    assert rulestream("validate", "out/customers.yaml", "customers.csv").returncode == 0
    assert "jo@" not in call("explain", "out/customers.yaml", "customers.csv")[1]


def test_an_enum_lets_null_through(write):
    imported(contract(write, {"name": "a", "enum": [{"value": 1, "label": "One"}, {"value": 2}]}))
    assert [violations("t", {"a": value}) for value in (2, None, 3)] == [{}, {}, {"a-enum": "FAIL"}]


@pytest.mark.parametrize(
    ("keys", "good", "bad", "rule"),
    [
        ({"logicalType": "date", "physicalType": "time"}, "07:00:00", "2024-01-01", "a-type"),
        ({"logicalType": "string", "physicalType": "varchar[2]"}, "ab", "abc", "a-max-length"),
        ({"physicalType": "char[2]"}, ["a", "b", "c"], "a", "a-type"),
        ({"logicalType": "object", "physicalType": "jsonb"}, {}, "a", "a-type"),
        ({"logicalType": "map", "map": {"value": {"logicalType": "integer"}}}, {"k": 1}, {"k": "1"}, "a-each-type"),
        (
            {"logicalType": "map", "map": {"value": {"properties": [{"name": "b", "required": True}]}}},
            {"k": {"b": 1}, "l": None},
            {"k": {}},
            "a-each-b-required",
        ),
        ({"logicalType": "vector", "logicalTypeOptions": VECTOR}, [0.6, 0.8], [1], "a-dimensions"),
        ({"logicalType": "vector", "logicalTypeOptions": VECTOR}, None, [1, 1], "a-normalized"),
    ],
)
def test_types_as_tools_and_later_versions_write_them(write, keys, good, bad, rule):
    imported(contract(write, {"name": "a", "semanticType": "measure", "synonyms": []} | keys, context="Notes."))
    assert (violations("t", {"a": good}), violations("t", {"a": bad})) == ({}, {rule: "FAIL"})


def test_a_service_level_as_a_duration_and_a_variable_in_a_name(write):
    write(
        "c.yaml",
        "{kind: DataContract, schema: [{name: t, physicalName: '${ENV}_t', properties: [{name: at}]}],"
        " slaProperties: [{property: freshness, value: P1DT30M, element: t.at}]}",
    )
    assert "variable is not filled in" in imported("c.yaml", status=1)
    assert not broken_checks("CREATE TABLE t (at timestamp); INSERT INTO t VALUES (datetime('now', '-1460 minutes'))")
    assert broken_checks("UPDATE t SET at = datetime('now', '-1480 minutes')") == {"t-at-fresh": "FAIL"}


def test_the_checks_run(write):
    imported(FILES / "shop.odcs.yaml")
    assert not broken_checks("""
        CREATE TABLE customers (id integer, email text);
        CREATE TABLE orders (id integer, customer_id integer, status text, total real, placed timestamp);
        INSERT INTO customers VALUES (1, NULL), (2, NULL);
        INSERT INTO orders VALUES (1, 1, 'open', 50, datetime('now')), (2, 1, 'open', 50, NULL), (3, 2, '', 50, NULL);
    """)
    assert broken_checks("""
        INSERT INTO orders VALUES (3, 9, NULL, 250, NULL);
        UPDATE orders SET placed = datetime('now', '-49 hours');
    """).keys() == {
        f"orders-{name}" for name in ("few-blanks", "mean", "id-unique", "customer_id-in-customers", "placed-fresh")
    }


@pytest.mark.parametrize("measured", [{"metric": "rowCount"}, {"type": "sql", "query": "select count(*) from {table}"}])
def test_each_operator_below_at_and_above_its_limit(write, measured):
    passing = {
        "mustBe": [2],
        "mustNotBe": [1, 3],
        "mustBeGreaterThan": [3],
        "mustBeGreaterOrEqualTo": [2, 3],
        "mustBeLessThan": [1],
        "mustBeLessOrEqualTo": [1, 2],
        "mustBeBetween": [2],
        "mustNotBeBetween": [1, 3],
    }
    imported(contract(write, quality=[measured | {"id": key, key: [1, 3] if "Betw" in key else 2} for key in passing]))
    for rows in (1, 2, 3):
        broken = broken_checks("CREATE TABLE IF NOT EXISTS t (a); INSERT INTO t VALUES (1)")
        assert broken == {f"t-{key}": "FAIL" for key in passing if rows not in passing[key]}


def test_odd_names_and_values_are_quoted_in_sql(write):
    listed = {"rule": "validValues", "validValues": ["it's :a", 5], "mustBeLessThan": 2, "severity": "warning"}
    pattern = {"id": "p", "metric": "invalidValues", "arguments": {"pattern": "^[a-z]$"}, "mustBe": 4}
    truth = {"id": "q", "type": "sql", "query": "SELECT count(${property}) > 3 FROM ${object}", "mustBe": True}
    imported(contract(write, {"name": 'a "b"', "quality": [listed | {"id": "v"}, pattern, truth]}, name="order"))
    table = """CREATE TABLE "order" ("a ""b\"\"\"); INSERT INTO "order" VALUES ('it''s :a'), (5), (NULL), ('x');"""
    assert broken_checks(table) == {"order-p": "FAIL", "order-q": "FAIL"}
    assert broken_checks("""INSERT INTO "order" VALUES ('xx'), ('yy')""") == {"order-v": "WARN"}


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"quality": [{"type": "text", "description": "Looks right."}]}, "written by hand"),
        ({"quality": [{"type": "custom", "engine": "soda", "implementation": "x"}]}, "only soda can run"),
        ({"quality": [{"metric": "nullValues", "mustBeLesThan": 5}]}, "did you mean mustBeLessThan"),
        ({"quality": [{"metric": "entropy", "mustBe": 0}]}, "not one of the standard's metrics"),
        ({"quality": [{"type": "sql", "query": "DELETE FROM t", "mustBe": 0}]}, "starts with SELECT"),
        ({"logicalType": "string", "logicalTypeOptions": {"pattern": "(?=a)"}}, "no lookaround"),
        ({"logicalType": "string", "logicalTypeOptions": {"minimum": 1}}, "not an option"),
        ({"logicalType": "date", "logicalTypeOptions": {"format": "yyyy-ww"}}, "nothing for Java's ww"),
        ({"relationships": [{"to": "other.yaml#/schema/a/properties/b"}]}, "in this contract"),
        ({"logicalType": "object", "physicalType": "Flag"}, "Flag may not be an object"),
        ({"logicalType": "map", "map": {"key": {"enum": [{"value": "k"}]}}}, "not its keys"),
        ({"requierd": True}, "did you mean required"),
        ({"unique": "yes"}, "should be true or false"),
    ],
)
def test_what_is_left_out_is_listed_and_the_rest_is_written(write, keys, reason):
    output = imported(contract(write, {"name": "a"} | keys, {"name": "b", "required": True}), status=1)
    assert reason in output
    assert "c.json:" in output
    assert violations("t", {}) == {"b-required": "FAIL"}
