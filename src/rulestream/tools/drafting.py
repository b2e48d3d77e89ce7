"""Drafts a rule set for a person to edit: from sample records (`init --from`) or a profile (`profile suggest`)."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from keyword import iskeyword
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.representer import RoundTripRepresenter, SafeRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from rulestream.expr.functions import FUNCTIONS
from rulestream.expr.numbers import number_from_text
from rulestream.expr.paths import EACH, Path, format_field
from rulestream.expr.values import KINDS, Kind, Row, UnreadableValue, Value
from rulestream.profiles.model import FieldProfile, Profile
from rulestream.rules.profile_rule import FITTING_TYPES, Expectation, expectations, rule_names

_PLAIN_SCALAR = re.compile(r"[A-Za-z_][\w.,'()\[\]<>=! -]*", re.ASCII)
_PLAIN_PATTERN = re.compile(r"[Aa9 .$*+?(){}|/:@#_,-]+")
_SIGNS = {"9": r"\pN", "A": r"\p{Lu}", "a": r"\pL"}
_FEWEST_FOR_A_PATTERN = 20
_MOST_CODES = 8
_RECORDS_PER_CODE = 5
_LITERALS = ("null", "true", "false")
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
class _Rule:
    name: str
    path: Path
    test: str
    severity: str = "FAIL"

    def as_data(self) -> dict[str, str]:
        element = element_path(self.path)
        keys = {
            "name": self.name,
            "each": format_field(element),
            "field": format_field(self.path[len(element) :]),
            "test": self.test,
            "severity": "" if self.severity == "FAIL" else self.severity,
        }
        return {key: text for key, text in keys.items() if text}


class _Representer(RoundTripRepresenter):
    """Writes None as `null`. The default is an empty value, which the rule loader rejects."""


_Representer.add_representer(type(None), SafeRepresenter.represent_none)


def to_yaml(data: Mapping[str, Any], comment: str | None = None) -> str:
    """Serializes in block style, except for the collections that `inline` returned."""
    yaml, written = YAML(), io.StringIO()
    yaml.width = 1_000_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.Representer = _Representer
    yaml.dump(_with_quotes(data), written)
    return f"# {comment}\n{written.getvalue()}" if comment else written.getvalue()


def _ruleset_yaml(
    comment: str, name: str, stage: str, rules: list[_Rule], sensitive: list[str], types: Mapping[str, object]
) -> str:
    declarations = {key: value for key, value in {"sensitive": inline(sensitive), "types": types}.items() if value}
    stages = [{"name": stage, "rules": [rule.as_data() for rule in rules]}]
    return to_yaml({"ruleset": name, **declarations, "stages": stages}, comment)


def _with_quotes(value: Any) -> Any:
    """Quotes all but the plainest text, because the rule loader rejects unquoted scalars that look like mistakes."""
    if isinstance(value, str) and not isinstance(value, LiteralScalarString):
        is_plain = _PLAIN_SCALAR.fullmatch(value) and value.lower() not in _LITERALS
        return value if is_plain else DoubleQuotedScalarString(value)
    if type(value) is dict:
        return {_with_quotes(key): _with_quotes(member) for key, member in value.items()}
    return list(map(_with_quotes, value)) if type(value) is list else value


def inline(value: Value) -> Any:
    if type(value) not in (dict, list):
        return value
    collection = (CommentedMap if type(value) is dict else CommentedSeq)(_with_quotes(value))
    collection.fa.set_flow_style()
    return collection


def element_path(path: Path) -> Path:
    """The path up to its last `[*]`, which is a rule's `each`."""
    return path[: max((position + 1 for position, step in enumerate(path) if step is EACH), default=0)]


# From sample records


@dataclass(frozen=True)
class _Field:
    path: Path
    is_required: bool
    check: tuple[str, str] | None
    """A word for the rule's name, and its test with `{}` for the field."""
    good: Value
    bad: Value = None
    """Invented, like `good`: the sample's own values must not end up in a test file."""
    is_sensitive: bool = False


class SampleDraft:
    """Rules that every record of a sample passes, and tests for them."""

    def __init__(self, name: str, rows: Sequence[Row], *, is_table: bool) -> None:
        self._name, self._count = name, len(rows)
        values: defaultdict[Path, list[Value]] = defaultdict(list)
        for row in rows:
            _collect_values(row, (), values)
        types = {path: set(map(type, found)) - {type(None)} for path, found in values.items()}
        leaves = [path for path in values if path and _is_plain_field(path, types)]
        fields = [_infer_field(path, values[path], len(values[element_path(path)]), is_table) for path in leaves]
        self._fields = [field for field in fields if field.is_required or field.check or field.is_sensitive]
        self._rules = list(self._named_rules())

    def ruleset(self) -> str:
        comment = (
            f"Drafted from {self._count} records, which all pass. Keep the rules that have to hold for every record."
        )
        sensitive = [format_field(field.path) for field in self._fields if field.is_sensitive]
        return _ruleset_yaml(comment, self._name, "validate", self._rules, sensitive, {})

    def tests(self) -> str:
        names = {"PASS": "a good record passes", "WARN": "odd values warn", "FAIL": "missing values fail"}
        statuses = {"PASS", *(rule.severity for rule in self._rules)}
        return to_yaml({"tests": [self._test(name, status) for status, name in names.items() if status in statuses]})

    def _test(self, name: str, status: str) -> dict[str, Any]:
        record: Row = {}
        for field in self._fields:
            value = None if status == "FAIL" else field.bad if status == "WARN" and field.check else field.good
            record = _set_path(record, field.path, value)
        test = {"name": name, "record": {key: inline(value) for key, value in record.items()}, "status": status}
        results = {rule.name: status for rule in self._rules if rule.severity == status}
        return test | {"results": results} if results else test

    def _named_rules(self) -> Iterator[_Rule]:
        taken: set[str] = set()
        for field in self._fields:
            stem = "-".join(re.findall(r"[^\W_]+", format_field(field.path).lower())) or "field"
            for word, test in filter(None, [("present", "{} != null") if field.is_required else None, field.check]):
                names = (f"{stem}-{word}" + (f"-{number}" if number > 1 else "") for number in range(1, len(taken) + 2))
                taken.add(name := next(name for name in names if name not in taken))
                yield _Rule(
                    name,
                    field.path,
                    test.replace("{}", _reference(field.path), 1),
                    "FAIL" if word == "present" else "WARN",
                )


def _collect_values(value: Value, path: Path, values: defaultdict[Path, list[Value]]) -> None:
    values[path].append(value)
    members = value.items() if type(value) is dict else [(EACH, each) for each in value] if type(value) is list else []
    for step, member in members:
        if path or not str(step).startswith(("__", "_quality")):
            _collect_values(member, (*path, step), values)


def _is_plain_field(path: Path, types: dict[Path, set[type]]) -> bool:
    """Whether it holds single values, and the way to it is the same in every record."""
    return not types[path] & {dict, list} and all(len(types[path[:length]]) == 1 for length in range(len(path)))


def _infer_field(path: Path, found: list[Value], elements: int, is_table: bool) -> _Field:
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


def _reference(path: Path) -> str:
    """How a rule's test refers to its own field."""
    names = list(map(str, path[len(element_path(path)) :]))
    is_plain = all(re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and not iskeyword(name) for name in names)
    return ".".join(names) if is_plain and names and names[0].lower() not in _LITERALS else "_value"


def _set_path(holder: Value, path: Path, value: Value) -> Value:
    if not path:
        return value
    if path[0] is EACH:
        return [_set_path(holder[0] if type(holder) is list else None, path[1:], value)]
    holder = holder if type(holder) is dict else {}
    return holder | {path[0]: _set_path(holder.get(path[0]), path[1:], value)}


# From a profile


def draft_from_profile(profile: Profile) -> str:
    """Returns a rule set as YAML. A missing value or one of another type fails; one that is only unusual warns."""
    expected = expectations(profile.plain()["fields"], least_share=1)
    stems = dict(zip(expected, rule_names(each.path for each in expected.values()), strict=True))
    rules = [rule for name, each in expected.items() for rule in _rules(stems[name], each, profile.fields[name])]
    sensitive = [name for name, field in profile.fields.items() if field.sensitive]
    # In a CSV file, times are read in the file's own layout only where they are declared.
    times = {name: each.data_type for name, each in profile.fields.items() if each.data_type in ("date", "timestamp")}
    is_csv = re.search(r"\.(csv|tsv|tab)(\.gz)?$", profile.source.name, re.IGNORECASE)
    comment = f"Suggested from {profile.records:,} records. Keep the rules that always have to hold."
    name = re.sub(r"[^\w-]+", "-", profile.table).strip("-") or "suggested"
    return _ruleset_yaml(comment, name, "usual", rules, sensitive, times if is_csv else {})


def _rules(stem: str, expected: Expectation, field: FieldProfile) -> Iterator[_Rule]:
    if expected.required:
        yield _Rule(f"{stem}-present", expected.path, "_value != null")
    if expected.type and not field.types.keys() <= set(FITTING_TYPES[expected.type]):
        return
    if pattern := field.role in ("identifier", "text") and not expected.values and _pattern(field):
        yield _Rule(f"{stem}-pattern", expected.path, f"matches(_value, '{pattern}')", "WARN")
    elif expected.test:
        is_type = not expected.values and expected.low is None and expected.high is None
        aspect = "type" if is_type else "known" if expected.values else "range"
        yield _Rule(f"{stem}-{aspect}", expected.path, expected.test[0], "FAIL" if is_type else "WARN")


def _pattern(field: FieldProfile) -> str | None:
    """Returns a regular expression if all values had one pattern. As in a profile, letters may be of any alphabet."""
    if list(field.patterns.values()) != [1] or field.estimated or field.types.keys() != {"text"}:
        return None
    [pattern] = field.patterns
    if field.present < _FEWEST_FOR_A_PATTERN or not _PLAIN_PATTERN.fullmatch(pattern):
        return None
    runs = [(sign, len(list(run))) for sign, run in groupby(pattern)]
    return "".join(_SIGNS.get(sign, _literal(sign)) + (f"{{{count}}}" if count > 1 else "") for sign, count in runs)


def _literal(sign: str) -> str:
    return f"[{sign}]" if sign in ".$*+?(){}|" else sign
