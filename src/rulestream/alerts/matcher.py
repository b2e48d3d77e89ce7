"""One output or dead letter, decoded only as far as it is asked about."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache, partial
from typing import Any, TypeAlias

import msgspec

from rulestream.alerts.alert import AlertSubject, ConsoleLinks, Example, truncate
from rulestream.alerts.events import RouteMatch
from rulestream.alerts.rulebook import Rulebook
from rulestream.alerts.settings import RouteSettings
from rulestream.engine.message_parts import timestamp_of
from rulestream.engine.reader import ParsedRecord, RecordReader
from rulestream.errors import BadRecordError, SetupError, describe_unexpected
from rulestream.expr.context import as_arrived
from rulestream.expr.evaluator import Evaluator
from rulestream.expr.operators import truth
from rulestream.expr.parser import parse
from rulestream.expr.paths import parse_place, value_at
from rulestream.expr.syntax import CHANGE, INDEXES, MESSAGE_NAMES, NOW
from rulestream.expr.times import clock
from rulestream.expr.values import MASK, EvaluationError, UnavailableError, Value, to_json, to_text
from rulestream.findings.finding import Finding
from rulestream.kafka import headers
from rulestream.results.result import RANK, Status

Entry: TypeAlias = dict[str, Any]

LONGEST_TEXT = 1000
_LARGEST_RECORD = 256 << 10
_TEXTS = ("rule", "path", "status", "message", "error", "was")


@dataclass
class OutputRecord:
    """Whatever decodes may raise OutageError."""

    message: Any
    labels: Mapping[str, str]
    """Our own headers."""
    status: Status
    rulebook: Rulebook
    reader: RecordReader
    links: ConsoleLinks
    problem: str | None = None
    """Why it is a dead letter, or why the output cannot be read."""

    @cached_property
    def reading(self) -> ParsedRecord | None:
        if self.problem is not None:
            return None
        try:
            return self.reader.read(self.message)
        except (BadRecordError, SetupError) as error:  # the second for a format that is not supported
            self.problem = f"the output cannot be read: {error}"
            return None

    @property
    def entries(self) -> list[Entry]:
        return self.reading.result.as_dict()["results"] if self.reading and self.reading.result else []

    def examples(self, entries: list[Entry]) -> Iterator[Example]:
        for entry in entries:
            if not all(type(entry.get(name, "")) is str for name in _TEXTS):
                entry = {name: to_text(entry[name]) for name in _TEXTS if name in entry}
            value, mended = self._values(entry)
            texts = {name: entry.get(name) for name in ("rule", "path", "message", "error")}
            texts |= {"value": value, "mended": mended, "description": self.rulebook.description(entry["rule"])}
            shown = {name: text and truncate(text, LONGEST_TEXT) for name, text in texts.items()}
            yield msgspec.structs.replace(self._whole, status=Status(entry["status"]), **shown)

    def as_a_whole(self) -> Iterator[Example]:
        yield self._whole

    def record(self) -> Value:
        """The row, masked, as JSON. None if there is none, or if it is too large to send."""
        if not self.reading or self.reading.row is None or not self.rulebook.is_known:
            return None
        text = to_json(self._masked_row).encode()
        return msgspec.Raw(text) if len(text) <= _LARGEST_RECORD else None

    @cached_property
    def _masked_row(self) -> Value:
        return self.reading and self.reading.row and self.rulebook.mask.row(self.reading.row)

    @cached_property
    def _whole(self) -> Example:
        # Without entries there is no telling what rules have overwritten.
        was_overwritten = not self.entries or any(MASK in str(entry.get("was")) for entry in self.entries)
        row = self.reading.row if self.reading else None
        key = self.rulebook.mask.key(self.reader.key(self.message), row, was_overwritten=was_overwritten)
        source = self.labels[headers.SOURCE]
        return Example(
            status=self.status,
            error=self.problem and truncate(self.problem, LONGEST_TEXT),
            key=key and truncate(key, LONGEST_TEXT),
            source=source,
            ruleset=self.reading.result.ruleset if self.reading and self.reading.result else None,
            version=self.labels.get(headers.VERSION),
            time=timestamp_of(self.message),
            link=self.links.record(self.labels[headers.PIPELINE], source),
        )

    def _values(self, entry: Entry) -> tuple[str | None, str | None]:
        """What the rule saw and, if it was changed, what is there now."""
        try:
            place = parse_place(entry.get("path", "$"))
        except ValueError:
            place = ()
        if not place:
            return None, None
        if any(value_at(self._masked_row, place[:depth]) == MASK for depth in range(len(place) + 1)):
            return MASK, None
        shown = value_at(self._masked_row, place)
        now = to_json(shown)
        start = next((number for number, each in enumerate(self.entries) if each is entry), len(self.entries))
        for later in self.entries[start:]:
            # A table's `was` holds other fields than the one at its path.
            if later.get("path") == entry["path"] and "was" in later and "row" not in later:
                return str(later["was"]), now
        # A fix that left no `was` filled in a missing field, so the rule never saw what is there now.
        is_fixed = entry["rule"] in self.rulebook.fixing and entry["status"] != Status.PASS and "error" not in entry
        return (None, now) if is_fixed and shown is not None else (now, None)


def place_of(message: Any) -> str:
    return f"{message.topic()}/{message.partition()}/{message.offset()}"


log = logging.getLogger(__name__)

_VIOLATIONS = frozenset({Status.WARN, Status.FAIL})
_LONGEST_DETAILS = 4000


class RouteMatcher:
    """For one thread."""

    def __init__(self, route: RouteSettings, on_doubt: Callable[[], object] = lambda: None) -> None:
        """`on_doubt` is called for each record that could not be held against the route."""
        self._route = route
        self._on_doubt = on_doubt
        self._has_doubted = False
        self._logged_errors: set[str] = set()
        self._when = parse(route.when) if route.when else None
        self._interpreter = Evaluator()
        self._is_by_rule = bool(route.rule or route.tag)
        self._statuses = frozenset(route.status if self._is_by_rule else _VIOLATIONS.intersection(route.status))
        self._is_named = lru_cache(10_000)(partial(is_named, patterns=route.rule))
        # A record's status is the worst of its results, so one that is below all that we look for hides none.
        within = {status for status in Status if any(RANK[each] <= RANK[status] for each in self._statuses)}
        self.output_statuses = frozenset({*route.status, *within} if route.takes("result") else ())
        """An output with any other status in its header need not be decoded."""
        self.takes_dead_letters = route.takes("dead_letter") and Status.FAIL in route.status

    def of_output(self, pipeline: str, evidence: OutputRecord) -> list[RouteMatch]:
        chosen: dict[tuple[str, str], list[Entry]] = {}
        if self._is_by_rule or (self._statuses and evidence.status in _VIOLATIONS):
            for entry in evidence.entries:
                if self._takes(entry, evidence):
                    chosen.setdefault((entry["rule"], entry["status"]), []).append(entry)
        matches = [
            RouteMatch(
                AlertSubject("result", pipeline, rule, Status(status)),
                len(entries),
                partial(evidence.examples, entries),
            )
            for (rule, status), entries in chosen.items()
        ]
        if not matches and evidence.status in self._route.status and self._takes_whole(evidence):
            matches = [RouteMatch(AlertSubject("result", pipeline, None, evidence.status), 1, evidence.as_a_whole)]
        return matches if matches and self._meets_when(evidence, matches) else []

    def of_finding(self, finding: Finding, links: ConsoleLinks) -> list[RouteMatch]:
        if not (self._route.takes(finding.kind) and finding.status in self._route.status):
            return []
        if not self._is_named(finding.name):
            return []
        details = msgspec.json.Encoder(decimal_format="number").encode(finding.details).decode()
        example = Example(
            status=finding.status,
            rule=finding.name,
            message=truncate(finding.message, LONGEST_TEXT),
            version=finding.version,
            time=finding.time,
            finding=finding.id,
            details=truncate(details, _LONGEST_DETAILS) if finding.details else None,
            link=links.finding(finding.id),
        )
        return [RouteMatch(AlertSubject(finding.kind, None, finding.name, finding.status), 1, lambda: iter([example]))]

    def in_doubt(self, status: Status) -> bool:
        """Whether a record is reported of which only the status is known."""
        return status in _VIOLATIONS and status in self.output_statuses

    def note_unexpected(self, error: Exception, place: str) -> str:
        """Counts it, logs the first of its kind, and gives its description."""
        self._on_doubt()
        if (why := describe_unexpected(error)) not in self._logged_errors:
            self._logged_errors.add(why)
            log.error("route %s cannot handle %s: %s", self._route.name, place, why, extra={"route": self._route.name})
        return why

    def _takes(self, entry: Entry, evidence: OutputRecord) -> bool:
        rule, status = entry.get("rule"), entry.get("status")
        if type(status) is not str or status not in self._statuses or type(rule) is not str:
            return False
        # An alternative that was tried and not met is no violation.
        if (status in _VIOLATIONS and entry.get("counted") is False) or not self._is_named(rule):
            return False
        if self._route.tag and not evidence.rulebook.is_known:
            self._doubt("the rule-sets topic lacks its version, so its tags are not known")
            return status in _VIOLATIONS
        return not self._route.tag or any(tag in self._route.tag for tag in evidence.rulebook.tags(rule))

    def _takes_whole(self, evidence: OutputRecord) -> bool:
        if self._is_by_rule and evidence.problem:
            self._doubt(evidence.problem)
            return evidence.status in _VIOLATIONS
        return not self._is_by_rule

    def _meets_when(self, evidence: OutputRecord, matches: list[RouteMatch]) -> bool:
        """In doubt a violation is reported, since bad data is what breaks an expression; a workflow is not started."""
        if self._when is None:
            return True
        if reading := evidence.reading:
            row, context = reading.row or {}, evidence.reader.context(reading, evidence.message)
            names = {name: getattr(context, name[1:]) for name in MESSAGE_NAMES}
            names |= {"_root": row, "_item": row, "_parent": None, "_index": None, INDEXES: ()}
            names |= {NOW: clock(), CHANGE: as_arrived(row, context)}
            try:
                return bool(truth(self._interpreter.evaluate(self._when, names)))
            except EvaluationError as error:
                self._doubt(f"its `when` cannot be worked out: {error.describe(masked=True)}")
            except UnavailableError:
                self._doubt("its `when` reads a value that the source did not send")
            except Exception as error:
                self.note_unexpected(error, place_of(evidence.message))
        else:
            self._doubt(str(evidence.problem))
        return any(match.subject.status in _VIOLATIONS for match in matches)

    def _doubt(self, why: str) -> None:
        self._on_doubt()
        if not self._has_doubted:
            self._has_doubted = True
            log.warning("route %s cannot judge a record: %s", self._route.name, why, extra={"route": self._route.name})


def is_named(name: str, patterns: list[str]) -> bool:
    """A group's name stands for its members too. With no patterns, every name is."""
    return not patterns or any(fnmatchcase(name, each) or fnmatchcase(name, f"{each}/*") for each in patterns)
