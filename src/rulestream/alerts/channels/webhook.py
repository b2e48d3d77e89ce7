"""The alert as JSON, signed as Standard Webhooks specifies."""

import base64
import hmac
import re
import time

import msgspec

from rulestream.alerts.alert import Alert
from rulestream.alerts.channels.http import HttpChannel
from rulestream.alerts.channels.settings import WebhookSettings, signing_key


class WebhookChannel(HttpChannel):
    # Receivers often answer 400 with the words of the library that verifies the signature.
    setup_errors = re.compile(
        r"(invalid|no matching) (webhook )?signature|signature (mismatch|verification failed)|missing required headers",
        re.IGNORECASE,
    )

    def __init__(self, settings: WebhookSettings) -> None:
        super().__init__(settings)
        self._headers = settings.headers
        self._key = signing_key(settings.secret) if settings.secret else None
        if credentials := [name for name in ("secret", "headers") if getattr(settings, name)]:
            self.setup_hint += f" ({', '.join(credentials)})"

    def send(self, alert: Alert) -> None:
        body = msgspec.json.encode({"type": f"alert.{alert.event}", "timestamp": alert.time, "data": alert})
        # The time is the attempt's, since receivers refuse an old one as a replay.
        now = str(int(time.time()))
        headers = {"webhook-id": alert.id, "webhook-timestamp": now}
        if self._key:
            signature = hmac.digest(self._key, f"{alert.id}.{now}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        self.post(body, self._headers | headers)
