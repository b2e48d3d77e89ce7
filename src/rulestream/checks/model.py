"""The keys of the `checks` settings section, and of a checks file."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field

from rulestream.config.yaml import StrictModel


def checked_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w-]*", text):
        raise ValueError("a name may hold letters, digits, _ and -")
    return text


def _checked_word(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", text):
        raise ValueError("this name is used in SQL, so it may hold only a to z, digits and _")
    return text


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _in_capitals(value: Any) -> Any:
    return value.upper() if isinstance(value, str) else value


Name = Annotated[str, AfterValidator(checked_name)]
Word = Annotated[str, AfterValidator(_checked_word)]
ValueType: TypeAlias = Literal["text", "number", "date", "timestamp"]
ColumnType: TypeAlias = Literal["number", "text", "time", "boolean"]
MethodName: TypeAlias = Literal["plain", "age", "mahalanobis", "chi_square", "forecast"]


class ChecksSettings(StrictModel):
    folder: Path = Path("checks")
    """Every .yaml and .yml file in it, and below it, is a checks file."""


class BoundModel(StrictModel):
    min: Decimal | str | None = None
    """The lowest value that passes: a number, or an expression over the row."""
    max: Decimal | str | None = None
    """The highest value that passes, likewise."""
    severity: Annotated[Literal["FAIL", "WARN"], BeforeValidator(_in_capitals)] = "FAIL"
    when: str | None = None
    """An expression over the row, or `otherwise`: where no other `when` of this severity holds."""


class ParameterModel(StrictModel):
    type: ValueType
    default: str | None = None
    """A value or, for any type but text, an expression such as `today() - days(7)`."""


class SlotModel(StrictModel):
    kind: Literal["table", "column", "columns", "pattern"] | ValueType
    description: str = ""
    optional: bool = False
    default: str | None = None
    of: str | None = None
    """Which table a column is in; the template's first unless given."""
    type: Annotated[list[ColumnType], BeforeValidator(_listed, json_schema_input_type=str | list[ColumnType])] = Field(
        default=[]
    )
    """The types of column that fit; any unless given."""
    like: str | None = None
    """Another slot, which has to be given with this one, and with as many columns of the same types."""

    @property
    def is_name(self) -> bool:
        return self.kind in ("table", "column", "columns")


class QueryModel(StrictModel):
    description: str = ""
    sql: str | None = None
    """One query. It returns `value`, up to two base values, and any other columns as dimensions."""
    method: MethodName = "plain"
    """What is done with the query's rows before they meet the bounds."""
    bases: list[Word] | None = Field(default=None, max_length=2)
    """The columns that are base values; total and bad, or base1 and base2, unless given."""
    parameters: dict[Word, ParameterModel] = Field(default={})
    """Given at run time, and written `:name` in the SQL."""
    bounds: list[BoundModel] | None = None
    """A check's own replace its template's."""
    incremental: bool = False
    """Whether each set of parameters picks a slice of the data, so that indicators add the runs up."""
    if_empty: Annotated[Literal["PASS", "WARN", "FAIL"], BeforeValidator(_in_capitals)] = "PASS"
    """The status of a run without results."""


class CheckTemplateModel(QueryModel):
    sql: str
    """A Jinja template of one query, in which `{{ name }}` stands for what the template takes."""
    takes: dict[Word, SlotModel] = Field(default={})
    """What a check fills in."""


class CheckModel(QueryModel):
    name: Name
    database: str | None = None
    """The file's unless given."""
    template: str | None = None
    filling: dict[str, str | list[str]] = Field(default={}, alias="with")
    """A value for each thing that the template takes."""
    for_each: dict[str, Annotated[list[str], Field(min_length=1)]] = Field(default={})
    """Makes one check for each value, named `<name>.<value>`."""
    fitted: dict[str, Any] | None = None
    """A model to use in place of the one that `check fit` stores."""


class EventModel(StrictModel):
    topic: str
    when: str | None = None
    """An expression over the message; any message counts unless given."""
    parameters: dict[Word, str] = Field(default={})
    """For each run parameter, an expression over the message."""


class ChecksFile(StrictModel):
    group: Name | None = None
    """The file's name unless given."""
    description: str = ""
    database: str | None = None
    """A name from the settings' `databases`. It can be left out where there is only one."""
    schedule: str | None = None
    """A cron expression."""
    timezone: str = "UTC"
    """Of the schedule, of days, and of timestamps that have no zone."""
    event: EventModel | None = None
    """Runs the group for messages on a topic."""
    templates: dict[Name, CheckTemplateModel] = Field(default={})
    """For checks in any file."""
    checks: list[CheckModel] = Field(default=[])
