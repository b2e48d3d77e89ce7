import pytest

from rulestream.console.rule_text import as_rule, tidy
from rulestream.expr.parser import parse


@pytest.mark.parametrize(
    "text",
    [
        "total == sum(item.qty * item.price for item in items)",
        'status in ["( a , b )", "= ="] and not (qty // 2 >= 1.5 or qty != 0)',
        "-5 < a - 1 and b in [-1, -c] or not -(a - -b) >= 2 * -x[0]",
        r'matches(items[0].sku, "\\d ( x )")',
    ],
)
def test_a_stored_expression_reads_as_it_was_written(text):
    assert tidy(parse(text).canonical) == text


def test_a_messages_own_words_are_left_alone():
    rule = {"message": "{{ a ( b ) }} has {len ( items )} ( or so )", "description": None, "tags": []}
    assert as_rule(rule) == "message: '{{ a ( b ) }} has {len(items)} ( or so )'\n"


def test_a_tables_rows_read_as_they_were_written():
    cells = [["kg", "(0..2]"], ["n", "[-5..null)"], ["to", '["DE","AT"]'], ["a . b", '["< 1"]'], ["c", "[null]"]]
    rule = {"table": {"rows": [{"if": cells, "then": [["$.fee", "- 4.50"]], "status": "WARN"}]}}
    assert as_rule(rule).splitlines()[-1].strip() == (
        "- {if: {kg: '(0..2]', n: '>= -5', to: [DE, AT], a.b: [< 1], c: null}, then: {fee: -4.50}, status: WARN}"
    )
