"""Alert channels. Each is one module with its settings and its sender, and is listed once here."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeAlias, get_args

from pydantic import BeforeValidator, Field

from rulestream.alerts.channels import email, pagerduty, slack, teams, webhook
from rulestream.alerts.channels.base import Channel, ChannelSettings
from rulestream.formatting import did_you_mean

_ChannelTypes: TypeAlias = (
    email.EmailSettings
    | webhook.WebhookSettings
    | slack.SlackSettings
    | teams.TeamsSettings
    | pagerduty.PagerDutySettings
)


def _known_type(channel: Any) -> Any:
    known = [get_args(each.model_fields["type"].annotation)[0] for each in get_args(_ChannelTypes)]
    given = str(channel.get("type", "")) if isinstance(channel, dict) else ""
    if given not in known:
        raise ValueError(f"a channel's type is one of {', '.join(known)}{did_you_mean(given, known)}")
    return channel


AnyChannelSettings: TypeAlias = Annotated[_ChannelTypes, Field(discriminator="type"), BeforeValidator(_known_type)]


@contextmanager
def open_channels(named: Mapping[str, ChannelSettings], folder: Path) -> Iterator[dict[str, Channel]]:
    """Connects to nothing yet. Relative paths in the settings start at `folder`."""
    with ExitStack() as stack:
        channels = {}
        for name, settings in named.items():
            resolved = settings.model_copy(update={"ca_file": settings.ca_file and folder / settings.ca_file})
            channels[name] = stack.enter_context(closing(resolved.open()))
        yield channels
