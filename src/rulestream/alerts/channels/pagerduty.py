"""The PagerDuty channel (Events API v2). Alerts about one problem share a `dedup_key`, and so page once."""

import re
from functools import partial
from typing import Any, Literal

from pydantic import Field, SecretStr

from rulestream.alerts.alert import Alert
from rulestream.alerts.channels.base import Url
from rulestream.alerts.channels.http import HttpChannel, HttpChannelSettings
from rulestream.alerts.channels.outline import Outline, one_line
from rulestream.results.result import Status
from rulestream.runtime.service import PausedError

_MAX_BYTES = 512_000
_SEVERITIES = {Status.FAIL: "error", Status.WARN: "warning", Status.PASS: "info", Status.SKIP: "info"}


class PagerDutySettings(HttpChannelSettings):
    type: Literal["pagerduty"]
    routing_key: SecretStr = Field(min_length=1)
    """The key of an Events API v2 integration."""
    url: Url = "https://events.pagerduty.com/v2/enqueue"

    def open(self) -> "PagerDutyChannel":
        return PagerDutyChannel(self)


class PagerDutyChannel(HttpChannel):
    setup_hint = (
        "check that the channel's routing_key is that of an Events API v2 integration, and its url the region's"
    )
    setup_errors = re.compile(r"(invalid )?(routing|service|integration)[ _]key", re.IGNORECASE)

    def __init__(self, settings: PagerDutySettings) -> None:
        super().__init__(settings)
        self._routing_key = settings.routing_key

    def send(self, alert: Alert) -> None:
        # Any event that has text opens an incident, and the end of a silence is no reason to page.
        if alert.event != "silence_ended":
            self.post(Outline.of(alert).as_json(partial(self._event, alert), _MAX_BYTES))

    def check(self) -> None:
        if not re.fullmatch(r"[0-9A-Za-z]{32}", self._routing_key.get_secret_value()):
            raise PausedError("routing_key is not 32 letters and digits; use the key of an Events API v2 integration")
        super().check()

    def _event(self, alert: Alert, outline: Outline) -> dict[str, Any]:
        event = {"routing_key": self._routing_key.get_secret_value(), "dedup_key": alert.incident}
        if alert.is_resolution:
            return event | {"event_action": "resolve"}
        about = {"component": alert.pipeline, "group": alert.route, "class": alert.rule or alert.kind}
        details = {"about": outline.paragraphs, "count": alert.count}
        payload = {
            "summary": outline.title,
            "source": alert.service,
            "severity": _SEVERITIES[alert.status],
            "timestamp": alert.time,
            **{name: one_line(text, 255) for name, text in about.items() if text},
            "custom_details": details | {"examples": [example.facts for example in outline.examples]},
        }
        pages = [
            *((url, text) for text, url in outline.links.items()),
            *((example.link, example.link_text) for example in outline.examples),
        ]
        links = [{"href": url, "text": text} for url, text in pages if url]
        return {**event, "event_action": "trigger", "client": "rulestream", "payload": payload, "links": links}
