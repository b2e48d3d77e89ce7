"""The demo from start to end."""

import shutil
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from rulestream.demo.roles import SETTINGS, Roles
from rulestream.demo.screen import Screen
from rulestream.demo.traffic import Traffic
from rulestream.errors import OutageError
from rulestream.settings.file import SettingsFile
from rulestream.stream.embedded import embedded_broker
from rulestream.stream.signals import Signals

_TICK_SECONDS = 0.1
_ORDERS_A_TICK = 10
_PATIENCE_SECONDS = 60


def give_tour(seconds: float | None) -> None:
    """Publishes for that long, or until it is stopped."""
    screen, signals = Screen(), Signals()
    signals.listen()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rulestream-demo-")))
        shutil.copytree(Path(__file__).with_name("shop"), folder, dirs_exist_ok=True)
        broker = stack.enter_context(embedded_broker())
        settings = folder / SETTINGS
        settings.write_text(settings.read_text("utf-8").replace("${DEMO_BROKER}", broker), "utf-8")
        roles = Roles(folder, {})
        stack.callback(roles.stop)
        roles.start("run")
        traffic = stack.enter_context(closing(Traffic(SettingsFile(settings).settings)))
        screen.say("rulestream demo", f"on an embedded broker at {broker}")
        screen.console.print(f"Orders go from {traffic.input} through {folder / 'orders.yaml'} to {traffic.output}.")
        screen.console.print("Edit the rules while it runs; Ctrl-C ends it." if seconds is None else "")
        _flow(traffic, roles, screen, signals, seconds)
        screen.show_table()


def _flow(traffic: Traffic, roles: Roles, screen: Screen, signals: Signals, seconds: float | None) -> None:
    started = last_published = time.monotonic()
    traffic.publish(_ORDERS_A_TICK)
    with screen.console.status("Waiting for the pipeline to join its group") as status:
        while True:
            if not signals.stopping and (seconds is None or time.monotonic() - started < seconds):
                traffic.publish(_ORDERS_A_TICK)
                last_published = time.monotonic()
            elif not traffic.under_way:
                return
            elif time.monotonic() - last_published > _PATIENCE_SECONDS:
                raise OutageError(f"{traffic.under_way} orders did not come out within {_PATIENCE_SECONDS} s")
            time.sleep(_TICK_SECONDS)
            roles.check()
            for passage in traffic.arrivals():
                screen.add(passage)
                status.update(screen.totals())
