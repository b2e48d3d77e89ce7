"""A channel that is a user's Python function. The function's parameters after the alert are the channel's keys."""

import threading
from functools import cache
from typing import Any

import msgspec
from pydantic import BaseModel, Field, PydanticUserError, create_model

from rulestream.alerts.alert import Alert
from rulestream.alerts.channels.base import AlertRejectedError, ChannelSettings
from rulestream.config.yaml import StrictModel
from rulestream.errors import OutageError
from rulestream.formatting import did_you_mean
from rulestream.plugins import Plugin, describe_raised, misdefined, signature_of


class PluginChannelSettings(ChannelSettings):
    plugin: Plugin
    arguments: dict[str, Any] = Field(repr=False)

    @classmethod
    def of(cls, plugin: Plugin, given: dict[str, Any]) -> "PluginChannelSettings":
        """Raises ValueError for wrong keys, and SetupError for a wrong function."""
        model = _model_of(plugin)
        keys = {name: str(field.alias) for name, field in model.model_fields.items()}
        options = {key: value for key, value in given.items() if key != "type"}
        for key in options:
            if key not in keys.values():
                known = ", ".join(["type", *keys.values()])
                raise ValueError(
                    f"unknown key {key}" + (did_you_mean(key, keys.values()) or f"; the keys here are {known}")
                )
        checked = model.model_validate(options)
        return cls(plugin=plugin, arguments={keys[name]: getattr(checked, name) for name in checked.model_fields_set})

    def open(self) -> "PluginChannel":
        return PluginChannel(self.plugin, self.arguments)


class PluginChannel:
    def __init__(self, plugin: Plugin, arguments: dict[str, Any]) -> None:
        self._plugin = plugin
        self._arguments = arguments
        self._lock = threading.Lock()

    def send(self, alert: Alert) -> None:
        """Calls come one at a time, so that the function need not be thread-safe."""
        data = msgspec.json.decode(msgspec.json.encode(alert))
        try:
            with self._lock:
                self._plugin(data, **self._arguments)
        except AlertRejectedError:
            raise
        except (Exception, SystemExit) as error:
            raise OutageError(f"{self._plugin.__name__}() raised {describe_raised(self._plugin, error)}") from None

    def check(self) -> None:
        """A function can only be tried by sending."""

    def close(self) -> None:
        pass


@cache
def _model_of(plugin: Plugin) -> type[BaseModel]:
    """Each key is an alias, since pydantic keeps names such as `schema` for itself."""
    parameters = list(signature_of(plugin).parameters.values())
    keys = parameters[1:]
    is_named = [each.name != "type" and each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) for each in keys]
    if not parameters or parameters[0].kind > parameters[0].POSITIONAL_OR_KEYWORD or not all(is_named):
        raise misdefined(plugin, "has to take the alert, and then each key by a name of its own other than type")
    fields: dict[str, Any] = {
        f"key_{each.name}": (
            Any if each.annotation is each.empty else each.annotation,
            Field(... if each.default is each.empty else None, alias=each.name),
        )
        for each in keys
    }
    try:
        model: type[BaseModel] = create_model(plugin.__name__, __base__=StrictModel, **fields)
        model.model_rebuild()
    except PydanticUserError:
        raise misdefined(
            plugin, "has an annotation that no setting can fit; write str, int, bool, list or dict"
        ) from None
    return model
