"""What the settings say of each type of channel. No message here repeats a value, since most are secrets."""

import base64
import re
import ssl
from email.utils import parseaddr
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypeVar
from urllib.parse import urlsplit

import httpx
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from rulestream.config.yaml import StrictModel
from rulestream.formatting import did_you_mean
from rulestream.settings.durations import Seconds

Item = TypeVar("Item")

_TYPES = ("email", "webhook", "slack", "teams", "pagerduty")
_HEADER = re.compile(r"[A-Za-z0-9_-]+:[!-~]([ -~]*[!-~])?")
_ADDRESS = re.compile(r"[A-Za-z0-9.!#$%&'*+/=?^_`{|}~-]+@[A-Za-z0-9.-]+")


def _as_list(value: Any) -> Any:
    if value == []:
        raise ValueError("an empty list would choose nothing; add to it, or remove the key")
    return value if isinstance(value, list) else [value]


def _is_url(text: str, *schemes: str) -> bool:
    try:
        url = urlsplit(text)
        host = httpx.URL(text).host.encode("idna")
        return url.scheme in schemes and bool(host) and url.port != 0 and not re.search(r"\s", text)
    except (ValueError, httpx.InvalidURL):
        return False


def _web_url(text: str) -> str:
    if not _is_url(text, "http", "https"):
        raise ValueError("write a whole address, such as https://example.com/path")
    return text


def _smtp_url(text: str) -> str:
    if not _is_url(text, "smtp", "smtps") or urlsplit(text).path.strip("/") or urlsplit(text).query:
        raise ValueError("write smtp://HOST:PORT, or smtps://HOST:PORT for TLS from the start")
    if "@" in text:
        raise ValueError("give the login in the keys username and password")
    return text


def _mailbox(text: str) -> str:
    if not text.isprintable() or text.count("@") > 1 or not _ADDRESS.fullmatch(parseaddr(text)[1]):
        raise ValueError("write one address, as a@example.com or Name <a@example.com>; several go in a list")
    return text


def signing_key(secret: SecretStr) -> bytes:
    text = secret.get_secret_value().removeprefix("whsec_").rstrip("=")
    return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)


def _signing_secret(secret: SecretStr) -> SecretStr:
    try:
        if signing_key(secret):
            return secret
    except ValueError:
        pass
    raise ValueError("a secret is whsec_ and base64; make one with: echo whsec_$(openssl rand -base64 32)")


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not _HEADER.fullmatch(f"{name}:{value}"):
            raise ValueError(f"the header {name} needs a plain name, and a value of ASCII on one line")
    return headers


def _known_type(channel: Any) -> Any:
    if not isinstance(channel, dict) or channel.get("type") not in _TYPES:
        given = str(channel.get("type", "")) if isinstance(channel, dict) else ""
        raise ValueError(f"a channel's type is one of {', '.join(_TYPES)}{did_you_mean(given, _TYPES)}")
    return channel


OneOrMore: TypeAlias = Annotated[list[Item], BeforeValidator(_as_list, json_schema_input_type=str | list[str])]
Url = Annotated[str, AfterValidator(_web_url)]
Mailbox = Annotated[str, AfterValidator(_mailbox)]


class Connection(StrictModel):
    timeout: Seconds = 10
    """For connecting, and for each answer."""
    ca_file: Path | None = None
    """Certificates to trust, in PEM, in place of the usual ones."""

    def ca_file_problem(self, folder: Path) -> str | None:
        try:
            if self.ca_file:
                ssl.create_default_context(cafile=folder / self.ca_file)
        except OSError as error:
            return f"cannot read certificates in PEM from this file: {error.strerror}"
        return None


class EmailSettings(Connection):
    type: Literal["email"]
    smtp: Annotated[str, AfterValidator(_smtp_url)]
    sender: Mailbox = Field(alias="from")
    to: OneOrMore[Mailbox]
    username: str | None = None
    password: SecretStr | None = None
    starttls: bool | None = None
    """Unless set, it is used where the server offers it, and is required for a login."""

    @model_validator(mode="after")
    def _is_consistent(self) -> "EmailSettings":
        if (self.username is None) != (self.password is None):
            raise ValueError("a login needs both username and password")
        if self.password and not f"{self.username}{self.password.get_secret_value()}".isascii():
            raise ValueError("the mail library can log in only with a username and a password in ASCII")
        if self.starttls is not None and self.smtp.startswith("smtps"):
            raise ValueError("smtps:// is encrypted from the start; remove starttls, or write smtp://")
        return self


class Endpoint(Connection):
    url: Url = Field(repr=False)


class WebhookSettings(Endpoint):
    type: Literal["webhook"]
    secret: Annotated[SecretStr, AfterValidator(_signing_secret)] | None = None
    """Signs each call as Standard Webhooks specifies."""
    headers: Annotated[dict[str, str], AfterValidator(_headers)] = Field(default_factory=dict, repr=False)


class ChatSettings(Endpoint):
    type: Literal["slack", "teams"]


class PagerDutySettings(Endpoint):
    type: Literal["pagerduty"]
    routing_key: SecretStr = Field(min_length=1)
    """The key of an Events API v2 integration."""
    url: Url = "https://events.pagerduty.com/v2/enqueue"


ChannelSettings: TypeAlias = Annotated[
    EmailSettings | WebhookSettings | ChatSettings | PagerDutySettings,
    Field(discriminator="type"),
    BeforeValidator(_known_type),
]
