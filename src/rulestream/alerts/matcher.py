"""Matches outputs, dead letters and findings against a route, and builds the examples that its alerts show."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import msgspec

from rulestream.alerts.alert import AlertSubject, ConsoleLinks, Example, truncate
from rulestream.alerts.events import RouteMatch
from rulestream.alerts.settings import RouteSettings
from rulestream.codecs.messages import location_of
from rulestream.engine.message_parts import timestamp_of
from rulestream.engine.reader import ParsedRecord, RecordReader
from rulestream.errors import BadRecordError, SetupError, describe_unexpected
from rulestream.expr.parser import parse
from rulestream.expr.values import EvaluationError, Value, to_json
from rulestream.findings.finding import Finding
from rulestream.kafka import headers
from rulestream.results.definition import RuleSetDefinition
from rulestream.results.record_view import RecordView
from rulestream.results.result import RANK, VIOLATION_STATUSES, Result, ResultEntry, Status, matches_name

log = logging.getLogger(__name__)

_MAX_TEXT = 1000
_MAX_DETAILS = 4000
_MAX_RECORD_BYTES = 256 << 10


@dataclass
class OutputRecord:
    """An output or a dead letter. It is deserialized on first use, which may raise OutageError."""

    message: Any
    labels: Mapping[str, str]
    """The record's `rulestream.*` headers."""
    status: Status
    definition: RuleSetDefinition
    reader: RecordReader
    links: ConsoleLinks
    error: str | None = None
    """Why it was dead-lettered, or why the output cannot be read."""

    @cached_property
    def parsed(self) -> ParsedRecord | None:
        if self.error is not None:
            return None
        try:
            return self.reader.read(self.message)
        except (BadRecordError, SetupError) as error:  # SetupError is for an unsupported format
            self.error = f"the output cannot be read: {error}"
            return None

    @property
    def result(self) -> Result | None:
        return self.parsed.result if self.parsed else None

    @property
    def entries(self) -> tuple[ResultEntry, ...]:
        return self.result.entries if self.result else ()

    def entry_examples(self, numbers: list[int]) -> Iterator[Example]:
        """Yields an example for each of the entries with these indexes."""
        view = RecordView(self.entries, self._masked_row, self.definition)
        for number in numbers:
            entry, values = self.entries[number], view.values(number)
            yield msgspec.structs.replace(
                self._example,
                status=entry.status,
                rule=_short(entry.rule),
                description=_short(self.definition.description(entry.rule)),
                message=_short(entry.message),
                error=_short(entry.error),
                path=_short(entry.path),
                value=_short(values.seen),
                fixed=_short(values.changed_to),
            )

    def record_example(self) -> Iterator[Example]:
        """Yields one example, of the record as a whole."""
        yield self._example

    def masked_json(self) -> Value:
        """Returns the masked row as JSON, or None if there is no row or it is too large to send."""
        if not self.parsed or self.parsed.row is None or not self.definition.is_known:
            return None
        text = to_json(self._masked_row).encode()
        return msgspec.Raw(text) if len(text) <= _MAX_RECORD_BYTES else None

    @cached_property
    def _masked_row(self) -> Value:
        return self.parsed and self.parsed.row and self.definition.redactor.mask_row(self.parsed.row)

    @cached_property
    def _example(self) -> Example:
        row = self.parsed.row if self.parsed else None
        # Without entries there is no telling what rules have overwritten.
        overwritten = [entry.was for entry in self.entries] or None
        source = self.labels[headers.SOURCE]
        return Example(
            status=self.status,
            error=_short(self.error),
            key=_short(self.definition.redactor.mask_key(self.reader.key(self.message), row, overwritten)),
            source=source,
            ruleset=self.result.ruleset if self.result else None,
            version=self.labels.get(headers.VERSION),
            time=timestamp_of(self.message),
            link=self.links.record(self.labels[headers.PIPELINE], source),
        )


class RouteMatcher:
    """Applies one route's filters. It is not thread-safe.

    If the filters cannot be evaluated on a record, it matches if it is a violation and not otherwise. Bad data is what
    breaks an expression, so it should be reported, but a workflow should not be started by mistake.
    """

    def __init__(self, route: RouteSettings, on_unevaluated: Callable[[], object] = lambda: None) -> None:
        """`on_unevaluated` is called each time that the filters cannot be evaluated."""
        self._route = route
        self._on_unevaluated = on_unevaluated
        self._has_warned = False
        self._logged_errors: set[str] = set()
        self._when = parse(route.when) if route.when else None
        self._is_by_rule = bool(route.rule or route.tag)
        self._entry_statuses = frozenset(route.status)
        if not self._is_by_rule:
            self._entry_statuses &= VIOLATION_STATUSES
        self._matches_name = lru_cache(10_000)(partial(matches_name, patterns=route.rule))
        # A record's status is that of its worst entry, so a record below every wanted status has no wanted entry.
        possible = {status for status in Status if any(RANK[each] <= RANK[status] for each in self._entry_statuses)}
        self.output_statuses = frozenset({*route.status, *possible} if route.accepts("result") else ())
        """An output with any other status in its header need not be deserialized."""
        self.accepts_dead_letters = route.accepts("dead_letter") and Status.FAIL in route.status

    def match_output(self, pipeline: str, output: OutputRecord) -> list[RouteMatch]:
        numbers: dict[AlertSubject, list[int]] = {}
        if self._is_by_rule or (self._entry_statuses and output.status in VIOLATION_STATUSES):
            for number, entry in enumerate(output.entries):
                if self._matches_entry(entry, output.definition):
                    numbers.setdefault(AlertSubject("result", pipeline, entry.rule, entry.status), []).append(number)
        matches = [
            RouteMatch(key, len(each), partial(output.entry_examples, each), output.definition.tags(key.rule or ""))
            for key, each in numbers.items()
        ]
        if not matches and output.status in self._route.status and self._matches_whole(output):
            matches = [RouteMatch(AlertSubject("result", pipeline, None, output.status), 1, output.record_example)]
        return matches if matches and self._meets_when(output, matches) else []

    def match_finding(self, finding: Finding, links: ConsoleLinks) -> list[RouteMatch]:
        route = self._route
        if not (route.accepts(finding.kind) and finding.status in route.status and self._matches_name(finding.name)):
            return []
        details = msgspec.json.Encoder(decimal_format="number").encode(finding.details).decode()
        example = Example(
            status=finding.status,
            rule=finding.name,
            message=_short(finding.message),
            version=finding.version,
            time=finding.time,
            finding=finding.id,
            details=truncate(details, _MAX_DETAILS) if finding.details else None,
            link=links.finding(finding.id),
        )
        subject = AlertSubject(finding.kind, None, finding.name, finding.status)
        return self.without_exceptions([RouteMatch.single(subject, example)])

    def without_exceptions(self, matches: Sequence[RouteMatch]) -> list[RouteMatch]:
        scopes = self._route.exceptions
        return [match for match in matches if not any(scope.covers(match.subject, match.tags) for scope in scopes)]

    def log_unexpected(self, error: Exception, message: Any) -> str:
        """Counts the error, logs the first of its kind, and returns its description."""
        self._on_unevaluated()
        if (reason := describe_unexpected(error)) not in self._logged_errors:
            self._logged_errors.add(reason)
            name = self._route.name
            log.error("route %s cannot handle %s: %s", name, location_of(message), reason, extra={"route": name})
        return reason

    def _matches_entry(self, entry: ResultEntry, definition: RuleSetDefinition) -> bool:
        if entry.shadow or entry.status not in self._entry_statuses or not self._matches_name(entry.rule):
            return False
        if entry.status in VIOLATION_STATUSES and not entry.counted:
            return False  # An alternative that was tried and not met is not a violation.
        if not self._route.tag:
            return True
        if not definition.is_known:
            self._cannot_evaluate("the rule-sets topic lacks its version, so its tags are unknown")
            return entry.is_violation
        return any(tag in self._route.tag for tag in definition.tags(entry.rule))

    def _matches_whole(self, output: OutputRecord) -> bool:
        if self._is_by_rule and output.error:
            self._cannot_evaluate(output.error)
            return output.status in VIOLATION_STATUSES
        return not self._is_by_rule

    def _meets_when(self, output: OutputRecord, matches: list[RouteMatch]) -> bool:
        if self._when is None:
            return True
        if parsed := output.parsed:
            row, context = parsed.row or {}, output.reader.context(parsed, output.message)
            try:
                return self._when.holds(row, context)
            except EvaluationError as error:
                self._cannot_evaluate(f"its `when` failed: {error.describe(masked=True)}")
            except Exception as error:
                self.log_unexpected(error, output.message)
        else:
            self._cannot_evaluate(str(output.error))
        return any(match.subject.status in VIOLATION_STATUSES for match in matches)

    def _cannot_evaluate(self, reason: str) -> None:
        self._on_unevaluated()
        if not self._has_warned:
            self._has_warned = True
            name = self._route.name
            log.warning("route %s cannot evaluate a record: %s", name, reason, extra={"route": name})


def _short(text: str | None) -> str | None:
    return text and truncate(text, _MAX_TEXT)
