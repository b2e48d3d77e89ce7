import pytest

from rulestream.console.rendering import as_rule, tidy
from rulestream.expr.parser import parse


@pytest.mark.parametrize(
    "text",
    [
        "total == sum(item.qty * item.price for item in items)",
        'status in ["( a , b )", "= ="] and not (qty // 2 >= 1.5 or qty != 0)',
        r'matches(items[0].sku, "\\d ( x )")',
    ],
)
def test_a_stored_expression_reads_as_it_was_written(text):
    assert tidy(parse(text).canonical) == text


def test_a_messages_own_words_are_left_alone():
    rule = {"message": "{{ a ( b ) }} has {len ( items )} ( or so )", "description": None, "tags": []}
    assert as_rule(rule) == "message: '{{ a ( b ) }} has {len(items)} ( or so )'\n"
