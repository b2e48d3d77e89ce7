"""An alert, and its links to the console. Its JSON is the `data` of a webhook call, so its fields are public."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeAlias
from urllib.parse import quote, urlencode

import msgspec

from rulestream.results.result import Status

FORMAT = 1

AlertType: TypeAlias = Literal[
    "first", "digest", "record", "threshold", "resolved", "quiet", "resumed", "silence_ended", "test"
]


class AlertSubject(NamedTuple):
    """What alerts are grouped by."""

    kind: str
    pipeline: str | None
    rule: str | None
    """A rule's or a finding's name. None for a dead letter, and for a record as a whole."""
    status: Status


class Example(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One violation, dead letter or finding, with sensitive values masked."""

    status: Status
    rule: str | None = None
    description: str | None = None
    message: str | None = None
    error: str | None = None
    path: str | None = None
    value: str | None = None
    """JSON text of what the rule saw."""
    fixed: str | None = msgspec.field(default=None, name="mended")
    """JSON text of what the output has there, if a rule changed it."""
    key: str | None = None
    source: str | None = None
    ruleset: str | None = None
    version: str | None = None
    time: datetime | None = None
    finding: str | None = None
    details: str | None = None
    """JSON text of a finding's details."""
    link: str | None = None


class Alert(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    id: str
    """The same whenever the same thing is reported."""
    incident: str
    """Shared by the alerts about one problem, and by the alert that resolves it."""
    event: AlertType
    time: datetime
    service: str
    route: str
    title: str
    summary: str | None = None
    status: Status
    kind: str | None = None
    pipeline: str | None = None
    rule: str | None = None
    description: str | None = None
    count: int = 0
    """The number of matches that no earlier alert of this route has counted."""
    counts: dict[str, int] = {}
    """The same, by rule."""
    examples: list[Example] = []
    link: str | None = None
    silence_link: str | None = None
    """To the console's form for a silence of what this alert is about."""
    record: Any = None

    @property
    def is_resolution(self) -> bool:
        return self.event in ("resolved", "resumed")


def truncate(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


@dataclass(frozen=True)
class ConsoleLinks:
    """Builds the URLs of console pages. Each is None if the settings name no console."""

    console: str | None = None
    has_silences: bool = True
    """False without Kafka, where they are stored."""

    def home(self) -> str | None:
        return self._page("")

    def record(self, pipeline: str, source: str) -> str | None:
        return self._page(f"records/{pipeline}/{source}")

    def rule(self, pipeline: str, rule: str) -> str | None:
        return self._page(f"rules/{pipeline}/{rule}")

    def finding(self, finding: str) -> str | None:
        return self._page(f"findings/{finding}")

    def pipeline(self, pipeline: str) -> str | None:
        return self._page(f"pipelines/{pipeline}")

    def dead_letters(self, pipeline: str) -> str | None:
        return self._page(f"pipelines/{pipeline}", kind="dead_letter")

    def silences(self) -> str | None:
        return self._page("silences")

    def new_silence(self, pipeline: str | None, rule: str | None = None) -> str | None:
        return self._page("silences", pipeline=pipeline, rule=rule) if self.has_silences else None

    def _page(self, path: str, **query: str | None) -> str | None:
        given = urlencode({name: value for name, value in query.items() if value}, quote_via=quote)
        return self.console and f"{self.console.rstrip('/')}/{quote(path)}{'?' if given else ''}{given}"
