import pyoxigraph
import pytest

from rulestream.profiles.catalogue import CatalogueEntry, catalogue
from rulestream.profiles.drift.detector import DriftOptions
from rulestream.profiles.learning import compare, learn
from rulestream.profiles.rdf import turtle
from rulestream.profiles.sources.opening import SourceOptions, open_source
from rulestream.profiles.storage import read_profile
from tests.support.command import rulestream, write_yaml
from tests.support.warehouse import KINDS, Warehouse


@pytest.fixture(params=KINDS)
def shop(request, tmp_path):
    shop = Warehouse(request.param, tmp_path, request)
    shop.create("customers", "id INTEGER PRIMARY KEY, born DATE", [(n, f"19{50 + n}-01-31") for n in range(40)])
    columns = "id INTEGER PRIMARY KEY, buyer INTEGER REFERENCES customers (id), total DOUBLE PRECISION"
    shop.create("orders", columns, [(n, n * 7 % 40, n * 37 % 100 + 0.5) for n in reversed(range(200))])
    shop.create("returns", "reason TEXT")
    return shop


def test_every_table_is_learned_with_its_keys_and_compared(shop):
    source = open_source(shop.url, SourceOptions(print))
    customers, orders, returns = profiles = learn(source, (), 100, frozenset())
    assert (orders.fields["id"].max, orders.fields["total"].mean, orders.fields["buyer"].role) == (99, 50, "identifier")
    assert (customers.fields["born"].min, returns.records, list(returns.fields)) == ("1950-01-31", 0, ["reason"])
    assert not compare(profiles, source, DriftOptions()).deviates

    shop.execute("UPDATE orders SET total = total * 100")
    report = compare(profiles, source, DriftOptions())
    assert [table.conformance < 1 for table in report.tables] == [False, True, False]

    store = pyoxigraph.Store()
    store.load(turtle(catalogue(map(CatalogueEntry, profiles))), pyoxigraph.RdfFormat.TURTLE)
    [answer] = store.query(
        """PREFIX rs: <urn:rulestream:catalogue:1#>
        SELECT ?table ?most WHERE {
          [ rs:name "buyer" ] rs:references ?key . [ rs:name ?table ] rs:field ?key . ?key rs:profile/rs:max ?most }"""
    )
    assert (answer["table"].value, answer["most"].value) == ("customers", "39")


@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
def test_one_table_of_a_database_in_the_settings(shop, tmp_path):
    config = write_yaml(tmp_path / "settings.yaml", {"name": "dq", "databases": {"main": shop.url}})
    file, source = tmp_path / "orders.json", ("database:main", "--table", "Orders", "--config", config)
    assert rulestream("profile", "learn", *source, "-o", file).returncode == 0
    profile = read_profile(file)
    assert (profile.source.name, profile.table, profile.records) == ("main", "orders", 200)
    assert rulestream("profile", "compare", file, *source).returncode == 0
