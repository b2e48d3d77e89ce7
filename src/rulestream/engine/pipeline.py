"""What all the routes of one processor share: the options, and the choice of a rule set."""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property

from rulestream.codecs.debezium import Placeholder
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry
from rulestream.codecs.subjects import Subjects
from rulestream.engine.message_parts import MessageParts
from rulestream.engine.records import Labels, Processed
from rulestream.expr.types import Shape
from rulestream.expr.values import Row
from rulestream.results.result import Status
from rulestream.rules.ruleset import RuleSet

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pipeline:
    rulesets: RuleSet | Mapping[str, RuleSet]
    options: RecordOptions
    registry: Registry | None
    now: datetime | None
    interpreted: bool
    watch: Callable[[RuleSet, Row], None] | None
    on_schema: Callable[[RuleSet, Shape, str], None] | None

    @cached_property
    def placeholder(self) -> Placeholder:
        return Placeholder(self.options.unavailable_placeholder)

    @cached_property
    def parts(self) -> MessageParts:
        return MessageParts(self.options, self.registry)

    @cached_property
    def subjects(self) -> Subjects:
        assert self.registry, "only a schema that came from a registry is registered"
        return Subjects(self.registry, self.options)

    @property
    def only_ruleset(self) -> RuleSet | None:
        return None if isinstance(self.rulesets, Mapping) else self.rulesets

    def ruleset_for(self, *names: str | None) -> RuleSet | None:
        """By the longest ending of a dotted name, so that `orders` serves for `shop.public.orders.Envelope`."""
        if not isinstance(self.rulesets, Mapping):
            return self.rulesets
        known = {_as_in_avro(name): ruleset for name, ruleset in self.rulesets.items()}
        for name in filter(None, names):
            for spelling in (name, re.sub(r"\.(Envelope|Value)$", "", name)):
                parts = _as_in_avro(spelling).split(".")
                for start in range(len(parts)):
                    if ruleset := known.get(".".join(parts[start:])):
                        return ruleset
        _log.warning(
            "no rule set is named for %s, so its records pass through unchecked; `ruleset` has %s",
            " or ".join(filter(None, names)) or "records without a schema's or table's name",
            ", ".join(self.rulesets),
        )
        return None

    def drops(self, op: str | None) -> bool:
        if op == "truncate":
            return self.options.truncates == "drop"
        return op in ("message", "unknown") and self.options.other_ops == "drop"

    def unchecked(self, output: bytes, ruleset: RuleSet | None, op: str | None) -> Processed:
        """For a record on which no rules run."""
        return None if self.drops(op) else output, None, skip_labels(ruleset, op)


def skip_labels(ruleset: RuleSet | None, op: str | None) -> Labels:
    return _skip_labels(ruleset.name, ruleset.version, op) if ruleset else _skip_labels(None, None, op)


@cache
def _skip_labels(name: str | None, version: str | None, op: str | None) -> Labels:
    return Labels(Status.SKIP, name, version, op)


def _as_in_avro(name: str) -> str:
    """Debezium writes `_` in a schema's name for what Avro does not allow."""
    return re.sub(r"[^\w.]", "_", name)
