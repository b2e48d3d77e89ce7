"""The query parameters that filter the mart, shared by pages, exports and the API."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import HTTPException, Query
from pydantic import AfterValidator, BaseModel, Field, model_validator
from sqlalchemy import Connection

from rulestream.checks.store import RunFilter
from rulestream.config.durations import parse_duration
from rulestream.console.context import LARGEST_ID
from rulestream.findings.finding import Finding
from rulestream.mart.findings import recent_findings
from rulestream.mart.read.selection import Selection
from rulestream.mart.read.violations import ViolationPage, violations
from rulestream.results.result import Status

MOST_GROUPS = 100_000
PERIODS = {
    "now": "Invalid now",
    "1h": "Last hour",
    "6h": "Last 6 hours",
    "24h": "Last 24 hours",
    "7d": "Last 7 days",
    "30d": "Last 30 days",
    "365d": "Last year",
}


def _zoned(time: datetime) -> datetime:
    if not 1970 <= time.year <= 9000:
        raise ValueError("give a time from the year 1970 to 9000")
    return time if time.tzinfo else time.replace(tzinfo=UTC)


Time = Annotated[datetime, AfterValidator(_zoned)]


class _Query(BaseModel, use_attribute_docstrings=True):
    limit: int = Field(default=50, ge=1, le=1000)
    """The most rows in one response."""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A form sends its empty fields too."""
        return {key: value for key, value in given.items() if value != ""}


class ViolationQuery(_Query):
    period: Literal["now", "1h", "6h", "24h", "7d", "30d", "365d"] = "24h"
    """How far back to look. `now` selects the open violations, however old."""
    since: Time | None = None
    """In place of `period`. UTC unless it has a zone."""
    until: Time | None = None
    pipeline: str | None = None
    ruleset: str | None = None
    rule: str | None = None
    """A rule's full name. A group's name includes its members."""
    status: Literal["WARN", "FAIL"] | None = None
    key: str | None = None
    """A record's key."""
    where: list[str] = Field(default=[], max_length=10)
    """`attribute=value`, or the attribute alone for records without a value."""
    by: str | None = None
    """The attribute to group by."""
    after: str | None = None
    """The previous page's `next`."""

    @property
    def selection(self) -> Selection:
        is_current = self.period == "now" and not self.since
        length = parse_duration("24h" if self.period == "now" else self.period)
        pairs = (text.partition("=") for text in self.where)
        return Selection(
            **self.model_dump(include={"pipeline", "ruleset", "rule", "status", "key", "until"}),
            since=self.since or (self.until or datetime.now(UTC)) - length,
            current=is_current,
            attributes={name: value if sign else None for name, sign, value in pairs},
        )

    def page(self, connection: Connection) -> ViolationPage:
        try:
            return violations(connection, self.selection, self.after, self.limit)
        except ValueError as error:
            raise HTTPException(422, f"after: {error}") from None


class ListingQuery(ViolationQuery):
    """What pages and exports take besides."""

    rules: int = Field(default=10, ge=1, le=MOST_GROUPS)
    groups: int = Field(default=10, ge=1, le=MOST_GROUPS)
    """How many rules, and how many values of an attribute, to show."""
    loaded: int | None = Field(default=None, ge=0, le=LARGEST_ID)
    """For an export: the last record that the page had counted."""


class FindingQuery(_Query):
    kind: str | None = None
    name: str | None = None
    status: Literal["WARN", "FAIL"] | None = None
    after: str | None = None
    """The id of the previous page's last."""

    def page(self, connection: Connection) -> list[Finding]:
        return recent_findings(connection, **self.model_dump())

    def search(self, connection: Connection) -> list[Finding]:
        """Like `page`, but `name` may be any part of the name, in any case."""
        return recent_findings(connection, **self.model_dump(exclude={"name"}), name_part=self.name)


class RunQuery(_Query):
    check: str | None = None
    group: str | None = None
    status: Status | None = None
    occasion: str | None = None
    """The runs that were started together."""
    after: int | None = Field(default=None, ge=1, le=LARGEST_ID)
    """The id of the previous page's last."""

    @property
    def wanted(self) -> RunFilter:
        same = self.model_dump(include={"group", "status", "occasion", "limit"})
        return RunFilter(**same, checks=[self.check] if self.check else [], before=self.after)


Violations = Annotated[ViolationQuery, Query()]
Listing = Annotated[ListingQuery, Query()]
Findings = Annotated[FindingQuery, Query()]
Runs = Annotated[RunQuery, Query()]
