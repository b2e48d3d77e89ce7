"""Alert channels. Each is one module with its settings and its sender, and is listed once here. Plug-ins add more."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeAlias, get_args

from pydantic import BaseModel, Field, WrapValidator

from rulestream.alerts.channels import email, pagerduty, slack, teams, webhook
from rulestream.alerts.channels.base import Channel, ChannelSettings
from rulestream.alerts.channels.plugin import PluginChannelSettings
from rulestream.errors import SetupError
from rulestream.formatting import did_you_mean
from rulestream.plugins import find_plugin, misdefined, plugin_in_file, plugin_names

_ChannelTypes: TypeAlias = (
    email.EmailSettings
    | webhook.WebhookSettings
    | slack.SlackSettings
    | teams.TeamsSettings
    | pagerduty.PagerDutySettings
)
_BuiltIn: TypeAlias = Annotated[_ChannelTypes, Field(discriminator="type")]
_BUILT_IN_NAMES = [get_args(each.model_fields["type"].annotation)[0] for each in get_args(_ChannelTypes)]


class PluginKeys(BaseModel, extra="allow", defer_build=True):
    """A channel from a plug-in, with the keys that its function takes."""

    type: str = Field(json_schema_extra={"not": {"enum": _BUILT_IN_NAMES}})


def _of_its_type(channel: Any, as_built_in: Callable[[Any], ChannelSettings]) -> ChannelSettings:
    given = str(channel.get("type", "")) if isinstance(channel, dict) else ""
    try:
        if given in _BUILT_IN_NAMES:
            if plugin := plugin_in_file("channel", given):
                raise misdefined(plugin, "has the name of a built-in channel; rename it")
            return as_built_in(channel)
        if plugin := find_plugin("channel", given):
            return PluginChannelSettings.of(plugin, channel)
    except SetupError as error:
        raise ValueError(str(error)) from None
    known = [*_BUILT_IN_NAMES, *plugin_names("channel")]
    raise ValueError(f"a channel's type is one of {', '.join(known)}{did_you_mean(given, known)}")


AnyChannelSettings: TypeAlias = Annotated[
    _BuiltIn, WrapValidator(_of_its_type, json_schema_input_type=_BuiltIn | PluginKeys)
]


@contextmanager
def open_channels(named: Mapping[str, ChannelSettings], folder: Path) -> Iterator[dict[str, Channel]]:
    """Connects to nothing yet. Relative paths in the settings start at `folder`."""
    with ExitStack() as stack:
        channels = {}
        for name, settings in named.items():
            resolved = settings.model_copy(update={"ca_file": settings.ca_file and folder / settings.ca_file})
            channels[name] = stack.enter_context(closing(resolved.open()))
        yield channels
