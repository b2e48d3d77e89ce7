"""The kinds of a table's columns, from what rule sets declare and how their rules use them."""

from rulestream.expr.paths import format_field
from rulestream.expr.values import Kind, to_json
from rulestream.io.items import ExpectedColumns
from rulestream.rules.ruleset import RuleSet

_TYPE_NAMES = {Kind.NUMBER: "double", Kind.BOOLEAN: "boolean"}


def columns_for(ruleset: RuleSet) -> ExpectedColumns:
    paths = ruleset.inputs | ruleset.writes | ruleset.types.keys() | ruleset.expected_kinds.keys()
    names = sorted({path[0] for path in paths if path and isinstance(path[0], str)})
    kinds, errors = dict.fromkeys(names, Kind.TEXT), {}
    for name in names:
        uses = ruleset.expected_kinds.get((name,), frozenset()) - {Kind.NULL}
        if declared := ruleset.types.get((name,)):
            kinds[name] = declared.kind
        elif parsed := sorted(uses & _TYPE_NAMES.keys()):
            kinds[name] = parsed[-1]
            if len(parsed) > 1 or Kind.TEXT in uses:
                errors[name] = _conflict(name, uses, _TYPE_NAMES[parsed[-1]])
    compared = {read.location.path for rule in ruleset.rules for read in rule.reads if read.compared_with}
    untyped = compared - ruleset.expected_kinds.keys() - ruleset.types.keys()
    types = {name: ruleset.types[name,] for name in names if (name,) in ruleset.types}
    return ExpectedColumns(kinds, errors, frozenset(name for name in names if (name,) in untyped), types)


def _conflict(name: str, uses: frozenset[Kind], type_name: str) -> str:
    field = name if name.isidentifier() else to_json(format_field([name]))
    return (
        f"the rules use the column {name!r} both as {' and as '.join(sorted(uses))}; say which it is in the rule set,"
        f" with `types: {{{field}: string}}` or `types: {{{field}: {type_name}}}`"
    )
