import json
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
import trustme
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import Cluster
from cassandra.concurrent import execute_concurrent_with_args

from rulestream.errors import OutageError, SetupError
from rulestream.expr.values import UnreadableValue
from rulestream.profiles.sources.opening import SourceOptions, open_source
from tests.support.cassandra import PASSWORD, USER, cassandra
from tests.support.command import rulestream, write_yaml
from tests.support.waiting import free_port

ID = "5132b130-ae79-11e4-ab27-0800200c9a66"
COLUMNS = {
    "amount": ("decimal", "12345678901234567890123456789012.3400", Decimal("12345678901234567890123456789012.3400")),
    "big": ("varint", 10**30, 10**30),
    "single": ("float", 0.1, Decimal("0.1")),
    "moment": ("timestamp", "'9999-12-31 23:59:59.999Z'", datetime(9999, 12, 31, 23, 59, 59, 999000, UTC)),
    "never": ("timestamp", 2**63 - 1, UnreadableValue),
    "nothing": ("double", "NaN", UnreadableValue),
    "day": ("date", "'1950-02-28'", date(1950, 2, 28)),
    "clock": ("time", "'08:12:54.123456'", time(8, 12, 54, 123456)),
    "span": ("duration", "1mo2d3ns", "1mo2d3ns"),
    "id": ("timeuuid", ID, ID),
    "photo": ("blob", "0x00ff", b"\0\xff"),
    "host": ("inet", "'::1'", "::1"),
    "tags": ("set<text>", "{'b', 'a'}", ["a", "b"]),
    "pair": ("tuple<int, date>", "(1, null)", [1, None]),
    "near": ("vector<float, 2>", "[0.1, 2]", [Decimal("0.1"), Decimal("2.0")]),
    "prices": ("map<timestamp, decimal>", "{1: 1.50}", {"1970-01-01T00:00:00.001Z": Decimal("1.50")}),
    "cells": ("map<frozen<list<int>>, text>", "{[1, 2]: 'x'}", {"[1,2]": "x"}),
    "homes": (
        "list<frozen<home>>",
        """[{"Zip Code": '01234', class: 0}]""",
        [{"Zip Code": "01234", "class": datetime(1970, 1, 1, tzinfo=UTC)}],
    ),
    "empty": ("list<int>", "[]", None),
}
ORDERS = 2500


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cassandra")


@pytest.fixture(scope="module")
def server(java, folder):
    """Its host and port."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    with cassandra(folder, authority.issue_cert("127.0.0.1")) as port:
        with Cluster(["127.0.0.1"], port, auth_provider=PlainTextAuthProvider(USER, PASSWORD)) as cluster:
            fill(cluster.connect())
        yield f"127.0.0.1:{port}"


def fill(session):
    types = ", ".join(f"{name} {each[0]}" for name, each in COLUMNS.items())
    constants = ", ".join(str(each[1]) for each in COLUMNS.values())
    for statement in [
        """CREATE KEYSPACE "Shop" WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}""",
        'USE "Shop"',
        'CREATE TYPE home ("Zip Code" text, class timestamp)',
        f'CREATE TABLE "Table" ("a ""key""" int PRIMARY KEY, {types})',
        f'INSERT INTO "Table" ("a ""key""", {", ".join(COLUMNS)}) VALUES (1, {constants})',
        "CREATE TABLE orders (shop int, id int, total decimal, PRIMARY KEY (shop, id))",
        "CREATE ROLE reader WITH LOGIN = true AND PASSWORD = 's3@cret'",
        "GRANT SELECT ON orders TO reader",
    ]:
        session.execute(statement, timeout=120)
    insert = session.prepare("INSERT INTO orders (shop, id, total) VALUES (?, ?, ?)")
    execute_concurrent_with_args(session, insert, [(n % 7, n, Decimal(n % 50) / 4) for n in range(ORDERS)], 20)


def rows_at(url, table):
    source = open_source(url, SourceOptions(print))
    return list(source.rows(*source.tables([table])))


def test_values_are_exact_under_names_that_need_quotes(server):
    [row] = rows_at(f"cassandra://{USER}:{PASSWORD}@{server}/shop", "Shop.table")
    found = {name: UnreadableValue if type(value) is UnreadableValue else value for name, value in row.items()}
    expected = {'a "key"': 1} | {name: each[2] for name, each in COLUMNS.items()}
    assert repr(sorted(found.items())) == repr(sorted(expected.items()))


def test_every_page_is_read_over_tls(server, folder):
    rows = rows_at(f"cassandra://reader:s3%40cret@{server}/Shop?sslrootcert={folder}/ca.pem", "orders")
    assert sorted(row["id"] for row in rows) == list(range(ORDERS))


def test_the_commands_take_a_url_or_a_database_of_the_settings(server, tmp_path):
    database = {"url": f"cassandra://{USER}@{server}/Shop", "password": PASSWORD}
    settings, profile = write_yaml(tmp_path / "s.yaml", {"databases": {"shop": database}}), tmp_path / "p.json"
    learned = rulestream("profile", "learn", f"cassandra://{USER}:{PASSWORD}@{server}/Shop", "-o", profile)
    assert learned.returncode == 0, learned.stderr
    assert '"primary_key":["shop","id"]' in "".join(profile.read_text().split())
    compared = rulestream("profile", "compare", profile, "database:shop", "--config", settings, "--json")
    assert {name: table["records"] for name, table in json.loads(compared.stdout)["tables"].items()} == {
        "Table": 1,
        "orders": ORDERS,
    }
    assert "tables and views: 2" in rulestream("doctor", settings).stdout


@pytest.mark.parametrize(
    ("url", "table", "error", "message"),
    [
        ("reader:s3%40cret@{}/Shops", "orders", SetupError, "has no keyspace Shops; did you mean Shop"),
        ("reader:s3%40cret@{}/Shop", "order", SetupError, "has no table order; did you mean orders"),
        ("reader:s3%40cret@{}/Shop", "Table", SetupError, "no SELECT permission"),
        ("reader:secret@{}/Shop", "orders", SetupError, r"reader:\*\*\*@.*rejects the user or the password"),
        ("{}/Shop", "orders", SetupError, "needs a login"),
        ("reader:s3@cret@{}/Shop", "orders", SetupError, "%40"),
        ("reader:secret@{}", "orders", SetupError, "/KEYSPACE"),
        ("{}/Shop?ssl=1", "orders", SetupError, "no option ssl"),
        ("{}/Shop?sslrootcert=none.pem", "orders", SetupError, "none.pem is not a file of certificates"),
        ("{}/Shop?sslrootcert=system", "orders", OutageError, "certificate verify failed"),
        (f"reader:secret@127.0.0.1:{free_port()}/Shop", "orders", OutageError, "cannot reach.*refused"),
    ],
    ids=lambda each: each.partition("127.")[0] if isinstance(each, str) else "",
)
def test_errors_name_the_cause_and_not_the_password(server, url, table, error, message):
    with pytest.raises(error, match=message) as raised:
        rows_at(f"cassandra://{url.format(server)}", table)
    assert "cret" not in str(raised.value)


def test_without_the_driver_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "cassandra", None)
    monkeypatch.delitem(sys.modules, "rulestream.profiles.sources.cassandra", raising=False)
    with pytest.raises(SetupError, match=r"extra \[cassandra\]"):
        rows_at("cassandra://127.0.0.1/shop", "orders")
