"""Drafts a rule set for a person to edit: from sample records (`init --from`) or a profile (`profile suggest`)."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from itertools import groupby
from keyword import iskeyword
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.representer import RoundTripRepresenter, SafeRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from rulestream.expr.functions import FUNCTIONS
from rulestream.expr.paths import EACH, Path, format_field
from rulestream.expr.times import parse_timestamp
from rulestream.expr.values import KINDS, Kind, Row, UnreadableValue, Value
from rulestream.formatting import counted
from rulestream.io.cells import is_code_name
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
_DATE_FORMATS = ("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d-%b-%y", "%d-%b-%Y", "%d %b %Y", "%b %d, %Y")
_NUMBER_CODE = re.compile(r"status|state|type|kind|code|category|class|level|flag|rating|priority|grade", re.I)
_NATURAL_RANGES = {r"lat(itude)?": (-90, 90), r"lon(g|gitude)?|lng": (-180, 180), r"pct|percent(age)?": (0, 100)}
_TIME_TYPES = FITTING_TYPES["timestamp"]
_IS_NUMBER = "is_number(_value)"
_RULES_PER_RECORD = 2
_FEWEST_ALLOWED_RULES, _MOST_RULES = 30, 300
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


def _within_reason(rules: list[_Rule], records: int) -> tuple[list[_Rule], str]:
    """A few records vouch for only so many rules: those of the outermost fields. Also returns a remark, if it cuts."""
    most = min(max(_RULES_PER_RECORD * records, _FEWEST_ALLOWED_RULES), _MOST_RULES)
    kept = set(sorted(rules, key=lambda rule: len(rule.path))[:most])
    remark = f"\n# Left out: {counted(len(rules) - most, 'more rule')}, for the later and more deeply nested fields."
    return [rule for rule in rules if rule in kept], remark if len(rules) > most else ""


def _natural_range(path: Path, low: Value, high: Value) -> tuple[int, int] | None:
    """What the field's name says that its numbers lie within, if they do."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", str(path[-1]))
    for name, (least, most) in _NATURAL_RANGES.items():
        if any(re.fullmatch(name, word, re.I) for word in words) and least <= low and high <= most:
            return least, most
    return None


def _are_codes(path: Path, numbers: Iterable[Value]) -> bool:
    """Whether a few whole numbers are flags or codes, and not small quantities."""
    return set(numbers) == {0, 1} or bool(_NUMBER_CODE.search(str(path[-1])))


def _date_format(texts: Iterable[str]) -> str | None:
    fitting = [format for format in _DATE_FORMATS if all(parse_timestamp(text, format) for text in texts)]
    return fitting[0] if len(fitting) == 1 else None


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
    declared: str | None = None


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
        self._rules, self._remark = _within_reason(list(self._named_rules()), len(rows))

    def ruleset(self) -> str:
        comment = (
            f"Drafted from {self._count} records, which all pass. Keep the rules that have to hold for every record."
        )
        sensitive = [format_field(field.path) for field in self._fields if field.is_sensitive]
        types = {format_field(field.path): field.declared for field in self._fields if field.declared}
        return _ruleset_yaml(comment + self._remark, self._name, "validate", self._rules, sensitive, types)

    def tests(self) -> str:
        names = {"PASS": "a good record passes", "WARN": "odd values warn", "FAIL": "missing values fail"}
        statuses = {"PASS", *(rule.severity for rule in self._rules)}
        return to_yaml({"tests": [self._test(name, status) for status, name in names.items() if status in statuses]})

    def _test(self, name: str, status: str) -> dict[str, Any]:
        record: Row = {}
        checked = {rule.path for rule in self._rules}
        for field in (field for field in self._fields if field.path in checked):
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
    plain = _Field(path, is_required, None, "x", "?", is_personal)
    if kinds == {Kind.NUMBER}:
        return _number_field(replace(plain, good=1), values)
    if kinds == {Kind.TEXT}:
        return _text_field(plain, values)
    if kinds == {Kind.BOOLEAN}:
        return replace(plain, good=True, check=("known", "{} in [true, false]") if is_table else None)
    if is_table and kinds in ({Kind.DATE}, {Kind.TIMESTAMP}):  # read in the file's own layout only if declared
        kind = kinds.pop()
        return replace(plain, good="2024-01-31", check=("is-date", f"is_{kind}({{}})"), declared=kind.value)
    return plain


def _few(values: list[Value]) -> list[Value]:
    codes = sorted(set(values))
    return codes if 1 < len(codes) <= _MOST_CODES and len(values) >= _RECORDS_PER_CODE * len(codes) else []


def _number_field(plain: _Field, values: list[Value]) -> _Field:
    low, high, are_whole = min(values), max(values), all(type(value) is int for value in values)
    if is_code_name(str(plain.path[-1])):
        return plain
    if are_whole and (codes := _few(values)) and _are_codes(plain.path, codes) and not plain.is_sensitive:
        return replace(plain, check=("known", f"{{}} in {codes}"), good=low, bad=low - 1)
    if ends := _natural_range(plain.path, low, high):
        return replace(plain, check=("range", f"{ends[0]} <= {{}} <= {ends[1]}"), bad=ends[0] - 1)
    return replace(plain, check=("not-negative", "{} >= 0"), bad=-1) if low >= 0 else plain


def _text_field(plain: _Field, values: list[str]) -> _Field:
    widths = set(map(len, values))
    if all(value.isascii() and value.isdigit() for value in values) and len(widths) == 1 and not _few(values):
        width = widths.pop()
        check = ("pattern", f"matches({{}}, '[0-9]{{{width}}}')") if len(values) >= _FEWEST_FOR_A_PATTERN else None
        return replace(plain, check=check, good="1" * width)
    for function, (word, good) in _FORMS.items():
        if all(FUNCTIONS[function](value) for value in values):
            is_sensitive = plain.is_sensitive or word in ("email", "iban")
            return replace(plain, check=(f"is-{word}", function + "({})"), good=good, is_sensitive=is_sensitive)
    if format := _date_format(values):
        return replace(plain, check=("is-date", f"is_date({{}}, '{format}')"), good=f"{date(2024, 1, 31):{format}}")
    if (
        (codes := _few(values))
        and not plain.is_sensitive
        and all(re.fullmatch(r"[\w ./+-]{1,30}", each) for each in codes)
    ):
        return replace(plain, check=("known", f"{{}} in {codes}"), good=codes[0])
    return plain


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
    is_table = re.search(r"\.(csv|tsv|tab|txt|xlsx)(\.gz)?$", profile.source.name, re.IGNORECASE)
    # A database holds its columns to their types.
    rules = [rule for rule in rules if profile.source.kind != "database" or not rule.name.endswith("-type")]
    rules, remark = _within_reason(rules, profile.records)
    sensitive = [name for name, field in profile.fields.items() if field.sensitive]
    # Cells are read in the file's own layout only where they are declared, or used as numbers.
    untyped = {rule.path for rule in rules if rule.test == _IS_NUMBER}
    types = {name: str(each.data_type) for name, each in profile.fields.items() if each.data_type in _TIME_TYPES}
    types |= {name: "double" for name, each in expected.items() if each.path in untyped}
    comment = f"Suggested from {profile.records:,} records. Keep the rules that always have to hold.{remark}"
    name = re.sub(r"[^\w-]+", "-", profile.table).strip("-") or "suggested"
    return _ruleset_yaml(comment, name, "usual", rules, sensitive, types if is_table else {})


def _rules(stem: str, expected: Expectation, field: FieldProfile) -> Iterator[_Rule]:
    if expected.required:
        yield _Rule(f"{stem}-present", expected.path, "_value != null")
    is_mixed = expected.type and not field.types.keys() <= set(FITTING_TYPES[expected.type])
    if not is_mixed and (found := _check(expected, field)):
        yield _Rule(f"{stem}-{found[0]}", expected.path, found[1], "FAIL" if found[0] == "type" else "WARN")


def _check(expected: Expectation, field: FieldProfile) -> tuple[str, str] | None:
    """A word for the rule's name, and its test."""
    if expected.type == "number" and not field.limits:
        if is_code_name(str(expected.path[-1])):
            return None
        expected = _refined(expected, field)
    if expected.type == "text" and len(field.shapes) == 1 and (format := _date_format(field.frequent)):
        return "is-date", f"is_date(_value, '{format}')"
    if expected.test and (expected.values or expected.low is not None or expected.high is not None):
        return "known" if expected.values else "range", expected.test[0]
    if expected.type == "text":
        pattern = field.role in ("identifier", "text") and _pattern(field)
        return ("pattern", f"matches(_value, '{pattern}')") if pattern else None
    if expected.type == "timestamp":
        return "is-date", "is_date(_value)" if field.types.keys() == {"date"} else "is_timestamp(_value)"
    return expected.test and ("type", _IS_NUMBER if expected.type == "number" else expected.test[0])


def _refined(expected: Expectation, field: FieldProfile) -> Expectation:
    """A margin around what was seen makes no sense for a flag, or beyond the poles."""
    if field.sensitive or not (seen := field.summary):
        return expected
    if field.role == "category" and field.data_type == "integer" and 1 < len(field.frequent) == field.distinct:
        codes = sorted(int(Decimal(text)) for text in field.frequent)
        if _are_codes(expected.path, codes):
            return replace(expected, values=tuple(codes))
    least, most = _natural_range(expected.path, seen.min, seen.max) or (0 if seen.min >= 0 else None, None)
    low = max((each for each in (expected.low, least) if each is not None), default=None)
    return replace(
        expected, low=low, high=min((each for each in (expected.high, most) if each is not None), default=None)
    )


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
