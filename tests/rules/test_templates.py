import pytest

from rulestream.errors import SetupError
from tests.rules.support import results, ruleset_of

TEMPLATES = """
templates:
  between:
    params: [column, least, most]
    rule: {field: "${column}", test: "${least} <= _value <= ${most}", fix: "${most}", message: "over $${_value}"}
  percent:
    params: [column]
    rule: {use: between, with: {column: "${column}", least: 0, most: 100}, severity: WARN}
  loop: {rule: {use: loop}}
  broken: {rule: {test: uper(s)}}
"""


def test_a_template_can_use_another_and_own_keys_win():
    rules = "- {name: a, use: percent, with: {column: Share Held}, severity: FAIL}"
    assert results(rules, {"Share Held": 101}, TEMPLATES) == ["a $['Share Held'] FAIL was=101 message=over $101"]


@pytest.mark.parametrize(
    ("use", "words"),
    [
        ("use: percent", "percent needs column"),
        ("use: percent, with: {column: a, colum: b}", "did you mean column?"),
        ("use: loop", "uses itself"),
        ("use: broken", r"rules.yaml:11:25: .* \(in the template broken, used at rules.yaml:15\)"),
    ],
)
def test_a_bad_use_is_rejected(use, words):
    with pytest.raises(SetupError, match=words):
        ruleset_of(f"- {{name: a, {use}}}", TEMPLATES)


def test_a_parameters_name_may_have_a_hyphen():
    head = 'templates: {given: {params: [the-column], rule: {field: "${the-column}", test: _value != null}}}\n'
    assert results("- {name: a, use: given, with: {the-column: n}}", {"n": 1}, head) == ["a $.n PASS"]
