"""Every function that an expression may call."""

from rulestream.expr.functions import conversion, lists, numbers, patterns, records, text, time
from rulestream.expr.signatures import Function

SECTIONS: dict[str, list[Function]] = {
    str(module.__doc__): [member for member in vars(module).values() if isinstance(member, Function)]
    for module in (text, patterns, numbers, lists, conversion, time, records)
}
FUNCTIONS = {function.name: function for section in SECTIONS.values() for function in section}
