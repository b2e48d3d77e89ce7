"""What every channel has: its interface, its errors and its common settings.

No error message may contain a setting's value or a URL's path, since either may be a secret.
"""

import re
import ssl
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, Protocol, TypeAlias, TypeVar
from urllib.parse import urlsplit

import httpx
from pydantic import AfterValidator, BeforeValidator

from rulestream.alerts.alert import Alert
from rulestream.config.durations import Seconds
from rulestream.config.yaml import StrictModel
from rulestream.errors import OutageError, describe_unexpected

Item = TypeVar("Item")


class AlertRejectedError(Exception):
    """The channel will never accept this alert, though it may accept the next."""


class RateLimitedError(OutageError):
    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds
        """How long the channel has asked us to wait."""


class Channel(Protocol):
    def send(self, alert: Alert) -> None:
        """Tries once, within its timeouts. Any thread may call it.

        Raises AlertRejectedError, or OutageError if a retry may succeed (PausedError if someone must fix the setup).
        """

    def check(self) -> None:
        """Tests the settings as far as it can without sending anything. Raises OutageError or PausedError."""

    def close(self) -> None: ...


class ChannelSettings(StrictModel):
    timeout: Seconds = 10
    """For connecting, and for each response."""
    ca_file: Path | None = None
    """Certificates to trust, in PEM, instead of the default ones."""

    @abstractmethod
    def open(self) -> Channel:
        """Returns the channel, without connecting yet."""

    def ca_file_problem(self, folder: Path) -> str | None:
        try:
            if self.ca_file:
                ssl.create_default_context(cafile=folder / self.ca_file)
        except OSError as error:
            return f"cannot read certificates in PEM from this file: {error.strerror}"
        return None


def send_alert(channel: Channel, alert: Alert) -> None:
    """Calls `Channel.send`. An unexpected exception becomes a rejection, so that it fails only this alert."""
    try:
        channel.send(alert)
    except (AlertRejectedError, OutageError):
        raise
    except Exception as error:
        raise AlertRejectedError(describe_unexpected(error)) from None


def _as_list(value: Any) -> Any:
    if value == []:
        raise ValueError("an empty list would match nothing; add to it, or remove the key")
    return value if isinstance(value, list) else [value]


def is_url(text: str, *schemes: str) -> bool:
    try:
        url = urlsplit(text)
        host = httpx.URL(text).host.encode("idna")
        return url.scheme in schemes and bool(host) and url.port != 0 and not re.search(r"\s", text)
    except (ValueError, httpx.InvalidURL):
        return False


def _web_url(text: str) -> str:
    if not is_url(text, "http", "https"):
        raise ValueError("write a whole address, such as https://example.com/path")
    return text


OneOrMore: TypeAlias = Annotated[list[Item], BeforeValidator(_as_list, json_schema_input_type=str | list[str])]
Url = Annotated[str, AfterValidator(_web_url)]
