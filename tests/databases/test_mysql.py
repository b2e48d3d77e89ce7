"""What is particular to MySQL and MariaDB, on a real MariaDB."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from rulestream.databases.dialects import QueryError
from tests.support.waiting import wait_until


@pytest.fixture
def shop(mariadb):
    return mariadb.create_database()


@pytest.fixture(params=["mysql", "mariadb", "mysql+pymysql"])
def open_shop(request, shop, databases):
    url = shop.url.replace("mariadb", request.param, 1)
    return lambda **settings: databases({"shop": {"url": url, **settings}}).named("shop")


def running(shop):
    return shop.execute(
        "SELECT id FROM information_schema.processlist WHERE info LIKE '%endless%' AND id != connection_id()"
    )


def test_a_query_that_times_out_is_stopped_on_the_server(shop, open_shop):
    with pytest.raises(QueryError, match="time-out"):
        list(open_shop(timeout="200ms").rows("SELECT sum(seq % 7) AS endless FROM seq_1_to_1000000000000"))
    assert running(shop) == []
    assert shop.execute("SHOW GLOBAL STATUS LIKE 'Max_statement_time_exceeded'")[0]["Value"] == "0"


def test_the_server_has_a_limit_of_its_own_for_a_client_that_dies(open_shop):
    assert list(open_shop(timeout="3s").rows("SELECT @@max_statement_time AS seconds")) == [{"seconds": 32}]


def test_rows_that_are_no_longer_wanted_are_not_read_to_their_end(shop, open_shop):
    rows = open_shop().rows("SELECT seq AS endless FROM seq_1_to_1000000000000")
    assert next(rows) == {"endless": 1}
    rows.close()
    wait_until(lambda: not running(shop), "the query to end")


@pytest.mark.parametrize("query", ["SELECT nextval(ids)", "SELECT empty_sales()"])
def test_a_function_cannot_write_even_to_a_table_without_transactions(shop, open_shop, query):
    shop.execute("""
        CREATE SEQUENCE ids;
        CREATE TABLE sales ENGINE = MyISAM SELECT 1 AS amount;
        CREATE FUNCTION empty_sales() RETURNS int DETERMINISTIC BEGIN DELETE FROM sales; RETURN 1; END""")
    with pytest.raises(QueryError, match=r"^Cannot execute statement in a READ ONLY transaction \(error 1792\)"):
        list(open_shop().rows(query))
    assert shop.execute("SELECT amount, nextval(ids) AS id FROM sales") == [{"amount": 1, "id": 1}]


@pytest.mark.parametrize("into", ["INTO OUTFILE '{}'", "into /* a */ dumpfile '{}'", "/*!50000INTO OUTFILE '{}' */"])
def test_a_query_cannot_write_a_file(open_shop, tmp_path, into):
    with pytest.raises(QueryError, match="cannot write a file"):
        list(open_shop().rows("SELECT 1 " + into.format(tmp_path / "out")))
    assert not (tmp_path / "out").exists()


def test_its_own_quotes_and_comments_hold_no_parameters(open_shop):
    query = "SELECT 'it\\'s :a;' AS said, # isn't :b;\n :word AS word"
    assert list(open_shop().rows(query, {"word": "\\' --"})) == [{"said": "it's :a;", "word": "\\' --"}]


def test_a_small_share_is_not_rounded_to_zero(open_shop):
    [row] = open_shop().rows("SELECT 100.0 * 1 / 1000000000 AS share")
    assert row["share"] > 0


def test_timestamps_and_parameters_are_in_the_given_zone(shop, open_shop):
    shop.execute("CREATE TABLE sales (sold timestamp); INSERT INTO sales VALUES ('2024-03-01 16:00:00')")
    query, moment = (
        "SELECT CAST(sold AS char) AS sold FROM sales WHERE sold = :at",
        datetime(2024, 3, 1, 16, tzinfo=UTC),
    )
    assert list(open_shop().rows(query, {"at": moment}, ZoneInfo("Asia/Tokyo"))) == [{"sold": "2024-03-02 01:00:00"}]
