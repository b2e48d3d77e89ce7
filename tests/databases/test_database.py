from datetime import date

import pytest

from rulestream.databases.dialects import QueryError
from rulestream.errors import OutageError, SetupError
from tests.support.waiting import free_port

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) AS n FROM n"


def test_parameters_are_bound_and_quotes_and_comments_hold_none(database):
    query = "SELECT :word AS word, ' :text; 5%' AS \"a :b\", 7 % 4 AS rest /* :c; */; -- :d\n"
    assert list(database.rows(query, {"word": "'; --"})) == [{"word": "'; --", "a :b": " :text; 5%", "rest": 3}]


def test_a_date_parameter_finds_its_day(warehouse, database):
    warehouse.create("sales", "day date", [["2024-03-01"], ["2024-03-02"]])
    assert len(list(database.rows("SELECT * FROM sales WHERE day = :day", {"day": date(2024, 3, 2)}))) == 1


def test_more_rows_than_a_batch_all_arrive(database):
    query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500) SELECT i FROM n"
    assert sorted(row["i"] for row in database.rows(query)) == list(range(1, 2501))


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM sales",
        "SELECT 1; COMMIT; DELETE FROM sales; COMMIT",
        "WITH one AS (SELECT 1) DELETE FROM sales",
        "WITH gone AS (DELETE FROM sales RETURNING *) SELECT * FROM gone",
    ],
)
def test_nothing_can_be_written(warehouse, database, statement):
    warehouse.create("sales", "amount integer", [[1]])
    with pytest.raises(QueryError):
        list(database.rows(statement))
    assert list(database.rows("SELECT * FROM sales")) == [{"amount": 1}]


def test_a_function_cannot_write_either(postgres, databases):
    shop = postgres.create_database()
    shop.execute("CREATE SEQUENCE ids")
    with pytest.raises(QueryError, match="read-only transaction"):
        list(databases({"shop": shop.url}).named(None).rows("SELECT nextval('ids')"))


def test_an_endless_query_is_stopped_and_the_next_one_runs(warehouse, databases):
    hasty = databases({"shop": {"url": warehouse.url, "timeout": "300ms"}}).named("shop")
    with pytest.raises(QueryError, match=r"time-out of 0\.3 s"):
        list(hasty.rows(ENDLESS))
    warehouse.create("sales", "amount integer")  # a file that was still being read would be locked
    assert list(databases({"shop": warehouse.url}).named("shop").rows("SELECT * FROM sales")) == []


def test_a_query_is_checked_without_being_run(database):
    assert database.columns_of(ENDLESS + ";", {}) == ["n"]
    with pytest.raises(QueryError, match="nowhere"):
        database.columns_of("SELECT * FROM nowhere", {})


def test_the_catalogue_has_views_kinds_and_keys(warehouse, database):
    warehouse.create("customers", "id integer PRIMARY KEY")
    columns = (
        'customer integer REFERENCES customers(id), "Net %" decimal(9, 2), note varchar(9), paid boolean, day date'
    )
    warehouse.create("orders", columns)
    warehouse.execute("CREATE VIEW recent AS SELECT day FROM orders")
    assert [str(name) for name in database.tables()] == ["customers", "orders", "recent"]
    orders = database.table("ORDERS")
    boolean = "number" if warehouse.kind == "mariadb" else "boolean"
    assert [column.kind for column in orders.columns] == ["number", "number", "text", boolean, "time"]
    [key] = orders.foreign_keys
    assert (key.columns, str(key.parent), key.parent_columns) == (("customer",), "customers", ("id",))
    assert database.table("customers").primary_key == ("id",)
    with pytest.raises(SetupError, match="has no table order; did you mean orders"):
        database.table("order")
    with pytest.raises(SetupError, match="orders has no column notes; did you mean note"):
        orders.column("notes")


def test_odd_names_are_quoted(warehouse, database):
    warehouse.create('"a ""b"" :c"', '"50% :x; --" integer', [[4]])
    table = database.table('a "b" :c')
    query = f"SELECT {database.quoted(table.columns[0].name)} FROM {database.quoted(table.name)}"
    assert list(database.rows(query)) == list(database.rows(table.select())) == [{"50% :x; --": 4}]


@pytest.mark.parametrize("warehouse", ["postgresql", "duckdb"], indirect=True)
def test_other_schemas_are_listed_and_a_cast_may_follow_a_parameter(warehouse, database):
    warehouse.execute("CREATE SCHEMA sales")
    warehouse.create("sales.days", "day date", [["2024-03-01"]])
    query = f"SELECT * FROM {database.quoted(database.table('sales.days').name)} WHERE day = :day::date"
    assert list(database.rows(query, {"day": "2024-03-01"})) == [{"day": date(2024, 3, 1)}]


@pytest.mark.parametrize("warehouse", ["duckdb"], indirect=True)
def test_duckdb_reads_other_files_only_if_its_url_allows(warehouse, databases, tmp_path):
    (tmp_path / "sales.csv").write_text("amount\n4\n")
    query = f"SELECT * FROM read_csv('{tmp_path}/sales.csv')"
    with pytest.raises(QueryError, match="disabled"):
        list(databases({"shop": warehouse.url}).named("shop").rows(query))
    allowed = databases({"shop": warehouse.url + "?enable_external_access=true"}).named("shop")
    assert list(allowed.rows(query)) == [{"amount": 4}]


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_a_missing_file_is_not_created(databases, tmp_path, kind):
    with pytest.raises(OutageError, match=f"cannot reach the database shop .*{tmp_path}/absent.db"):
        databases({"shop": f"{kind}:///absent.db"}).named("shop").tables()
    assert not (tmp_path / "absent.db").exists()


def test_secrets_are_not_shown(databases):
    url = f"postgresql://me@127.0.0.1:{free_port()}/shop?sslpassword=second-secret&sslmode=disable"
    database = databases({"shop": {"url": url, "password": "first@secret"}}).named("shop")
    with pytest.raises(OutageError, match=r"me:\*\*\*@127.0.0.1.*sslmode=disable") as failure:
        database.tables()
    assert "secret" not in str(failure.value) + database.shown_url + repr(database)


@pytest.mark.parametrize(
    ("section", "name", "message"),
    [
        ({"shop": "shop.db"}, "shop", "write a URL such as"),
        ({"shop": {"url": "sqlite:///a", "timeout": 5}}, "shop", "such as"),
        ({"shop": {"url": "sqlite:///a", "timeot": "5s"}}, "shop", "unknown key timeot; did you mean timeout"),
        ({"shop": "sqlite:///a"}, "shops", "did you mean shop"),
        ({"a": "sqlite:///a", "b": "sqlite:///b"}, None, "say which database: a, b"),
        ({"shop": "nosuch://"}, "shop", "needs a driver for nosuch"),
    ],
)
def test_a_wrong_setting_is_named(databases, section, name, message):
    with pytest.raises(SetupError, match=message):
        databases(section).named(name).tables()


def test_a_query_with_an_order_and_a_limit_is_checked(database):
    assert database.columns_of("SELECT 1 AS n UNION SELECT 2 ORDER BY n LIMIT 1 -- one", {}) == ["n"]
