"""Drafts a rule set from sample records or from a profile."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from keyword import iskeyword
from typing import NamedTuple

from rulestream.expr.functions import FUNCTIONS
from rulestream.expr.numbers import number_from_text
from rulestream.expr.paths import EACH, Path, format_field
from rulestream.expr.values import KINDS, Kind, Row, UnreadableValue, Value, to_json
from rulestream.profiles.model import FieldProfile, Profile
from rulestream.rules.profile_rule import FITTING_TYPES, Expectation, expectations, rule_names

_MOST_CODES = 8
_RECORDS_PER_CODE = 5
_NO_NAMES = ("null", "true", "false")
_FORMS = {
    "is_email": ("email", "someone@example.com"),
    "is_uuid": ("uuid", "00000000-0000-4000-8000-000000000000"),
    "is_iban": ("iban", "GB82WEST12345698765432"),
    "is_timestamp": ("date", "2024-01-31"),
}
_PERSONAL = re.compile(
    r"mail|phone|address|birth|born|(first|last|full|sur).?name|iban|ssn|passw|secret|token|card", re.I
)


@dataclass(frozen=True)
class _Field:
    path: Path
    is_required: bool
    check: tuple[str, str] | None
    """A word for the rule's name, and its test with `{}` for the field."""
    good: Value
    bad: Value = None
    """Made up, as `good` is: a file of tests is no place for the sample's own values."""
    is_sensitive: bool = False


class _Rule(NamedTuple):
    name: str
    field: _Field
    test: str
    severity: str


class SampleDraft:
    def __init__(self, name: str, rows: Sequence[Row], *, is_table: bool) -> None:
        self._name, self._count = name, len(rows)
        values: defaultdict[Path, list[Value]] = defaultdict(list)
        for row in rows:
            _gather(row, (), values)
        types = {path: set(map(type, found)) - {type(None)} for path, found in values.items()}
        leaves = [path for path in values if path and _is_plain_field(path, types)]
        fields = [_field(path, values[path], len(values[_element(path)]), is_table) for path in leaves]
        self._fields = [field for field in fields if field.is_required or field.check or field.is_sensitive]
        self._rules = list(self._named_rules())

    def ruleset(self) -> str:
        lines = [
            f"# Drafted from {self._count} records, which all pass. Keep the rules that have to hold for every record.",
            f"ruleset: {scalar(self._name)}",
        ]
        if sensitive := [scalar(format_field(field.path)) for field in self._fields if field.is_sensitive]:
            lines.append(f"sensitive: [{', '.join(sensitive)}]")
        lines += ["", "stages:", "  - name: validate", "    rules:" if self._rules else "    rules: []"]
        for name, field, test, severity in self._rules:
            element = _element(field.path)
            own = field.path[len(element) :]
            lines.append(f"      - name: {name}")
            lines += [f"        each: {scalar(format_field(element))}"] if element else []
            lines += [f"        field: {scalar(format_field(own))}"] if own else []
            lines.append(f"        test: {scalar(test.replace('{}', _reference(own), 1), within_braces=False)}")
            lines += [] if severity == "FAIL" else [f"        severity: {severity}"]
        return "\n".join(lines) + "\n"

    def tests(self) -> str:
        lines = ["tests:", *self._test("a good record passes", "PASS")]
        for name, status in (("odd values warn", "WARN"), ("missing values fail", "FAIL")):
            if any(rule.severity == status for rule in self._rules):
                lines += ["", *self._test(name, status)]
        return "\n".join(lines) + "\n"

    def _test(self, name: str, status: str) -> list[str]:
        record: dict[str, Value] = {}
        for field in self._fields:
            value = None if status == "FAIL" else field.bad if status == "WARN" and field.check else field.good
            record = _with(record, field.path, value)
        members = [f"      {scalar(key)}: {_flow(value)}" for key, value in record.items()]
        results = [f"      {rule.name}: {status}" for rule in self._rules if rule.severity == status]
        record_lines = ["    record:", *members] if members else ["    record: {}"]
        return [
            f"  - name: {name}",
            *record_lines,
            f"    status: {status}",
            *["    results:"] * bool(results),
            *results,
        ]

    def _named_rules(self) -> Iterator[_Rule]:
        taken: set[str] = set()
        for field in self._fields:
            stem = "-".join(re.findall(r"[^\W_]+", format_field(field.path).lower())) or "field"
            for word, test in filter(None, [("present", "{} != null") if field.is_required else None, field.check]):
                names = (f"{stem}-{word}" + (f"-{number}" if number > 1 else "") for number in range(1, len(taken) + 2))
                taken.add(name := next(name for name in names if name not in taken))
                yield _Rule(name, field, test, "FAIL" if word == "present" else "WARN")


def scalar(text: str, *, within_braces: bool = True) -> str:
    """As YAML, in quotes unless it is plainly text."""
    plain = r"[A-Za-z_][\w.-]*" if within_braces else r"[A-Za-z_][\w.,'()\[\]<>=! -]*"
    return text if re.fullmatch(plain, text, re.ASCII) and text.lower() not in _NO_NAMES else _quoted(text)


def _quoted(text: str) -> str:
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in to_json(text))


def _flow(value: Value) -> str:
    if type(value) is dict:
        return "{" + ", ".join(f"{scalar(key)}: {_flow(member)}" for key, member in value.items()) + "}"
    if type(value) is list:
        return f"[{', '.join(map(_flow, value))}]"
    return scalar(value) if type(value) is str else to_json(value)


def _gather(value: Value, path: Path, values: defaultdict[Path, list[Value]]) -> None:
    values[path].append(value)
    members = value.items() if type(value) is dict else [(EACH, each) for each in value] if type(value) is list else []
    for step, member in members:
        if path or not str(step).startswith(("__", "_quality")):
            _gather(member, (*path, step), values)


def _is_plain_field(path: Path, types: dict[Path, set[type]]) -> bool:
    """Whether it holds single values, and the way to it is the same in every record."""
    return not types[path] & {dict, list} and all(len(types[path[:length]]) == 1 for length in range(len(path)))


def _field(path: Path, found: list[Value], elements: int, is_table: bool) -> _Field:
    values = [value for value in found if value is not None and type(value) is not UnreadableValue]
    is_required = sum(value is not None for value in found) == elements and len(values) == len(found)
    is_personal = bool(_PERSONAL.search(format_field(path)))
    kinds = {KINDS[type(value)] for value in values}
    if is_table and values and all(re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", value) for value in values):
        kinds, values = {Kind.NUMBER}, list(map(number_from_text, values))
    if kinds == {Kind.NUMBER}:
        check = ("not-negative", "{} >= 0") if min(values) >= 0 else None
        return _Field(path, is_required, check, 1, -1, is_personal)
    if kinds == {Kind.TEXT}:
        for function, (word, good) in _FORMS.items():
            if all(FUNCTIONS[function](value) for value in values):
                is_personal |= word in ("email", "iban")
                return _Field(path, is_required, (f"is-{word}", function + "({})"), good, "?", is_personal)
        codes = sorted(set(values))
        are_few = 1 < len(codes) <= _MOST_CODES and len(values) >= _RECORDS_PER_CODE * len(codes)
        if are_few and not is_personal and all(re.fullmatch(r"[\w ./+-]{1,30}", code) for code in codes):
            return _Field(path, is_required, ("known", f"{{}} in {codes}"), codes[0], "?")
    return _Field(path, is_required, None, True if kinds == {Kind.BOOLEAN} else "x", is_sensitive=is_personal)


def _element(path: Path) -> Path:
    return path[: max((position + 1 for position, step in enumerate(path) if step is EACH), default=0)]


def _reference(field: Path) -> str:
    names = list(map(str, field))
    is_plain = all(re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and not iskeyword(name) for name in names)
    return ".".join(names) if is_plain and names and names[0].lower() not in _NO_NAMES else "_value"


def _with(holder: Value, path: Path, value: Value) -> Value:
    if not path:
        return value
    if path[0] is EACH:
        return [_with(holder[0] if type(holder) is list else None, path[1:], value)]
    holder = holder if type(holder) is dict else {}
    return holder | {path[0]: _with(holder.get(path[0]), path[1:], value)}


_SIGNS = {"9": r"\pN", "A": r"\p{Lu}", "a": r"\pL"}
_FEWEST_FOR_A_PATTERN = 20
_PLAIN_PATTERN = re.compile(r"[Aa9 .$*+?(){}|/:@#_,-]+")


def suggest(profile: Profile) -> str:
    """As YAML. A missing value or one of another type fails; what is only unusual warns."""
    expected = expectations(profile.plain()["fields"], least_share=1)
    stems = dict(zip(expected, rule_names(each.path for each in expected.values()), strict=True))
    rules = [rule for name, each in expected.items() for rule in _rules(stems[name], each, profile.fields[name])]
    lines = [*_head(profile), "stages:", "  - name: usual", "    rules:" if rules else "    rules: []"]
    for rule in rules:
        lines += [f"      {'-' if key == 'name' else ' '} {key}: {_text(text)}" for key, text in rule.items()]
    return "\n".join(lines) + "\n"


def _head(profile: Profile) -> Iterator[str]:
    yield f"# Suggested from {profile.records:,} records. Keep the rules that always have to hold."
    yield "ruleset: " + _text(re.sub(r"[^\w-]+", "-", profile.table).strip("-") or "suggested")
    if sensitive := [name for name, field in profile.fields.items() if field.sensitive]:
        yield from ("sensitive:", *(f"  - {_text(name)}" for name in sensitive))
    # In a CSV file, times are read in the file's own layout only where they are declared.
    times = {name: each.data_type for name, each in profile.fields.items() if each.data_type in ("date", "timestamp")}
    if times and re.search(r"\.(csv|tsv|tab)(\.gz)?$", profile.source.name, re.IGNORECASE):
        yield from ("types:", *(f"  {_text(name)}: {kind}" for name, kind in times.items()))


def _rules(stem: str, expected: Expectation, field: FieldProfile) -> Iterator[dict[str, str]]:
    if expected.required:
        yield {"name": f"{stem}-present", **expected.place, "test": "_value != null"}
    if expected.type and not field.types.keys() <= set(FITTING_TYPES[expected.type]):
        return
    if pattern := field.role in ("identifier", "text") and not expected.values and _pattern(field):
        yield {"name": f"{stem}-pattern", **expected.place, "test": f"matches(_value, '{pattern}')", "severity": "WARN"}
    elif expected.test:
        is_type = not expected.values and expected.low is None and expected.high is None
        aspect = "type" if is_type else "known" if expected.values else "range"
        rule = {"name": f"{stem}-{aspect}", **expected.place, "test": expected.test[0]}
        yield rule if is_type else rule | {"severity": "WARN"}


def _pattern(field: FieldProfile) -> str | None:
    """Where every value had the same one. Letters may be of any alphabet, as they are in a profile's patterns."""
    if list(field.patterns.values()) != [1] or field.estimated or field.types.keys() != {"text"}:
        return None
    [pattern] = field.patterns
    if field.present < _FEWEST_FOR_A_PATTERN or not _PLAIN_PATTERN.fullmatch(pattern):
        return None
    runs = [(sign, len(list(run))) for sign, run in groupby(pattern)]
    return "".join(_SIGNS.get(sign, _literal(sign)) + f"{{{count}}}" * (count > 1) for sign, count in runs)


def _literal(sign: str) -> str:
    return f"[{sign}]" if sign in ".$*+?(){}|" else sign


def _text(text: str) -> str:
    """JSON's quoting is YAML's too."""
    is_plain = re.fullmatch(r"[A-Za-z_][\w .!=<>(),'-]*[\w)']", text, re.ASCII) and text.lower() not in (
        "null",
        "true",
        "false",
    )
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())
