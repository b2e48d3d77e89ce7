"""Sending without Kafka: findings through the routes, and a sample or a check through each channel."""

import logging
from collections.abc import Callable, Iterator, MutableSet, Sequence

from rulestream.alerts.alert import ConsoleLinks
from rulestream.alerts.channels import open_channels
from rulestream.alerts.channels.base import AlertRejectedError, Channel, send_alert
from rulestream.alerts.composer import AlertComposer
from rulestream.alerts.events import PendingAlert, RouteEvent
from rulestream.alerts.matcher import RouteMatcher
from rulestream.alerts.policies import record_policy
from rulestream.alerts.settings import RouteSettings, alert_settings
from rulestream.errors import OutageError
from rulestream.findings.finding import Finding
from rulestream.settings.file import SettingsFile

log = logging.getLogger(__name__)


class DirectSender:
    """Connects to nothing until it is called, and does nothing if the file has no `alerts` section."""

    def __init__(self, file: SettingsFile, delivered: MutableSet[str] | None = None) -> None:
        """`delivered` gains `<finding>/<route>/<channel>` for what has arrived, which a retry then passes over."""
        self._file = file
        self._alerts = alert_settings(file) if file.has("alerts") else None
        self._delivered = set() if delivered is None else delivered
        self._is_our_set = delivered is None

    def __call__(self, findings: Sequence[Finding]) -> None:
        """Tries every channel once, then raises OutageError unless all went out. One call is one digest's window."""
        if self._alerts is None:
            return
        failures = []
        with open_channels(self._alerts.channels, self._file.folder) as channels:
            for route in self._alerts.routes:
                for name in route.to:
                    try:
                        self._send(findings, route, name, channels[name])
                    except OutageError as error:
                        failures.append(f"route {route.name} cannot reach {name}: {error}")
        if failures:
            raise OutageError("; ".join(failures))
        if self._is_our_set:
            self._delivered.clear()

    def _send(self, findings: Sequence[Finding], route: RouteSettings, name: str, channel: Channel) -> None:
        receipts = {f"{finding.id}/{route.name}/{name}": finding for finding in findings}
        due = {receipt: finding for receipt, finding in receipts.items() if receipt not in self._delivered}
        for parcel in self._parcels(route, due):
            try:
                send_alert(channel, parcel.alert)
            except AlertRejectedError as error:
                # Trying again would hold up every later finding, and the mart keeps this one.
                log.error("%s refused the alert %r for good: %s", name, parcel.alert.title, error)
            for receipt, _ in parcel.held:
                self._delivered.add(receipt)

    def _parcels(self, route: RouteSettings, due: dict[str, Finding]) -> list[PendingAlert]:
        """Each finding stands in a partition of its own, named by its receipt, so a parcel holds its receipts."""
        assert self._alerts
        links, choice = ConsoleLinks(self._alerts.console), RouteMatcher(route)
        parcels: list[PendingAlert] = []
        pace = record_policy(AlertComposer(self._file.settings.name, route.name, links), parcels.append, route.digest)
        for receipt, finding in due.items():
            matches = choice.of_finding(finding, links)
            pace.add(RouteEvent((receipt, 0), 0, finding.status, None, finding.id, (finding.id,), matches), 0)
        pace.flush(0)
        return parcels


def send_samples(file: SettingsFile) -> Iterator[tuple[str, str | None]]:
    """Gives each channel's name, and what went wrong there if anything did."""
    composer = AlertComposer(file.settings.name, "test", ConsoleLinks(alert_settings(file).console))
    return _try_each(file, lambda channel: send_alert(channel, composer.sample()))


def check_channels(file: SettingsFile) -> Iterator[tuple[str, str | None]]:
    """As `send_samples`, but sends nothing."""
    return _try_each(file, lambda channel: channel.check())


def _try_each(file: SettingsFile, attempt: Callable[[Channel], None]) -> Iterator[tuple[str, str | None]]:
    with open_channels(alert_settings(file).channels, file.folder) as channels:
        for name, channel in channels.items():
            try:
                attempt(channel)
            except (OutageError, AlertRejectedError) as error:
                yield name, str(error)
            else:
                yield name, None
