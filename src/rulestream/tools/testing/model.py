"""The file of a rule set's tests."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field

from rulestream.config.yaml import StrictModel
from rulestream.expr.times import parse_timestamp
from rulestream.rules.model import FORMAT, Format

EntryStatus: TypeAlias = Literal["PASS", "WARN", "FAIL", "SKIP"]


def _moment(text: Any) -> Any:
    if not (isinstance(text, str) and (moment := parse_timestamp(text))):
        raise ValueError("write a time like 2024-01-31 or 2024-01-31T17:30:00Z")
    return moment


def _as_mapping(value: Any) -> Any:
    return {"status": value} if isinstance(value, str) else value


Moment: TypeAlias = Annotated[Any, BeforeValidator(_moment, json_schema_input_type=str)]


class ExpectedEntry(StrictModel):
    """What is left out is not looked at, except that an error has to be expected."""

    status: EntryStatus | None = None
    path: str | None = None
    row: int | None = None
    message: str | None = None
    error: str | None = None
    """Some words of it."""
    reason: Literal["null", "unavailable"] | None = None


Expected: TypeAlias = Annotated[
    ExpectedEntry, BeforeValidator(_as_mapping, json_schema_input_type=EntryStatus | ExpectedEntry)
]


class CaseModel(StrictModel):
    name: str
    record: dict[str, Any]
    """As JSON would bring it."""
    op: Literal["insert", "update", "snapshot"] | None = None
    """Makes it a change record. An update without `before` is one that came without its old row."""
    before: dict[str, Any] | None = None
    """The row before an update."""
    key: Any = None
    headers: dict[str, str | None] | None = None
    topic: str | None = None
    timestamp: Moment = None
    now: Moment = None
    """What now() gives."""
    status: Literal["PASS", "WARN", "FAIL"] | None = None
    """The record's."""
    results: dict[str, Expected | list[Expected]] = Field(default_factory=dict)
    """By a rule's full name: its worst entry, or a list of all its entries."""
    fields: dict[str, Any] = Field(default_factory=dict)
    """By place, as in items[0].qty: the value after the rules."""


class SuiteModel(StrictModel):
    """The tests of a rulestream rule set."""

    format: Format = FORMAT
    ruleset: str | None = None
    """Its file, if that is not this one's name without `.test`."""
    now: Moment = None
    """What now() gives, unless a test says otherwise."""
    lookups: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """The entries of lookups that a topic would fill."""
    tests: list[CaseModel] = Field(min_length=1)
