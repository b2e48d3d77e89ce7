"""A rule's `message`: text with `{expression}` parts."""

import re

from rulestream.expr.limits import SHORT_TEXT, reserve, spend
from rulestream.expr.parser import parse
from rulestream.expr.scanner import TEXT_CONSTANT
from rulestream.expr.syntax import Expression, ExpressionError, Scope
from rulestream.rules.tree import Message

UNAVAILABLE_PART = "(unavailable)"
"""Shown for a part that reads an unavailable value. The verdict was reached without it, and so stands."""

_PART = re.compile(rf"(?P<brace>\{{\{{|\}}\}})|\{{(?P<expression>(?:{TEXT_CONSTANT}|[^{{}}'\"])*+)\}}|\{{|[^{{}}]+|\}}")


def parse_message(text: str, scope: Scope) -> Message:
    """Raises ExpressionError."""
    parts: list[str | Expression] = []
    faults: list[tuple[int, str]] = []
    for part in _PART.finditer(text):
        if part[0] == "{":
            faults.append((part.start(), "this { is never closed; write {{ for a brace"))
        elif part["expression"] is None:
            parts.append(part[0][0] if part["brace"] else part[0])
        else:
            try:
                parts.append(parse(part["expression"], scope))
            except ExpressionError as error:
                faults += [(part.start("expression") + offset, message) for offset, message in error.faults]
    if faults:
        raise ExpressionError(*faults)
    return tuple(parts)


def message_of(parts: list[str]) -> str:
    """Like what is written, a long message counts a step for each character."""
    if (size := sum(map(len, parts))) >= SHORT_TEXT:
        reserve(size)
        spend(size)
    return "".join(parts)
