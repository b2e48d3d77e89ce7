"""What a route chooses among results, dead letters and findings."""

import logging
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import lru_cache, partial

import msgspec

from rulestream.alerts.alert import Example, Subject, clipped
from rulestream.alerts.evidence import LONGEST_TEXT, Entry, Evidence, place_of
from rulestream.alerts.links import Links
from rulestream.alerts.settings import RouteSettings
from rulestream.alerts.tally import Match
from rulestream.errors import describe_unexpected
from rulestream.expr.context import as_arrived
from rulestream.expr.interpreter import Interpreter
from rulestream.expr.operators import truth
from rulestream.expr.parser import parse
from rulestream.expr.syntax import CHANGE, INDEXES, MESSAGE_NAMES, NOW
from rulestream.expr.times import clock
from rulestream.expr.values import EvaluationError, UnavailableError
from rulestream.findings.finding import Finding
from rulestream.rules.outcome import RANK, Status

log = logging.getLogger(__name__)

_VIOLATIONS = frozenset({Status.WARN, Status.FAIL})
_LONGEST_DETAILS = 4000


class Choice:
    """For one thread."""

    def __init__(self, route: RouteSettings, on_doubt: Callable[[], object] = lambda: None) -> None:
        """`on_doubt` is called for each record that could not be held against the route."""
        self._route = route
        self._on_doubt = on_doubt
        self._has_doubted = False
        self._logged_errors: set[str] = set()
        self._when = parse(route.when) if route.when else None
        self._interpreter = Interpreter()
        self._is_by_rule = bool(route.rule or route.tag)
        self._statuses = frozenset(route.status if self._is_by_rule else _VIOLATIONS.intersection(route.status))
        self._is_named = lru_cache(10_000)(partial(is_named, patterns=route.rule))
        # A record's status is the worst of its results, so one that is below all that we look for hides none.
        within = {status for status in Status if any(RANK[each] <= RANK[status] for each in self._statuses)}
        self.output_statuses = frozenset({*route.status, *within} if route.takes("result") else ())
        """An output with any other status in its header need not be decoded."""
        self.takes_dead_letters = route.takes("dead_letter") and Status.FAIL in route.status

    def of_output(self, pipeline: str, evidence: Evidence) -> list[Match]:
        chosen: dict[tuple[str, str], list[Entry]] = {}
        if self._is_by_rule or (self._statuses and evidence.status in _VIOLATIONS):
            for entry in evidence.entries:
                if self._takes(entry, evidence):
                    chosen.setdefault((entry["rule"], entry["status"]), []).append(entry)
        matches = [
            Match(Subject("result", pipeline, rule, Status(status)), len(entries), partial(evidence.examples, entries))
            for (rule, status), entries in chosen.items()
        ]
        if not matches and evidence.status in self._route.status and self._takes_whole(evidence):
            matches = [Match(Subject("result", pipeline, None, evidence.status), 1, evidence.as_a_whole)]
        return matches if matches and self._meets_when(evidence, matches) else []

    def of_finding(self, finding: Finding, links: Links) -> list[Match]:
        if not (self._route.takes(finding.kind) and finding.status in self._route.status):
            return []
        if not self._is_named(finding.name):
            return []
        details = msgspec.json.Encoder(decimal_format="number").encode(finding.details).decode()
        example = Example(
            status=finding.status,
            rule=finding.name,
            message=clipped(finding.message, LONGEST_TEXT),
            version=finding.version,
            time=finding.time,
            finding=finding.id,
            details=clipped(details, _LONGEST_DETAILS) if finding.details else None,
            link=links.finding(finding.id),
        )
        return [Match(Subject(finding.kind, None, finding.name, finding.status), 1, lambda: iter([example]))]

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

    def _takes(self, entry: Entry, evidence: Evidence) -> bool:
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

    def _takes_whole(self, evidence: Evidence) -> bool:
        if self._is_by_rule and evidence.problem:
            self._doubt(evidence.problem)
            return evidence.status in _VIOLATIONS
        return not self._is_by_rule

    def _meets_when(self, evidence: Evidence, matches: list[Match]) -> bool:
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
