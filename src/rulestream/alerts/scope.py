"""What a silence mutes, or a route's `except` leaves out."""

from collections.abc import Collection
from typing import Literal, TypeAlias

from pydantic import Field

from rulestream.alerts.alert import AlertSubject
from rulestream.alerts.channels.base import OneOrMore
from rulestream.config.yaml import StrictModel
from rulestream.results.result import matches_name

Kind: TypeAlias = Literal["result", "dead_letter", "check", "profile", "anomaly"]


class Scope(StrictModel):
    """Covers what matches all of its keys. A list matches if any member does."""

    kind: OneOrMore[Kind] = Field(default_factory=list)
    pipeline: OneOrMore[str] = Field(default_factory=list)
    rule: OneOrMore[str] = Field(default_factory=list)
    """Names of rules, groups or findings. `*` matches any text."""
    tag: OneOrMore[str] = Field(default_factory=list)

    def covers(self, subject: AlertSubject, tags: Collection[str] = ()) -> bool:
        return (
            (not self.kind or subject.kind in self.kind)
            and (not self.pipeline or subject.pipeline in self.pipeline)
            and (not self.rule or (subject.rule is not None and matches_name(subject.rule, self.rule)))
            and (not self.tag or any(tag in tags for tag in self.tag))
        )

    def covers_pipeline(self, name: str) -> bool:
        """Whether it covers everything about that pipeline, its no-data alerts included."""
        return not (self.kind or self.rule or self.tag) and name in (self.pipeline or [name])
