"""Samples a pipeline's input for fields that rules read and records lack. Records pass those rules unchecked."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic

from rulestream.codecs.messages import Message
from rulestream.engine.engine import Engine
from rulestream.engine.missing_fields import MissingFields, has_field
from rulestream.engine.reader import RecordReader
from rulestream.expr.paths import Path, format_field
from rulestream.expr.values import Row
from rulestream.pipeline.metrics import PipelineMetrics
from rulestream.rules.ruleset import RuleSet

log = logging.getLogger(__name__)

_SAMPLES_A_SECOND = 5
_SHORTEST_GAP = 20
_TIMES_THE_USUAL_GAP = 10


@dataclass(slots=True)
class _Gaps:
    """Runs of sampled records without a field."""

    current: int = 0
    longest: int | None = None
    """None until a record has had the field."""

    @property
    def is_missing(self) -> bool:
        """An optional field has gaps too, so one that has been seen needs a far longer gap than any before."""
        return self.current >= (1 if self.longest is None else max(_SHORTEST_GAP, _TIMES_THE_USUAL_GAP * self.longest))


class FieldMonitor:
    """For the rule sets of one engine."""

    def __init__(self, pipeline: str, engine: Engine, metrics: PipelineMetrics) -> None:
        self._engine, self._metrics = engine, metrics
        self._reader = RecordReader(engine.options, engine.registry)
        self._log = logging.LoggerAdapter(log, {"pipeline": pipeline})
        self._gaps: defaultdict[tuple[str, Path], _Gaps] = defaultdict(_Gaps)
        self._due: defaultdict[str, float] = defaultdict(float)
        metrics.clear_missing_fields()

    def sample(self, topic: str, messages: Sequence[Message]) -> None:
        """Never raises, since advice must not stop a pipeline."""
        if not messages or monotonic() < self._due[topic]:
            return
        chosen = messages[:: -(-len(messages) // _SAMPLES_A_SECOND)]
        self._due[topic] = monotonic() + len(chosen) / _SAMPLES_A_SECOND
        for message in chosen:
            try:
                if (row := self._reader.read(message).row) is not None:
                    self._look_at(self._engine.deserializer.decode(message.value(), message).binding.ruleset, row)
            except Exception:
                continue  # it is a dead letter

    def _look_at(self, ruleset: RuleSet | None, row: Row) -> None:
        if ruleset is None:
            return
        for path in ruleset.inputs:
            gaps = self._gaps[ruleset.name, path]
            was_missing = gaps.is_missing
            if has_field(row, path):
                # An outage of the field is no usual gap.
                gaps.longest, gaps.current = max(gaps.longest or 0, min(gaps.current, 100)), 0
            else:
                gaps.current += 1
            if was_missing or gaps.is_missing:
                self._metrics.set_missing_field(ruleset.name, format_field(path), gaps.current)
            if gaps.is_missing and not was_missing:
                self._warn(ruleset, path, row)

    def _warn(self, ruleset: RuleSet, path: Path, row: Row) -> None:
        search = MissingFields([path])
        search.look_at(row)
        [found] = search.found()
        # The keys of a sensitive object are values too.
        holder = (found.misplaced or found.similar or ())[:-1]
        hint = "" if holder and ruleset.redactor.covers(holder) else found.hint
        self._log.warning(
            "rules of %s read %s, and the latest records lack it%s", ruleset.name, format_field(path), hint
        )
