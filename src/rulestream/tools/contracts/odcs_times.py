"""The rules for ODCS's dates, timestamps and times, whose `format` is in the syntax of Java's DateTimeFormatter."""

import re
from dataclasses import replace

from rulestream.config.yaml_nodes import Node
from rulestream.expr.times import parse_timestamp
from rulestream.tools.contracts.columns import add_type
from rulestream.tools.contracts.expressions import BOUNDS, bound_symbol, literal, reference
from rulestream.tools.contracts.model import Contract, ImportedRule, ImportedTable, Subject, UntranslatableError
from rulestream.tools.contracts.nodes import Members, flag_of, text_of

_DIRECTIVES = {
    "yyyy": "%Y",
    "uuuu": "%Y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "a": "%p",
    "mm": "%M",
    "ss": "%S",
    "SSS": "%f",
    "SSSSSS": "%f",
    **dict.fromkeys(["X", "XX", "XXX", "x", "xx", "xxx", "Z"], "%z"),
    "T": "T",
}
_OFFSET = r"r'.*:.*(Z|[+-]\d\d(:?\d\d)?)'"


def add_time(contract: Contract, table: ImportedTable, subject: Subject, kind: str, options: Members) -> None:
    """If the format is untranslatable, so is the rest: no rule could read the values."""
    x = reference(subject.path)
    format_ = _strptime_format(options["format"]) if "format" in options else None
    zone = f", zone={literal(text_of(options['defaultTimezone']))}" if "defaultTimezone" in options else ""
    layout = f", {literal(format_)}" if format_ else ""
    if format_:
        # A value that Avro or Connect has typed as a time is no longer in any format.
        typed = f"type_of({x}) == 'time' or " if kind == "time" else ""
        table.rules.append(ImportedRule(subject, "type", f"{typed}is_timestamp({x}{layout})"))
    else:
        add_type(table, subject, kind)

    def comparison(key: str, symbol: str) -> str:
        limit = text_of(options[key])
        if kind == "time":
            if format_ and not format_.startswith("%H:%M"):
                raise UntranslatableError(options[key], "times can be compared only in ISO 8601")
            return f"time({x}) {symbol} time({literal(limit)})"
        in_format = layout if format_ and parse_timestamp(limit, format_) else ""
        if not in_format and not parse_timestamp(limit):
            raise UntranslatableError(options[key], f"{limit} is neither in the property's format nor in ISO 8601")
        return f"timestamp({x}{layout}{zone}) {symbol} timestamp({literal(limit)}{in_format}{zone})"

    for key, node in options.items():
        with contract.attempt():
            about = replace(subject, origin=node)
            if key in BOUNDS and (symbol := bound_symbol(key, options)):
                table.rules.append(ImportedRule(about, key, comparison(key, symbol)))
            elif key == "timezone" and not format_:
                test = f"{'' if flag_of(node) else 'not '}matches({x}, {_OFFSET})"
                table.rules.append(ImportedRule(about, key, test, when=f"type_of({x}) == 'text'"))
            elif key not in (*BOUNDS, "format", "timezone", "defaultTimezone"):
                raise UntranslatableError(node, f"{key} is not an option of this property's logicalType")


def _strptime_format(node: Node) -> str:
    parts = []
    for token in re.finditer(r"'(?P<quoted>[^']*)'|(?P<letters>([A-Za-z])\3*|[\[\]])|.", text_of(node)):
        if token["letters"] and token[0] not in _DIRECTIVES:
            raise UntranslatableError(node, f"strptime has nothing for Java's {token[0]}, so the type is not checked")
        text = token[0] if token["quoted"] is None else token["quoted"] or "'"
        parts.append(_DIRECTIVES[token[0]] if token["letters"] else text.replace("%", "%%"))
    return "".join(parts)
