"""Data quality on Kafka. The names in `__all__` are the public Python API; every module in the package is internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulestream.errors import SetupError

if TYPE_CHECKING:
    from rulestream.alerts.channels.base import AlertRejectedError
    from rulestream.api import RuleSet, load
    from rulestream.plugins import channel, function

__all__ = ["AlertRejectedError", "RuleSet", "SetupError", "channel", "function", "load"]

_MODULES = {
    "AlertRejectedError": "alerts.channels.base",
    "RuleSet": "api",
    "channel": "plugins",
    "function": "plugins",
    "load": "api",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line starts without them.
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
