"""One POST of JSON, and what its answer means."""

import ssl
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from functools import cached_property
from importlib.metadata import version

import httpx

from rulestream.alerts.channels.base import BusyError, RefusedError
from rulestream.alerts.channels.outline import one_line
from rulestream.alerts.channels.settings import Endpoint
from rulestream.errors import OutageError
from rulestream.stream.role import PausedError

_PASSING = (408, 425, 429)
# These say that the address or the login is wrong, not the message. Once that is mended, it can still go out.
_WRONG_SETUP = (401, 403, 404, 405, 407)
_LONGEST_ANSWER = 4096


class HttpChannel:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._place = httpx.URL(endpoint.url).netloc.decode()

    def post(self, body: bytes, headers: Mapping[str, str] | None = None) -> str:
        """Gives the start of a good answer."""
        try:
            with self._client.stream("POST", self._endpoint.url, content=body, headers=headers) as response:
                answer = self._start_of(response)
        except httpx.TimeoutException:
            raise OutageError(f"{self._place} did not answer in {self._endpoint.timeout:g} s") from None
        except httpx.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise PausedError(f"{self._place} has a certificate that is not trusted; check ca_file") from None
            raise OutageError(f"cannot reach {self._place}: {error}") from None
        self.judge(response.status_code, answer, response.headers.get("retry-after"))
        return answer

    def judge(self, status: int, answer: str, retry_after: str | None = None) -> None:
        said = f"{self._place} answered {status}"
        if status in _PASSING or status >= 500:
            seconds = _seconds_to_wait(retry_after)
            raise OutageError(said) if seconds is None else BusyError(said, seconds)
        if 300 <= status < 400:
            raise PausedError(f"{said}, a redirect, which is not followed; put the final address in url")
        if status in _WRONG_SETUP:
            raise PausedError(f"{said}; check the channel's url and credentials")
        if status >= 400:
            raise RefusedError(f"{said}: {one_line(answer, 200)}".removesuffix(": "))

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    @cached_property
    def _client(self) -> httpx.Client:
        trusted = ssl.create_default_context(cafile=self._endpoint.ca_file) if self._endpoint.ca_file else True
        agent = f"rulestream/{version('rulestream')}"
        headers = {"content-type": "application/json; charset=utf-8", "user-agent": agent}
        return httpx.Client(headers=headers, timeout=self._endpoint.timeout, verify=trusted)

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
