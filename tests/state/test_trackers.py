"""What `history` and `unique` mean, on the compiler and on the interpreter."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

import rulestream
from rulestream.engine.engine import Engine
from rulestream.errors import SetupError
from rulestream.state import trackers
from rulestream.state.values import decode_entry, encode_entry
from rulestream.tools.columns import columns_for
from tests.engine.support import PLACEHOLDER
from tests.state.support import HOUR, NOW, change, entries, last_statuses, message, numbered
from tests.tools.support import ruleset, ruleset_text, unsaved

COUNT = "- {name: r, test: \"len(recent('h')) == n\"}"
FOLLOWS = "- {name: r, test: \"n == previous('h').n + 1\"}"


@pytest.fixture(params=[False, True], ids=["compiled", "interpreted"])
def run(request):
    def run(rules, head, messages):
        rules = ruleset(rules, head) if isinstance(rules, str) else rules
        return list(Engine(rules, interpreted=request.param).process(numbered(messages)))

    return run


def test_keys_compare_as_lookup_keys_do(run):
    rows = [{"a": 3, "b": "x", "n": 1}, {"a": "3", "b": "x", "n": 2}, {"a": 3.0, "b": "x", "n": 3}]
    rows += [{"a": "3x", "b": "", "n": 4}, {"a": 3, "n": 4}, {"a": 3, "b": "x", "n": 4}]
    found = run(FOLLOWS, "history: {h: {per: [a, b], keep: [n]}}", rows)
    assert last_statuses(found) == "null PASS PASS null null PASS"


def test_the_window_is_open_at_its_start_and_leaves_out_later_times(run):
    times_and_counts = [(0, 0), (HOUR - 1, 1), (HOUR, 1), (HOUR, 2), (10, 1)]
    records = [message({"n": count}, at=NOW + at) for at, count in times_and_counts]
    assert last_statuses(run(COUNT, "history: {h: {per: '1', within: 1h}}", records)) == "PASS PASS PASS PASS PASS"


def test_previous_goes_by_arrival_and_ends_with_the_window(run):
    records = [message({"n": n}, at=NOW + at) for n, at in enumerate([0, HOUR, 2 * HOUR - 1, -9 * HOUR, 0])]
    found = run(FOLLOWS, "history: {h: {per: '1', keep: [n], within: 1h}}", records)
    assert last_statuses(found) == "null null PASS PASS null"


def test_a_record_that_cannot_be_remembered_says_why_and_leaves_no_entry(run):
    at = "2026-01-05T10:00:00Z"
    rows = [{"k": 1, "at": at}, {"k": 1}, {"k": 1, "at": "soon"}, {"k": "x", "at": at}, {"k": PLACEHOLDER, "at": at}]
    rows = [{"n": 0} | row for row in rows] + [{"k": 1, "at": at, "n": 1}]
    found = run(COUNT, "history: {h: {per: k + 0, within: 1h, time: at}}", rows)
    assert last_statuses(found) == "PASS null ERROR ERROR unavailable PASS"
    assert entries(found[2])[0]["error"] == "`time` of h is neither a timestamp nor ISO 8601 text"
    assert entries(found[3])[0]["error"].startswith("`per` of h cannot be evaluated: ")


def test_an_unavailable_kept_value_is_unavailable_to_the_next_record(run):
    rules = "- {name: r, test: \"previous('h').s == 'a'\"}"
    found = run(rules, "history: {h: {per: '1', keep: [s]}}", [{"s": PLACEHOLDER}, {"s": "a"}, {}])
    assert last_statuses(found) == "null unavailable PASS"


def test_a_stage_sees_earlier_stages_and_remembers_only_the_records_that_reach_it(run):
    rules = unsaved("""
        ruleset: test
        history: {first: {per: '1', keep: [n]}, second: {per: step, keep: {twice: n * 2}}}
        stages:
          - stop_on: FAIL
            rules:
              - {name: positive, test: n > 0}
              - {name: step, field: step, set: "n - previous('first').n"}
          - rules:
              - {name: overwrite, field: n, set: '0'}
              - {name: r, test: "previous('second').twice == 4"}
    """)
    assert last_statuses(run(rules, "", [{"n": n} for n in (1, 2, -1, 2, 3, -3, -2, 1)])) == (
        "null null SKIP null PASS SKIP SKIP PASS"
    )


def test_a_delete_or_a_tombstone_clears_a_history_by_key_and_no_other(run):
    for per, expected in (("_key", "null - null - null PASS"), ("'1'", "null - PASS - PASS PASS")):
        records = [change("c", {"n": 1}, 7), change("d", {"n": 1}, 7), change("c", {"n": 2}, 7)]
        records += [message(None, {"id": 7}), change("c", {"n": 3}, 7), change("u", {"n": 4}, 7)]
        assert last_statuses(run(FOLLOWS, f"history: {{h: {{per: {per}, keep: [n]}}}}", records)) == expected


def test_a_key_over_the_limit_is_an_error_only_while_the_window_lacks_entries(run, monkeypatch):
    monkeypatch.setattr(trackers, "MAX_ENTRIES", 2)
    records = [message({"n": n}, at=NOW + at) for n, at in [(0, 0), (1, 0), (2, 0), (3, 0), (0, HOUR), (1, HOUR)]]
    found = run(COUNT, "history: {h: {per: '1', within: 1h}}", records)
    assert last_statuses(found) == "PASS PASS PASS ERROR PASS PASS"


def test_a_duplicate_names_the_first_record_and_keeps_its_own_message(run):
    rules = "- {name: a, field: id, unique: true}\n- {name: b, unique: {of: [id, x]}, message: 'again {id}'}"
    found = run(rules, "", [{"id": 1, "x": 1}, {"id": 1, "x": 2}, {"id": 1, "x": 2}, {"id": 1}])
    assert [[entry.get("message", entry["status"]) for entry in entries(each)] for each in found] == [
        ["PASS", "PASS"],
        ["duplicate of in/0/0", "PASS"],
        ["duplicate of in/0/0", "again 1 (duplicate of in/0/1)"],
        ["duplicate of in/0/0", "SKIP"],
    ]


def test_a_value_counts_within_its_window_even_if_it_failed(run):
    records = [message({"id": 1}, at=NOW + at) for at in (0, HOUR - 1, HOUR, 3 * HOUR, 0)]
    assert last_statuses(run("- {name: r, field: id, unique: {within: 1h}}", "", records)) == "PASS FAIL FAIL PASS FAIL"


@pytest.mark.parametrize("owner", ["true", "{owner: id}"])
def test_an_owner_holds_one_value_until_it_takes_another_or_null_or_is_deleted(run, owner):
    steps = [
        ("c", 1, "a", "PASS"),
        ("c", 2, "a", "FAIL"),
        ("u", 1, "a", "PASS"),
        ("u", 1, PLACEHOLDER, "unavailable"),
        ("u", 2, "a", "FAIL"),
        ("u", 1, "b", "PASS"),
        ("c", 3, "a", "FAIL"),  # 2 failed, but holds it
        ("u", 2, "a", "PASS"),
        ("u", 2, None, "null"),
        ("u", 3, "a", "PASS"),
        ("d", 3, None, "-"),
        ("u", 1, "a", "PASS"),
        ("c", 4, "b", "PASS"),
    ]
    records = [change(op, {"id": key, "email": email}, key) for op, key, email, _ in steps]
    found = run(f"- {{name: r, field: email, unique: {owner}}}", "", records)
    assert last_statuses(found).split() == [status for *_, status in steps]


def test_a_value_with_more_owners_than_the_limit_never_passes_wrongly(run, monkeypatch):
    monkeypatch.setattr(trackers, "MAX_ENTRIES", 1)
    rows = [(1, "a"), (2, "a"), (3, "a"), (1, "b"), (4, "a"), (2, "a"), (3, None), (4, None), (2, "a")]
    found = run("- {name: r, field: v, unique: {owner: id}}", "", [{"id": key, "v": value} for key, value in rows])
    assert last_statuses(found) == "PASS FAIL FAIL PASS FAIL ERROR null null PASS"


def test_what_is_kept_of_a_sensitive_field_is_sensitive(run):
    rules = """
        - {name: r, test: false, message: "{previous('h').email} {previous('h').n} {previous('h')}"}
        - {name: w, field: old, set: "previous('h').email"}
        - {name: e, test: "previous('bad') == null"}
    """
    head = "sensitive: [email]\nhistory: {h: {per: '1', keep: [email, n]}, bad: {per: email + 1}}"
    found = entries(run(rules, head, [{"email": "jo@x", "n": 1}, {"email": "al@x"}])[1])
    assert found[0]["message"] == "*** 1 ***"
    assert "al@x" not in found[2]["error"]
    assert ("old",) in ruleset(rules, head).sensitive


def test_an_owner_can_have_several_parts(run):
    first, second, partial = ({"shop": shop, "id": 1, "email": "a"} for shop in ("x", "y", None))
    ops = [("c", first), ("u", first), ("c", second), ("d", first), ("u", second), ("c", partial)]
    batch = run("- {name: r, field: email, unique: {owner: [shop, id]}}", "", [change(*each, 0) for each in ops])
    assert last_statuses(batch) == "PASS PASS FAIL - PASS FAIL"


def test_entries_keep_every_kind_of_value():
    moment = datetime(2026, 1, 5, 10, 0, 0, 7, UTC)
    values = [None, True, -(2**63), 10**30, Decimal("1.10"), "é", b"\0", date.min, time(1, 2), moment, timedelta(-1, 3)]
    assert repr(decode_entry(encode_entry({"a": [{"b": values}]}))) == repr({"a": [{"b": values}]})


@pytest.mark.parametrize(
    ("rule", "head", "words"),
    [
        ("test: previous('x').n > 1", "h: {per: a}", "there is no history x"),
        ("test: previous('h').sq > 1", "h: {per: a, keep: [seq]}", "does not keep sq; did you mean seq?"),
        ("test: \"[r.m for r in recent('h')] == []\"", "h: {per: a, within: 1h}", "does not keep m; add it to `keep`"),
        ("test: previous(a) == null", "h: {per: a}", "name the history in quotes"),
        ("test: true", "h: {per: []}", "per needs at least one expression"),
        ("test: true", "h: {per: a, within: 5}", "write a length of time with its unit"),
        ("test: true", "h: {per: \"previous('h')\"}", "but per, keep, time, of and owner cannot"),
        ("test: true", "h: {per: a, keep: seq}", "keep should be a list"),
        ("test: true", "h: {per: a, keep: {seq: [a]}}", "seq should be text"),
        ("test: true", "h: {per: a, keep: [_timestamp]}", "write `keep: {timestamp: _timestamp}`"),
        ("unique: true", "", "say what is unique"),
        ("field: a, unique: false", "", "write `unique: true`"),
        ("field: a, unique: {ownr: id}", "", "did you mean owner?"),
        ("field: a, unique: true, test: a > 1", "", "unique takes the place of test"),
        ("each: 'items[*]', field: a, unique: true", "", "not allowed under `each`"),
        ("unique: {of: a}, all: [{name: m, test: true}]", "", "does not go with a group"),
    ],
)
def test_errors_at_load(rule, head, words):
    with pytest.raises(SetupError) as error:
        ruleset(f"- {{name: r, {rule}}}", f"history: {{{head}}}")
    assert words in str(error.value)


def test_a_csv_column_takes_its_kind_from_how_its_earlier_values_are_used():
    test = "previous('h').before < 10 and previous('h').name > 3 and seq > previous('h').seq"
    head = "history: {h: {per: a, keep: {before: qty, name: len(name), seq: seq}}}"
    columns = columns_for(ruleset(f'- {{name: r, test: "{test}"}}', head))
    assert (columns.kinds["qty"], columns.kinds["name"], columns.errors) == ("number", "text", {})
    assert columns.compared == {"seq"}


def test_the_version_follows_the_definition():
    heads = [f"history: {{h: {{per: {per}, keep: [n], within: {within}}}}}" for per in "ab" for within in ("1h", "2h")]
    assert len({ruleset(FOLLOWS, head).version for head in heads}) == 4


def test_the_python_api_remembers_between_calls(tmp_path):
    (file := tmp_path / "rules.yaml").write_text(ruleset_text("- {name: r, field: id, unique: true}"))
    rules = rulestream.load(file)
    assert [rules.apply({"id": 1})["_quality"]["status"] for _ in range(2)] == ["PASS", "FAIL"]
    assert rulestream.load(file).apply({"id": 1})["_quality"]["status"] == "PASS"
