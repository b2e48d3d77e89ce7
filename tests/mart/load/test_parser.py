import io
import json
from datetime import UTC, datetime

import fastavro
import pytest

from rulestream.codecs.registry import RegistrySettings
from rulestream.mart import tables
from rulestream.mart.read.counts import StatusCounts, records_in
from rulestream.mart.read.records import find_record
from rulestream.mart.read.selection import Selection
from rulestream.mart.read.violations import violations
from tests.mart.feed import RULES, UNAVAILABLE, Feed, Output, change, order
from tests.support.registry import framed

SECRET = "ada.lovelace"
FIELDS = {"channel": "string", "qty": "int32"}
NOTHING_SENSITIVE = "ruleset: orders\nstages: [{name: s, rules: [{name: any, test: 1 > 0}]}]\n"


def everything(feed):
    return repr([feed.sql(f"SELECT * FROM {name}") for name in tables.metadata.tables]).casefold()


def attribute_values(feed):
    """Of each key, in the order of the input."""
    query = "SELECT value FROM key_statuses LEFT JOIN segments ON segments.id = segment_id ORDER BY source_offset"
    return [value for (value,) in feed.sql(query)]


def as_connect(row, _):
    fields = [{"field": name, "type": kind, "optional": True} for name, kind in FIELDS.items()]
    return {"schema": {"type": "struct", "fields": fields}, "payload": row}


def as_avro(row, registry):
    fields = [{"name": name, "type": kind.removesuffix("32")} for name, kind in FIELDS.items()]
    schema, body = {"type": "record", "name": "Order", "fields": fields}, io.BytesIO()
    fastavro.schemaless_writer(body, schema, row)
    return framed(registry.register("raw-value", schema), body.getvalue())


@pytest.mark.parametrize("layout", ["nested", "flat"])
@pytest.mark.parametrize("encode", [lambda row, _: row, lambda row, _: change("c", row), as_connect, as_avro])
def test_every_format_and_layout_gives_the_same_violation(sqlite, tmp_path, registry, encode, layout):
    feed = Feed(sqlite, tmp_path, layout=layout, registry=RegistrySettings(url=registry.url), result_field="dq")
    feed.send(encode({"channel": "App", "qty": -2}, registry), "a")
    [found] = feed.ask(violations, Selection()).violations
    assert (found.key, found.rule, found.path, found.message) == ("a", "quantity", "$.qty", "-2 is too few")
    assert (found.attributes, found.version) == ({"channel": "app"}, feed.version)
    record = feed.ask(find_record, "orders", "raw", 0, 0)
    assert (json.loads(record.content), record.results[0].was) == ({"channel": "app", "qty": -2}, '"App"')
    feed.send(encode({"channel": "Web", "qty": 2}, registry), "a")
    assert feed.sql("SELECT value, invalid, total FROM invalid_now WHERE attribute = 'channel'") == [("web", 0, 1)]


@pytest.mark.parametrize(
    "key", [SECRET, f"user:{SECRET.upper()}", {"customer": {"email": SECRET}}, {"login": SECRET, "id": 1}]
)
def test_sensitive_values_reach_no_table(sqlite, tmp_path, key):
    attributes = {"email": "customer.email", "customer": "customer", "city": "customer.city"}
    feed = Feed(sqlite, tmp_path, settings={"attributes": attributes})
    feed.send(change("c", order(customer={"email": SECRET, "city": "Ely"})), key)
    feed.send(change("c", order(customer={"email": SECRET + "@example.com"})), SECRET + "@example.com")
    [found] = feed.ask(violations, Selection()).violations
    assert found.attributes == {"email": "***", "customer": '{"email":"***","city":"Ely"}', "city": "Ely"}
    assert "***" in found.key
    assert SECRET not in everything(feed)
    feed.send(None, key)
    assert SECRET not in everything(feed)
    assert feed.ask(records_in, Selection(current=True)) == StatusCounts(passed=1)


@pytest.mark.parametrize("results", ["all", "none"])
def test_a_key_is_masked_if_a_rule_has_overwritten_the_value_that_it_may_repeat(sqlite, tmp_path, results):
    hiding = RULES + "      - {name: hide, field: customer.email, set: sha256(_value)}\n"
    feed, email = Feed(sqlite, tmp_path, hiding, results=results), f"{SECRET}@example.com"
    for key, qty in ((email, 0), (email, 1), ("7", 1)):
        feed.send(order(id=7, qty=qty, customer={"email": email}), key)
    assert sorted(feed.sql("SELECT record_key FROM fact_current_status")) == [("***",), ("7",)]
    assert SECRET not in everything(feed)


def test_without_its_definition_a_record_is_counted_and_wholly_masked(sqlite, tmp_path, caplog):
    feed = Feed(sqlite, tmp_path)
    definition = feed.published.pop(feed.version)
    feed.send(order(customer={"email": SECRET}), "a")
    record = feed.ask(find_record, "orders", "raw", 0, 0)
    assert (record.key, record.attributes, record.content) == ("***", {"channel": "***"}, None)
    assert "was never published" in caplog.text

    Feed(sqlite, tmp_path).send(order(), "b")
    assert feed.ask(find_record, "orders", "raw", 0, 0).ruleset.content == definition


def test_content_can_be_left_out(sqlite, tmp_path):
    feed = Feed(sqlite, tmp_path, settings={"keep_content": False})
    feed.send(order(qty=0, street="1 Mill Lane"), "a")
    assert feed.ask(find_record, "orders", "raw", 0, 0).content is None
    assert "mill lane" not in everything(feed)


def test_an_attribute_takes_the_first_field_with_a_value_in_its_declared_type(sqlite, tmp_path):
    rules = RULES + "types:\n  day: {type: date, unit: days}\n"
    feed = Feed(sqlite, tmp_path, rules, settings={"attributes": {"day": ["placed", "day"], "absent": "a.b"}})
    feed.send(change("c", order(qty=0, day=19_000)))
    assert feed.ask(violations, Selection()).violations[0].attributes == {"day": "2022-01-08"}


@pytest.mark.parametrize("wrap", [lambda row: row, lambda row: change("u", row)], ids=["row", "envelope"])
def test_passing_records_that_look_alike_keep_their_own_attributes(sqlite, tmp_path, wrap):
    feed = Feed(sqlite, tmp_path, NOTHING_SENSITIVE, settings={"attributes": {"city": ["home.city", "city"]}})
    cases = [
        ({"home": {"city": "Ely", "number": 1}}, "Ely"),
        ({"home": {"city": "Ely", "number": 2}}, "Ely"),
        ({"home": {"city": "Rye", "number": 2}}, "Rye"),
        ({"home": "Ely"}, None),
        ({"home": ["Ely"], "city": "Rye"}, "Rye"),
        ({"home": {"city": {"city": "Ely"}}}, '{"city":"Ely"}'),
        ({"home": {"number": 1}, "city": "Ely"}, "Ely"),
        ({"home": {UNAVAILABLE: UNAVAILABLE}, "city": "Ely"}, None),
        ({"home": None, "city": 1.5}, "1.5"),
        ({}, None),
    ] * 2
    feed.load(*(feed.output(wrap(order(**fields)), f"k{number}") for number, (fields, _) in enumerate(cases)))
    assert attribute_values(feed) == [city for _, city in cases]


def test_the_same_bytes_are_another_attribute_under_another_schema_or_declared_type(sqlite, tmp_path):
    feed = Feed(sqlite, tmp_path, NOTHING_SENSITIVE, settings={"attributes": {"day": "day"}})
    for key, logical in (("a", {}), ("b", {"name": "org.apache.kafka.connect.data.Date"})):
        schema = {"type": "struct", "fields": [{"field": "day", "type": "int32", **logical}]}
        feed.send({"schema": schema, "payload": {"day": 19_000}}, key)
    feed.send(order(day=19_000), "c")
    feed.use(NOTHING_SENSITIVE + "types:\n  day: {type: date, unit: days}\n")
    feed.send(order(day=19_000), "d")
    assert attribute_values(feed) == ["19000", "2022-01-08"] * 2


def test_odd_texts_keys_and_times_do_not_stop_the_loader(feed):
    odd = 'a\0b\\u0000,"was":"x"\n💥'
    feed.load(
        feed.output(order(qty=odd, channel=odd.upper()), odd),
        feed.output(order(qty=0, channel="é" * 9000), b"\xff" * 9000),
        feed.output(order(qty=0), "", at=datetime(9999, 12, 31, 23, tzinfo=UTC)),
    )
    feed.send(order(qty=odd, channel=odd), odd)
    assert feed.ask(records_in, Selection(current=True)) == StatusCounts(failed=3)
    assert json.loads(feed.ask(find_record, "orders", "raw", 0, 0).content)["qty"] == odd
    assert max(len(each.key) for each in feed.ask(violations, Selection()).violations) == 201


@pytest.mark.parametrize("labels", [{}, {"rulestream.status": b"FAIL", "rulestream.source": b"a/b"}])
def test_what_is_no_output_counts_as_unreadable(sqlite, tmp_path, labels):
    feed = Feed(sqlite, tmp_path)
    values = [b"", b"\xff", b"[1]", b'{"a":1}', b'{"_quality":{"status":1}}', b"[" * 9000, b'{"after":{"after":3}}']
    feed.load(*(Output(value, b"k", 0, labels) for value in values), feed.output(order(), "k"))
    assert feed.ask(records_in, Selection()) == StatusCounts(passed=1, unreadable=len(values))


def test_a_key_is_masked_if_the_entries_that_would_show_an_overwrite_were_cut(sqlite, tmp_path):
    feed, email = Feed(sqlite, tmp_path), f"{SECRET}@example.com"
    feed.use(RULES + "      - {name: hide, field: customer.email, set: sha256(_value)}\n", results="none")
    feed.send(order(customer={"email": email}), email)
    assert feed.sql("SELECT record_key FROM fact_current_status") == [("***",)]


@pytest.mark.parametrize("text", [b',"message":0', b', "message": "spaced"'])
def test_a_result_whose_texts_cannot_be_split_off_is_unreadable(sqlite, tmp_path, text):
    feed = Feed(sqlite, tmp_path)
    good, bad = (feed.output(order(qty=0)) for _ in range(2))
    bad.data = bad.data.replace(b',"message":"0 is too few"', text)
    feed.load(good, bad)
    assert feed.ask(records_in, Selection()) == StatusCounts(failed=1, unreadable=1)
