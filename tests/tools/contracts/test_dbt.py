import itertools
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import rulestream
from rulestream.tools.contracts.sql import as_expression
from tests.support import command
from tests.tools.contracts.support import FILES, broken_checks, imported, violations

GOOD = {"id": 1, "status": "paid", "priority": 2, "total": 3, "net": 2, "tax": 1, "paid_on": "2024-01-01"}


def model(write, test):
    return write("schema.yml", f"models: [{{name: t, columns: [{{name: a, tests: [{test}]}}]}}]")


def test_rows_break_the_rules_that_they_should(write):
    imported(FILES / "schema.yml")
    assert violations("orders", GOOD) == violations("orders", {"id": 1}) == {}
    assert violations("orders", GOOD | {"status": "lost", "paid_on": None}) == {"status-accepted": "WARN"}
    for rule, change in [
        ("id-required", {"id": None}),
        ("id-type", {"id": 1.5}),
        ("priority-accepted", {"priority": 3}),
        ("total-range", {"total": 0, "net": -1}),
        ("expression", {"tax": 2}),
        ("paid_on-required", {"paid_on": None}),
    ]:
        assert violations("orders", GOOD | change) == {rule: "FAIL"}
    assert violations("customers", {"id": 1, "country": "NO", "Post Code": "N-0150"}) == {}
    assert violations("customers", {"id": 1, "Post Code": " "}).keys() == {
        "country-accepted",
        "Post-Code-pattern",
        "Post-Code-not-empty",
    }
    assert violations("rates", {"code": "DEU", "rate": "1"}).keys() == {"code-max-length", "rate-type"}
    assert violations("old_orders", {"qty": 0}) == {"qty-check": "FAIL"}


def test_columns_that_are_added_are_numbers_in_a_csv_file(write):
    imported(model(write, "{dbt_utils.expression_is_true: {expression: '= b + c'}}"))
    write("t.csv", "a,b,c\n3.10,2.1,1\n")
    assert command.rulestream("validate", "out/t.yaml", "t.csv").returncode == 0


def test_the_checks_run(write):
    imported(FILES / "schema.yml")
    assert not broken_checks("""
        CREATE TABLE customers (id integer);
        CREATE TABLE adults (id integer, loaded timestamp);
        CREATE TABLE orders (id integer, customer_id integer, status text, priority integer, total real, paid_on date);
        INSERT INTO customers VALUES (1), (2);
        INSERT INTO adults VALUES (1, datetime('now'));
        INSERT INTO orders VALUES (1, 1, 'paid', 1, 10, '2024-01-01'), (2, 2, NULL, NULL, NULL, NULL);
    """)
    failing = (
        "id-unique customer_id-in-customers paid-by-adults priority-filled total-avg paid-if-like rounded row-count"
    )
    assert broken_checks("""
        INSERT INTO orders VALUES (2, 9, 'paid', NULL, 999.999, NULL), (4, 2, NULL, NULL, NULL, NULL);
        UPDATE adults SET loaded = datetime('now', '-13 hours');
    """) == {"adults-fresh": "WARN"} | {f"orders-{name}": "FAIL" for name in [*failing.split(), "one-open"]}


@pytest.mark.parametrize(
    ("test", "good", "bad"),
    [
        ("{unique: {where: a > 1}}", "(1), (1), (2)", "(2), (2)"),
        ("dbt_utils.at_least_one", "(NULL), (1)", "(NULL)"),
        ("dbt_utils.not_constant", "(1), (2)", "(1), (1), (NULL)"),
        (
            "{dbt_utils.recency: {field: a, datepart: hour, interval: 2}}",
            "(datetime('now', '-1 hours'))",
            "('2020-01-01')",
        ),
        ("{dbt_utils.equal_rowcount: {compare_model: ref('pair')}}", "(1), (2)", "(3)"),
        ("{dbt_utils.fewer_rows_than: {compare_model: ref('pair')}}", "(1)", "(1), (2)"),
        ("{dbt_utils.relationships_where: {to: ref('pair'), field: b, to_condition: b < 2}}", "(1), (NULL)", "(2)"),
        ("{dbt_utils.not_accepted_values: {values: [x], where: length(a) = 1}}", "('y'), (NULL)", "('x')"),
        ("{dbt_utils.accepted_range: {max_value: abs(-2)}}", "(2), (NULL)", "(3)"),
        (
            "{dbt_expectations.expect_compound_columns_to_be_unique: {column_list: [a]}}",
            "(NULL), (NULL), (1)",
            "(1), (1)",
        ),
    ],
)
def test_a_test_that_becomes_a_check(write, test, good, bad):
    imported(model(write, test))
    tables = "CREATE TABLE t (a); CREATE TABLE pair (b); INSERT INTO pair VALUES (1), (2)"
    assert not broken_checks(f"{tables}; INSERT INTO t VALUES {good}")
    assert list(broken_checks(f"DELETE FROM t; INSERT INTO t VALUES {bad}").values()) == ["FAIL"]


@pytest.mark.parametrize(
    "condition",
    [
        "a = b",
        "a <> b OR b IS NULL",
        "NOT a >= 1 and (b != -1 or A is not null)",
        'a not in (0, 1) OR "b" in (2)',
        "not (a + b * 2 < b)",
    ],
)
def test_a_sql_condition_means_the_same_as_a_rule(write, condition):
    expression = as_expression(condition, ["a", "b"])
    rules = rulestream.load(
        write("r.yaml", f"{{ruleset: r, stages: [{{rules: [{{name: r, test: '{expression}'}}]}}]}}")
    )
    with closing(sqlite3.connect(":memory:")) as database:
        for a, b in itertools.product([None, -1, 0, 1, 2], repeat=2):
            [(truth,)] = database.execute(f"SELECT {condition} FROM (SELECT ? AS a, ? AS b)", (a, b))
            [entry] = rules.apply({"a": a, "b": b})["_quality"]["results"]
            assert entry["status"] == {None: "SKIP", 0: "FAIL", 1: "PASS"}[truth]


@pytest.mark.parametrize(
    "condition", ["a / 2 = 1", "a = null", "a < b < 3", "a > current_date", "a - b > 1", "a in (1, null)", "f(a)", ""]
)
def test_other_sql_is_left_to_the_database(condition):
    assert as_expression(condition, []) is None


@pytest.mark.parametrize(
    ("test", "reason"),
    [
        ("my_own_test", "not one that import knows"),
        ("{not_null: {config: {error_if: '>10'}}}", "a test with error_if"),
        ("{not_null: {where: \"a > {{ var('x') }}\"}}", "only dbt can fill in"),
        ("{dbt_utils.at_least_one: {group_by_columns: [b]}}", "what group_by_columns does"),
        ("{accepted_values: {values: [01]}}", "put it in quotes"),
        ("{accepted_values: null, values: [x]}", "indent its arguments"),
    ],
)
def test_what_is_left_out_is_listed_and_the_rest_is_written(write, test, reason):
    assert reason in imported(model(write, f"{test}, unique"), status=1)
    assert violations("t", {"a": 1}, {"a": 1}) == {"a-unique": "FAIL"}


def test_a_column_that_is_compared_with_a_number_column_is_one_too(write):
    tests = [f"{{dbt_utils.expression_is_true: {{expression: {each}}}}}" for each in ("a >= b", "b = c", "c = d + e")]
    columns = """[{name: a, description: "{{ doc('a') }}", tests: [not_null]}]"""
    imported(write("schema.yml", f"models: [{{name: t, tests: [{', '.join(tests)}], columns: {columns}}}]"))
    assert "doc(" not in Path("out/t.yaml").read_text()
    write("t.csv", "a,b,c,d,e\n10,9.0,9,4,5\n")
    assert command.rulestream("validate", "out/t.yaml", "t.csv").returncode == 0
