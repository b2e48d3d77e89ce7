"""Liveness and readiness, and the HTTP server for /metrics, /healthz and /readyz."""

import json
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric

from rulestream.errors import SetupError
from rulestream.settings.model import HttpSettings

log = logging.getLogger(__name__)


STUCK_AFTER_SECONDS = 300


@dataclass(frozen=True)
class HealthProblems:
    """What is wrong, by part of the service. Both are empty when it is healthy."""

    stuck: dict[str, str] = field(default_factory=dict)
    """Liveness (/healthz): what a restart may fix."""
    unready: dict[str, str] = field(default_factory=dict)
    """Readiness (/readyz): everything that keeps work from being done."""


class Health:
    """Thread-safe. It is also the Prometheus collector of the gauge `rulestream_ready`."""

    def __init__(self) -> None:
        self._problems: dict[str, str | None] = {}
        self._heartbeats: dict[str, float] = {}

    def report(self, part: str, problem: str | None) -> None:
        self._problems[part] = problem

    def forget(self, part: str) -> None:
        self._problems.pop(part, None)

    def heartbeat(self, part: str) -> None:
        self._heartbeats[part] = time.monotonic()

    def retire(self, part: str) -> None:
        """Stops expecting heartbeats from a part."""
        self._heartbeats.pop(part, None)

    def problems(self) -> HealthProblems:
        ages = {part: time.monotonic() - heartbeat for part, heartbeat in self._heartbeats.copy().items()}
        stuck = {part: f"stuck for {age:.0f} s" for part, age in ages.items() if age > STUCK_AFTER_SECONDS}
        reported = self._problems.copy() or {"role": "starting"}
        return HealthProblems(stuck, {part: problem for part, problem in reported.items() if problem} | stuck)

    def collect(self) -> Iterator[Metric]:
        unready = self.problems().unready
        gauge = GaugeMetricFamily("rulestream_ready", "1 while this part is getting its work done.", labels=["part"])
        for part in self._problems.copy():
            gauge.add_metric([part], part not in unready)
        yield gauge


@contextmanager
def serve_http(
    http: HttpSettings | None, service: str, metrics: CollectorRegistry, problems: Callable[[], HealthProblems]
) -> Iterator[None]:
    if http is None:
        yield
        return
    port = next((port for name, port in http.ports.items() if name == service), http.port)
    try:
        server = _Server((http.host, port), metrics, problems)
    except OSError as error:
        raise SetupError(
            f"cannot serve metrics on {http.host}:{port}: {error.strerror}; change http.host or http.port "
            f"(0 picks a free one), or give this service its own with http: {{ports: {{{service}: PORT}}}}"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), name="http", daemon=True).start()
        url = f"http://{f'[{http.host}]' if ':' in http.host else http.host}:{server.server_address[1]}"
        log.info("serving metrics and health at %s", url, extra={"url": url})
        try:
            yield
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(
        self, address: tuple[str, int], metrics: CollectorRegistry, problems: Callable[[], HealthProblems]
    ) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.metrics = metrics
        self.problems = problems
        super().__init__(address, _Handler)

    def handle_error(self, *_: object) -> None:
        log.debug("an HTTP request failed", exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        match self.path.partition("?")[0]:
            case "/metrics":
                self._send(200, "text/plain; version=0.0.4; charset=utf-8", generate_latest(self.server.metrics))
            case "/healthz":
                self._send_health(self.server.problems().stuck)
            case "/readyz":
                self._send_health(self.server.problems().unready)
            case _:
                self._send(404, "text/plain", b"There are /metrics, /healthz and /readyz.\n")

    def log_message(self, *_: object) -> None:
        pass

    def _send_health(self, problems: dict[str, str]) -> None:
        body = json.dumps({"ok": not problems, "troubles": problems}) + "\n"
        self._send(503 if problems else 200, "application/json", body.encode())

    def _send(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
