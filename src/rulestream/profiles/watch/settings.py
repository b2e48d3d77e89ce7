"""The `profiles` section of the settings file."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PlainValidator

from rulestream.config.durations import parse_duration
from rulestream.config.time_zones import TimeZoneName
from rulestream.config.yaml import StrictModel
from rulestream.profiles.model import FieldPath
from rulestream.settings.file import SettingsFile
from rulestream.settings.model import Name


def _span(value: object) -> int | timedelta:
    text = str(value)
    try:
        span = int(text) if text.isdecimal() else parse_duration(value)
    except ValueError:
        raise ValueError("write a number of records, such as 1000, or a length of time, such as 5m") from None
    if span < 2 if isinstance(span, int) else span < timedelta(seconds=1):
        raise ValueError("give at least 2 records, or at least 1s")
    return span


Span = Annotated[int | timedelta, PlainValidator(_span, json_schema_input_type=int | str)]


class WatchSettings(StrictModel):
    name: Name
    topic: Name
    window: Span = 1000
    """A number of records, or a length of time."""
    learn: Span = 1000
    """How much a reference is learned from: a number of records, or a length of time."""
    reference: Path | None = None
    """A profile's file, to start with in place of learning."""
    by: Literal["weekday", "hour"] | None = None
    """Keep a reference for each day of the week, or each hour of the day."""
    timezone: TimeZoneName = "UTC"
    """Of those days and hours."""
    threshold: float = Field(default=0.1, ge=0, le=1)
    """The least change that counts."""
    severity: Literal["WARN", "FAIL"] = "WARN"
    """The status of its findings."""
    sensitive: list[FieldPath] = Field(default_factory=list)
    """Paths to mask, beside those that the topic's rule sets name."""


class ProfilesSettings(StrictModel):
    watch: list[WatchSettings] = Field(min_length=1)


def watch_settings(file: SettingsFile) -> list[WatchSettings]:
    """Returns the watches, with paths resolved against the file's folder. Raises SetupError."""
    watches = file.section("profiles", ProfilesSettings).watch
    for number, watch in enumerate(watches):
        if any(watch.name == earlier.name for earlier in watches[:number]):
            file.report(("profiles", "watch", number, "name"), f"another watch is named {watch.name}")
        if watch.reference and watch.by:
            problem = f"with `by`, a reference is learned for each {watch.by}; remove one of the two keys"
            file.report(("profiles", "watch", number, "reference"), problem)
    file.raise_if_invalid()
    return [each.model_copy(update={"reference": each.reference and file.folder / each.reference}) for each in watches]
