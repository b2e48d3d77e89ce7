"""Puts what a route has to say into words."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from rulestream.alerts.alert import Alert, AlertSubject, AlertType, ConsoleLinks, Example, stable_id
from rulestream.alerts.events import AlertGroup, PendingAlert, RouteEvent
from rulestream.errors import OutageError, SetupError, describe_unexpected
from rulestream.expr.times import clock
from rulestream.formatting import counted
from rulestream.results.result import RANK, Status
from rulestream.settings.durations import format_seconds

log = logging.getLogger(__name__)

_RECORD_EXAMPLES = 50


@dataclass(frozen=True)
class AlertComposer:
    service: str
    route: str
    links: ConsoleLinks

    def incident(self, *about: object) -> str:
        return stable_id(self.service, self.route, *about)

    def first(self, subject: AlertSubject, tally: AlertGroup, window: float) -> PendingAlert:
        summary = f"Any more will come as one message every {format_seconds(window)}."
        return self._or_fallback(
            "first", tally, lambda: self._on_subject("first", subject, tally, _headline(subject), summary)
        )

    def digest(self, subject: AlertSubject, tally: AlertGroup) -> PendingAlert:
        count = tally.counts.total()
        summary = f"{_counted(count, subject)} since the previous message."
        title = f"{_headline(subject)}: {count:,} more"
        return self._or_fallback("digest", tally, lambda: self._on_subject("digest", subject, tally, title, summary))

    def record(self, sighting: RouteEvent) -> PendingAlert:
        tally = AlertGroup().add(sighting, sighting.matches, _RECORD_EXAMPLES)
        return self._or_fallback("record", tally, lambda: self._on_record(sighting, tally))

    def threshold(self, event: AlertType, pipeline: str, tally: AlertGroup, measure: str) -> PendingAlert:
        """For each step of a breach: `threshold`, then `digest`, then `resolved`."""
        status = Status.PASS if event == "resolved" else _worst(tally).status if tally.counts else Status.FAIL
        state = {"threshold": "has reached", "digest": "is still at", "resolved": "is back under"}[event]
        title = f"{pipeline} {state} the threshold of the route {self.route}"
        incident = self.incident("threshold", pipeline)
        return self._parcel(
            event, tally, incident=incident, title=title, summary=measure, status=status, pipeline=pipeline
        )

    def silence(self, event: AlertType, pipeline: str, topic: str, limit: float) -> PendingAlert:
        if event == "quiet":
            status, title = Status.FAIL, f"{topic} has gone quiet"
            summary = (
                f"No record of it has come through the pipeline {pipeline} for {format_seconds(limit)}. "
                "Either nothing is being produced, or the pipeline has stopped."
            )
        else:
            status, title, summary = Status.PASS, f"{topic} has records again", None
        incident = self.incident("quiet", pipeline, topic)
        return self._parcel(
            event, AlertGroup(), incident=incident, title=title, summary=summary, status=status, pipeline=pipeline
        )

    def sample(self) -> Alert:
        example = Example(
            status=Status.FAIL,
            rule="sample-rule",
            message="-1 is not a quantity",
            path="$.items[0].qty",
            value="-1",
            key="sample-key",
            source="sample-topic/0/0",
            ruleset="sample",
            version="000000000000",
            time=clock(),
        )
        title, summary = "A test of this channel", "Nothing is wrong. This is how a violation will look."
        fields = {"title": title, "summary": summary, "status": Status.PASS, "examples": [example]}
        return self._parcel("test", AlertGroup(), incident=self.incident("test"), **fields).alert

    def _or_fallback(self, event: AlertType, tally: AlertGroup, compose: Callable[[], PendingAlert]) -> PendingAlert:
        """After an unexpected exception, the counts still go out, with nothing from the records."""
        try:
            return compose()
        except (OutageError, SetupError):
            raise
        except Exception as error:
            why = describe_unexpected(error)
        where = ", ".join(f"{topic}/{partition}/{offset}" for (topic, partition), offset in tally.held.items())
        log.error("route %s cannot compose the alert for %s: %s", self.route, where, why, extra={"route": self.route})
        subject, summary = _worst(tally), f"The details for {where} cannot be shown: {why}"
        fields = {"incident": self.incident(*subject), "title": _headline(subject), "summary": summary}
        parcel = self._parcel(event, replace(tally, examples=[]), **fields, **subject._asdict())
        return parcel._replace(is_fallback=True)

    def _on_record(self, sighting: RouteEvent, tally: AlertGroup) -> PendingAlert:
        subject = _worst(tally)
        is_single = len(tally.counts) == 1
        identity = self.incident("record", sighting.identity)
        title = _headline(subject if is_single else subject._replace(rule=None))
        return self._parcel(
            "record",
            tally,
            id=identity,
            incident=identity,
            title=f"{title}: {sighting.source}" if sighting.pipeline else title,
            record=sighting.record(),
            link=tally.examples[0].link,
            description=tally.examples[0].description if is_single else None,
            **subject._asdict() | {"rule": subject.rule if is_single else None},
        )

    def _on_subject(
        self, event: AlertType, subject: AlertSubject, tally: AlertGroup, title: str, summary: str
    ) -> PendingAlert:
        example = tally.examples[0]
        return self._parcel(
            event,
            tally,
            incident=self.incident(*subject),
            title=title,
            summary=summary,
            description=example.description,
            link=self.links.rule(subject.pipeline, subject.rule) if subject.pipeline and subject.rule else example.link,
            **subject._asdict(),
        )

    def _parcel(self, event: AlertType, tally: AlertGroup, **fields: Any) -> PendingAlert:
        now, count = clock(), tally.counts.total()
        by_rule: Counter[str] = Counter()
        for subject, times in tally.counts.items():
            by_rule[subject.rule or f"({_noun(subject)}s)"] += times
        usual: dict[str, Any] = {
            # The count is part of it, so that a receiver never drops a fuller digest as a repeat.
            "id": stable_id(fields["incident"], event, tally.first, tally.last, count or now),
            "counts": dict(by_rule.most_common()),
            "examples": tally.examples,
            "link": self.links.home(),
        }
        alert = Alert(event=event, time=now, service=self.service, route=self.route, count=count, **usual | fields)
        return PendingAlert(alert, tally.held)


def _worst(tally: AlertGroup) -> AlertSubject:
    return max(tally.counts, key=lambda subject: RANK[subject.status])


def _headline(subject: AlertSubject) -> str:
    if subject.kind == "dead_letter":
        return f"Dead letter in {subject.pipeline}"
    if subject.kind == "result":
        return f"{subject.status} {subject.rule or 'record'} in {subject.pipeline}"
    return f"{subject.status} {subject.kind} {subject.rule}"


def _noun(subject: AlertSubject) -> str:
    if subject.kind != "result":
        return "dead letter" if subject.kind == "dead_letter" else "finding"
    if subject.rule is None:
        return "record"
    return "violation" if subject.status in (Status.WARN, Status.FAIL) else "result"


def _counted(count: int, subject: AlertSubject) -> str:
    return counted(count, _noun(subject))
