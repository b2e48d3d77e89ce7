"""The metrics of `rulestream run`. Labels come from the settings and the rule sets, never from records."""

import collections
import time
from collections.abc import Iterable
from itertools import chain

from prometheus_client import CollectorRegistry, Counter

from rulestream.kafka.partitions import PartitionBatch
from rulestream.pipeline.batch import Batch
from rulestream.results.result import Status
from rulestream.rules.outcome import Outcome, OutcomeEntry
from rulestream.rules.ruleset import RuleSet
from rulestream.runtime.metrics import MetricFactory

_Series = tuple[bool, str | None, str, Status]
"""Whether it is a shadow rule's, and its labels."""


class RunMetrics:
    """The metric families, which all pipelines of a process share."""

    def __init__(self, registry: CollectorRegistry) -> None:
        metrics = MetricFactory(registry, labels=("pipeline",))
        counter, gauge = metrics.counter, metrics.gauge
        self.records = counter("records", "Records committed to the output or quarantine.", "status")
        self.results = counter("results", "Counted results of committed records.", "ruleset", "rule", "status")
        self.shadow_results = counter("shadow_results", "Results of shadow rules.", "ruleset", "rule", "status")
        self.dead_letters = counter("dead_letters", "Records committed to the dead-letter topic.")
        self.quarantined = counter("quarantined_records", "FAIL records committed to the quarantine topic.")
        self.unruled = counter("unruled_records", "Records passed through because no rule set applies to them.")
        self.dropped = counter("dropped_records", "Truncates and other operations that the settings drop.")
        self.shortened = counter("shortened_records", "Outputs written with violations only, to fit the topic.")
        self.declined = counter("declined_records", "Records that the native engine left to Python's.", "reason")
        self.redriven = counter("redriven_records", "Records that a redrive has decided on.", "outcome")
        self.aborts = counter("aborted_batches", "Batches that were aborted and will be retried.")
        self.reloads = counter("reloads", "Changes of the rules, applied or refused.", "result")
        self.bad_lookups = counter("bad_lookup_records", "Records of a lookup's topic that were unreadable.", "lookup")
        self.held_seconds = counter("held_seconds", "Time for which partitions have waited for a lookup.", "lookup")
        self.held_partitions = gauge("held_partitions", "Partitions whose next record waits for a lookup.")
        self.ruleset = gauge("ruleset_info", "1 for each rule-set version in use.", "ruleset", "version")
        self.reload_rejected = gauge("reload_refused", "1 while the rule files hold a change that was rejected.")
        self.paused = gauge("paused", "1 while the circuit breaker has paused one of the pipeline's topics.")
        self.paused_topics = gauge("paused_topics", "Input topics that are paused, for whatever reason.")
        self.state_keys = gauge("state_keys", "Keys that a history or a unique rule has in the state store.", "state")
        self.missing_field = gauge(
            "missing_field_records", "Sampled records in a row that lack a field which rules read.", "ruleset", "field"
        )
        self.lag = gauge("lag", "Offsets between the committed position and the end, over the assigned partitions.")
        self.batch_seconds = metrics.histogram("batch_seconds", "From a batch's poll to its commit.")
        self.end_to_end = metrics.histogram(
            "end_to_end_seconds", "From timestamp to commit, of each partition's oldest record in a batch."
        )


class PipelineMetrics:
    """One pipeline's series. They start at zero, so that Prometheus sees the first increase."""

    def __init__(self, families: RunMetrics, pipeline: str, has_quarantine: bool) -> None:
        self._families = families
        self._pipeline = pipeline
        self._has_quarantine = has_quarantine
        self._records = {status: families.records.labels(pipeline, status.value) for status in Status}
        self._results: dict[_Series, Counter] = {}
        self._versions: set[tuple[str, str]] = set()
        self._missing_fields: set[tuple[str, str]] = set()
        self._dead_letters = families.dead_letters.labels(pipeline)
        self._quarantined = families.quarantined.labels(pipeline)
        self._unruled = families.unruled.labels(pipeline)
        self._dropped = families.dropped.labels(pipeline)
        self._shortened = families.shortened.labels(pipeline)
        self._batch_seconds = families.batch_seconds.labels(pipeline)
        self._end_to_end = families.end_to_end.labels(pipeline)
        self.aborts = families.aborts.labels(pipeline)
        self.reloads = {result: families.reloads.labels(pipeline, result) for result in ("applied", "refused")}
        self.reload_rejected = families.reload_rejected.labels(pipeline)
        self.paused = families.paused.labels(pipeline)
        self.paused_topics = families.paused_topics.labels(pipeline)
        self.held_partitions = families.held_partitions.labels(pipeline)
        self.lag = families.lag.labels(pipeline)

    def count(self, batch: Batch) -> None:
        for labels, outcomes in batch.outcomes.items():
            self._records[labels.status].inc(len(outcomes))
            if labels.status is Status.FAIL and self._has_quarantine:
                self._quarantined.inc(len(outcomes))
            if labels.ruleset is None and labels is not batch.tombstone:
                self._unruled.inc(len(outcomes))
            self._count_results(labels.ruleset, outcomes)
        self._dead_letters.inc(len(batch.dead_letters))
        self._dropped.inc(batch.dropped)
        self._shortened.inc(batch.shortened)

    def observe_latency(self, polled: list[PartitionBatch], seconds: float) -> None:
        self._batch_seconds.observe(seconds)
        now = time.time()
        for first in {(part.topic, part.partition): part.messages[0] for part in reversed(polled)}.values():
            if (milliseconds := first.timestamp()[1]) > 0:
                self._end_to_end.observe(max(0, now - milliseconds / 1000))

    def count_bad_lookup_record(self, lookup: str) -> None:
        self._families.bad_lookups.labels(self._pipeline, lookup).inc()

    def count_redriven(self, outcomes: Iterable[str]) -> None:
        for outcome, times in collections.Counter(outcomes).items():
            self._families.redriven.labels(self._pipeline, outcome).inc(times)

    def count_declined(self, reasons: collections.Counter[str]) -> None:
        """Empties the counter."""
        while reasons:
            reason, times = reasons.popitem()
            self._families.declined.labels(self._pipeline, reason).inc(times)

    def count_held(self, lookup: str, seconds: float) -> None:
        self._families.held_seconds.labels(self._pipeline, lookup).inc(seconds)

    def set_state_size(self, name: str, keys: int) -> None:
        self._families.state_keys.labels(self._pipeline, name).set(keys)

    def set_missing_field(self, ruleset: str, field: str, records: int) -> None:
        self._missing_fields.add((ruleset, field))
        self._families.missing_field.labels(self._pipeline, ruleset, field).set(records)

    def clear_missing_fields(self) -> None:
        while self._missing_fields:
            self._families.missing_field.remove(self._pipeline, *self._missing_fields.pop())

    def set_versions(self, rulesets: Iterable[RuleSet]) -> None:
        versions = {(ruleset.name, ruleset.version) for ruleset in rulesets}
        for version in versions:
            self._families.ruleset.labels(self._pipeline, *version).set(1)
        for version in self._versions - versions:
            self._families.ruleset.remove(self._pipeline, *version)
        self._versions = versions

    def _count_results(self, ruleset: str | None, outcomes: list[Outcome | None]) -> None:
        """Records share outcomes and outcomes share entries, so the work in Python is by pattern, not by record."""
        by_frequency: dict[int, list[Iterable[OutcomeEntry]]] = {}
        for outcome, times in collections.Counter(outcomes).items():
            if outcome is not None:
                by_frequency.setdefault(times, []).append(outcome.entries)
        totals: dict[_Series, int] = {}
        for times, entries in by_frequency.items():
            for entry, repeats in collections.Counter(chain.from_iterable(entries)).items():
                if entry.counted or entry.would_count:
                    series = entry.shadow, ruleset, entry.rule, entry.status
                    totals[series] = totals.get(series, 0) + times * repeats
        for series, total in totals.items():
            if series not in self._results:
                is_shadow, *labels = series
                family = self._families.shadow_results if is_shadow else self._families.results
                self._results[series] = family.labels(self._pipeline, *labels)
            self._results[series].inc(total)
