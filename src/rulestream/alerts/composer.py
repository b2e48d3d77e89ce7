"""Composes alerts: their titles, summaries, ids and links."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from rulestream.alerts.alert import Alert, AlertSubject, AlertType, ConsoleLinks, Example
from rulestream.alerts.events import AlertGroup, PendingAlert, RouteEvent
from rulestream.alerts.silences import Silence
from rulestream.config.durations import format_seconds
from rulestream.errors import OutageError, SetupError, describe_unexpected
from rulestream.expr.times import clock
from rulestream.findings.finding import stable_id
from rulestream.formatting import counted, moment
from rulestream.results.result import RANK, VIOLATION_STATUSES, Status

log = logging.getLogger(__name__)

NO_DATA = "(quiet inputs)"
"""The key in `counts` for no-data alerts that were muted."""
_RECORD_EXAMPLES = 50


@dataclass(frozen=True)
class AlertComposer:
    service: str
    route: str
    links: ConsoleLinks

    def incident(self, *about: object) -> str:
        """Returns the id that all of this route's alerts about one problem share."""
        return stable_id(self.service, self.route, *about)

    def first(self, subject: AlertSubject, group: AlertGroup, window: float) -> PendingAlert:
        summary = f"Any more will come as one message every {format_seconds(window)}."
        return self._or_fallback(
            "first", group, lambda: self._subject_alert("first", subject, group, _headline(subject), summary)
        )

    def digest(self, subject: AlertSubject, group: AlertGroup) -> PendingAlert:
        count = group.counts.total()
        summary = f"{counted(count, _noun(subject))} since the previous message."
        title = f"{_headline(subject)}: {count:,} more"
        return self._or_fallback("digest", group, lambda: self._subject_alert("digest", subject, group, title, summary))

    def record(self, event: RouteEvent) -> PendingAlert:
        group = AlertGroup().add(event, event.matches, _RECORD_EXAMPLES)
        return self._or_fallback("record", group, lambda: self._record_alert(event, group))

    def threshold(self, alert_type: AlertType, pipeline: str, group: AlertGroup, summary: str) -> PendingAlert:
        """Composes each step of a breach: `threshold`, then `digest`, then `resolved`."""
        status = Status.PASS if alert_type == "resolved" else _worst(group).status if group.counts else Status.FAIL
        state = {"threshold": "has reached", "digest": "is still at", "resolved": "is back under"}[alert_type]
        title = f"{pipeline} {state} the threshold of the route {self.route}"
        incident = self.incident("threshold", pipeline)
        return self._pipeline_alert(
            alert_type, group, pipeline, status, incident=incident, title=title, summary=summary
        )

    def no_data(self, alert_type: AlertType, pipeline: str, topic: str, limit: float) -> PendingAlert:
        if alert_type == "quiet":
            status, title = Status.FAIL, f"{topic} has gone quiet"
            summary = (
                f"No record of it has come through the pipeline {pipeline} for {format_seconds(limit)}. "
                "Either nothing is being produced, or the pipeline has stopped."
            )
        else:
            status, title, summary = Status.PASS, f"{topic} has records again", None
        fields = {"incident": self.incident("quiet", pipeline, topic), "title": title, "summary": summary}
        return self._pipeline_alert(alert_type, AlertGroup(), pipeline, status, **fields)

    def silence_ended(self, silence: Silence, counts: Counter[str]) -> PendingAlert:
        incident, count = self.incident("silence", silence.id), counts.total()
        early = f", and {silence.ended_by} ended it" if silence.ended_by else ""
        summary = (
            f"It muted {count:,} from {moment(silence.start)} to {moment(silence.end)}. "
            f"{silence.author} began it{early}. The reason was: {silence.reason}"
        )
        title = f"The silence of {silence.subject} has ended: {count:,} muted"
        fields = {"title": title, "summary": summary, "status": Status.PASS, "pipeline": silence.pipeline}
        link = self.links.silences()
        pending = self._pending("silence_ended", AlertGroup(), id=incident, incident=incident, link=link, **fields)
        return pending._replace(alert=structs.replace(pending.alert, count=count, counts=dict(counts.most_common())))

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
        return self._pending("test", AlertGroup(), incident=self.incident("test"), **fields).alert

    def _or_fallback(
        self, alert_type: AlertType, group: AlertGroup, compose: Callable[[], PendingAlert]
    ) -> PendingAlert:
        """After an unexpected exception, the counts are still sent, with nothing from the records."""
        try:
            return compose()
        except (OutageError, SetupError):
            raise
        except Exception as error:
            reason = describe_unexpected(error)
        where = ", ".join(f"{topic}/{partition}/{offset}" for (topic, partition), offset in group.held.items())
        log.error(
            "route %s cannot compose the alert for %s: %s", self.route, where, reason, extra={"route": self.route}
        )
        subject, summary = _worst(group), f"The details for {where} cannot be shown: {reason}"
        fields = {"incident": self.incident(*subject), "title": _headline(subject), "summary": summary}
        pending = self._pending(alert_type, replace(group, examples=[]), **fields, **subject._asdict())
        return pending._replace(is_fallback=True)

    def _record_alert(self, event: RouteEvent, group: AlertGroup) -> PendingAlert:
        subject = _worst(group)
        is_single = len(group.counts) == 1
        identity = self.incident("record", event.identity)
        title = _headline(subject if is_single else subject._replace(rule=None))
        return self._pending(
            "record",
            group,
            id=identity,
            incident=identity,
            title=f"{title}: {event.source}" if event.pipeline else title,
            record=event.record(),
            link=group.examples[0].link,
            silence_link=self._silence_link(subject),
            description=group.examples[0].description if is_single else None,
            **subject._asdict() | {"rule": subject.rule if is_single else None},
        )

    def _subject_alert(
        self, alert_type: AlertType, subject: AlertSubject, group: AlertGroup, title: str, summary: str
    ) -> PendingAlert:
        example = group.examples[0]
        return self._pending(
            alert_type,
            group,
            incident=self.incident(*subject),
            title=title,
            summary=summary,
            description=example.description,
            link=self._subject_link(subject) or example.link,
            silence_link=self._silence_link(subject),
            **subject._asdict(),
        )

    def _pipeline_alert(
        self, alert_type: AlertType, group: AlertGroup, pipeline: str, status: Status, **fields: Any
    ) -> PendingAlert:
        fields["link"] = self.links.pipeline(pipeline)
        fields["silence_link"] = self.links.new_silence(pipeline) if status in VIOLATION_STATUSES else None
        return self._pending(alert_type, group, pipeline=pipeline, status=status, **fields)

    def _subject_link(self, subject: AlertSubject) -> str | None:
        if subject.pipeline and subject.kind == "dead_letter":
            return self.links.dead_letters(subject.pipeline)
        return self.links.rule(subject.pipeline, subject.rule) if subject.pipeline and subject.rule else None

    def _silence_link(self, subject: AlertSubject) -> str | None:
        return self.links.new_silence(subject.pipeline, subject.rule) if subject.status in VIOLATION_STATUSES else None

    def _pending(self, alert_type: AlertType, group: AlertGroup, **fields: Any) -> PendingAlert:
        now, count = clock(), group.counts.total()
        by_rule: Counter[str] = Counter()
        for subject, times in group.counts.items():
            by_rule[count_label(subject)] += times
        defaults: dict[str, Any] = {
            # The count is part of it, so that a receiver never drops a fuller digest as a duplicate.
            "id": stable_id(fields["incident"], alert_type, group.first, group.last, count or now),
            "counts": dict(by_rule.most_common()),
            "examples": group.examples,
            "link": self.links.home(),
        }
        alert = Alert(
            event=alert_type, time=now, service=self.service, route=self.route, count=count, **defaults | fields
        )
        return PendingAlert(alert, group.held)


def count_label(subject: AlertSubject) -> str:
    """Its key in an alert's `counts`."""
    return subject.rule or f"({_noun(subject)}s)"


def _worst(group: AlertGroup) -> AlertSubject:
    return max(group.counts, key=lambda subject: RANK[subject.status])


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
    return "violation" if subject.status in VIOLATION_STATUSES else "result"
