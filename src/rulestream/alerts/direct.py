"""Sends without Kafka: findings through the routes, and a sample or a connection check through each channel."""

import logging
from collections.abc import Callable, Iterator, Sequence

from rulestream.alerts.alert import Alert, ConsoleLinks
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
    """A `FindingSender` for settings with no `kafka` section. It sends nothing if there is no `alerts` section."""

    has_one_destination = False

    def __init__(self, file: SettingsFile) -> None:
        """Connects to nothing yet. Raises SetupError, so that invalid settings stop a command before it runs."""
        self._file = file
        self._alerts = alert_settings(file) if file.has("alerts") else None

    def send(self, findings: Sequence[Finding], receipts: set[str]) -> None:
        """Tries every channel once, then raises OutageError if any failed. One call counts as one digest window.

        Adds `<finding>/<route>/<channel>` to `receipts` for each delivery, and skips those that are there already.
        """
        if self._alerts is None:
            return
        failures, links = [], ConsoleLinks(self._alerts.console, has_silences=False)
        with open_channels(self._alerts.channels, self._file.folder) as channels:
            for route in self._alerts.routes:
                for name in route.to:
                    by_receipt = {f"{finding.id}/{route.name}/{name}": finding for finding in findings}
                    unsent = {receipt: each for receipt, each in by_receipt.items() if receipt not in receipts}
                    try:
                        for pending in self._compose(route, unsent, links):
                            _send_or_drop(channels[name], name, pending.alert)
                            receipts.update(receipt for receipt, _ in pending.held)
                    except OutageError as error:
                        failures.append(f"route {route.name} cannot reach {name}: {error}")
        if failures:
            raise OutageError("; ".join(failures))

    def _compose(self, route: RouteSettings, unsent: dict[str, Finding], links: ConsoleLinks) -> list[PendingAlert]:
        """Each finding gets a partition of its own, named by its receipt, so an alert's `held` lists its receipts."""
        alerts: list[PendingAlert] = []
        matcher, composer = RouteMatcher(route), AlertComposer(self._file.settings.name, route.name, links)
        policy = record_policy(composer, alerts.append, route.digest)
        for receipt, finding in unsent.items():
            policy.add(RouteEvent.for_finding((receipt, 0), 0, finding, matcher.match_finding(finding, links)), 0)
        policy.flush(0)
        return alerts


def _send_or_drop(channel: Channel, name: str, alert: Alert) -> None:
    try:
        send_alert(channel, alert)
    except AlertRejectedError as error:
        # Retrying would block every later finding, and the mart still has this one.
        log.error("%s rejected the alert %r permanently: %s", name, alert.title, error)


def send_samples(file: SettingsFile) -> Iterator[tuple[str, str | None]]:
    """Sends a sample alert. Yields each channel's name, with its error if it failed."""
    composer = AlertComposer(file.settings.name, "test", ConsoleLinks(alert_settings(file).console))
    return _try_each(file, lambda channel: send_alert(channel, composer.sample()))


def check_channels(file: SettingsFile) -> Iterator[tuple[str, str | None]]:
    """Like `send_samples`, but sends nothing."""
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
