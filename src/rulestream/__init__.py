"""Data quality on Kafka. These three names are the public Python API; every module in the package is internal."""

from typing import TYPE_CHECKING, Any

from rulestream.errors import SetupError

if TYPE_CHECKING:
    from rulestream.api import RuleSet, load

__all__ = ["RuleSet", "SetupError", "load"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line starts without it.
    if name in __all__:
        from rulestream import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
