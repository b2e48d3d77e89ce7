"""Turns the records of every topic that a route reads into events, from their headers alone where possible."""

import logging
import time
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from rulestream.alerts.alert import AlertSubject, ConsoleLinks, Example
from rulestream.alerts.events import RouteEvent, RouteMatch
from rulestream.alerts.matcher import OutputRecord, RouteMatcher
from rulestream.alerts.settings import RouteSettings
from rulestream.codecs.messages import location_of
from rulestream.codecs.registry import Registry
from rulestream.engine.message_parts import timestamp_of
from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError, OutageError, SetupError
from rulestream.expr.times import clock
from rulestream.findings.finding import Finding
from rulestream.kafka import headers
from rulestream.kafka.ruleset_store import RuleSetStore
from rulestream.results.definition import RuleSetDefinition
from rulestream.results.result import VIOLATION_STATUSES, Status
from rulestream.settings.model import Settings

log = logging.getLogger(__name__)

_STATUSES = {status.value: status for status in Status}
_MAX_SEEN_FINDINGS = 10_000
_MAX_CACHED_VERSIONS = 200
_UNVERSIONED_TTL_SECONDS = 10


class EventClassifier:
    """Serves one route. It is not thread-safe."""

    def __init__(
        self, settings: Settings, route: RouteSettings, matcher: RouteMatcher, store: RuleSetStore, links: ConsoleLinks
    ) -> None:
        self._pipelines = {each.name: each for each in route.pipelines(settings)}
        self._findings_topic = settings.findings_topic
        self._registry = Registry(settings.registry) if settings.registry else None
        self._matcher = matcher
        self._store = store
        self._links = links
        self._versions: dict[tuple[str, str | None], tuple[RuleSetDefinition, RecordReader]] = {}
        self._unversioned_expiry = 0.0
        self._seen_findings: dict[str, int] = {}

    def classify(self, message: Any, record_headers: headers.Headers | None) -> RouteEvent | None:
        """Returns None for a record that does not concern this route. May raise OutageError or SetupError."""
        topic = message.topic()
        if topic == self._findings_topic:
            return self._classify_finding(message)
        labels = headers.texts(record_headers)
        pipeline = labels.get(headers.PIPELINE, "")
        is_dead_letter = headers.ERROR in labels
        status = Status.FAIL if is_dead_letter else _STATUSES.get(labels.get(headers.STATUS, ""))
        if pipeline not in self._pipelines or status is None or headers.SOURCE not in labels:
            return None
        event = RouteEvent((topic, message.partition()), message.offset(), status, pipeline, labels[headers.SOURCE])
        if self._matcher.accepts_dead_letters if is_dead_letter else status in self._matcher.output_statuses:
            version = None if is_dead_letter else labels.get(headers.VERSION)
            # The timestamp distinguishes the records of a recreated topic, and the version a redriven record.
            event.identity = pipeline, event.source, message.timestamp()[1], version, status
            event.time = timestamp_of(message)
            try:
                self._add_matches(event, message, labels, version)
            except (OutageError, SetupError):
                raise
            except Exception as error:
                reason = self._matcher.log_unexpected(error, message)
                if status in VIOLATION_STATUSES:
                    subject = AlertSubject("dead_letter" if is_dead_letter else "result", pipeline, None, status)
                    example = Example(status=status, source=event.source, error=reason)
                    event.matches = [RouteMatch.single(subject, example)]
            event.matches = self._matcher.without_exceptions(event.matches)
        return event

    def close(self) -> None:
        self._store.close()

    def _add_matches(self, event: RouteEvent, message: Any, labels: Mapping[str, str], version: str | None) -> None:
        pipeline, error = labels[headers.PIPELINE], labels.get(headers.ERROR)
        output = OutputRecord(message, labels, event.status, *self._version(pipeline, version), self._links, error)
        if error is None:
            matches = self._matcher.match_output(pipeline, output)
        else:
            matches = [RouteMatch(AlertSubject("dead_letter", pipeline, None, Status.FAIL), 1, output.record_example)]
        event.matches = [
            match._replace(examples=partial(self._guarded_examples, match, event.source, message)) for match in matches
        ]
        event.record = output.masked_json

    def _guarded_examples(self, match: RouteMatch, source: str, message: Any) -> Iterator[Example]:
        try:
            yield from match.examples()
        except (OutageError, SetupError):
            raise
        except Exception as error:
            reason = self._matcher.log_unexpected(error, message)
            yield Example(status=match.subject.status, rule=match.subject.rule, source=source, error=reason)

    def _version(self, pipeline: str, version: str | None) -> tuple[RuleSetDefinition, RecordReader]:
        if len(self._versions) > _MAX_CACHED_VERSIONS:
            self._versions.clear()
        if version is None and time.monotonic() > self._unversioned_expiry:
            self._versions = {key: cached for key, cached in self._versions.items() if key[1]}
            self._unversioned_expiry = time.monotonic() + _UNVERSIONED_TTL_SECONDS
        if (pipeline, version) not in self._versions:
            if version is None:
                definition = RuleSetDefinition.masking_all(self._store.read_all().values())
            elif not (definition := self._store.get(version)).is_known:
                log.warning("the rule-sets topic lacks version %s, so alerts mask all of its values", version)
            reader = RecordReader(self._pipelines[pipeline], self._registry, definition.types)
            self._versions[pipeline, version] = definition, reader
        return self._versions[pipeline, version]

    def _classify_finding(self, message: Any) -> RouteEvent | None:
        offset = message.offset()
        try:
            finding = Finding.decode(message.value())
            matches = self._matcher.match_finding(finding, self._links)
        except Exception as error:
            reason = str(error) if isinstance(error, BadRecordError) else self._matcher.log_unexpected(error, message)
            finding = _unreadable(message, reason)
            matches = self._matcher.match_finding(finding, ConsoleLinks())  # The console has no page for it.
        # The same offset again is not a duplicate: the record was put back, or its partition was reassigned to us.
        if self._seen_findings.setdefault(finding.id, offset) != offset:
            return None
        if len(self._seen_findings) > _MAX_SEEN_FINDINGS:
            del self._seen_findings[next(iter(self._seen_findings))]
        return RouteEvent.for_finding((message.topic(), message.partition()), offset, finding, matches)


def _unreadable(message: Any, reason: str) -> Finding:
    """The finding may have been a failure, so one is reported in its place."""
    location = location_of(message)
    text = f"{location} cannot be read: {reason}"
    log.warning("%s", text)
    return Finding(
        id=location, kind="finding", name="unreadable", version="", status=Status.FAIL, time=clock(), message=text
    )
