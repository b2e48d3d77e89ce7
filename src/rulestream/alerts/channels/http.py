"""One POST of JSON, and what its answer means."""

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

from rulestream.alerts.channels.base import AlertRejectedError, RateLimitedError
from rulestream.alerts.channels.outline import one_line
from rulestream.alerts.channels.settings import Endpoint
from rulestream.errors import OutageError
from rulestream.runtime.service import PausedError

_PASSING = (408, 425, 429)
# These are about the address, the login or the headers, which are the same for every alert.
_WRONG_SETUP = (401, 402, 403, 404, 405, 406, 407, 410, 411, 414, 415, 417, 421, 423, 426, 428, 431, 451)
_NEEDS_HTTPS = re.compile(r"HTTP request (was sent )?to (an )?HTTPS|speaking plain HTTP to an SSL")
_LONGEST_ANSWER = 4096


class HttpChannel:
    setup_hint = "check the channel's url and credentials"
    """Which settings to check."""
    setup_errors: ClassVar[re.Pattern[str]]
    """What the service says of a wrong setup, where its status is one that it also gives for a bad message."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._place = httpx.URL(endpoint.url).netloc.decode()

    def post(self, body: bytes, headers: Mapping[str, str] | None = None) -> str:
        """Gives the start of a good answer."""
        with self._request("POST", self._endpoint.url, body, headers) as response:
            answer = self._start_of(response)
        self.judge(response.status_code, answer, response.headers.get("retry-after"))
        return answer

    def check(self) -> None:
        """Any answer from the host will do. The hook's own path is left alone, since a call may start a workflow."""
        with self._request("HEAD", httpx.URL(self._endpoint.url).copy_with(raw_path=b"/")):
            pass

    def judge(self, status: int, answer: str, retry_after: str | None = None) -> None:
        said = f"{self._place} answered {status}"
        if status in _PASSING or status >= 500:
            seconds = _seconds_to_wait(retry_after)
            raise OutageError(said) if seconds is None else RateLimitedError(said, seconds)
        if 300 <= status < 400:
            raise PausedError(f"{said}, a redirect, which is not followed; put the final address in url")
        if status < 400:
            return
        if _NEEDS_HTTPS.search(answer):
            raise PausedError(f"{said} and expects TLS; start the channel's url with https://")
        if known := self.setup_errors.search(answer):
            raise self.setup_error(f"{status} ({known[0]})")
        if status in _WRONG_SETUP:
            raise self.setup_error(str(status))
        raise AlertRejectedError(f"{said}: {one_line(answer, 200)}".removesuffix(": "))

    def setup_error(self, answer: str) -> PausedError:
        return PausedError(f"{self._place} answered {answer}; {self.setup_hint}")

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
            raise OutageError(f"{self._place} did not answer in {self._endpoint.timeout:g} s") from None
        except httpx.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise PausedError(f"{self._place} has a certificate that is not trusted; check ca_file") from None
            raise OutageError(f"cannot reach {self._place}: {error}") from None

    @cached_property
    def _client(self) -> httpx.Client:
        agent = f"rulestream/{version('rulestream')}"
        headers = {"content-type": "application/json; charset=utf-8", "user-agent": agent}
        try:
            trusted = ssl.create_default_context(cafile=self._endpoint.ca_file) if self._endpoint.ca_file else True
            return httpx.Client(headers=headers, timeout=self._endpoint.timeout, verify=trusted)
        except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
            hint = "check ca_file, and the environment's proxy and certificate variables"
            raise PausedError(f"cannot set up a client for {self._place} ({type(error).__name__}); {hint}") from None

    def _start_of(self, response: httpx.Response) -> str:
        """The status has come, so an answer that is endless, slow or cut off changes nothing."""
        answer, deadline = b"", time.monotonic() + self._endpoint.timeout
        try:
            for chunk in response.iter_bytes():
                answer += chunk
                if len(answer) > _LONGEST_ANSWER or time.monotonic() > deadline:
                    break
        except httpx.HTTPError:
            pass
        return answer[:_LONGEST_ANSWER].decode(errors="replace")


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
