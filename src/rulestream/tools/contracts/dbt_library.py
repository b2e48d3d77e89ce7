"""What the tests of dbt, dbt_utils and dbt_expectations mean. Each follows its macro's SQL, for nulls too."""

import re
from collections.abc import Callable, Collection
from decimal import Decimal
from functools import partial

from rulestream.config.yaml_nodes import Node
from rulestream.expr.numbers import number_from_text
from rulestream.expr.paths import Path
from rulestream.tools.contracts import columns, sql
from rulestream.tools.contracts.dbt_data_tests import DataTest, column_path, without_jinja
from rulestream.tools.contracts.expressions import literal, matches
from rulestream.tools.contracts.model import UntranslatableError
from rulestream.tools.contracts.nodes import list_of, number_of, text_of, value_of
from rulestream.tools.contracts.patterns import search

_MINUTES = {"minute": 1, "hour": 60, "day": 1440, "week": 10080}
_RANGE = ("min_value", "max_value")
_STRICT_RANGE = (*_RANGE, "strictly")


def _is_null(test: DataTest, *, wanted: bool) -> None:
    if wanted:
        test.require(f"{test.column} IS NULL", "null", f"{test.x} == null")
    else:
        test.require(f"{test.column} IS NOT NULL", "required", f"{test.x} != null")


def _unique(test: DataTest) -> None:
    if test.where:
        query = sql.duplicates(test.table.full_name, [test.column], *test.where, f"{test.column} IS NOT NULL")
        test.check(query, "unique", [{"max": 0}])
    else:
        columns.add_unique(test.table, test.subject, [test.path])


def _unique_together(test: DataTest, key: str, ignore_row_if: str) -> None:
    """Unlike in `unique`, nulls equal each other here."""
    paths: list[Path] = [column_path(node) for node in list_of(test.needed(key))]
    if not paths:
        raise UntranslatableError(test.arguments[key], "this list is empty")
    names = [sql.name(columns.column_of(path, test.subject)) for path in paths]
    joiner = {"": "", "all_values_are_missing": " OR ", "any_value_is_missing": " AND "}.get(
        text_of(test.arguments.get("ignore_row_if")) or ignore_row_if
    )
    if joiner is None:
        raise UntranslatableError(test.arguments["ignore_row_if"], "dbt_expectations has no such choice")
    counted = joiner.join(f"{name} IS NOT NULL" for name in names) if joiner else ""
    if not test.where:
        columns.add_unique_rule(test.table, test.subject, paths)
    test.check(sql.duplicates(test.table.full_name, names, *test.where, counted), "unique", [{"max": 0}])


def _in_set(test: DataTest, key: str, quote: str, *, wanted: bool, null_fails: bool = False) -> None:
    nodes = [node for node in list_of(test.needed(key)) if node.value is not None]
    values, texts = list(map(value_of, nodes)), list(map(without_jinja, nodes))
    if not values:
        raise UntranslatableError(test.arguments[key], "this list is empty")
    word, kind = "in" if wanted else "not in", test.relation.kinds.get(test.path)
    numbers = list(map(number_from_text, texts))
    # dbt quotes every value, and the database converts it to the column's type.
    if not test.flag(quote, default=True):
        listed, expression = ", ".join(texts), None
    elif kind in ("integer", "number") and None not in numbers:
        listed, expression = sql.constants(numbers), f"{test.x} {word} {literal(numbers)}"
    elif kind != "text" and all(type(value) is bool for value in values):
        listed, expression = sql.constants(values), f"{test.x} {word} {literal(values)}"
    elif kind != "text" and None not in numbers:
        is_text = all(isinstance(value, str) for value in values)
        expression = (
            f"text({test.x}) {word} {literal(texts)}" if is_text else f"number({test.x}) {word} {literal(numbers)}"
        )
        listed = sql.constants(texts)
    else:
        may_be_other = kind != "text" and any(re.fullmatch(r"true|false|[-0-9.]+", text) for text in texts)
        x = f"text({test.x})" if may_be_other else test.x
        listed, expression = sql.constants(texts), f"{x} {word} {literal(texts)}"
    condition = f"{test.column} {word.upper()} ({listed})"
    if null_fails:
        condition = f"{test.column} IS NOT NULL AND {condition}"
        expression = expression and f"{test.x} != null and {expression}"
    test.require(condition, "accepted", expression)


def _relationship(test: DataTest) -> None:
    parent, field = test.relation.resolve(test.needed("to")), test.needed("field")
    parent_column = columns.column_of(column_path(field), test.subject)
    own, theirs = (without_jinja(test.arguments.get(key)) for key in ("from_condition", "to_condition"))
    if not (test.where or own or theirs):
        own_column = columns.column_of(test.path, test.subject)
        columns.add_foreign_key(test.table, test.subject, [own_column], parent, [parent_column])
        return
    keys = f"SELECT {sql.name(parent_column)} AS key_ {sql.rows(parent, theirs)}"
    children = f"SELECT {test.column} AS key_ {sql.rows(test.table.full_name, *test.where, own)}"
    query = (
        f"SELECT count(*) AS value\nFROM {sql.enclosed(children)} child\n"
        f"LEFT JOIN {sql.enclosed(keys)} parent ON child.key_ = parent.key_\n"
        "WHERE child.key_ IS NOT NULL AND parent.key_ IS NULL"
    )
    test.check({"sql": query}, f"in-{parent}", [{"max": 0}])


def _expression(test: DataTest) -> None:
    """Under a column, the expression continues the column's name."""
    expression = without_jinja(test.needed("expression"))
    test.require(f"{test.column} {expression}" if test.subject.path else expression, "expression")


def _limits(test: DataTest) -> list[tuple[str, Node]]:
    is_strict = test.flag("strictly", default=False) or not test.flag("inclusive", default=True)
    symbols = {"min_value": ">", "max_value": "<"} if is_strict else {"min_value": ">=", "max_value": "<="}
    limits = [(symbol, test.arguments[key]) for key, symbol in symbols.items() if key in test.arguments]
    return limits or [("==", test.needed("value" if test.kind.endswith("equal") else "min_value"))]


def _in_range(test: DataTest) -> None:
    """A limit is any SQL, such as another column."""
    test.require(
        " AND ".join(f"{test.column} {symbol} {without_jinja(node)}" for symbol, node in _limits(test)), "range"
    )


def _length(test: DataTest) -> None:
    limits = [f"{symbol} {literal(number_of(node))}" for symbol, node in _limits(test)]
    condition = " AND ".join(f"length({test.column}) {limit.replace('==', '=')}" for limit in limits)
    test.require(condition, "length", " and ".join(f"len({test.x}) {limit}" for limit in limits))


def _not_empty(test: DataTest) -> None:
    if test.flag("trim_whitespace", default=True):
        test.require(f"trim({test.column}) <> ''", "not-empty", f"not matches({test.x}, ' *')")
    else:
        test.require(f"{test.column} <> ''", "not-empty")


def _regex(test: DataTest, *, wanted: bool) -> None:
    node, flags = test.needed("regex"), text_of(test.arguments.get("flags"))
    if "{{" in (pattern := text_of(node)) or flags not in ("", "i", "c"):
        raise UntranslatableError(node, "a pattern with Jinja, or with flags other than i, is left to dbt")
    if "\\\\" in pattern and not test.flag("is_raw", default=False):
        raise UntranslatableError(node, "databases differ on what \\\\ means here; write one \\, and is_raw: true")
    found = matches(test.x, ("(?i)" if flags == "i" else "") + search(pattern, node))
    test.require(None, "pattern", found if wanted else f"not {found}")


def _pair(test: DataTest, symbol: str) -> None:
    one, other = (without_jinja(test.needed(key)) for key in ("column_A", "column_B"))
    test.require(f"{one} {symbol}{'=' if test.flag('or_equal', default=False) else ''} {other}", f"{one}-{other}")


def _row_count(test: DataTest) -> None:
    bounds = [each for symbol, node in _limits(test) for each in sql.bounds(symbol, number_of(node), is_count=True)]
    test.measure("count(*)", "row-count", bounds)


def _aggregate(test: DataTest, function: str) -> None:
    """A check fails on a null, and dbt does not, so a column without values gives no result."""
    bounds = [each for symbol, node in _limits(test) for each in sql.bounds(symbol, number_of(node))]
    measured = sql.measure(f"{function}({test.column})", test.table.full_name, *test.where)["sql"]
    test.check({"sql": f"SELECT value FROM (\n{measured}\n) measured WHERE value IS NOT NULL"}, function, bounds)


def _not_null_share(test: DataTest) -> None:
    most = test.arguments.get("at_most")
    bounds = [{"min": number_of(test.needed("at_least")), "max": number_of(most) if most else 1}]
    test.measure(f"coalesce(1.0 * count({test.column}) / nullif(count(*), 0), {bounds[0]['max']})", "filled", bounds)


def _at_least_one(test: DataTest) -> None:
    test.measure(f"count({test.column})", "has-a-value", [{"min": 1}])


def _not_constant(test: DataTest) -> None:
    test.measure(f"count(DISTINCT {test.column})", "not-constant", sql.outside(0, 2))


def _recency(test: DataTest) -> None:
    unit = test.needed("datepart")
    if text_of(unit) not in _MINUTES:
        raise UntranslatableError(unit, "an age is measured in minutes, hours, days or weeks")
    hours = Decimal(number_of(test.needed("interval")) * _MINUTES[unit.value]) / 60
    query = sql.age(without_jinja(test.needed("field")), test.table.full_name, *test.where)
    test.check(query, "recent", sql.bounds("<=", hours))


def _compared_count(test: DataTest, symbol: str) -> None:
    other = test.relation.resolve(test.needed("compare_model"))
    difference = f"count(*) - (SELECT count(*) {sql.rows(other)})"
    test.measure(difference, f"rows-of-{other}", sql.bounds(symbol, 0, is_count=True))


_Entry = tuple[Callable[[DataTest], None], Collection[str]]

_UTILS: dict[str, _Entry] = {
    "accepted_range": (_in_range, [*_RANGE, "inclusive"]),
    "at_least_one": (_at_least_one, []),
    "equal_rowcount": (partial(_compared_count, symbol="=="), ["compare_model"]),
    "expression_is_true": (_expression, ["expression"]),
    "fewer_rows_than": (partial(_compared_count, symbol="<"), ["compare_model"]),
    "not_accepted_values": (partial(_in_set, key="values", quote="quote", wanted=False), ["values", "quote"]),
    "not_constant": (_not_constant, []),
    "not_empty_string": (_not_empty, ["trim_whitespace"]),
    "not_null_proportion": (_not_null_share, ["at_least", "at_most"]),
    "recency": (_recency, ["field", "datepart", "interval"]),
    "relationships_where": (_relationship, ["to", "field", "from_condition", "to_condition"]),
    "unique_combination_of_columns": (
        partial(_unique_together, key="combination_of_columns", ignore_row_if=""),
        ["combination_of_columns", "quote_columns"],
    ),
}
_in_value_set = partial(_in_set, key="value_set", quote="quote_values")
_EXPECTATIONS: dict[str, _Entry] = {
    "column_values_to_not_be_null": (partial(_is_null, wanted=False), []),
    "column_values_to_be_null": (partial(_is_null, wanted=True), []),
    "column_values_to_be_unique": (_unique, []),
    "column_values_to_be_in_set": (partial(_in_value_set, wanted=True, null_fails=True), ["value_set", "quote_values"]),
    "column_values_to_not_be_in_set": (partial(_in_value_set, wanted=False), ["value_set", "quote_values"]),
    "column_values_to_be_between": (_in_range, _STRICT_RANGE),
    "column_value_lengths_to_be_between": (_length, _STRICT_RANGE),
    "column_value_lengths_to_equal": (_length, ["value"]),
    "column_values_to_match_regex": (partial(_regex, wanted=True), ["regex", "is_raw", "flags"]),
    "column_values_to_not_match_regex": (partial(_regex, wanted=False), ["regex", "is_raw", "flags"]),
    "column_pair_values_A_to_be_greater_than_B": (partial(_pair, symbol=">"), ["column_A", "column_B", "or_equal"]),
    "column_pair_values_to_be_equal": (partial(_pair, symbol="="), ["column_A", "column_B"]),
    "compound_columns_to_be_unique": (
        partial(_unique_together, key="column_list", ignore_row_if="all_values_are_missing"),
        ["column_list", "ignore_row_if", "quote_columns"],
    ),
    "table_row_count_to_be_between": (_row_count, _STRICT_RANGE),
    "table_row_count_to_equal": (_row_count, ["value"]),
    **{
        f"column_{word}_to_be_between": (partial(_aggregate, function=function), _STRICT_RANGE)
        for word, function in {"min": "min", "max": "max", "sum": "sum", "mean": "avg"}.items()
    },
}
TESTS: dict[str, _Entry] = {
    "not_null": (partial(_is_null, wanted=False), []),
    "unique": (_unique, []),
    "accepted_values": (partial(_in_set, key="values", quote="quote", wanted=True), ["values", "quote"]),
    "relationships": (_relationship, ["to", "field"]),
    **{f"dbt_utils.{name}": entry for name, entry in _UTILS.items()},
    **{f"dbt_expectations.expect_{name}": entry for name, entry in _EXPECTATIONS.items()},
}
"""Each test's translation, and the arguments that it takes into account."""
