"""Turns the records of every topic that a route reads into sightings, by their headers where that is enough."""

import logging
import time
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, Protocol

from rulestream.alerts.alert import AlertSubject, ConsoleLinks, Example
from rulestream.alerts.events import RouteEvent, RouteMatch
from rulestream.alerts.matcher import OutputRecord, RouteMatcher, place_of
from rulestream.alerts.rulebook import Rulebook
from rulestream.alerts.settings import RouteSettings
from rulestream.codecs.registry import Registry
from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError, OutageError, SetupError
from rulestream.expr.times import clock
from rulestream.findings.finding import Finding
from rulestream.kafka import headers
from rulestream.results.result import Status
from rulestream.settings.model import Settings

log = logging.getLogger(__name__)

_STATUSES = {status.value: status for status in Status}
_KEPT_FINDINGS = 10_000
_KEPT_VERSIONS = 200
_UNVERSIONED_SECONDS = 10


class Definitions(Protocol):
    """The rule-sets topic. Reading it may raise OutageError."""

    def definition(self, version: str) -> dict[str, Any] | None: ...

    def read_all(self) -> dict[str, dict[str, Any]]: ...

    def close(self) -> None: ...


class EventClassifier:
    """For one thread."""

    def __init__(
        self,
        settings: Settings,
        route: RouteSettings,
        choice: RouteMatcher,
        definitions: Definitions,
        links: ConsoleLinks,
    ) -> None:
        self._pipelines = {each.name: each for each in route.pipelines(settings)}
        self._findings_topic = settings.findings_topic
        self._registry = Registry(settings.registry) if settings.registry else None
        self._choice = choice
        self._definitions = definitions
        self._links = links
        self._editions: dict[tuple[str, str | None], tuple[Rulebook, RecordReader]] = {}
        self._unversioned_expiry = 0.0
        self._seen_findings: dict[str, int] = {}

    def sift(self, message: Any, found: headers.Headers | None) -> RouteEvent | None:
        """None for what is not this route's business. May raise OutageError or SetupError."""
        topic = message.topic()
        if topic == self._findings_topic:
            return self._finding(message)
        labels = headers.texts(found)
        pipeline = labels.get(headers.PIPELINE, "")
        is_dead = headers.ERROR in labels
        status = Status.FAIL if is_dead else _STATUSES.get(labels.get(headers.STATUS, ""))
        if pipeline not in self._pipelines or status is None or headers.SOURCE not in labels:
            return None
        sighting = RouteEvent((topic, message.partition()), message.offset(), status, pipeline, labels[headers.SOURCE])
        if self._choice.takes_dead_letters if is_dead else status in self._choice.output_statuses:
            version = None if is_dead else labels.get(headers.VERSION)
            # The timestamp tells apart the records of a topic that was made anew, and the version a redriven record.
            sighting.identity = pipeline, sighting.source, message.timestamp()[1], version, status
            try:
                self._look_closer(sighting, message, labels, version)
            except (OutageError, SetupError):
                raise
            except Exception as error:
                why = self._choice.note_unexpected(error, place_of(message))
                example = Example(status=status, source=sighting.source, error=why)
                if is_dead or self._choice.in_doubt(status):
                    subject = AlertSubject("dead_letter" if is_dead else "result", pipeline, None, status)
                    sighting.matches = [RouteMatch(subject, 1, lambda: iter([example]))]
        return sighting

    def close(self) -> None:
        self._definitions.close()

    def _look_closer(self, sighting: RouteEvent, message: Any, labels: Mapping[str, str], version: str | None) -> None:
        pipeline, error = labels[headers.PIPELINE], labels.get(headers.ERROR)
        evidence = OutputRecord(message, labels, sighting.status, *self._edition(pipeline, version), self._links, error)
        if error is None:
            matches = self._choice.of_output(pipeline, evidence)
        else:
            matches = [RouteMatch(AlertSubject("dead_letter", pipeline, None, Status.FAIL), 1, evidence.as_a_whole)]
        sighting.matches = [
            RouteMatch(each.subject, each.times, partial(self._examples, each, sighting.source, message))
            for each in matches
        ]
        sighting.record = evidence.record

    def _examples(self, match: RouteMatch, source: str, message: Any) -> Iterator[Example]:
        try:
            yield from match.examples()
        except (OutageError, SetupError):
            raise
        except Exception as error:
            why = self._choice.note_unexpected(error, place_of(message))
            yield Example(status=match.subject.status, rule=match.subject.rule, source=source, error=why)

    def _edition(self, pipeline: str, version: str | None) -> tuple[Rulebook, RecordReader]:
        is_stale = version is None and time.monotonic() > self._unversioned_expiry
        if is_stale or len(self._editions) > _KEPT_VERSIONS:
            self._editions = {key: each for key, each in self._editions.items() if is_stale and key[1]}
            self._unversioned_expiry = time.monotonic() + _UNVERSIONED_SECONDS
        if (pipeline, version) not in self._editions:
            if version is None:
                rulebook = Rulebook.of_any(self._definitions.read_all().values())
            elif not (rulebook := Rulebook.of(self._definitions.definition(version))).is_known:
                log.warning("the rule-sets topic lacks version %s, so alerts mask all of its values", version)
            reader = RecordReader(self._pipelines[pipeline], self._registry, rulebook.types)
            self._editions[pipeline, version] = rulebook, reader
        return self._editions[pipeline, version]

    def _finding(self, message: Any) -> RouteEvent | None:
        where, offset = (message.topic(), message.partition()), message.offset()
        try:
            finding = Finding.decode(message.value())
        except BadRecordError as error:
            finding = _unreadable(place_of(message), str(error))
        except Exception as error:
            finding = _unreadable(place_of(message), self._choice.note_unexpected(error, place_of(message)))
        # The same offset again is no repeat: it was put back, or its partition has returned.
        if self._seen_findings.setdefault(finding.id, offset) != offset:
            return None
        if len(self._seen_findings) > _KEPT_FINDINGS:
            del self._seen_findings[next(iter(self._seen_findings))]
        try:
            matches = self._choice.of_finding(finding, self._links)
        except Exception as error:
            finding = _unreadable(place_of(message), self._choice.note_unexpected(error, place_of(message)))
            matches = self._choice.of_finding(finding, self._links)
        return RouteEvent(where, offset, finding.status, None, finding.id, (finding.id,), matches)


def _unreadable(place: str, error: str) -> Finding:
    """It may have been a failure, so somebody has to hear of it."""
    log.warning("%s cannot be read: %s", place, error)
    message = f"{place} cannot be read: {error}"
    return Finding(
        id=place, kind="finding", name="unreadable", version="", status=Status.FAIL, time=clock(), message=message
    )
