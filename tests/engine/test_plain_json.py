import json
import random

import pytest

from rulestream.codecs.messages import PlainMessage
from rulestream.codecs.options import Limits, RecordOptions
from rulestream.errors import BadRecordError
from tests.engine.support import compact, envelope, loads, processor, ruleset, statuses, without_result
from tests.support.engine import OneAtATime, shown_every_row

SHOUT = "- {name: shout, field: s, set: upper(s)}"
ODD_VALUES = [
    *("1.10", "1e5", "1E+5", "0.0000001", "-0", "-0.0", "1e400", "0.12345678901234567890123456789012345"),
    *("123456789012345678901234567890", r'"\u00e9\ud83d\ude00\/"', r'"\u003a:\\u003a"', '"é :"', "[]", "{}"),
]


@pytest.mark.parametrize("value", ODD_VALUES)
def test_what_no_rule_changed_keeps_its_spelling(value):
    rules = processor(SHOUT + "\n- {name: deep, each: 'in[*]', field: s, set: upper(s)}")
    template = '{"z":@,"s":"%s","in":[{"v":@,"s":"%s"},{"v":[@]}],"a":@}'.replace("@", value)
    for text in ("A", "a"):
        assert without_result(rules.process((template % (text, text)).encode())[0]).decode() == template % ("A", "A")


def test_an_unchanged_record_keeps_even_its_spaces():
    assert without_result(processor(SHOUT).process(b' { "s" : "A",\t"n": 1.0 } \n')[0]) == b' { "s" : "A",\t"n": 1.0 }'


def test_an_empty_object_gets_a_result():
    assert list(loads(processor(SHOUT).process(b"{ }")[0])) == ["_quality"]


def test_every_spelling_of_a_record_is_mended_alike():
    rules = processor("""
        - {name: a, field: a.b.c, set: n + 1}
        - {name: b, each: "list[*]", set: _item * 2}
        - {name: c, field: list, when: n > 5, set: "[x for x in list if x > 4]"}
        - {name: d, field: a, when: n == 3, set: null}
    """)
    chance = random.Random(1)
    for _ in range(200):
        row = {"n": chance.randrange(9), "list": chance.sample(range(9), 3), "é": "é"}
        row |= chance.choice([{}, {"a": None}, {"a": {"x": 1}}, {"a": {"b": {"c": 0, "d": 1}}}, {"_quality": 1}])
        spellings = compact(row), json.dumps(row).encode(), json.dumps(row, indent=1, ensure_ascii=False).encode()
        assert len({repr(loads(rules.process(data)[0])) for data in spellings}) == 1


def test_a_written_decimal_has_no_exponent():
    rules = processor("- {name: tenth, field: tenth, set: n * 0.1}")
    for given, tenth in ((b"0.00001", b"0.000001"), (b"0.000001", b"0.0000001")):
        assert without_result(rules.process(b'{"n":%b}' % given)[0]) == b'{"n":%b,"tenth":%b}' % (given, tenth)


def test_written_values_are_spelt_plainly():
    rules = processor("""
        - {name: a, field: a, set: n * 1}
        - {name: b, field: b, set: "[small, timestamp('2024-03-01T10:00:00.5+02:00'), days(1)]"}
    """)
    assert without_result(rules.process(b'{"n":1e2,"small":1e-7}')[0]) == (
        b'{"n":1e2,"small":1e-7,"a":100,"b":[0.0000001,"2024-03-01T08:00:00.500Z","PT86400S"]}'
    )


@pytest.mark.parametrize("number", ["1", "1e0"])
@pytest.mark.parametrize(("first", "second"), [(a, b) for a in ("nested", "flat") for b in ("nested", "flat")])
def test_an_earlier_result_is_replaced_and_the_new_one_goes_last(first, second, number):
    data = b'{"s":"A","n":%b}' % number.encode()
    earlier = processor(SHOUT, layout=first).process(data)[0][:-1] + b',"z":1}'
    rules = processor(SHOUT, layout=second)
    assert rules.process(earlier)[0] == rules.process(data[:-1] + b',"z":1}')[0]


def test_a_column_that_only_looks_like_part_of_a_result_stays():
    assert list(loads(processor(SHOUT, result_field="dq").process(b'{"dq_status":1}')[0])) == ["dq_status", "dq"]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b'{"a":NaN}', "NaN and Infinity"),
        (b'{"a":-Infinity}', "NaN and Infinity"),
        (b'{"a":1,"a":1}', "same key twice"),
        (b'{"x": [{"a": 1e5, "\\u0061": 2}]}', "same key twice"),
        (b'{"a":1,"a":"\\u003a"}', "same key twice"),
        (b'{"a":"\\ud800"}', "surrogate"),
        (b'{"a":"\\udc00x"}', "surrogate"),
        (b'{"a":"\xff"}', "not UTF-8"),
        (b'{"a":1e99999999999999999999}', "exponent"),
        (b'{"a":1', "ends too soon"),
        (b"{}{}", "trailing"),
        (b"", "empty"),
        (b"[1]", "not an object"),
        (b"null", "not an object"),
        (b'{"a":' + b"[" * 100 + b"]" * 100 + b"}", "more than 100 deep"),
        (b'{"a":' + b"[" * 100_000, "more than 100 deep"),
        (b"\0\0\0\0\1\2secret", "add `registry:`"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refuses_what_parsers_disagree_on(data, reason):
    with pytest.raises(BadRecordError, match=reason):
        processor(SHOUT).process(data)


def test_the_limits_admit_what_is_just_within_them():
    rules = processor("- {name: a, each: 'a[*]'}", limits=Limits(record_bytes=300, nesting=10, results=20))
    rules.process(b'{"b":' + b"[" * 9 + b"]" * 9 + b',"c":"[[[[[[[[[[[["}')
    rules.process(compact({"a": [{}] * 20}).ljust(300))
    with pytest.raises(BadRecordError, match=r"limits\.results"):
        rules.process(compact({"a": [1] * 21}))
    with pytest.raises(BadRecordError, match=r"limits\.record_bytes"):
        rules.process(b"{}".ljust(301))


def test_types_say_how_values_are_carried():
    types = {
        "at": {"type": "timestamp", "unit": "ms"},
        "iso": "timestamp",
        "prices[*]": {"type": "decimal", "scale": 2, "encoding": "base64"},
        "rate": {"type": "decimal", "encoding": "base64"},
        "text": {"type": "decimal", "encoding": "string"},
        "due": {"type": "date", "unit": "days"},
    }
    rules = """
        - {name: a, field: at, set: at + hours(1)}
        - {name: b, test: "iso == timestamp('2024-03-01T08:00:00Z')"}
        - {name: c, each: "prices[*]", set: abs(_item)}
        - {name: d, field: rate, set: rate / 2}
        - {name: e, field: text, set: text + 1}
        - {name: f, field: due, set: "date('1970-01-03')"}
    """
    row = {"at": 0, "iso": "2024-03-01T10:00:00+02:00", "prices": ["72Y=", "AAE=", None], "text": "1.50"}
    output, outcome, _ = processor(rules, types).process(compact(row | {"rate": {"scale": 0, "value": "AQ=="}}))
    assert outcome.status == "PASS"
    assert loads(without_result(output)) == row | {
        "at": 3_600_000,
        "prices": ["EJo=", "AAE=", None],
        "text": "2.50",
        "rate": {"scale": 1, "value": "BQ=="},
        "due": 2,
    }


def test_what_does_not_parse_as_its_type_stays_for_the_rule_to_judge():
    types = {"on": "date", "total": {"type": "decimal", "scale": 2, "encoding": "base64"}}
    rules = processor("- {name: a, test: \"_item.on == 'soon' and total == 'n/a'\"}", types)
    output, outcome, _ = rules.process(data := b'{"on":"soon","total":"n/a"}')
    assert (without_result(output), statuses(outcome)) == (data, ["PASS"])


def test_base64_is_never_guessed():
    assert statuses(processor("- {name: a, test: \"total == '72Y='\"}").process(b'{"total":"72Y="}')[1]) == ["PASS"]


def test_a_map_chooses_the_rule_set_by_table_or_topic(caplog):
    rules = OneAtATime({name: ruleset(SHOUT, name=name.replace(".", "-")) for name in ("orders", "crm.orders", "raw")})

    def chosen(document, topic=None):
        return rules.process(compact(document), PlainMessage(topic_name=topic))[2].ruleset

    assert chosen(envelope({})) == "orders"
    assert chosen({"__table": "orders", "__schema": "crm", "__op": "c"}) == "crm-orders"
    assert chosen({}, "orders.raw") == "raw"
    data = compact(envelope({"s": "a"}, table="stock"))
    for _ in range(2):
        output, outcome, labels = rules.process(data)
        assert (output, outcome, labels.status, labels.ruleset, labels.op) == (data, None, "SKIP", None, "insert")
    assert caplog.text.count("no rule set is named for shop.public.stock") == 1


def test_a_record_can_be_redone_with_violations_only():
    rules = processor("- {name: a, test: n > 0}\n- {name: b, test: n > 5}")
    [brief] = rules.engine.violations_only.process([PlainMessage(b'{"n":1}')])
    assert [entry["rule"] for entry in loads(brief.value)["_quality"]["results"]] == ["b"]
    assert len(loads(rules.process(b'{"n":1}')[0])["_quality"]["results"]) == 2


def test_a_row_of_true_values_is_written_as_json():
    seen = []
    rules = OneAtATime(
        ruleset(SHOUT), RecordOptions(engine="python"), observer=shown_every_row(lambda row: seen.append(dict(row)))
    )
    assert without_result(rules.process_row({"s": "a", "n": loads("1e-7")})[0]) == b'{"s":"A","n":0.0000001}'
    assert seen == [{"s": "a", "n": loads("1e-7")}]
