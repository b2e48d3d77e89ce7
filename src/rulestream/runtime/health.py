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

STUCK_AFTER_SECONDS = 300


@dataclass(frozen=True)
class HealthProblems:
    """What is wrong, by part. Empty is well."""

    stuck: dict[str, str] = field(default_factory=dict)
    """What a restart may mend: /healthz."""
    unready: dict[str, str] = field(default_factory=dict)
    """All that keeps work from being done: /readyz."""


class Health:
    """Any thread may call it. It is also a collector, of the gauge `rulestream_ready`."""

    def __init__(self) -> None:
        self._problems: dict[str, str | None] = {}
        self._beats: dict[str, float] = {}

    def report(self, part: str, problem: str | None) -> None:
        self._problems[part] = problem

    def forget(self, part: str) -> None:
        self._problems.pop(part, None)

    def beat(self, part: str) -> None:
        self._beats[part] = time.monotonic()

    def retire(self, part: str) -> None:
        """No more beats are expected."""
        self._beats.pop(part, None)

    def problems(self) -> HealthProblems:
        silences = {part: time.monotonic() - beat for part, beat in self._beats.copy().items()}
        stuck = {part: f"stuck for {long:.0f} s" for part, long in silences.items() if long > STUCK_AFTER_SECONDS}
        reported = self._problems.copy() or {"role": "starting"}
        return HealthProblems(stuck, {part: problem for part, problem in reported.items() if problem} | stuck)

    def collect(self) -> Iterator[Metric]:
        unready = self.problems().unready
        gauge = GaugeMetricFamily("rulestream_ready", "1 while this part is getting its work done.", labels=["part"])
        for part in self._problems.copy():
            gauge.add_metric([part], part not in unready)
        yield gauge


log = logging.getLogger(__name__)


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
            f"(0 picks a free one), or give this role its own with http: {{ports: {{{service}: PORT}}}}"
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
                self._answer(200, "text/plain; version=0.0.4; charset=utf-8", generate_latest(self.server.metrics))
            case "/healthz":
                self._judge(self.server.problems().stuck)
            case "/readyz":
                self._judge(self.server.problems().unready)
            case _:
                self._answer(404, "text/plain", b"There are /metrics, /healthz and /readyz.\n")

    def log_message(self, *_: object) -> None:
        pass

    def _judge(self, problems: dict[str, str]) -> None:
        body = json.dumps({"ok": not problems, "troubles": problems}) + "\n"
        self._answer(503 if problems else 200, "application/json", body.encode())

    def _answer(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
