"""Runs the demo: an embedded broker, the real services as subprocesses, and a receiver for their alerts."""

import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from rulestream.demo.screen import Screen
from rulestream.demo.traffic import Traffic, Warehouse
from rulestream.errors import OutageError, SetupError
from rulestream.kafka.clients import embedded_broker
from rulestream.runtime.service import Signals
from rulestream.settings.file import SettingsFile

_TICK_SECONDS = 0.1
_ORDERS_A_TICK = 10
_DRAIN_SECONDS = 60
_ALERT_WAIT_SECONDS = 15
SETTINGS = "settings.yaml"
_STOP_SECONDS = 20


def run_demo(seconds: float | None) -> None:
    """Publishes for that long, or until it is stopped."""
    with ExitStack() as stack:
        Demo(stack).run(seconds)


class Demo:
    def __init__(self, stack: ExitStack) -> None:
        self._screen, self._signals = Screen(), Signals()
        self._signals.listen()
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rulestream-demo-")))
        shutil.copytree(Path(__file__).with_name("shop"), folder, dirs_exist_ok=True)
        settings, broker = folder / SETTINGS, stack.enter_context(embedded_broker())
        self._receiver = stack.enter_context(closing(WebhookReceiver()))
        self._warehouse = stack.enter_context(closing(Warehouse(folder / "warehouse.db")))
        _fill_in(settings, DEMO_BROKER=broker, DEMO_PAGER=self._receiver.url)
        self._screen.say("rulestream demo", f"on an embedded broker at {broker}")
        self._screen.console.print(f"Its settings, rules and checks are in {folder}; edits take effect as it runs.")
        self._login = _open_console(stack, settings)
        self._services = stack.enter_context(closing(DemoServices(folder)))
        for service in ("run", "alert", *(("mart load", "profile watch", "check schedule") if self._login else ())):
            self._services.start(service)
        self._traffic = stack.enter_context(closing(Traffic(SettingsFile(settings).settings)))
        self._kinds_to_come = {"result", "check", "profile"} if self._login else {"result"}

    def run(self, seconds: float | None) -> None:
        if self._login:
            self._screen.say("Console:", self._login)
        else:
            self._screen.console.print("With the extra [all] it also shows the mart, checks, profiles and the console.")
        with self._screen.status("Waiting for the pipeline to join its consumer group"):
            started = time.monotonic()
            while True:
                self._traffic.publish(_ORDERS_A_TICK)
                self._tick()
                if self._signals.stopping or (seconds is not None and time.monotonic() - started >= seconds):
                    break
            self._drain()
        self._services.close()
        self._show_alerts()
        self._screen.show_table()

    def _drain(self) -> None:
        started = time.monotonic()
        while self._traffic.in_flight:
            if time.monotonic() - started > _DRAIN_SECONDS:
                raise OutageError(f"{self._traffic.in_flight} orders did not come out within {_DRAIN_SECONDS} s")
            self._tick()
        if not self._traffic.has_drifted:
            self._kinds_to_come &= {"result"}
        deadline = time.monotonic() + _ALERT_WAIT_SECONDS
        while self._kinds_to_come and not self._signals.stopping and time.monotonic() < deadline:
            self._tick()

    def _tick(self) -> None:
        time.sleep(_TICK_SECONDS)
        self._services.check()
        for order in self._traffic.processed():
            self._screen.add(order)
            if self._warehouse.add(order.after):
                self._traffic.announce_load()
        self._show_alerts()

    def _show_alerts(self) -> None:
        for alert in self._receiver.alerts():
            self._kinds_to_come.discard(alert["kind"])
            self._screen.show_alert(alert)


def _open_console(stack: ExitStack, settings: Path) -> str | None:
    """Returns a one-time login link, or None if the extras are not installed."""
    try:
        from rulestream.console.server import serving
    except ModuleNotFoundError:
        _fill_in(settings, DEMO_CONSOLE="null")
        return None
    served = stack.enter_context(serving(SettingsFile(settings), "127.0.0.1", 0))
    _fill_in(settings, DEMO_CONSOLE=served.url)
    return served.login_link("demo", "/?period=1h")


def _fill_in(settings: Path, **values: str) -> None:
    text = settings.read_text("utf-8")
    for name, value in values.items():
        text = text.replace(f"${{{name}}}", value)
    settings.write_text(text, "utf-8")


class DemoServices:
    """Runs each service as the real command, in a process of its own."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str) -> None:
        """`name` is the command, such as `mart load`."""
        with self._log(name).open("wb") as log:
            self._running[name] = subprocess.Popen(
                [sys.executable, "-m", "rulestream", *name.split(), SETTINGS],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the demo, which then stops its services in order
            )

    def check(self) -> None:
        """Raises SetupError, with the end of its log, if a service has ended."""
        for name, process in self._running.items():
            if process.poll() is not None:
                lines = self._log(name).read_text(encoding="utf-8", errors="replace").splitlines()
                raise SetupError(
                    "\n".join([f"the demo's `rulestream {name}` has ended:", *map(_log_message, lines[-10:])])
                )

    def close(self) -> None:
        for process in self._running.values():
            process.terminate()
        for process in self._running.values():
            try:
                process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        self._running.clear()

    def _log(self, name: str) -> Path:
        return self._folder / f"{name.replace(' ', '-')}.log"


def _log_message(log_line: str) -> str:
    with suppress(ValueError, KeyError, TypeError):
        return str(json.loads(log_line)["message"])
    return log_line


class WebhookReceiver:
    """Receives the alerts' webhook calls, where a real deployment would have mail, chat or a pager."""

    def __init__(self) -> None:
        received: SimpleQueue[dict[str, Any]] = SimpleQueue()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                received.put(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["data"])
                self.send_response(HTTPStatus.NO_CONTENT)
                self.end_headers()

            def log_message(self, *_: Any, **__: Any) -> None:
                pass

        self._received = received
        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def alerts(self) -> Iterator[dict[str, Any]]:
        while not self._received.empty():
            yield self._received.get()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
