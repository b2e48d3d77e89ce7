"""The `console` section of the settings file."""

from datetime import timedelta
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from rulestream.config.durations import Duration
from rulestream.config.yaml import StrictModel


def _checked_network(text: str) -> str:
    try:
        ip_network(text)
    except ValueError:
        raise ValueError("write an address or a network, such as 10.0.0.5 or 10.0.0.0/8") from None
    return text


def _checked_length(length: timedelta) -> timedelta:
    if not timedelta(minutes=1) <= length <= timedelta(days=365):
        raise ValueError("a session lasts from 1m to 365d")
    return length


class ConsoleSettings(StrictModel):
    session: Annotated[Duration, AfterValidator(_checked_length)] = timedelta(hours=12)
    """How long a login lasts."""
    proxies: list[Annotated[str, AfterValidator(_checked_network)]] = Field(default_factory=list)
    """Addresses or networks whose X-Forwarded-For and X-Forwarded-Proto headers are trusted."""
    profiles: list[Path] = Field(default_factory=list)
    """Profile files to show in the catalogue, beside the watches."""
