"""Writes parts of rule expressions. A contract's names and values reach an expression only through here."""

import re
from collections.abc import Iterable, Iterator, Sequence
from keyword import iskeyword

from rulestream.config.yaml_nodes import Node
from rulestream.expr.paths import Path, Wildcard
from rulestream.expr.values import Value, to_json
from rulestream.tools.contracts.model import UntranslatableError
from rulestream.tools.contracts.nodes import Members, flag_of, list_of, number_of, text_of
from rulestream.tools.contracts.patterns import from_ecma, search

_TIME = r"([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)"
_LABEL = "[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_URI_REST = r"([\w.~:/?#\[\]@!$&\x27()*+,;=-]|%[0-9A-Fa-f]{2})*"
_FORMATS = {
    "date": r"matches(<x>, r'\d{4}-\d\d-\d\d') and is_date(<x>)",
    "date-time": rf"matches(<x>, r'\d{{4}}-\d\d-\d\d[Tt]{_TIME}') and is_date(substr(<x>, 0, 10))",
    "time": f"matches(<x>, r'{_TIME}')",
    "email": "is_email(<x>)",
    "uuid": "is_uuid(<x>)",
    "ipv4": "is_ip(<x>) and ':' not in <x>",
    "ipv6": "is_ip(<x>) and ':' in <x> and '%' not in <x>",
    "hostname": rf"len(<x>) <= 253 and matches(<x>, r'{_LABEL}(\.{_LABEL})*')",
    "byte": "matches(<x>, '([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?')",
    "uri": f"matches(<x>, r'[A-Za-z][A-Za-z0-9+.-]*:{_URI_REST}')",
    "uri-reference": f"matches(<x>, r'{_URI_REST}')",
}
_SIZES = {"Length": "text", "Items": "list", "Properties": "object"}
BOUNDS = {"minimum": ">=", "maximum": "<=", "exclusiveMinimum": ">", "exclusiveMaximum": "<"}
KIND_OF_OPTION = {
    **{f"{end}{noun}": kind for noun, kind in _SIZES.items() for end in ("min", "max")},
    **dict.fromkeys([*BOUNDS, "multipleOf"], "number"),
    "pattern": "text",
    "format": "text",
    "uniqueItems": "list",
    "required": "object",
}
"""The keywords that ODCS takes from JSON Schema, and the kind of value that each is about."""


def literal(value: Value) -> str:
    if isinstance(value, str):
        escaped = value.replace("\\", "\\\\").replace("'", "\\'")
        return "'" + "".join(each if each.isprintable() else ascii(each)[1:-1] for each in escaped) + "'"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    return f"parse_json({literal(to_json(value))})" if isinstance(value, dict) else to_json(value)


def member(holder: str, name: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or iskeyword(name) or name.lower() in ("null", "true", "false"):
        return f"{holder}[{literal(name)}]"
    return name if holder == "_item" else f"{holder}.{name}"


def each_of(path: Path) -> Path:
    """A rule's `each`: the path up to the last list or map that it goes through."""
    return path if not path or isinstance(path[-1], Wildcard) else each_of(path[:-1])


def reference(path: Path) -> str:
    """How a rule reads the path, from the element that its `each` reaches."""
    text = "_item"
    for name in path[len(each_of(path)) :]:
        text = member(text, str(name))
    return text


def all_of(tests: Iterable[str]) -> str:
    parts = [test for test in dict.fromkeys(tests) if test not in ("", "true")]
    if len(parts) < 2:
        return parts[0] if parts else "true"
    return " and ".join(f"({part})" if _has_outer_or(part) else part for part in parts)


def any_of(tests: Sequence[str]) -> str:
    return "true" if "true" in tests else " or ".join(test for test in tests if test != "false") or "false"


def has_kind(x: str, kinds: Sequence[str]) -> str:
    """Never null. The kinds are those of `type_of`, and `integer`."""
    names = [kind for kind in kinds if kind != "integer"]
    tests = (
        [f"type_of({x}) == '{names[0]}'" if len(names) == 1 else f"type_of({x}) in {literal(names)}"] if names else []
    )
    return any_of([*tests, f"{x} != null and is_integer({x})"] if "integer" in kinds else tests)


def matches(x: str, pattern: str) -> str:
    """A raw string has no escapes, so RE2's own stand in for what it cannot hold."""

    def escaped(token: re.Match[str]) -> str:
        last = token[0][-1]
        return token[0] if last.isprintable() and last != "'" else f"\\x{{{ord(last):x}}}"

    raw = re.sub(r"\\?.", escaped, pattern, flags=re.DOTALL)
    prefix = "r" if "\\" in raw else ""
    return f"matches({x}, {prefix}'{raw}')"


def bound_symbol(key: str, options: Members) -> str | None:
    """None for the flag with which draft 4 and ODCS 3.0 make `minimum` or `maximum` exclusive."""
    if isinstance(options[key].value, bool) and key.startswith("exclusive"):
        return None
    flag = options.get(f"exclusive{key.title()}")
    return BOUNDS[key][0] if flag and flag.value is True else BOUNDS[key]


def option_tests(key: str, options: Members, x: str) -> Iterator[str]:
    """For a key of `KIND_OF_OPTION`. The tests expect `x` to be of that kind, and are not false if it is null."""
    node = options[key]
    if key in BOUNDS:
        if symbol := bound_symbol(key, options):
            yield f"{x} {symbol} {literal(number_of(node))}"
    elif key == "multipleOf":
        if number_of(node) <= 0:
            raise UntranslatableError(node, "multipleOf should be above 0")
        yield f"{x} % {literal(node.value)} == 0"
    elif key == "pattern":
        yield matches(x, search(from_ecma(node), node))
    elif key == "format":
        yield _format_test(node, x)
    elif key == "uniqueItems":
        if flag_of(node):
            yield f"len(distinct({x})) == len({x})"
    elif key == "required":
        yield from (f"{literal(text_of(name))} in {x}" for name in list_of(node))
    elif number_of(node) or key.startswith("max"):
        yield f"len({x}) {'<=' if key.startswith('max') else '>='} {literal(node.value)}"


def _format_test(node: Node, x: str) -> str:
    if (name := text_of(node)) not in _FORMATS:
        raise UntranslatableError(node, f"there is no test for the format {name}")
    return _FORMATS[name].replace("<x>", x)


def _has_outer_or(test: str) -> bool:
    depth = 0
    for token in re.findall(r"'(?:[^'\\]|\\.)*'|[()\[\]]| or ", test):
        depth += (token in "([") - (token in ")]")
        if token == " or " and not depth:
            return True
    return False
