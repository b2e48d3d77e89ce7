"""Every metric of `run`. Labels come from the settings and the rule sets, never from records."""

import time
from collections import Counter as Tally
from collections.abc import Iterable
from itertools import chain

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from rulestream.kafka.partitions import PartitionBatch
from rulestream.pipeline.batch import Batch
from rulestream.results.result import Status
from rulestream.rules.outcome import Outcome, OutcomeEntry
from rulestream.rules.ruleset import RuleSet

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 60, 600, 3600)


class Catalogue:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, ("pipeline", *labels), "rulestream", registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(name, meaning, ("pipeline", *labels), "rulestream", registry=registry)

        def histogram(name: str, meaning: str) -> Histogram:
            return Histogram(name, meaning, ("pipeline",), "rulestream", registry=registry, buckets=_SECONDS)

        self.records = counter("records", "Records committed to the output or quarantine.", "status")
        self.results = counter("results", "Counted results of committed records.", "ruleset", "rule", "status")
        self.dead_letters = counter("dead_letters", "Records committed to the dead-letter topic.")
        self.quarantined = counter("quarantined_records", "FAIL records committed to the quarantine topic.")
        self.unruled = counter("unruled_records", "Records passed through because no rule set applies to them.")
        self.dropped = counter("dropped_records", "Truncates and other operations that the settings drop.")
        self.shortened = counter("shortened_records", "Outputs written with violations only, to fit the topic.")
        self.aborts = counter("aborted_batches", "Batches that were given up, to be done again.")
        self.reloads = counter("reloads", "Changes of the rules, applied or refused.", "result")
        self.bad_lookups = counter("bad_lookup_records", "Records of a lookup's topic that were unreadable.", "lookup")
        self.ruleset = gauge("ruleset_info", "1 for each rule-set version in use.", "ruleset", "version")
        self.refused = gauge("reload_refused", "1 while the rule files hold a change that was refused.")
        self.paused = gauge("paused", "1 while the dead-letter breaker holds one of the pipeline's topics.")
        self.paused_topics = gauge("paused_topics", "Input topics that are paused, for whatever reason.")
        self.lag = gauge("lag", "Offsets between the committed position and the end, over the partitions held.")
        self.batch_seconds = histogram("batch_seconds", "From a batch's poll to its commit.")
        self.end_to_end = histogram(
            "end_to_end_seconds", "From timestamp to commit, of each partition's oldest record in a batch."
        )


class PipelineMetrics:
    """The catalogue's series for one pipeline. They start at zero, so that the first increase shows."""

    def __init__(self, catalogue: Catalogue, pipeline: str, has_quarantine: bool) -> None:
        self._catalogue = catalogue
        self._pipeline = pipeline
        self._has_quarantine = has_quarantine
        self._records = {status: catalogue.records.labels(pipeline, status.value) for status in Status}
        self._results: dict[tuple[str | None, str, Status], Counter] = {}
        self._versions: set[tuple[str, str]] = set()
        self._dead_letters = catalogue.dead_letters.labels(pipeline)
        self._quarantined = catalogue.quarantined.labels(pipeline)
        self._unruled = catalogue.unruled.labels(pipeline)
        self._dropped = catalogue.dropped.labels(pipeline)
        self._shortened = catalogue.shortened.labels(pipeline)
        self._batch_seconds = catalogue.batch_seconds.labels(pipeline)
        self._end_to_end = catalogue.end_to_end.labels(pipeline)
        self.aborts = catalogue.aborts.labels(pipeline)
        self.reloads = {result: catalogue.reloads.labels(pipeline, result) for result in ("applied", "refused")}
        self.refused = catalogue.refused.labels(pipeline)
        self.paused = catalogue.paused.labels(pipeline)
        self.paused_topics = catalogue.paused_topics.labels(pipeline)
        self.lag = catalogue.lag.labels(pipeline)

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

    def time(self, runs: list[PartitionBatch], seconds: float) -> None:
        self._batch_seconds.observe(seconds)
        now = time.time()
        for first in {(run.topic, run.partition): run.messages[0] for run in reversed(runs)}.values():
            if (milliseconds := first.timestamp()[1]) > 0:
                self._end_to_end.observe(max(0, now - milliseconds / 1000))

    def note_bad_lookup_record(self, lookup: str) -> None:
        self._catalogue.bad_lookups.labels(self._pipeline, lookup).inc()

    def show_versions(self, rulesets: Iterable[RuleSet]) -> None:
        versions = {(ruleset.name, ruleset.version) for ruleset in rulesets}
        for version in versions:
            self._catalogue.ruleset.labels(self._pipeline, *version).set(1)
        for version in self._versions - versions:
            self._catalogue.ruleset.remove(self._pipeline, *version)
        self._versions = versions

    def _count_results(self, ruleset: str | None, outcomes: list[Outcome | None]) -> None:
        """Records share outcomes and outcomes share entries, so the work in Python is by pattern, not by record."""
        by_frequency: dict[int, list[Iterable[OutcomeEntry]]] = {}
        for outcome, times in Tally(outcomes).items():
            if outcome is not None:
                by_frequency.setdefault(times, []).append(outcome.entries)
        totals: dict[tuple[str | None, str, Status], int] = {}
        for times, entries in by_frequency.items():
            for entry, repeats in Tally(chain.from_iterable(entries)).items():
                if entry.counted:
                    series = ruleset, entry.rule, entry.status
                    totals[series] = totals.get(series, 0) + times * repeats
        for series, total in totals.items():
            if series not in self._results:
                self._results[series] = self._catalogue.results.labels(self._pipeline, *series)
            self._results[series].inc(total)
