"""An event for PagerDuty's Events API v2. Alerts about one trouble share a `dedup_key`, and so page once."""

import re
from functools import partial
from typing import Any

from rulestream.alerts.alert import Alert
from rulestream.alerts.channels.http import HttpChannel
from rulestream.alerts.channels.outline import Outline, one_line
from rulestream.alerts.channels.settings import PagerDutySettings
from rulestream.results.result import Status
from rulestream.runtime.service import PausedError

_MOST_BYTES = 512_000
_SEVERITIES = {Status.FAIL: "error", Status.WARN: "warning", Status.PASS: "info", Status.SKIP: "info"}


class PagerDutyChannel(HttpChannel):
    setup_hint = (
        "check that the channel's routing_key is that of an Events API v2 integration, and its url the region's"
    )
    setup_errors = re.compile(r"(invalid )?(routing|service|integration)[ _]key", re.IGNORECASE)

    def __init__(self, settings: PagerDutySettings) -> None:
        super().__init__(settings)
        self._routing_key = settings.routing_key

    def send(self, alert: Alert) -> None:
        self.post(Outline.of(alert).as_json(partial(self._event, alert), _MOST_BYTES))

    def check(self) -> None:
        if not re.fullmatch(r"[0-9A-Za-z]{32}", self._routing_key.get_secret_value()):
            raise PausedError("routing_key is not 32 letters and digits; use the key of an Events API v2 integration")
        super().check()

    def _event(self, alert: Alert, outline: Outline) -> dict[str, Any]:
        event = {"routing_key": self._routing_key.get_secret_value(), "dedup_key": alert.incident}
        if alert.is_all_clear:
            return event | {"event_action": "resolve"}
        about = {"component": alert.pipeline, "group": alert.route, "class": alert.rule or alert.kind}
        details = {"about": outline.paragraphs, "count": alert.count}
        payload = {
            "summary": outline.title,
            "source": alert.service,
            "severity": _SEVERITIES[alert.status],
            "timestamp": alert.time,
            **{name: one_line(text, 255) for name, text in about.items() if text},
            "custom_details": details | {"examples": [dict(case.facts) for case in outline.cases]},
        }
        pages = [(outline.link, "Open the console"), *((case.link, case.link_text) for case in outline.cases)]
        links = [{"href": url, "text": text} for url, text in pages if url]
        return {**event, "event_action": "trigger", "client": "rulestream", "payload": payload, "links": links}
