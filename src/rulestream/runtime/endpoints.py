"""/metrics, /healthz and /readyz."""

import json
import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from prometheus_client import CollectorRegistry, generate_latest

from rulestream.errors import SetupError
from rulestream.runtime.health import Troubles
from rulestream.settings.model import HttpSettings

log = logging.getLogger(__name__)


@contextmanager
def serving(
    http: HttpSettings | None, role: str, metrics: CollectorRegistry, troubles: Callable[[], Troubles]
) -> Iterator[None]:
    if http is None:
        yield
        return
    port = next((port for name, port in http.ports.items() if name == role), http.port)
    try:
        server = _Server((http.host, port), metrics, troubles)
    except OSError as error:
        raise SetupError(
            f"cannot serve metrics on {http.host}:{port}: {error.strerror}; change http.host or http.port "
            f"(0 picks a free one), or give this role its own with http: {{ports: {{{role}: PORT}}}}"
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

    def __init__(self, address: tuple[str, int], metrics: CollectorRegistry, troubles: Callable[[], Troubles]) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.metrics = metrics
        self.troubles = troubles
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
                self._judge(self.server.troubles().stuck)
            case "/readyz":
                self._judge(self.server.troubles().unready)
            case _:
                self._answer(404, "text/plain", b"There are /metrics, /healthz and /readyz.\n")

    def log_message(self, *_: object) -> None:
        pass

    def _judge(self, troubles: dict[str, str]) -> None:
        body = json.dumps({"ok": not troubles, "troubles": troubles}) + "\n"
        self._answer(503 if troubles else 200, "application/json", body.encode())

    def _answer(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
