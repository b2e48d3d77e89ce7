"""`.*`, `..` and filters in `each` and `sensitive`. `results` runs both the compiler and the interpreter."""

import json
import subprocess
import sys

import pytest

from rulestream.errors import SetupError
from rulestream.expr.context import Context
from rulestream.expr.paths import format_path, parse_pattern
from rulestream.results.definition import RuleSetDefinition
from rulestream.tools.explain import explain
from tests.engine.support import compact, consume, processor, publish, record
from tests.rules.support import results, ruleset_of, run
from tests.support.engine import traced
from tests.support.registry import Registry

ITEMS = [{"kind": "gift", "p": 1}, {"kind": "sale", "p": 2, "a b": [True]}, {"p": "x"}, 5, None]


def selected(each, row):
    return [
        entry.split(" ", 1)[1].removesuffix(" PASS")
        for entry in results(f"- {{name: r, each: {json.dumps(each)}}}", row)
    ]


@pytest.mark.parametrize(
    ("each", "row", "paths"),
    [
        ("a.*", {"a": {"x": 1, "y z": None}}, ["$.a.x", "$.a['y z']"]),
        ("a.*", {"a": [1]}, ["$.a[0]"]),
        ("a.*", {"a": {}}, ["$.a.* SKIP"]),
        ("a.*", {"a": 5}, ["$.a FAIL error"]),
        ("*", {"a": 1}, ["$.a"]),
        ("Net Größe.*.b c[*]", {"Net Größe": {"x": {"b c": [1]}}}, ["$['Net Größe'].x['b c'][0]"]),
        ("$..e", {"a": [{"e": {"e": 1}}, 5], "e": None}, ["$.e", "$.a[0].e", "$.a[0].e.e"]),
        ("a..e", {"a": {"b": {"e": 1}}, "e": 2}, ["$.a.b.e"]),
        ("$..e", {}, ["$..e SKIP"]),
        ("$..*", {"a": [1]}, ["$.a", "$.a[0]"]),
        ("$..[?(@.e == 1)]", {"a": {"b": [{"e": 1}, {"e": 2}]}}, ["$.a.b[0]"]),
        ("a[?(@.größe && @.where.null_x == 'x.y')]", {"a": [{"größe": 1, "where": {"null_x": "x.y"}}, {}]}, ["$.a[0]"]),
        ("a[?(@.e)].b[*]", {"a": [{"b": [1]}, {"e": 0, "b": [1]}]}, ["$.a[1].b[0]"]),
    ],
)
def test_what_each_selects(each, row, paths):
    assert selected(each, row) == paths


@pytest.mark.parametrize(
    ("condition", "positions"),
    [
        ("(@.kind == 'gift')", [0]),
        ('@.kind == "gift"', [0]),
        ("(@.kind != 'gift')", [1, 2, 4]),
        ("(@.p > 1.5)", [1]),
        ("(@.p >= $.least)", [1]),
        ("(@.kind && @.p < 2 || @.p == 'x')", [0, 2]),
        ("(@.kind && (@.p == 1 || @.p == 'x'))", [0]),
        ("(!@.kind)", [2, 4]),
        ("(@ == 5)", [3]),
        ("(@['a b'][0] == true)", [1]),
        ("(@.kind == 'it\\'s [*]')", []),
    ],
)
def test_filters(condition, positions):
    expected = [f"$.items[{position}]" for position in positions] or ["$.items[*] SKIP"]
    assert selected(f"items[?{condition}]", {"items": ITEMS, "least": 2}) == expected


def test_names_and_writes_under_wildcards():
    rules = """
    - {name: keyed, each: "prices.*", set: "_index + _parent.unit", when: changed(_value)}
    - {name: found, each: $..email, all: [{name: a, set: lower(_value)}, {name: b, set: _value + _index + _parent.id}]}
    """
    row = {"prices": {"eur": 1, "usd": 2}, "unit": "!", "to": [{"id": "7", "email": "A"}]}
    fixed, _ = run(ruleset_of(rules), row, Context(op="update", before={"prices": {"eur": 1}}))
    assert fixed == row | {"prices": {"eur": 1, "usd": "usd!"}, "to": [{"id": "7", "email": "aemail7"}]}


def test_in_avro_each_place_has_its_own_type():
    rules = """
    - {name: doubled, each: "prices.*", set: _value * 2}
    - {name: cleared, each: "name.*", set: null}
    - {name: lower, each: $..email, set: lower(_value)}
    - {name: tagged, each: "items[?(@.kind == 'gift')]", field: tag, set: {value: free}}
    - {name: noted, each: "people.*", field: note, set: _index + ''}
    """
    person = record({"email": "string", "boss": ["null", "Person"]}, "Person")
    fields = {
        "prices": {"type": "map", "values": "int"},
        "name": record({"first": "string", "last": ["null", "string"]}, "Name"),
        "people": {"type": "map", "values": person},
        "items": {"type": "array", "items": record({"kind": "string"}, "Item")},
    }
    row = {
        "prices": {"eur": 1, "usd": 2**30},
        "name": {"first": "a", "last": "b"},
        "people": {"jo": {"email": "A", "boss": {"email": "B", "boss": None}}},
        "items": [{"kind": "sale"}, {"kind": "gift"}],
    }
    with Registry() as registry:
        value = processor(rules, registry=registry).process(publish(registry, record(fields), row), output="out")[0]
        output = consume(registry, value)
    assert [entry["path"] for entry in output.pop("_quality")["results"] if entry["error"]] == [
        "$.prices.usd",
        "$.name.first",
    ]
    assert output == {
        "prices": {"eur": 2, "usd": 2**30},
        "name": {"first": "a", "last": None},
        "people": {"jo": {"email": "a", "boss": {"email": "b", "boss": None, "note": None}, "note": "jo"}},
        "items": [{"kind": "sale", "tag": None}, {"kind": "gift", "tag": "free"}],
    }


def test_a_descendant_masks_what_holds_it_and_nothing_else():
    rules = """
    - name: shown
      field: qty
      test: false
      message: "{qty} {qty * 2} {to} {text(to)} {coalesce(to, '')} {to.email}"
      fix: 0
    - {name: hidden, field: to, set: null}
    """
    assert results(rules, {"qty": 1, "to": {"email": "a"}}, "sensitive: [$..email]\n") == [
        "shown $.qty FAIL was=1 message=1 2 *** *** *** ***",
        "hidden $.to PASS was=***",
    ]


def test_the_keys_of_a_sensitive_object_are_not_shown():
    rules = """
    - {name: a, each: "by_email.*", field: n, test: false, message: "{_index}"}
    - {name: b, each: "phones.*", test: false, message: "{_index} {_value}"}
    - {name: c, each: $..n}
    """
    row = {"by_email": {"jo@example.com": {"n": 1}}, "phones": {"home": "1"}}
    assert results(rules, row, "sensitive: [by_email, phones.*]\n") == [
        "a $.by_email.*.n FAIL message=***",
        "b $.phones.home FAIL message=home ***",
        "c $.by_email.*.n PASS",
    ]


def test_explain_does_not_show_them_either():
    rules = '- {name: a, each: "by_email.*", when: "_value.n > 0", all: [{name: b, field: n, set: 2}]}'
    processed = traced(ruleset_of(rules, "sensitive: [by_email]\n"), compact({"by_email": {"jo@x.org": {"n": 1}}}))
    text = "\n".join(explain(processed).lines())
    assert "wrote by_email..*" in text
    assert "jo@" not in text


def test_the_published_definition_masks_alike():
    ruleset = ruleset_of("[]", "sensitive: [$..email, 'größe.*', \"*['a.b']\"]\n")
    redactor = RuleSetDefinition.from_content(json.loads(json.dumps(ruleset.definition()))).redactor
    row = {"größe": {"x": 1}, "to": [{"email": "a", "a.b": 1, "id": 1}], "id": 1}
    assert redactor.mask_row(row) == {"größe": {"x": "***"}, "to": [{"email": "***", "a.b": "***", "id": 1}], "id": 1}


@pytest.mark.parametrize("text", ["$..a", "$..['a b']", "$.a..*", "$..[*].a", "$.*['*']", "$.a[*].*", "$..['it\\'s']"])
def test_a_path_reads_back(text):
    assert format_path(parse_pattern(text)) == text


def test_the_version_follows_the_path_and_the_filter():
    eaches = ["a[*]", "a.*", "a[?(@.b == 1)]", "a[?(@.b == 2)]", "a..b", "a[?@.b==2]"]
    assert len({ruleset_of(f'- {{name: r, each: "{each}"}}').version for each in eaches}) == 5


def test_explain_shows_each_element_that_a_filter_judged():
    ruleset = ruleset_of("- {name: r, each: \"items[?(@.kind == 'gift')]\", test: p == 0}", "sensitive: [$..email]\n")
    text = "\n".join(explain(traced(ruleset, compact({"items": ITEMS[:2]}))).lines())
    assert "r  $.items[1]\n          each: _item.kind == 'gift'  =>  false" in text
    assert "p  =>  1" in text


@pytest.mark.parametrize(
    ("each", "words"),
    [
        ("a.*.b", "put the rest of the path in `field`"),
        ("a.*[0]", "no index, slice"),
        ("a[?(@.b == )]", "is not a path"),
        ("a...b", "is not a path"),
        ("a..", "is not a path"),
        ("a[?(@.b =~ 'x')]", "use `when`"),
        ("a[?(b == 1)]", "such as @.kind"),
    ],
)
def test_mistakes_are_rejected_at_load(each, words):
    with pytest.raises(SetupError) as raised:
        ruleset_of(f'- {{name: r, each: "{each}"}}')
    assert words in str(raised.value)


def test_the_library_is_loaded_only_for_a_path_that_needs_it():
    code = "import sys, rulestream; rulestream.load('rulesets/orders.yaml'); sys.exit('jsonpath_ng' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
