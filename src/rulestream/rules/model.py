"""The rule-set file. Nested rules, lookups and types are validated one by one, so that one error hides no other."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, Field, SkipValidation

from rulestream.config.durations import Duration, Seconds
from rulestream.config.yaml import StrictModel
from rulestream.expr.types import Encoding, Unit
from rulestream.io.items import ExpectedColumns, ReadOptions, checked_character, checked_encoding

FORMAT = 1


def _check_name(name: str) -> str:
    if not name.replace("-", "a").replace("_", "a").isalnum():
        raise ValueError("a name has only letters, digits, - and _")
    return name


def _check_format(number: int) -> int:
    if number != FORMAT:
        raise ValueError(f"this release reads format {FORMAT}; a later format needs a later release")
    return number


Name: TypeAlias = Annotated[str, AfterValidator(_check_name)]
Format: TypeAlias = Annotated[int, AfterValidator(_check_format)]
Severity: TypeAlias = Literal["FAIL", "WARN", "PASS"]


class Constant(StrictModel):
    value: Any
    """Taken as it is, not as an expression."""


ExpressionText: TypeAlias = SkipValidation[str | bool | float | Constant | None]


class TypeModel(StrictModel):
    type: str
    """string, boolean, a number (int, long, double, decimal(p,s)) or a time (date, time, timestamp)."""
    precision: int | None = None
    scale: int | None = None
    unit: Unit | None = None
    """What a date or a time counts, where it travels as a whole number."""
    encoding: Encoding | None = None
    """How a decimal travels, where it is not a JSON number."""


class _FileModel(StrictModel):
    """How `file` is read. What is left out is detected."""

    sheet: str | None = None
    """Of a workbook with several."""
    encoding: Annotated[str, AfterValidator(checked_encoding)] | None = None
    """Such as cp1250."""
    delimiter: Annotated[str, AfterValidator(checked_character)] | None = None
    """Between cells, or tab."""
    escape: Annotated[str, AfterValidator(checked_character)] | None = None
    """What goes before a quote or a delimiter that is part of a cell."""
    decimal_mark: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    """Whether the day or the month comes first in 01/02/2024."""
    nulls: list[str] = Field(default_factory=list)
    """What cells hold for null, besides nothing."""
    header_line: Annotated[int, Field(ge=1)] | None = None
    """The line of the column names."""
    columns: list[str] = Field(default_factory=list)
    """The column names, for a file that has no header."""

    def read_options(self, expected: ExpectedColumns) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(_FileModel.model_fields)), expected=expected, has_flags=False)


class LookupModel(_FileModel):
    values: dict[str, Any] | None = None
    """Keys and their values or rows."""
    file: str | None = None
    """A CSV, xlsx or JSON file, relative to this one."""
    topic: str | None = None
    """A compacted topic."""
    key: str | Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The column or field that is a row's key, or a list of those that together are."""
    value: str | None = None
    """The column or field to return instead of the whole row."""
    many: bool = False
    """Return the list of all rows that have the key."""
    wait: Duration | None = None
    """For a topic: hold a record whose key is missing, until the key arrives or the record is this old."""
    types: dict[str, SkipValidation[str | TypeModel]] = Field(default_factory=dict)
    """The types of a file's columns. A CSV cell is text without one."""


class HistoryModel(StrictModel):
    per: str | list[str]
    """An expression, or a list of them. Records with the same values share their entries."""
    keep: list[str] | dict[str, str] = Field(default_factory=list)
    """The fields to remember, or an expression for each name."""
    within: Seconds | None = None
    """How long an entry counts, such as 1h."""
    time: str | None = None
    """An expression for the record's time; the Kafka timestamp unless given."""


class UniqueModel(StrictModel):
    of: str | list[str] | None = None
    """An expression, or a list of them; the rule's field unless given."""
    owner: str | list[str] | None = None
    """What holds the value, and may repeat or release it, like `of`. For change records, `_key` unless given."""
    within: Seconds | None = None
    """How long a value counts, such as 7d."""
    time: str | None = None
    """An expression for the record's time; the Kafka timestamp unless given."""


class ProtectionModel(StrictModel):
    hmac: str = ""
    """The environment variable with the key for a pseudonym, as in hmac()."""
    last: int = Field(default=0, ge=0)
    """How many characters stay at the end. The others become stars."""


class RowModel(StrictModel):
    if_: dict[str, Any] = Field(default_factory=dict, alias="if")
    """For each expression: a constant, a list, null, a comparison ("< 10") or a range ("[10..50)")."""
    then: dict[str, Any] = Field(default_factory=dict)
    """Constants to write, by path from the element."""
    status: Severity = "PASS"


class TableModel(_FileModel):
    hit: Literal["first", "unique"] = "first"
    """With `unique`, the rule set does not load if one record could match two rows."""
    rows: list[SkipValidation[RowModel]] | None = None
    file: str | None = None
    """A CSV or xlsx file with columns if:<expression>, then:<field> and status."""


class RuleModel(StrictModel):
    """A rule, a group, a decision table, a profile, or the use of a template."""

    name: Name | None = None
    description: str | None = None
    tags: list[str] = Field(default_factory=list)
    each: str | None = None
    """Run once for each element, as in items[*], prices.* or $..email."""
    field: str | None = None
    """The rule's subject, and where set and fix write."""
    when: ExpressionText = None
    """Unless this is true, the rule is skipped."""
    test: ExpressionText = None
    """True means valid."""
    unique: SkipValidation[Literal[True] | UniqueModel | None] = None
    """In place of a test: no earlier record has the value."""
    conforms: str | None = None
    """In place of a test: a JSON Schema's file, relative to this one, or `registry` for the record's own schema."""
    severity: Severity | None = None
    """The status when the test is false."""
    on_null: Literal["skip", "fail"] | None = None
    mode: Literal["shadow"] | None = None
    """Evaluate and report it, but let it write nothing and decide nothing."""
    set: ExpressionText = None
    """Written to the field when the test is true."""
    fix: ExpressionText = None
    """Written to the field when the test is false."""
    message: str | None = None
    """Text with {expression} parts, for WARN and FAIL."""
    all: "list[SkipValidation[RuleModel]] | None" = None
    until_fail: "list[SkipValidation[RuleModel]] | None" = None
    until_pass: "list[SkipValidation[RuleModel]] | None" = None
    table: SkipValidation[TableModel | None] = None
    use: str | None = None
    """The name of a template."""
    with_: dict[str, Any] = Field(default_factory=dict, alias="with")
    """The template's parameters."""
    profile: str | None = None
    """A profile's file, relative to this one. Each field is checked against its usual type and limits, as WARN."""


class TemplateModel(StrictModel):
    description: str | None = None
    params: list[str] = Field(default_factory=list)
    rule: dict[str, Any]
    """A rule in which ${name} stands for a parameter."""


class StageModel(StrictModel):
    name: str = ""
    description: str | None = None
    stop_on: Literal["FAIL", "WARN"] | None = None
    """Skip the later stages if the record's status has reached this when the stage is over."""
    mode: Literal["shadow"] | None = None
    """For all of its rules. Its `stop_on` then has no effect."""
    rules: list[SkipValidation[RuleModel]]


class LibraryModel(StrictModel):
    """A file that rule sets include."""

    format: Format = FORMAT
    description: str | None = None
    include: list[str] = Field(default_factory=list)
    """Files whose templates, lookups and types this one uses."""
    types: dict[str, SkipValidation[str | TypeModel]] = Field(default_factory=dict)
    lookups: dict[str, SkipValidation[LookupModel]] = Field(default_factory=dict)
    templates: dict[str, SkipValidation[TemplateModel]] = Field(default_factory=dict)


class RuleSetModel(LibraryModel):
    """A rulestream rule set."""

    ruleset: str = ""
    """Its name."""
    sensitive: list[str] = Field(default_factory=list)
    """Paths whose values are masked wherever they would be shown."""
    protect: dict[str, SkipValidation[Literal["remove"] | ProtectionModel]] = Field(default_factory=dict)
    """Paths whose values are replaced after the last stage: in every row of a record, and in its key."""
    history: dict[Name, SkipValidation[HistoryModel]] = Field(default_factory=dict)
    """What previous() and recent() remember of earlier records."""
    stages: list[SkipValidation[StageModel]] = Field(default_factory=list)
