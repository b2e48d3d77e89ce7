"""One input record as Kafka has it: what its pipeline made of it, and what the saved rules make of it now."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from rulestream.engine.engine import Engine
from rulestream.engine.message_parts import timestamp_of
from rulestream.engine.reader import ParsedRecord, RecordReader
from rulestream.errors import BadRecordError, OutageError, SetupError
from rulestream.expr.values import to_json
from rulestream.kafka import headers
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.headers import SourceOffset
from rulestream.kafka.reader import read_record
from rulestream.kafka.ruleset_store import RuleSetStore
from rulestream.pipeline.redrive.waiting import WaitingRecord
from rulestream.results.definition import RuleSetDefinition
from rulestream.results.redactor import Redactor
from rulestream.rules.loader import load_ruleset
from rulestream.rules.ruleset import RuleSet
from rulestream.settings.model import PipelineSettings
from rulestream.tools.explain import Explanation, explain
from rulestream.tools.stored import StoredVerdicts
from rulestream.tools.topics import Topics

_MOST_CHARACTERS = 100_000
_MOST_BYTES = 2000


@dataclass(frozen=True)
class Output:
    place: SourceOffset
    time: datetime | None
    status: str | None
    version: str | None
    key: str | None
    """Masked."""


@dataclass(kw_only=True)
class Inspection:
    """Only `copy.message` holds sensitive values."""

    output: Output | None = None
    copy: WaitingRecord | None = None
    """Its dead letter, or its copy in quarantine."""
    missing: str | None = None
    """Why the input does not have it."""
    row: str | None = None
    """As it came, in JSON."""
    raw: str | None = None
    """The first bytes of a value that cannot be read, if no rule set has anything sensitive."""
    unshown: str = "What to mask in it is not known."
    """Why it has neither, if it has neither."""
    explanation: Explanation | None = None
    unexplained: str | None = None
    """Why there is no explanation, if one was asked for."""


def inspect_record(
    cluster: Cluster,
    pipeline: PipelineSettings,
    source: SourceOffset,
    find_copy: Callable[[], WaitingRecord | None],
    *,
    explains: bool,
) -> Inspection:
    """Only with `explains` does it return the record's content. Raises SetupError or OutageError."""
    try:
        if not cluster.settings.topics(pipeline).among([source.topic]):
            raise SetupError(f"the pipeline {pipeline.name} does not read {source.topic}")
        message = read_record(cluster, *source)
    except SetupError as error:
        return Inspection(copy=find_copy(), missing=str(error))
    with closing(RuleSetStore(cluster)) as store:
        published = store.read_all() if cluster.settings.rulesets_topic in cluster.topic_names() else {}
    output = _output(cluster, pipeline, message, published)
    found = Inspection(output=output, copy=None if output else find_copy())
    if explains:
        try:
            _explain(found, cluster, pipeline, message, published)
        except BadRecordError as error:
            found.unexplained = f"it would be dead-lettered: {error}"
        except (OutageError, SetupError) as error:
            found.unexplained = str(error)
    return found


def _output(
    cluster: Cluster, pipeline: PipelineSettings, message: Any, published: dict[str, RuleSetDefinition]
) -> Output | None:
    registry = cluster.settings.registry_client()
    if (copy := StoredVerdicts(cluster, pipeline, registry).find(message, "output")) is None:
        return None
    labels, reader = headers.texts_of(copy), RecordReader(pipeline, registry)
    try:
        parsed = reader.read(copy)
    except BadRecordError:
        parsed = ParsedRecord(None)
    version = labels.get(headers.VERSION)
    definition = (
        published.get(version, RuleSetDefinition()) if version else RuleSetDefinition.masking_all(published.values())
    )
    overwritten = [entry.was for entry in parsed.result.entries] if parsed.result else None
    key = definition.redactor.mask_key(reader.key(copy), parsed.row, overwritten or None)
    return Output(SourceOffset.of(copy), timestamp_of(copy), labels.get(headers.STATUS), version, key)


def _explain(
    found: Inspection,
    cluster: Cluster,
    pipeline: PipelineSettings,
    message: Any,
    published: dict[str, RuleSetDefinition],
) -> None:
    """Adds what it can before it raises. What any rule set calls sensitive, or once did, is masked."""
    settings, registry = cluster.settings, cluster.settings.registry_client()
    readers = [each for each in settings.pipelines if message.topic() in settings.topics(each)]
    saved = {path: load_ruleset(path) for each in (pipeline, *readers) for path in each.ruleset_files}
    redactors = [each.redactor for each in saved.values()] + [each.redactor for each in published.values()]
    redactor = Redactor(path for each in redactors for path in each.paths)
    try:
        row = RecordReader(pipeline, registry).read(message).row
    except BadRecordError:
        found.unshown = "It cannot be read, so its sensitive values cannot be masked."
        found.raw = None if redactor else (message.value() or b"")[:_MOST_BYTES].decode(errors="backslashreplace")
        raise
    found.unshown = "It has no row." if row is None else "It is too large."
    if row is not None and len(text := to_json(redactor.mask_row(row))) <= _MOST_CHARACTERS:
        found.row = text
    ruleset = _ruleset_for(message, pipeline, saved, cluster)
    masked = replace(ruleset, declared_sensitive=ruleset.declared_sensitive | redactor.paths)
    topics = Topics(settings.model_copy(update={"pipelines": [pipeline]}))
    [processed] = topics.process_as_stored(topics.engine(masked, message.topic()), message.topic(), [message])
    found.explanation = replace(explain(processed), version=ruleset.version)


def _ruleset_for(message: Any, pipeline: PipelineSettings, saved: dict[Path, RuleSet], cluster: Cluster) -> RuleSet:
    if isinstance(named := pipeline.rulesets, Path):
        return saved[named]
    engine = Engine({name: saved[path] for name, path in named.items()}, pipeline, cluster.settings.registry_client())
    ruleset: RuleSet | None = message.value() and engine.deserializer.decode(message.value(), message).binding.ruleset
    if not ruleset:
        raise SetupError("no rule set applies to this record")
    return ruleset
