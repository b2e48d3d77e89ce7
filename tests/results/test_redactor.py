import pytest

from rulestream.expr.paths import parse_path
from rulestream.results.definition import RuleSetDefinition
from rulestream.results.redactor import Redactor

ROW = {"id": 7, "cards": [{"number": "4111 1111", "kind": "visa"}]}


@pytest.mark.parametrize("declared", ["cards[*].number", "cards.number"])
def test_a_path_is_masked_with_or_without_its_wildcard(declared):
    redactor = Redactor([parse_path(declared)])
    assert redactor.mask_row(ROW) == {"id": 7, "cards": [{"number": "***", "kind": "visa"}]}
    assert [redactor.covers(place) for place in (("cards",), ("cards", 0, "number"), ("id",))] == [True, True, False]


@pytest.mark.parametrize(
    ("key", "overwritten", "shown"),
    [
        ("order-7", [None, '"***"'], "order-7"),
        ("card:41111111", [], "***"),
        ("order-7", ["***"], "***"),
        ("order-7", None, "***"),
        ("7", None, "7"),
    ],
)
def test_a_bare_key_is_masked_if_it_may_repeat_a_sensitive_value(key, overwritten, shown):
    assert Redactor([parse_path("cards.number")]).mask_key(key, ROW, overwritten) == shown


@pytest.mark.parametrize("content", [None, {}, [], {"ruleset": "r", "stages": [], "rules": {}, "types": {}}])
def test_everything_is_masked_without_a_whole_definition(content):
    definition = RuleSetDefinition.from_content(content)
    assert (definition.is_known, definition.redactor.mask_row(ROW)) == (False, "***")
