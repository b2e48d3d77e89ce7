"""The demo from start to end."""

import shutil
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from rulestream.demo.pager import Pager
from rulestream.demo.roles import SETTINGS, Roles
from rulestream.demo.screen import Screen
from rulestream.demo.traffic import Traffic
from rulestream.demo.warehouse import Warehouse
from rulestream.errors import OutageError
from rulestream.kafka.embedded import embedded_broker
from rulestream.runtime.signals import Signals
from rulestream.settings.file import SettingsFile

_TICK_SECONDS = 0.1
_ORDERS_A_TICK = 10
_PATIENCE_SECONDS = 60
_ALERT_PATIENCE_SECONDS = 15


def give_tour(seconds: float | None) -> None:
    """Publishes for that long, or until it is stopped."""
    with ExitStack() as stack:
        Tour(stack).run(seconds)


class Tour:
    def __init__(self, stack: ExitStack) -> None:
        self._screen, self._signals = Screen(), Signals()
        self._signals.listen()
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rulestream-demo-")))
        shutil.copytree(Path(__file__).with_name("shop"), folder, dirs_exist_ok=True)
        settings, broker = folder / SETTINGS, stack.enter_context(embedded_broker())
        self._pager = stack.enter_context(closing(Pager()))
        self._warehouse = stack.enter_context(closing(Warehouse(folder / "warehouse.db")))
        _fill_in(settings, DEMO_BROKER=broker, DEMO_PAGER=self._pager.url)
        self._screen.say("rulestream demo", f"on an embedded broker at {broker}")
        self._screen.console.print(f"Its settings, rules and checks are in {folder}; edits take effect as it runs.")
        self._login = _open_console(stack, settings)
        self._roles = stack.enter_context(closing(Roles(folder)))
        for role in ("run", "alert", *(("mart load", "profile watch", "check schedule") if self._login else ())):
            self._roles.start(role)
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
        self._roles.close()
        self._show_alerts()
        self._screen.show_table()

    def _drain(self) -> None:
        started = time.monotonic()
        while self._traffic.under_way:
            if time.monotonic() - started > _PATIENCE_SECONDS:
                raise OutageError(f"{self._traffic.under_way} orders did not come out within {_PATIENCE_SECONDS} s")
            self._tick()
        if not self._traffic.has_drifted:
            self._kinds_to_come &= {"result"}
        deadline = time.monotonic() + _ALERT_PATIENCE_SECONDS
        while self._kinds_to_come and not self._signals.stopping and time.monotonic() < deadline:
            self._tick()

    def _tick(self) -> None:
        time.sleep(_TICK_SECONDS)
        self._roles.check()
        for passage in self._traffic.arrivals():
            self._screen.add(passage)
            if self._warehouse.add(passage.after):
                self._traffic.announce_load()
        self._show_alerts()

    def _show_alerts(self) -> None:
        for alert in self._pager.alerts():
            self._kinds_to_come.discard(alert["kind"])
            self._screen.show_alert(alert)


def _open_console(stack: ExitStack, settings: Path) -> str | None:
    """Gives a link that logs in once; None if the extras are not installed."""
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
