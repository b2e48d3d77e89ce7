import pytest

from rulestream.rules.lint import LintContext, lint
from rulestream.tools.lint import ObservedShape
from tests.engine.test_protection import secret  # noqa: F401
from tests.rules.lint.test_fields import warnings_for
from tests.tools.support import ruleset

HASHED = "- {name: r, field: note, set: \"hmac(note, 'PSEUDONYM_KEY')\"}"
CLEARED = "- {name: r, field: note, set: null}"


def found(rules, head, **context):
    return [message for check, message in warnings_for(rules, head, **context) if check == "protect"]


@pytest.mark.parametrize(
    ("rules", "head"), [(HASHED, "sensitive: [note]"), (HASHED, ""), (CLEARED, "sensitive: [note]")]
)
def test_hiding_a_field_with_a_rule_is_reported_unless_the_records_are_plain(rules, head):
    [warning] = found(rules, head, has_changes=True)
    assert "note stays in clear in `before` and in deletes; list it under `protect`" in warning
    assert [each.check for each in lint(ruleset(rules, head))] == (["protect"] if head else [])
    assert found(rules, head) == found(rules, "protect: {note: remove}", has_changes=True) == []


def test_a_path_through_a_list_is_found_without_its_wildcard():
    assert found("[]", "protect: {items.sku: remove}") == []


def test_clearing_a_harmless_or_an_invalid_value_is_not_reported():
    assert found(CLEARED, "sensitive: [$..email]", has_changes=True) == []
    assert (
        found("- {name: r, field: note, test: is_email(note), fix: null}", "sensitive: [note]", has_changes=True) == []
    )


@pytest.mark.parametrize(
    ("value", "is_reported"), [("lower(note)", True), ("hmac(note, 'PSEUDONYM_KEY')", False), ("is_email(note)", False)]
)
def test_a_copy_of_a_protected_value(value, is_reported):
    rules = f'- {{name: r, field: copy, set: "{value}"}}'
    assert bool(found(rules, "protect: {note: remove}")) == is_reported
    assert found(rules, "protect: {note: remove, copy: {last: 2}}") == []


@pytest.mark.parametrize(
    ("protect", "words"),
    [
        ("{ntoe: remove}", "records have no field ntoe, so nothing is protected; did you mean note?"),
        ("{items..skus: remove}", "did you mean sku?"),
        ("{id: {last: 2}}", "last needs plain text, and id holds a number"),
        ("{size: {hmac: PSEUDONYM_KEY}}", "size holds only certain values"),
        ("{status: {last: 2}}", "only hmac keeps different keys apart"),
    ],
)
def test_a_protection_that_cannot_work(protect, words):
    [warning] = found("[]", f"protect: {protect}", keys=frozenset({("status",)}))
    assert words in warning
    assert found("[]", f"protect: {protect}  # lint: allow protect", keys=frozenset({("status",)})) == []


@pytest.mark.parametrize(
    ("each", "words"),
    [
        ("attrs.*", None),
        ("$..sku", None),
        ("items[?(@.qty > 1)]", None),
        ("atrs.*", "did you mean attrs?"),
        ("items..skus", "did you mean sku?"),
        ("items[?(@.qyt > 1)]", "did you mean qty?"),
        ("items[?(@.sku > 1)]", "text"),
    ],
)
def test_jsonpath_is_checked_against_a_schema_and_a_sample(each, words):
    rules = f'- {{name: r, each: "{each}", test: _value != null}}'
    (sample := ObservedShape()).add({"attrs": {"a": "b"}, "items": [{"sku": "a", "qty": 1}]})
    of_sample = [found.diagnostic.message for found in lint(ruleset(rules), LintContext(sample, "sample"))]
    for messages in ([message for _, message in warnings_for(rules)], of_sample):
        assert [words in message for message in messages] == [True] if words else messages == []
