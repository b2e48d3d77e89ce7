"""`protect` on the values of records, in every format."""

import hmac
import json
import random
from datetime import date

import pytest

import rulestream
from rulestream.codecs.options import RecordOptions
from rulestream.errors import SetupError
from rulestream.expr.paths import DESCENT, format_path, path_of, value_at
from rulestream.results.definition import RuleSetDefinition
from tests.codecs.avro.random_avro import RandomAvro
from tests.codecs.avro.test_readers import comparable, places
from tests.engine.support import (
    PLACEHOLDER,
    avro_envelope,
    client_of,
    compact,
    connect,
    consume,
    decode,
    encode,
    envelope,
    loads,
    publish,
    record,
    schema_of,
    struct,
)
from tests.rules.support import shorthand
from tests.support.command import rulestream as command
from tests.support.engine import OneAtATime
from tests.support.registry import Registry
from tests.tools.support import call, ruleset, ruleset_text, unsaved

HEAD = "protect: {email: {hmac: PSEUDONYM_KEY}, card: {last: 4}, iban: remove}"
VALID = "- {name: valid, field: email, test: is_email(email) and len(card) == 16}"
CLEAR = {"id": 1, "email": "jo@example.com", "card": "4111111111111111", "iban": "DE89370400440532013000"}
OLD = CLEAR | {"email": "old@example.com"}
COLUMNS = {"id": "long", "email": "string", "card": "string", "iban": "string"}
ROW = struct(
    {name: {"type": {"long": "int64"}.get(of, of), "optional": False} for name, of in COLUMNS.items()},
    "shop.public.orders.Value",
    optional=True,
)
SOURCE = struct({"table": "string"})
CHANGE = struct({"before": ROW, "after": ROW, "source": SOURCE, "op": "string"}, "shop.public.orders.Envelope")


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("PSEUDONYM_KEY", "k")


@pytest.fixture(scope="module")
def registry():
    with Registry() as without_compatibility_checks:
        yield without_compatibility_checks


def pseudonym(text):
    return hmac.new(b"k", text.encode(), "sha256").hexdigest()


def protected(row):
    return row and row | {"email": pseudonym(row["email"]), "card": "************1111", "iban": None}


def engine(head=HEAD, rules=VALID, registry=None, **options):
    return OneAtATime(ruleset(rules, head), RecordOptions(**options), registry and client_of(registry))


def run(row, head, rules="[]", **options):
    output = loads(engine(head, rules, **options).process(compact(row))[0])
    return output, [shorthand(entry) for entry in output.pop("_quality")["results"]]


def through(format_, change, registry, rules=VALID, head=HEAD):
    one = engine(head, rules, registry)
    match format_:
        case "json":
            return loads(one.process(json.dumps(change, indent=1).encode())[0])
        case "connect":
            return loads(one.process(connect(CHANGE, change))[0])["payload"]
        case "avro":
            return consume(registry, one.process(publish(registry, avro_envelope(COLUMNS), change), output="out")[0])
        case "rows":
            return loads(one.process_row(change)[0])
    [processed] = one.process_block(schema := avro_envelope(COLUMNS), encode(schema, change), 1)
    return loads(processed.value)


every_format = pytest.mark.parametrize("format_", ["json", "connect", "avro", "rows", "avro file"])


@every_format
@pytest.mark.parametrize(
    ("op", "before", "after"),
    [("c", None, CLEAR), ("u", OLD, CLEAR), ("d", OLD, None), ("c", OLD, CLEAR), ("x", OLD, CLEAR)],
)
def test_every_row_of_a_change_is_protected(format_, op, before, after, registry):
    output = through(format_, envelope(after, op, before), registry)
    result = (output["after"] or {}).pop("_quality", None)
    (output["before"] or {}).pop("_quality", None)
    assert (output["before"], output["after"]) == (protected(before), protected(after))
    assert (result and result["status"]) == ("PASS" if op in "cu" else None)


@every_format
def test_unavailable_values_stay_in_both_rows(format_, registry):
    row = CLEAR | {"email": PLACEHOLDER, "iban": PLACEHOLDER}
    rules = "- {name: same, test: email == _before.email}\n- {name: seen, test: \"_before.card == '4111111111111111'\"}"
    output = through(format_, envelope(row, "u", row), registry, rules)
    assert [entry["status"] for entry in output["after"]["_quality"]["results"]] == ["SKIP", "PASS"]
    for side in ("before", "after"):
        assert output[side].items() >= (row | {"card": "************1111"}).items()


def test_a_flattened_delete_is_protected(registry):
    deleted, columns = CLEAR | {"__deleted": "true"}, COLUMNS | {"__deleted": "string"}
    one = engine(registry=registry)
    assert loads(one.process(compact(deleted))[0]) == loads(one.process_row(deleted)[0]) == protected(deleted)
    flat = ROW | {"fields": [*ROW["fields"], {"type": "string", "field": "__deleted"}]}
    assert loads(one.process(connect(flat, deleted))[0])["payload"] == protected(deleted)
    output = one.process(publish(registry, record(columns), deleted), output="flat")[0]
    assert consume(registry, output) == protected(deleted) | {"_quality": None}


def test_other_values_keep_their_text():
    row = b'{"n":1.10,"m":1e5,"iban":"DE89"}'
    output = engine().process(b'{"before":%b,"after":null,"source":{},"op":"d","ts_ms":1E3}' % row)[0]
    assert output == b'{"before":{"n":1.10,"m":1e5,"iban":null},"after":null,"source":{},"op":"d","ts_ms":1E3}'


def test_only_what_may_become_null_is_made_nullable(registry):
    head = HEAD.replace("iban: remove", "iban: remove, id: {last: 1}")
    one = engine(head, registry=registry)
    for side in loads(one.process(connect(CHANGE, envelope(CLEAR)))[0])["schema"]["fields"][:2]:
        assert [each["optional"] for each in side["fields"][:4]] == [True, False, False, True]
    schema = record(COLUMNS)
    schema["fields"][0]["default"] = 0
    output = one.process(publish(registry, schema, CLEAR), output="nullable")[0]
    assert schema_of(registry, output)["fields"][:4] == [
        {"name": "id", "type": ["long", "null"], "default": 0},
        {"name": "email", "type": "string"},
        {"name": "card", "type": "string"},
        {"name": "iban", "type": ["null", "string"], "default": None},
    ]


def test_a_text_that_its_field_cannot_hold_becomes_null(registry):
    schema = record({"email": {"type": "enum", "name": "Email", "symbols": ["JO"]}})
    output = consume(
        registry,
        engine(rules="[]", registry=registry).process(publish(registry, schema, {"email": "JO"}), output="enum")[0],
    )
    assert (output["email"], output["_quality"]["status"]) == (None, "FAIL")
    assert "cannot hold what hmac gives" in output["_quality"]["results"][0]["error"]


def test_any_place_in_any_avro_schema_can_be_protected(registry):
    """Named types are shared, so a field that becomes nullable is encoded anew at places that stay in clear too."""
    replaced, client = 0, client_of(registry)
    for seed in range(60):
        avro = RandomAvro(chance := random.Random(seed))
        expected = decode(avro.schema, data := avro.datum(avro.schema))
        path, removes = path_of(chance.choice(list(places(expected)))), chance.random() < 0.5
        searched = (DESCENT, path[-1]) if isinstance(path[-1], str) and chance.random() < 0.4 else None
        head = json.dumps({format_path(searched or path): "remove" if removes else {"last": 0}})
        one = OneAtATime(ruleset("[]", f"protect: {head}"), RecordOptions(envelope="none"), client)
        output = consume(registry, one.process(publish(registry, avro.schema, data), output=f"random-{seed}")[0])
        del output["_quality"]
        for place in [at for at in places(expected) if path_of(at) == path or (searched and at[-1] == path[-1])]:
            if (clear := value_at(expected, place)) is None:
                continue
            got = value_at(output, place)
            assert got is None or (not removes and got == "*" * len(clear)), seed
            value_at(expected, place[:-1])[place[-1]] = got
            replaced += 1
        assert comparable(output) == comparable(expected), seed
    assert replaced > 40


@pytest.mark.parametrize(
    ("path", "row", "expected"),
    [
        ("a", {"a": None}, {"a": None}),
        ("a", {}, {}),
        ("a", {"a": "xy"}, {"a": "*y"}),
        ("a", {"a": "x"}, {"a": "*"}),
        ("a[*].b", {"a": [{"b": "xy", "c": "xy"}, None]}, {"a": [{"b": "*y", "c": "xy"}, None]}),
        ("a.b", {"a": [[{"b": "xy"}]]}, {"a": [[{"b": "*y"}]]}),
        ("a[*].b", {"a": {"b": "xy"}}, {"a": {"b": "*y"}}),
        ("a[*]", {"a": "xy"}, {"a": "*y"}),
        ("a[*]", {"a": ["xy", "z"]}, {"a": ["*y", "*"]}),
        ("a.*", {"a": {"p": "xy", "q": "z"}, "p": "xy"}, {"a": {"p": "*y", "q": "*"}, "p": "xy"}),
        ("$..b", {"b": "xy", "a": [{"c": {"b": "xy"}}], "c": "xy"}, {"b": "*y", "a": [{"c": {"b": "*y"}}], "c": "xy"}),
    ],
)
def test_paths(path, row, expected):
    assert run(row, f"protect: {{'{path}': {{last: 1}}}}") == (expected, [])


@pytest.mark.parametrize("path", ["$..email", "people.*.email", "people..email"])
def test_wildcards_reach_into_avros_maps_and_records_that_hold_themselves(path, registry):
    person = record({"email": "string", "boss": ["null", "Person"]}, "Person")
    schema = record({"people": {"type": "map", "values": person}})
    row = {"people": {"jo": {"email": "a", "boss": {"email": "b", "boss": None}}}}
    output = engine(f"protect: {{'{path}': remove}}", "[]", registry).process(
        publish(registry, schema, row), output=path[:1]
    )[0]
    boss = {"email": None if ".." in path else "b", "boss": None}
    assert consume(registry, output)["people"] == {"jo": {"email": None, "boss": boss}}


@pytest.mark.parametrize("value", [4111111111111111, ["4111111111111111"], {"pan": "4111111111111111"}, True])
def test_what_is_not_text_becomes_null_with_an_error(value):
    output = loads(engine(rules="[]").process(compact(envelope({"card": value}, "u", {"card": value})))[0])
    assert "4111" not in str(output)
    assert [shorthand(entry) for entry in output["after"]["_quality"]["results"]] == ["protect $.card FAIL error"]
    assert (output["before"], output["after"]["_quality"]["status"]) == ({"card": None}, "FAIL")


def test_the_strongest_of_several_protections_counts_once():
    head = "protect: {'$..a': {last: 3}, a: {hmac: PSEUDONYM_KEY}, b.a: remove, c.a: {last: 1}}"
    row = {"a": "wxyz", "b": {"a": "wxyz"}, "c": {"a": "wxyz"}}
    assert run(row, head)[0] == {"a": pseudonym("wxyz"), "b": {"a": None}, "c": {"a": "***z"}}


def test_it_follows_the_rules_and_a_stop_and_results_show_nothing():
    rules = """
    - {name: case, field: email, set: lower(email)}
    - {name: inner, field: iban.bank, set: {value: X}}
    - {name: number, field: card, test: "number(card + 'x') > 0"}
    - {name: known, field: email, test: false, message: "{email} is unknown"}
    """
    text = ruleset_text(rules, HEAD).replace("rules:", "stop_on: FAIL\n    rules:")
    text = text.replace("protect:", "  - {name: later, rules: [{name: never}]}\nprotect:")
    output = loads(OneAtATime(unsaved(text)).process(compact(CLEAR | {"email": "JO@example.com", "iban": {}}))[0])
    result = output.pop("_quality")
    assert output == protected(CLEAR)
    assert [entry["status"] for entry in result["results"]] == ["PASS", "PASS", "FAIL", "FAIL", "SKIP"]
    assert not any(clear in str(result) for clear in ("example", "4111"))


def test_the_python_api(tmp_path):
    (file := tmp_path / "rules.yaml").write_text(ruleset_text(VALID, HEAD))
    row = CLEAR | {"day": date(2024, 1, 1)}
    change = envelope(dict(row), "u", dict(row))
    output = rulestream.load(file).apply(change)
    assert output["after"].pop("_quality")["status"] == "PASS"
    assert (output["before"], output["after"], change["before"]) == (protected(row), protected(row), row)


def test_the_tools_show_no_clear_value(tmp_path):
    (new := tmp_path / "new.yaml").write_text(ruleset_text(VALID, HEAD))
    (old := tmp_path / "old.yaml").write_text(ruleset_text(VALID))
    (rows := tmp_path / "rows.jsonl").write_bytes(compact(CLEAR | {"card": 4111111111111111}) + b"\n")
    explained, compared = call("explain", new, rows)[1], call("diff", old, new, rows)[1]
    assert "error: last needs text, but its kind is number" in explained
    assert "protect  $.iban\n          removed" in explained
    assert "protect" in compared
    rows.write_bytes(compact(CLEAR)[:-1] + b"\n")
    done = command("validate", new, rows, "--rejects", tmp_path / "rejects")
    assert loads((tmp_path / "rejects").read_text()).keys() == {"format", "file", "line", "error"}
    assert not any(clear in explained + compared + done.stderr for clear in ("example", "4111", "DE89"))


def test_the_definition_has_the_paths_as_sensitive_and_nothing_of_the_key(monkeypatch):
    monkeypatch.setenv("PSEUDONYM_KEY", "s3cr3t")
    one, other = ruleset(VALID, HEAD), ruleset(VALID, HEAD.replace("4", "5"))
    assert one.version != other.version
    assert "s3cr3t" not in json.dumps(one.definition())
    masked = RuleSetDefinition.from_content(json.loads(json.dumps(one.definition()))).redactor.mask_row(CLEAR)
    assert masked == {"id": 1, "email": "***", "card": "***", "iban": "***"}


@pytest.mark.parametrize(
    ("protect", "words"),
    [
        ("{a: hash}", "a takes one of remove, {hmac: VARIABLE} or {last: 4}"),
        ("{a: {last: 1, hmac: PSEUDONYM_KEY}}", "a takes one of"),
        ("{a: {lats: 1}}", "did you mean last?"),
        ("{a: {last: -1}}", "greater than or equal to 0"),
        ("{a: {hmac: NO_SUCH_KEY}}", "NO_SUCH_KEY is not set"),
        ("{_key: remove}", "_key takes one of {hmac"),
        ("{_before.a: remove}", "drop the _before"),
        ("{_headers.a: remove}", "without _headers"),
        ("{$: remove}", "not the whole record"),
        ("{'a[?(@.b)]': remove}", "only `each` takes a filter"),
        ("[a]", "a mapping"),
    ],
)
def test_mistakes_are_rejected_at_load(protect, words):
    with pytest.raises(SetupError) as raised:
        ruleset("[]", f"protect: {protect}")
    assert words in str(raised.value)
