"""A profile as its JSON file holds it, and the masking of its sensitive fields."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, model_validator

from rulestream.config.yaml import StrictModel
from rulestream.errors import SetupError
from rulestream.expr.paths import Path, format_field, parse_path
from rulestream.expr.values import MASK
from rulestream.formatting import did_you_mean
from rulestream.results.redactor import Redactor
from rulestream.rules.profile_rule import FORMAT

FieldRole: TypeAlias = Literal["measure", "category", "text", "identifier", "time", "trend", "structure", "ignored"]
BasicType: TypeAlias = Literal["number", "text", "boolean", "time", "list", "object", "other", "none"]
DataType: TypeAlias = Literal[
    "integer", "decimal", "text", "boolean", "date", "time", "timestamp", "list", "object", "other"
]
Statistic: TypeAlias = Literal[
    "presence", "nulls", "type", "limits", "values", "shares", "patterns", "length", "repeats", "key", "digits",
    "mean", "median", "spread", "range", "min", "max", "histogram", "distinct",
]  # fmt: skip
Aspect: TypeAlias = Literal["values", "spread", "nulls", "repeats"]
Figure: TypeAlias = int | float
Masked: TypeAlias = Literal["***"]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
_REVEALING = (
    "digits", "decimals", "margin", "histogram", "percentiles", "length", "patterns", "shapes", "frequent", "runs",
)  # fmt: skip


def _checked_path(text: str) -> str:
    parse_path(text)
    return text


FieldPath: TypeAlias = Annotated[str, AfterValidator(_checked_path)]


class _Part(StrictModel):
    model_config = ConfigDict(coerce_numbers_to_str=False, allow_inf_nan=False)


class NumberSummary(_Part):
    min: Figure
    max: Figure
    mean: float
    median: float
    stddev: NonNegativeFloat
    mad: NonNegativeFloat


class Histogram(_Part):
    start: float
    width: NonNegativeFloat
    counts: list[NonNegativeInt] = Field(min_length=1)
    """Classes of equal width; the maximum is in the last."""


class Dependence(_Part):
    """How far successive records resemble each other, so that they tell less than their number suggests."""

    span: float = Field(ge=1)
    """How many records tell as much as one independent record would."""
    cycle: NonNegativeFloat = 0
    """The length of a regular cycle, in records."""
    cycle_share: Share = 0
    """The share of the variance that is due to the cycle."""


class FieldLimits(_Part):
    """Set by a person, in place of what was learned. A single breach is a deviation."""

    min: Figure | None = None
    max: Figure | None = None
    values: list[str | bool | Figure] | None = Field(default=None, min_length=1)
    required: bool | None = None
    unique: bool | None = None


class FieldProfile(_Part):
    role: FieldRole
    """Decides which statistics are checked for drift."""
    basic_type: BasicType
    data_type: DataType | None
    count: NonNegativeInt
    """Records, or elements of the array that holds the field. Nulls are counted too."""
    nulls: NonNegativeInt
    """Null or missing."""
    null_share: Share
    distinct: NonNegativeInt
    uniqueness: Share
    """distinct / count."""
    key_candidate: bool
    min: Figure | str | None
    max: Figure | str | None
    mean: float | Masked | None
    median: float | Masked | None
    stddev: NonNegativeFloat | Masked | None
    """Of a sample: divided by n - 1."""
    mad: NonNegativeFloat | Masked | None
    """The median absolute deviation, unscaled."""
    digits: NonNegativeInt | None = None
    """The most places before the point."""
    decimals: NonNegativeInt | None = None
    """The most places after the point."""
    margin: tuple[NonNegativeFloat, NonNegativeFloat] = (0, 0)
    """How far below `min` and above `max` a single value may lie."""
    histogram: Histogram | None = None
    percentiles: list[float] | None = Field(default=None, min_length=101, max_length=101)
    types: dict[DataType, NonNegativeInt] = Field(default_factory=dict)
    length: NumberSummary | None = None
    """Of texts, or of lists."""
    patterns: dict[str, Share] = Field(default_factory=dict)
    """A is a capital, a any other letter, 9 a digit."""
    shapes: dict[str, Share] = Field(default_factory=dict)
    """Patterns with one sign for each word: 9 digits, A capitals, a other letters, x a mixture."""
    frequent: dict[str, NonNegativeInt] = Field(default_factory=dict)
    """All values of a category; otherwise the most frequent."""
    runs: dict[str, NonNegativeInt] = Field(default_factory=dict)
    """Of a few texts: in how many unbroken runs each came."""
    repeats: Share = 0
    """The share of values that equal the one before."""
    dependence: dict[Aspect, Dependence] = Field(default_factory=dict)
    estimated: bool = False
    """Whether distinct, median, mad, histogram, percentiles and frequent come from sketches."""
    sensitive: bool = False
    limits: FieldLimits | None = None
    ignore: list[Statistic] = Field(default_factory=list)
    """Statistics that are not checked for drift."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.nulls > self.count:
            raise ValueError("nulls is more than count")
        if self.basic_type == "number" and not self.sensitive and not self.summary:
            raise ValueError("min, max, mean, median, stddev and mad of a number are numbers, without quotes")
        if self.percentiles and self.percentiles != sorted(self.percentiles):
            raise ValueError("percentiles go from the least to the greatest")
        for low, high in ((self.min, self.max), (self.limits.min, self.limits.max) if self.limits else (0, 0)):
            if isinstance(low, int | float) and isinstance(high, int | float) and low > high:
                raise ValueError("min is greater than max")
        return self

    @property
    def present(self) -> int:
        return self.count - self.nulls

    @property
    def numbers(self) -> int:
        return self.types.get("integer", 0) + self.types.get("decimal", 0)

    @property
    def summary(self) -> NumberSummary | None:
        """None unless the field has numbers that may be shown."""
        figures: dict[str, Any] = {name: getattr(self, name) for name in NumberSummary.model_fields}
        is_whole = all(isinstance(figure, int | float) for figure in figures.values())
        return NumberSummary.model_construct(**figures) if is_whole else None


class Origin(_Part):
    name: str
    kind: Literal["file", "topic", "database"]


class ProfileForeignKey(_Part):
    fields: list[str]
    table: str
    references: list[str]


class Profile(_Part):
    """A rulestream profile: what the records of one file, topic or table look like."""

    format: Literal[1]
    source: Origin
    table: str
    records: NonNegativeInt
    primary_key: list[str] = Field(default_factory=list)
    foreign_keys: list[ProfileForeignKey] = Field(default_factory=list)
    partial: bool = False
    """Whether the records had more fields than a profile holds."""
    fields: dict[FieldPath, FieldProfile]

    @classmethod
    def of(cls, source: Origin, table: str, **parts: Any) -> "Profile":
        return cls(format=FORMAT, source=source, table=table, **parts)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


class DatabaseProfile(_Part):
    """The profiles of several tables in one file."""

    format: Literal[1]
    tables: dict[str, Profile] = Field(min_length=1)


# Masking


def paths_of(texts: Iterable[str]) -> frozenset[Path]:
    try:
        return frozenset(map(parse_path, texts))
    except ValueError as error:
        raise SetupError(f"a sensitive path is wrong: {error}") from None


def sensitive_in(profile: Profile) -> frozenset[Path]:
    return paths_of(name for name, field in profile.fields.items() if field.sensitive)


def reject_unused_paths(sensitive: frozenset[Path], profiles: Sequence[Profile]) -> None:
    """A mistyped path would leave the real field unmasked."""
    fields = {name: field for profile in profiles for name, field in profile.fields.items()}
    leaves = [parse_path(name) for name, field in fields.items() if field.role != "structure"]
    for path in sensitive:
        if (name := format_field(path)) not in fields and not any(map(Redactor([path]).covers, leaves)):
            raise SetupError(f"no record has the sensitive field {name}{did_you_mean(name, list(fields))}")


def masked(profile: Profile, sensitive: frozenset[Path]) -> Profile:
    covers = Redactor(sensitive).covers
    fields = {
        name: _masked(field) if covers(parse_path(name), is_scalar=field.role != "structure") else field
        for name, field in profile.fields.items()
    }
    return profile.model_copy(update={"fields": fields})


def _masked(field: FieldProfile) -> FieldProfile:
    """Counts and types stay. A pattern goes too: of a value without letters or digits, it is the value."""
    changes: dict[str, object] = {name: MASK for name in NumberSummary.model_fields if getattr(field, name) is not None}
    changes |= {name: FieldProfile.model_fields[name].get_default(call_default_factory=True) for name in _REVEALING}
    changes["limits"] = field.limits and field.limits.model_copy(update=dict.fromkeys(("min", "max", "values")))
    # What holds a sensitive field may hold others that are not; only stray values in its place are hidden.
    is_holder = field.role == "structure"
    return field.model_copy(update=changes | ({"length": field.length} if is_holder else {"sensitive": True}))
