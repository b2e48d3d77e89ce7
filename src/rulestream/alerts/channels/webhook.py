"""The webhook channel: the alert as JSON, signed as Standard Webhooks specifies."""

import base64
import hmac
import re
import time
from typing import Annotated, Literal

import msgspec
from pydantic import AfterValidator, Field, SecretStr

from rulestream.alerts.alert import Alert
from rulestream.alerts.channels.http import HttpChannel, HttpChannelSettings

_HEADER = re.compile(r"[A-Za-z0-9_-]+:[!-~]([ -~]*[!-~])?")


def _signing_key(secret: SecretStr) -> bytes:
    text = secret.get_secret_value().removeprefix("whsec_").rstrip("=")
    return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)


def _signing_secret(secret: SecretStr) -> SecretStr:
    try:
        if _signing_key(secret):
            return secret
    except ValueError:
        pass
    raise ValueError("a secret is whsec_ and base64; make one with: echo whsec_$(openssl rand -base64 32)")


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not _HEADER.fullmatch(f"{name}:{value}"):
            raise ValueError(f"the header {name} needs a plain name, and a value of ASCII on one line")
    return headers


class WebhookSettings(HttpChannelSettings):
    type: Literal["webhook"]
    secret: Annotated[SecretStr, AfterValidator(_signing_secret)] | None = None
    """Signs each call as Standard Webhooks specifies."""
    headers: Annotated[dict[str, str], AfterValidator(_headers)] = Field(default_factory=dict, repr=False)

    def open(self) -> "WebhookChannel":
        return WebhookChannel(self)


class WebhookChannel(HttpChannel):
    # Receivers often answer 400 with the words of the library that verifies the signature.
    setup_errors = re.compile(
        r"(invalid|no matching) (webhook )?signature|signature (mismatch|verification failed)|missing required headers",
        re.IGNORECASE,
    )

    def __init__(self, settings: WebhookSettings) -> None:
        super().__init__(settings)
        self._headers = settings.headers
        self._key = _signing_key(settings.secret) if settings.secret else None
        if credentials := [name for name in ("secret", "headers") if getattr(settings, name)]:
            self.setup_hint += f" ({', '.join(credentials)})"

    def send(self, alert: Alert) -> None:
        body = msgspec.json.encode({"type": f"alert.{alert.event}", "timestamp": alert.time, "data": alert})
        # The time is the attempt's, since receivers reject an old one as a replay.
        now = str(int(time.time()))
        headers = {"webhook-id": alert.id, "webhook-timestamp": now}
        if self._key:
            signature = hmac.digest(self._key, f"{alert.id}.{now}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        self.post(body, self._headers | headers)
