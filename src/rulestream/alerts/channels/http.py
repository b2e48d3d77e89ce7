"""The base of the channels that POST JSON, and what each HTTP response means."""

import re
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from functools import cached_property
from importlib.metadata import version
from typing import ClassVar

import httpx
from pydantic import Field

from rulestream.alerts.channels.base import AlertRejectedError, ChannelSettings, RateLimitedError, Url
from rulestream.alerts.channels.outline import one_line
from rulestream.errors import OutageError
from rulestream.runtime.service import PausedError

_RETRYABLE = (408, 425, 429)
# These are about the address, the login or the headers, which are the same for every alert.
_SETUP_ERRORS = (401, 402, 403, 404, 405, 406, 407, 410, 411, 414, 415, 417, 421, 423, 426, 428, 431, 451)
_NEEDS_HTTPS = re.compile(r"HTTP request (was sent )?to (an )?HTTPS|speaking plain HTTP to an SSL")
_MAX_RESPONSE_BYTES = 4096


class HttpChannelSettings(ChannelSettings):
    url: Url = Field(repr=False)


class HttpChannel:
    setup_hint = "check the channel's url and credentials"
    """Which settings to check."""
    setup_errors: ClassVar[re.Pattern[str]]
    """Text by which a response reports a wrong setup, under a status that the service also uses for a bad message."""

    def __init__(self, settings: HttpChannelSettings) -> None:
        self._settings = settings
        self._host = httpx.URL(settings.url).netloc.decode()

    def post(self, body: bytes, headers: Mapping[str, str] | None = None) -> str:
        """Returns the start of a successful response's body."""
        with self._request("POST", self._settings.url, body, headers) as response:
            text = self._read_start(response)
        self.raise_for_status(response.status_code, text, response.headers.get("retry-after"))
        return text

    def check(self) -> None:
        """Any response from the host will do. The hook's own path is left alone, since a call may start a workflow."""
        with self._request("HEAD", httpx.URL(self._settings.url).copy_with(raw_path=b"/")):
            pass

    def raise_for_status(self, status: int, text: str, retry_after: str | None = None) -> None:
        summary = f"{self._host} answered {status}"
        if status in _RETRYABLE or status >= 500:
            seconds = _seconds_to_wait(retry_after)
            raise OutageError(summary) if seconds is None else RateLimitedError(summary, seconds)
        if 300 <= status < 400:
            raise PausedError(f"{summary}, a redirect, which is not followed; put the final address in url")
        if status < 400:
            return
        if _NEEDS_HTTPS.search(text):
            raise PausedError(f"{summary} and expects TLS; start the channel's url with https://")
        if known := self.setup_errors.search(text):
            raise self.setup_error(f"{status} ({known[0]})")
        if status in _SETUP_ERRORS:
            raise self.setup_error(str(status))
        raise AlertRejectedError(f"{summary}: {one_line(text, 200)}".removesuffix(": "))

    def setup_error(self, text: str) -> PausedError:
        return PausedError(f"{self._host} answered {text}; {self.setup_hint}")

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    @contextmanager
    def _request(
        self, method: str, url: httpx.URL | str, body: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> Iterator[httpx.Response]:
        try:
            with self._client.stream(method, url, content=body, headers=headers) as response:
                yield response
        except httpx.TimeoutException:
            raise OutageError(f"{self._host} did not answer in {self._settings.timeout:g} s") from None
        except httpx.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise PausedError(f"{self._host} has a certificate that is not trusted; check ca_file") from None
            raise OutageError(f"cannot reach {self._host}: {error}") from None

    @cached_property
    def _client(self) -> httpx.Client:
        agent = f"rulestream/{version('rulestream')}"
        headers = {"content-type": "application/json; charset=utf-8", "user-agent": agent}
        try:
            trusted = ssl.create_default_context(cafile=self._settings.ca_file) if self._settings.ca_file else True
            return httpx.Client(headers=headers, timeout=self._settings.timeout, verify=trusted)
        except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
            hint = "check ca_file, and the environment's proxy and certificate variables"
            raise PausedError(f"cannot set up a client for {self._host} ({type(error).__name__}); {hint}") from None

    def _read_start(self, response: httpx.Response) -> str:
        """The status has arrived, so a body that is endless, slow or cut off changes nothing."""
        start, deadline = b"", time.monotonic() + self._settings.timeout
        try:
            for chunk in response.iter_bytes():
                start += chunk
                if len(start) > _MAX_RESPONSE_BYTES or time.monotonic() > deadline:
                    break
        except httpx.HTTPError:
            pass
        return start[:_MAX_RESPONSE_BYTES].decode(errors="replace")


def _seconds_to_wait(retry_after: str | None) -> float | None:
    """The header holds a number of seconds or a date."""
    if not retry_after:
        return None
    try:
        if retry_after.replace(".", "", 1).isdecimal():
            return float(retry_after)
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
