"""Every built-in function.

To add one, write it in its section's module and give it cases in `tests/conformance/expressions`. The annotations say
which kinds it takes and returns, the docstring and the examples go into `docs/functions.md`, and the examples run as
tests. A trailing `_` is dropped from its name. A body that does more than one pass over its arguments has to `spend`
steps.
"""

import ast
from collections import ChainMap
from collections.abc import Mapping

from rulestream.expr.functions.conversion import CONVERSION
from rulestream.expr.functions.lists import LISTS
from rulestream.expr.functions.numbers import NUMBERS
from rulestream.expr.functions.patterns import PATTERNS
from rulestream.expr.functions.records import RECORDS
from rulestream.expr.functions.standards import STANDARDS
from rulestream.expr.functions.text import TEXT
from rulestream.expr.functions.times import TIME
from rulestream.expr.signatures import Function
from rulestream.expr.syntax import name_of

SECTIONS = (TEXT, PATTERNS, STANDARDS, NUMBERS, LISTS, CONVERSION, TIME, RECORDS)
FUNCTIONS: Mapping[str, Function] = ChainMap(*(section.functions for section in SECTIONS))


def function_of(call: ast.Call) -> Function:
    plugin: Function | None = vars(call).get("plugin")
    return plugin or FUNCTIONS[name_of(call.func)]
