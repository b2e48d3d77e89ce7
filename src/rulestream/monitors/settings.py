"""The `monitors` section of the settings file."""

from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, Field

from rulestream.config.durations import Duration
from rulestream.config.time_zones import TimeZoneName
from rulestream.config.yaml import StrictModel
from rulestream.results.result import matches_name
from rulestream.settings.file import SettingsFile

SERIES_KINDS = ("volume", "failures", "mean", "nulls", "check")


def _checked_delay(length: timedelta) -> timedelta:
    if length > timedelta(days=1):
        raise ValueError("the delay is at most 1d")
    return length


def _checked_pattern(text: str) -> str:
    if not any(matches_name(kind, [text.partition("/")[0]]) for kind in SERIES_KINDS):
        raise ValueError(f"a series' name starts with one of {', '.join(SERIES_KINDS)}, as in volume/orders")
    return text


class MonitorsSettings(StrictModel):
    delay: Annotated[Duration, AfterValidator(_checked_delay)] = timedelta(minutes=1)
    """How long after its timestamp a record may reach the input topic. A period is judged after this wait."""
    timezone: TimeZoneName = "UTC"
    """Whose clocks the traffic follows. The daily and weekly cycles move with its daylight saving time."""
    ignore: list[Annotated[str, AfterValidator(_checked_pattern)]] = Field(default_factory=list)
    """Series to leave out, such as volume/orders or mean. `*` matches any text."""

    def ignores(self, series_name: str) -> bool:
        return bool(self.ignore) and matches_name(series_name, self.ignore)


def monitors_settings(file: SettingsFile) -> MonitorsSettings | None:
    """Returns None if monitors are off. Raises SetupError."""
    return file.section("monitors", MonitorsSettings) if file.has("monitors") else None
