"""The `mart` section of the settings file, with its indicators."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from rulestream.config.durations import Duration
from rulestream.config.yaml import StrictModel
from rulestream.errors import SetupError
from rulestream.expr.paths import EACH, parse_path
from rulestream.formatting import did_you_mean
from rulestream.settings.file import SettingsFile

Share = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
_KeyPath = tuple[str | int, ...]

_EXAMPLES = "such as sqlite:///quality.db or postgresql://USER:PASSWORD@HOST/DATABASE"


class IndicatorLimits(StrictModel):
    green: Share = 0.99
    """The light is green from this value up."""
    yellow: Share = 0.95
    """It is yellow from this value up, and red below."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.yellow > self.green:
            raise ValueError(f"yellow ({self.yellow}) cannot be above green ({self.green}); give both limits")
        return self


class IndicatorSettings(StrictModel):
    name: Name | None = None
    """Needed with `of`. Otherwise it is the rule's, pipeline's, check's or profile's."""
    description: str | None = None
    weight: float = Field(default=1, gt=0, le=1e9)
    """Relative to the other parts of the same indicator."""
    limits: IndicatorLimits | None = None
    """Those of the indicator above it, unless given."""
    of: list["IndicatorSettings"] = Field(default_factory=list)
    """The parts whose weighted mean it is."""
    pipeline: Name | None = None
    """The share of this pipeline's records that do not fail."""
    rule: Name | None = None
    """With `pipeline`: the share of its records that do not violate this rule or group."""
    check: Name | None = None
    """The share that was good in this check's latest run, or in all runs of an incremental check."""
    profile: Name | None = None
    """The latest conformance to this profile."""
    window: Duration | None = None
    """Limits it to this period. For a pipeline, all records of the period then count, instead of each key's latest."""

    @model_validator(mode="after")
    def _measures_one_thing(self) -> Self:
        if self.rule and not self.pipeline:
            raise ValueError("a rule needs its `pipeline`")
        if sum(map(bool, (self.of, self.pipeline, self.check, self.profile))) != 1:
            raise ValueError("an indicator has exactly one of `of`, `pipeline`, `check` and `profile`")
        if self.of and not self.name:
            raise ValueError("an indicator with parts needs a `name`")
        return self

    @property
    def label(self) -> str:
        return self.name or self.rule or self.pipeline or self.check or self.profile or ""


def parse_mart_url(text: str, folder: Path = Path()) -> URL:
    """Raises SetupError, without quoting the text, which may hold a password."""
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise SetupError(f"the mart's url must be a database URL, {_EXAMPLES}") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise SetupError(
            f"the mart can be in SQLite or PostgreSQL, not {url.get_backend_name()}; use a URL {_EXAMPLES}"
        )
    if not url.database or url.database == ":memory:":
        raise SetupError("a mart in SQLite needs a file, as in sqlite:///quality.db")
    return url.set(drivername="sqlite", database=str(folder / url.database))


def _checked_url(text: str) -> str:
    try:
        parse_mart_url(text)
    except SetupError as error:
        raise ValueError(str(error)) from None
    return text


def _checked_field(text: str) -> str:
    if not (path := parse_path(text)) or EACH in path:
        raise ValueError("an attribute has one value in a record; name a field, without [*]")
    return text


def _checked_retention(length: timedelta) -> timedelta:
    if not timedelta(days=1) <= length <= timedelta(days=36_500):
        raise ValueError("retention is from 1d to 36500d; leave it out to keep everything")
    return length


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Fields = Annotated[
    list[Annotated[str, AfterValidator(_checked_field)]],
    Field(min_length=1),
    BeforeValidator(_as_list, json_schema_input_type=str | list[str]),
]


class MartSettings(StrictModel):
    url: Annotated[str, AfterValidator(_checked_url)] = Field(default="sqlite:///quality.db", repr=False)
    """A SQLite file or a PostgreSQL database."""
    attributes: dict[Annotated[str, Field(min_length=1, max_length=100)], Fields] = Field(default_factory=dict)
    """Business attributes to group by: for each name a field, or several of which the first with a value counts."""
    keep_content: bool = True
    """Whether a record with violations is stored whole, masked, for the console to show."""
    retention: Annotated[Duration, AfterValidator(_checked_retention)] | None = None
    """How long history is kept, such as 90d. Without it nothing is removed."""
    indicators: list[IndicatorSettings] = Field(default_factory=list)


def mart_settings(file: SettingsFile) -> MartSettings:
    """Raises SetupError."""
    settings = file.section("mart", MartSettings) if file.has("mart") else MartSettings()
    for at, message in _indicator_errors(file, settings.indicators, ("mart", "indicators")):
        file.report(at, message)
    file.raise_if_invalid()
    return settings


def _indicator_errors(
    file: SettingsFile, siblings: Sequence[IndicatorSettings], at: _KeyPath
) -> Iterator[tuple[_KeyPath, str]]:
    for number, indicator in enumerate(siblings):
        if any(indicator.label == earlier.label for earlier in siblings[:number]):
            yield (*at, number), f"another indicator here is named {indicator.label}; give this one a name of its own"
        if indicator.pipeline and (pipelines := {each.name: each for each in file.settings.pipelines}):
            if indicator.pipeline not in pipelines:
                hint = did_you_mean(indicator.pipeline, pipelines) or f"; there are {', '.join(pipelines)}"
                yield (*at, number, "pipeline"), f"no pipeline is named {indicator.pipeline}{hint}"
            elif indicator.rule and pipelines[indicator.pipeline].results == "none":
                yield (*at, number, "rule"), "this pipeline has `results: none`, so its records name no rules"
        yield from _indicator_errors(file, indicator.of, (*at, number, "of"))
