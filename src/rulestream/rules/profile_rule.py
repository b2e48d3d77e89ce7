"""`{name: usual, profile: FILE}`: what a profile expects of each record, as a group of ordinary rules.

The profile is read as plain data, and only as far as rules need it.
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any, Final

from rulestream.config.diagnostics import InvalidFileError, SourceFile
from rulestream.config.yaml import LoadContext
from rulestream.config.yaml_nodes import Node
from rulestream.errors import SetupError
from rulestream.expr.numbers import EXACT, number_from_text, without_trailing_zeros
from rulestream.expr.paths import EACH, Path, format_field, parse_path
from rulestream.expr.values import Number, Value, to_json
from rulestream.io.json_files import unique_members
from rulestream.io.text import read_text

FORMAT: Final = 1

_KEYS = ("name", "profile", "description", "tags", "when", "severity", "mode")
_USUAL_TYPE = 0.95
_CHANCE_OF_A_NEW_VALUE = 0.005
FITTING_TYPES = {
    "number": ("integer", "decimal"),
    "boolean": ("boolean",),
    "timestamp": ("date", "timestamp"),
    "text": ("text", "date", "time", "timestamp"),
}
"""The data types that pass for each expected type. Text may happen to look like a time."""
_TYPE_TESTS = {
    "number": ("is_number(_value)", "a number"),
    "text": ("_value == text(_value)", "text"),
    "boolean": ("_value in [true, false]", "true or false"),
    "timestamp": ("is_timestamp(_value)", "a date or a timestamp"),
}


@dataclass(frozen=True)
class Expectation:
    """What one value of a field should be like."""

    path: Path
    required: bool = False
    type: str | None = None
    """number, text, boolean or timestamp."""
    low: Number | None = None
    high: Number | None = None
    values: tuple[Value, ...] = ()
    sensitive: bool = False

    @classmethod
    def of(cls, name: str, field: Mapping[str, Any]) -> "Expectation":
        """From a field of a profile. Its `limits` take the place of what was learned."""
        if field["role"] == "ignored":
            return cls(parse_path(name))
        ignored, limits = field.get("ignore", ()), field.get("limits") or {}
        kind = _usual_type(field.get("types", {}))
        low, high = _range(field) if kind == "number" and "range" not in ignored else (None, None)
        required = limits.get("required")
        return cls(
            path=parse_path(name),
            required=field["nulls"] == 0 < field["count"] and "nulls" not in ignored if required is None else required,
            type=None if "type" in ignored else kind,
            low=_given(limits.get("min"), None if "min" in ignored else low),
            high=_given(limits.get("max"), None if "max" in ignored else high),
            values=tuple(
                _given(value, None) if type(value) is float else value
                for value in limits.get("values") or (() if "values" in ignored or kind != "text" else _values(field))
            ),
            sensitive=bool(field.get("sensitive")),
        )

    @property
    def place(self) -> dict[str, str]:
        """A rule's `each` and `field`."""
        cut = max((number + 1 for number, step in enumerate(self.path) if step is EACH), default=0)
        parts = {"each": format_field(self.path[:cut]), "field": format_field(self.path[cut:])}
        return {key: text for key, text in parts.items() if text}

    @property
    def test(self) -> tuple[str, str] | None:
        """For a value that is not null: an expression, and the same in words."""
        if self.values:
            return (
                f"_value in [{_listed(self.values)}]",
                f"one of {_listed(self.values[:8])}{', …' * (len(self.values) > 8)}",
            )
        low, high = (None if limit is None else to_json(limit) for limit in (self.low, self.high))
        if low and high:
            return f"is_number(_value) and {low} <= _value <= {high}", f"a number from {low} to {high}"
        if low or high:
            sign, words = (">=", "at least") if low else ("<=", "at most")
            return f"is_number(_value) and _value {sign} {low or high}", f"a number of {words} {low or high}"
        if self.type == "number" and not self.sensitive:
            # Digits in quotes pass is_number, and are an error to abs, whose message would show them.
            return "is_number(_value) and abs(_value) >= 0", "a number"
        return _TYPE_TESTS.get(self.type or "")


def parse_profile(source: SourceFile) -> dict[str, Any]:
    """The JSON of a profile file in a format that this release reads. Raises SetupError."""
    try:
        data = json.loads(source.text, object_pairs_hook=partial(unique_members, source.file))
    except json.JSONDecodeError as error:
        raise InvalidFileError(
            [source.diagnostic(error.pos, f"a profile is JSON, and this is not: {error.msg}")]
        ) from None
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict) or "format" not in data:
        raise SetupError(f"{source.file}: this is not a profile; make one with `rulestream profile learn`")
    if not isinstance(data["format"], int | float):
        raise SetupError(f"{source.file}: a profile's format is a number without quotes, such as {FORMAT}")
    if data["format"] != FORMAT:
        raise SetupError(
            f"{source.file}: the profile has format {data['format']!r}, and this release reads {FORMAT}; upgrade it"
        )
    return data


def expand_profile(node: Node, context: LoadContext) -> Node:
    """The group that a rule with `profile` stands for; any other rule as it is. Raises SetupError."""
    if not (named := node.child("profile")) or not isinstance(named.value, str):
        return node
    if strays := [member for key, member in node.value.items() if key not in _KEYS]:
        hint = f"does not go with profile; the keys here are {', '.join(_KEYS)}"
        raise InvalidFileError((each.key or each).diagnostic(f"{each.key.value} {hint}") for each in strays)
    file = context.file(named)
    profile = parse_profile(SourceFile(file, read_text(file)))
    if "tables" in profile:
        raise SetupError(f"{file}: holds several tables; learn the one that this rule set is for with --table")
    try:
        members = _members(list(expectations(profile["fields"], _USUAL_TYPE).values()))
    except (LookupError, TypeError, AttributeError, ArithmeticError):
        raise SetupError(f"{file}: the profile is damaged; `rulestream profile show` says where") from None
    if not members:
        raise SetupError(f"{file}: the profile expects nothing of a record; learn it from more records")
    own = {key: member for key, member in node.value.items() if key != "profile"}
    return replace(node, value=_as_node({"severity": "WARN", "all": members}, named).value | own)


def expectations(fields: Mapping[str, Any], least_share: float) -> dict[str, Expectation]:
    """Of the fields that rules can reach: that share of each parent's values is the object or list that it needs."""
    types = {parse_path(name): field.get("types", {}) for name, field in fields.items()}

    def leads_on(parent: Path, step: object) -> bool:
        counts = types.get(parent, {})
        return bool(counts.get("list" if step is EACH else "object", 0) >= least_share * sum(counts.values()))

    found = {name: Expectation.of(name, field) for name, field in fields.items()}
    return {
        name: each
        for name, each in found.items()
        if all(leads_on(each.path[:depth], step) for depth, step in enumerate(each.path))
    }


def rule_names(paths: Iterable[Path]) -> list[str]:
    """A different name for each."""
    names: dict[str, None] = {}
    for path in paths:
        name = stem = re.sub(r"[^\w-]+", "-", format_field(path).replace("[*]", "-each")).strip("-") or "field"
        for number in range(2, len(names) + 2):
            name = f"{stem}-{number}" if name in names else name
        names[name] = None
    return list(names)


def _members(expectations: list[Expectation]) -> list[dict[str, Any]]:
    members = []
    for name, expected in zip(rule_names(each.path for each in expectations), expectations, strict=True):
        if expected.test or expected.required:
            test, words = expected.test or ("_value != null", "present")
            found = "this value" if expected.sensitive else "{_value}"
            message = f"{found} is unusual: it is usually " + words.replace("{", "{{").replace("}", "}}")
            on_null = "fail" if expected.required else "skip"
            members.append({"name": name, **expected.place, "test": test, "on_null": on_null, "message": message})
    return members


def _as_node(value: Any, place: Node) -> Node:
    """Any diagnostic about it points at the profile's name."""
    if isinstance(value, dict):
        value = {key: _as_node(member, place) for key, member in value.items()}
    elif isinstance(value, list):
        value = [_as_node(member, place) for member in value]
    return replace(place, value=value, note=" (in a rule made from this profile)")


def _usual_type(types: Mapping[str, int]) -> str | None:
    for kind, fitting in FITTING_TYPES.items():
        is_usual = sum(types.get(name, 0) for name in fitting) > _USUAL_TYPE * sum(types.values())
        if is_usual and (kind != "text" or "text" in types):
            return kind
    return None


def _range(field: Mapping[str, Any]) -> tuple[Number | None, Number | None]:
    """Ids, times and whatever else keeps growing have none."""
    if field["role"] not in ("measure", "category") or field.get("sensitive") or field["min"] is None:
        return None, None
    below, above = (Decimal(str(margin)) for margin in field.get("margin", (0, 0)))
    low, high = EXACT.subtract(Decimal(str(field["min"])), below), EXACT.add(Decimal(str(field["max"])), above)
    # Outwards, to a place that the margin does not care about.
    step = Decimal(1).scaleb(max(above.adjusted() - 1, 0 if field["data_type"] == "integer" else -400))
    if above:
        low, high = low.quantize(step, "ROUND_FLOOR", EXACT), high.quantize(step, "ROUND_CEILING", EXACT)
    return without_trailing_zeros(low), without_trailing_zeros(high)


def _values(field: Mapping[str, Any]) -> list[str]:
    """A category's values, if new ones seem to have stopped coming. Long ones are stored cut short, with a `…`."""
    frequent = field.get("frequent", {})
    seen_once = sum(count == 1 for count in frequent.values())
    is_closed = (
        field["role"] == "category"
        and field["types"].keys() == {"text"}
        and seen_once <= _CHANCE_OF_A_NEW_VALUE * sum(frequent.values())
    )
    return sorted(frequent) if is_closed and not any("…" in value for value in frequent) else []


def _given(limit: float | None, learned: Number | None) -> Number | None:
    return learned if limit is None else number_from_text(str(limit))


def _listed(values: Iterable[Value]) -> str:
    return ", ".join(repr(value) if isinstance(value, str) else to_json(value) for value in values)
