"""Finds what is wrong with a draft. A rule set goes through the steps by which `run` loads it, but writes nothing."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from time import monotonic

from rulestream.codecs.messages import Message
from rulestream.config.diagnostics import Diagnostic, InvalidFileError, SourceFile
from rulestream.config.yaml import Document
from rulestream.console.accounts import User
from rulestream.console.editing.files import EditableFile, EditableRuleSet
from rulestream.console.editing.merging import reject_markers
from rulestream.console.status import StatusCache
from rulestream.engine.engine import Engine
from rulestream.errors import BadRecordError, OutageError, SetupError
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.reader import read_last
from rulestream.pipeline.lookups import missing_topic
from rulestream.pipeline.rulesets import LoadedRuleSets
from rulestream.rules.lint import LintContext, lint
from rulestream.rules.loader import load_ruleset
from rulestream.rules.ruleset import RuleSet
from rulestream.settings.model import PipelineSettings, fill_template
from rulestream.tools.pipelines import own_topics, topics_checked_by

_SAMPLED_TOPICS = 10
_SAMPLED_RECORDS = 5
_SAMPLE_SECONDS = 60


@dataclass(frozen=True)
class Review:
    """What is left to say about a draft that may be saved."""

    warnings: list[Diagnostic] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Warnings that concern no line, such as what could not be checked."""
    ruleset: RuleSet | None = None


def review(file: EditableFile, text: str, author: User, status: StatusCache | None) -> Review:
    """Raises SetupError if the author may not save the text, or OutageError. Without `status`, Kafka is not asked."""
    reject_markers(file.path, text)
    if not isinstance(file, EditableRuleSet):
        file.validate(text, author)
        return Review()
    ruleset = file.draft(text, author)
    engines = [(pipeline, _engine(file, pipeline, ruleset)) for pipeline in file.pipelines]
    warnings = [
        replace(each.diagnostic, message=f"{each.rule}: {each.diagnostic.message} [{each.check}]")
        for each in lint(ruleset, LintContext(own_topics=own_topics(ruleset, file.settings)))
    ]
    if not (status and file.settings.kafka):
        return Review(warnings, [], ruleset)
    doubts, document = [], Document.parse(SourceFile(file.path, text))
    try:
        cluster = _reachable(status)
        for name, lookup in ruleset.lookups.items():
            if lookup.topic and (problem := missing_topic(cluster, lookup)):
                document.report(("lookups", name, "topic"), problem)
        document.raise_if_invalid()
        for pipeline, engine in engines:
            doubts += _check_schemas(cluster, file, pipeline, engine)
    except OutageError as error:
        document.raise_if_invalid()
        doubts.append(f"Lookup topics and schemas are not checked: {error}")
    return Review(warnings, doubts, ruleset)


def _engine(file: EditableRuleSet, pipeline: PipelineSettings, ruleset: RuleSet) -> Engine:
    """The pipeline's other files are left out, so that of two broken ones each can be fixed."""
    if not isinstance(named := pipeline.rulesets, Path):
        named = {name: path for name, path in named.items() if path == file.path}
    alone = pipeline.model_copy(update={"ruleset": named})
    registry = file.settings.registry_client()
    return LoadedRuleSets(file.settings, alone, registry, read_only=True, load=lambda _: ruleset).engine


def _reachable(status: StatusCache) -> Cluster:
    """A login that Kafka refuses is no fault of the draft, so that too is an OutageError."""
    reading = status.read(patience=0)
    if reading.problem and not reading.is_pending:
        raise OutageError(reading.problem)
    try:
        status.cluster.check_reachable()
    except SetupError as error:
        raise OutageError(str(error)) from None
    return status.cluster


def _check_schemas(cluster: Cluster, file: EditableRuleSet, pipeline: PipelineSettings, engine: Engine) -> list[str]:
    """Returns what is wrong with the saved rules too, which must not stand in the way of another fix."""
    inputs = sorted(file.settings.topics(pipeline).among(cluster.topic_names()))
    doubts = []
    for topic in topics_checked_by(pipeline, file.path, inputs)[:_SAMPLED_TOPICS]:
        records = _sample(cluster, topic, int(monotonic() // _SAMPLE_SECONDS))
        if problem := _misfit(engine, pipeline, topic, records):
            saved_problem = None
            with suppress(SetupError):
                saved_problem = _misfit(_engine(file, pipeline, load_ruleset(file.path)), pipeline, topic, records)
            if problem != saved_problem:
                raise SetupError(f"the pipeline {pipeline.name} would reject these rules for {topic}: {problem}")
            doubts.append(f"Neither these rules nor the saved ones work for {topic}: {problem}")
    return doubts


@lru_cache(maxsize=4 * _SAMPLED_TOPICS)
def _sample(cluster: Cluster, topic: str, _period: int) -> list[Message]:
    """Kept for a while, since a draft is reviewed at every pause in typing."""
    try:
        return read_last(cluster, topic, _SAMPLED_RECORDS)
    except SetupError as error:
        raise OutageError(str(error)) from None


def _misfit(engine: Engine, pipeline: PipelineSettings, topic: str, records: list[Message]) -> str | None:
    """Decoding compiles the rules for a record's schema, and derives the output's. A fault in a line is raised."""
    try:
        for record in records:
            with suppress(BadRecordError):
                if (value := record.value()) is not None:
                    engine.deserializer.decode(value, record)
        for derived in engine.deserializer.derived_schemas(topic):
            subject = derived.subject(fill_template(pipeline.output, topic))
            if engine.registry and not engine.registry.is_compatible(subject, derived.schema):
                return f"the output's schema is not compatible with {subject}; change its compatibility level"
    except InvalidFileError:
        raise
    except SetupError as error:
        return str(error)
    return None
