"""The ways out: email, signed webhooks, Slack, Microsoft Teams and PagerDuty."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from rulestream.alerts.channels.base import Channel
from rulestream.alerts.channels.email import EmailChannel
from rulestream.alerts.channels.pagerduty import PagerDutyChannel
from rulestream.alerts.channels.settings import ChannelSettings, EmailSettings, PagerDutySettings, WebhookSettings
from rulestream.alerts.channels.slack import SlackChannel
from rulestream.alerts.channels.teams import TeamsChannel
from rulestream.alerts.channels.webhook import WebhookChannel


@contextmanager
def open_channels(named: Mapping[str, ChannelSettings], folder: Path) -> Iterator[dict[str, Channel]]:
    """Connects to nothing yet. Relative paths in the settings start at `folder`."""
    with ExitStack() as stack:
        yield {name: stack.enter_context(closing(_channel(settings, folder))) for name, settings in named.items()}


def _channel(settings: ChannelSettings, folder: Path) -> Channel:
    if settings.ca_file:
        settings = settings.model_copy(update={"ca_file": folder / settings.ca_file})
    match settings:
        case EmailSettings():
            return EmailChannel(settings)
        case WebhookSettings():
            return WebhookChannel(settings)
        case PagerDutySettings():
            return PagerDutyChannel(settings)
    return SlackChannel(settings) if settings.type == "slack" else TeamsChannel(settings)
