"""What a channel is, and how it can fail. No error's text holds a secret or a URL's path, which may be one."""

from typing import Protocol

from rulestream.alerts.alert import Alert
from rulestream.errors import OutageError, describe_unexpected


class AlertRejectedError(Exception):
    """The channel will never take this message, though it may take the next."""


class RateLimitedError(OutageError):
    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds
        """How long the channel has asked to be left alone."""


class Channel(Protocol):
    def send(self, alert: Alert) -> None:
        """Tries once, within its time-outs. Any thread may call it.

        Raises RefusedError, or an OutageError if the fault may pass: a PausedError if that takes a person.
        """

    def check(self) -> None:
        """Tests the settings as far as it can without sending anything. Raises OutageError or PausedError."""

    def close(self) -> None: ...


def send_alert(channel: Channel, alert: Alert) -> None:
    """As `Channel.send`, but an unexpected exception is a RefusedError, so that it fails only this alert."""
    try:
        channel.send(alert)
    except (AlertRejectedError, OutageError):
        raise
    except Exception as error:
        raise AlertRejectedError(describe_unexpected(error)) from None
