"""An HTTP server on loopback that keeps what is posted to it."""

import json
import threading
import time
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.waiting import free_port


@dataclass
class Call:
    path: str
    headers: dict
    body: bytes
    status: int
    time: float
    """On the monotonic clock."""

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """Answers with what `script` holds, as `(status, headers, body)` or a status, and after that with `status`."""

    def __init__(self, tls=None):
        self.port = free_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/hook"
        self.calls = []
        self.script = deque()
        self.status = 200
        self.may_answer = threading.Event()
        """Clear it, and calls hang."""
        self.may_answer.set()
        self._tls = tls
        self._server = None

    @property
    def alerts(self):
        """The `data` of each call that was accepted."""
        return [call.json["data"] for call in self.calls if call.status < 300]

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._server.receiver = self
        self._server.handle_error = lambda *_: None
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def stop(self):
        self.may_answer.set()
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server.receiver
        body = self.rfile.read(int(self.headers["content-length"]))
        receiver.may_answer.wait()
        answer = receiver.script.popleft() if receiver.script else receiver.status
        status, headers, text = answer if isinstance(answer, tuple) else (answer, {}, "ok")
        seen = {name.lower(): value for name, value in self.headers.items()}
        receiver.calls.append(Call(self.path, seen, body, status, time.monotonic()))
        self.send_response(status)
        for name, value in {"content-length": len(text.encode()), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
