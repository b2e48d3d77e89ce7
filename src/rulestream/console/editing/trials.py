"""Trying a draft on pasted records, or on recent ones from its pipeline's input."""

from dataclasses import dataclass, replace
from functools import cached_property

from rulestream.codecs.messages import FileRecord, Message
from rulestream.console.editing.files import EditableRuleSet
from rulestream.engine.engine import Engine, Processed
from rulestream.errors import SetupError
from rulestream.expr.paths import Path
from rulestream.expr.times import clock
from rulestream.io.items import DamagedFileError
from rulestream.io.json_files import is_json_lines, json_documents, json_lines
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.headers import SourceOffset
from rulestream.rules.loader import load_ruleset
from rulestream.rules.ruleset import RuleSet
from rulestream.settings.model import PipelineSettings
from rulestream.tools.diff import DiffReport, RuleSetDiff
from rulestream.tools.explain import Explanation, explain
from rulestream.tools.pipelines import topics_checked_by
from rulestream.tools.topics import Topics

_RECENT = 1000
# The very last may be a delete, on which no rules run.
_CANDIDATES = 20
_MOST_EXPLAINED = 200


@dataclass(frozen=True)
class Trial:
    """Methods raise SetupError or OutageError."""

    file: EditableRuleSet
    draft: RuleSet
    pasted: str
    source: str
    """Used where nothing is pasted: a topic, a record's `topic/partition/offset`, or empty for the first input."""

    def explanations(self) -> list[Explanation | str]:
        """One for each pasted record, or else for one from the topic. A text says why there is none."""
        [engine] = self._engines(*self._masked(self.draft))
        if pasted := self._pasted():
            if len(pasted) > _MOST_EXPLAINED:
                raise SetupError(f"paste up to {_MOST_EXPLAINED} records to explain, not {len(pasted):,}, or compare")
            return [_explained(each) for each in engine.process(pasted)]
        processed = self._topics.process_as_stored(engine, self._topic, self._named() or self._recent(_CANDIDATES))
        return [self._topics.explain(next((each for each in reversed(processed) if each.trace), processed[-1]))]

    def difference(self) -> DiffReport:
        rulesets = self._masked(load_ruleset(self.file.path), self.draft)
        records, comparison = self._pasted() or self._named() or self._recent(_RECENT), RuleSetDiff(*rulesets)
        comparison.add(self._engines(*rulesets), [records, records])
        return comparison.difference()

    def _masked(self, *rulesets: RuleSet) -> list[RuleSet]:
        hidden = frozenset() if self.pasted else self._sensitive()
        return [replace(each, declared_sensitive=each.declared_sensitive | hidden) for each in rulesets]

    def _engines(self, *rulesets: RuleSet) -> list[Engine]:
        now = clock()
        if not self.pasted:
            return [self._topics.engine(each, self._topic, now) for each in rulesets]
        for each in rulesets:
            if any(lookup.topic for lookup in each.lookups.values()):
                self._topics.fill_lookups(each)
        options = self.file.pipelines[0].model_copy(update={"format": "auto"})  # what is pasted is JSON
        return [Engine(each, options, now=now, trace=True) for each in rulesets]

    def _sensitive(self) -> frozenset[Path]:
        """All that any saved rule set hides of this topic's records: it may hold other tables than the draft's."""
        readers = [each for each in self.file.settings.pipelines if self._reads(each, self._topic)]
        paths = {path for pipeline in readers for path in pipeline.ruleset_files}
        hidden = frozenset[Path]()
        for path in paths:
            try:
                hidden |= load_ruleset(path).declared_sensitive
            except SetupError:
                raise SetupError(f"{path.name} does not load, so what to mask is unknown; paste a record") from None
        return hidden

    def _pasted(self) -> list[Message]:
        """JSON as in a file: one record a line, documents of several lines, or an array."""
        data = self.pasted.encode()
        split = json_lines if is_json_lines(data, named_so=False) else json_documents
        try:
            records: list[Message] = [FileRecord(content, "pasted", line) for line, content in split(iter([data]))]
        except DamagedFileError as error:
            raise SetupError(f"what is pasted cannot be read: {error}") from None
        if data and not records:
            raise SetupError("what is pasted holds no record")
        return records

    def _named(self) -> list[Message]:
        if "/" not in self.source:
            return []
        try:
            _, partition, offset = SourceOffset.parse(self.source)
        except ValueError:
            raise SetupError("name a topic, or one record as topic/partition/offset") from None
        return [self._topics.record(self._topic, partition, offset)]

    def _recent(self, count: int) -> list[Message]:
        if not (records := self._topics.last(self._topic, count)):
            raise SetupError(f"{self._topic} has no records; paste one")
        return records

    @cached_property
    def _topics(self) -> Topics:
        if not self.file.settings.kafka:
            raise SetupError("the settings have no kafka section, so no topic can be read; paste a record")
        return Topics(self.file.settings)

    @cached_property
    def _topic(self) -> str:
        pipelines = self.file.pipelines
        named = [self.source.partition("/")[0]] if self.source else [*pipelines[0].named_inputs]
        topics = named or Cluster(self.file.settings).topic_names()
        for topic in [*topics_checked_by(pipelines[0], self.file.path, topics), *topics]:
            if any(self._reads(pipeline, topic) for pipeline in pipelines):
                return topic
        inputs = ", ".join(text for pipeline in pipelines for text in pipeline.input)
        raise SetupError(f"name a topic that this rule set reads: {inputs}")

    def _reads(self, pipeline: PipelineSettings, topic: str) -> bool:
        return bool(self.file.settings.topics(pipeline).among([topic]))


def _explained(processed: Processed) -> Explanation | str:
    try:
        return explain(processed)
    except SetupError as error:
        return str(error)
