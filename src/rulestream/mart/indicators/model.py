"""An indicator as the settings give it."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from rulestream.config.yaml import StrictModel
from rulestream.settings.durations import Duration

Share = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(min_length=1, max_length=200)]


class Limits(StrictModel):
    green: Share = 0.99
    """The light is green from this value up."""
    yellow: Share = 0.95
    """It is yellow from this value up, and red below."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.yellow > self.green:
            raise ValueError(f"yellow ({self.yellow}) cannot be above green ({self.green}); give both limits")
        return self


class Indicator(StrictModel):
    name: Name | None = None
    """Needed with `of`. Otherwise it is the rule's, pipeline's, check's or profile's."""
    description: str | None = None
    weight: float = Field(default=1, gt=0, le=1e9)
    """Against the other parts of the same indicator."""
    limits: Limits | None = None
    """Those of the indicator above it, unless given."""
    of: list["Indicator"] = Field(default_factory=list)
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
    """Looks only this far back. A pipeline's records of that time then count, instead of each key's latest."""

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
