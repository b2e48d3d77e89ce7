"""Whether the registry can be read, and would take the schemas that the pipelines derive."""

from collections.abc import Iterator

from rulestream.admin.doctor.deployment import Deployment
from rulestream.admin.doctor.diagnosis import Diagnosis, guarded, ok, problem, warning
from rulestream.codecs.registry import Registry, StoredSchema
from rulestream.codecs.subjects import record_name, subject_of
from rulestream.engine.engine import Engine
from rulestream.errors import SetupError
from rulestream.settings.model import PipelineSettings, fill_template


def check_registry(deployment: Deployment, registry: Registry, topics: list[str]) -> Iterator[Diagnosis]:
    """Patterns are matched against `topics`."""
    assert deployment.settings
    if not registry.is_readable():
        hint = "unless it is empty, allow this user to read the inputs' subjects, and to write the outputs'"
        yield problem("registry", f"it shows our login no subject; {hint}")
        return
    yield ok("registry", "it can be read")
    for pipeline in deployment.settings.pipelines:
        if loaded := deployment.loaded_rulesets.get(pipeline.name):
            schemas = _PipelineSchemas(registry, pipeline, loaded.engine)
            for topic in deployment.settings.topics(pipeline).among({*topics, *pipeline.named_inputs}):
                subject = f"schemas of {topic} (pipeline {pipeline.name})"
                yield from guarded(subject, schemas.check(topic, subject))


class _PipelineSchemas:
    def __init__(self, registry: Registry, pipeline: PipelineSettings, engine: Engine) -> None:
        self._registry = registry
        self._pipeline = pipeline
        self._engine = engine
        self._types: dict[str, str | None] = {}
        """For each subject, the first record type that an input sends there."""

    def check(self, topic: str, subject: str) -> Iterator[Diagnosis]:
        value, key = self._latest(f"{topic}-value"), self._latest(f"{topic}-key")
        if value and (reason := self._unsupported(value)):
            yield problem(subject, reason)
            return
        if not value:
            diagnose = warning if self._pipeline.is_binary else ok
            yield diagnose(subject, f"there is no subject {topic}-value; its values' schemas are checked once there is")
        planned: list[tuple[str, StoredSchema]] = []
        for template in filter(None, (self._pipeline.output, self._pipeline.quarantine)):
            output = fill_template(template, topic)
            if value:
                planned += self._engine.deserializer.new_codec(value).output_schemas(output, topic)
            if key:
                name = subject_of(self._pipeline.subject_strategy, output, "key", record_name(key))
                planned.append((key.context + name, key))
        for name, schema in dict.fromkeys(planned):
            yield self._compatibility(subject, name, schema)
        if value and not planned:
            yield ok(subject, "its records are written as plain JSON, which needs no subject")

    def _unsupported(self, schema: StoredSchema) -> str | None:
        form = self._pipeline.format
        if schema.type == "PROTOBUF" and isinstance(self._pipeline.rulesets, dict):
            return None  # it may only pass through, whatever the format is
        if schema.has_encoded_payload:
            return "its schema has encodingRules, which are not supported; encrypt single fields instead"
        if form != "auto" and schema.type != (form.upper() if self._pipeline.is_binary else "JSON"):
            return f"its latest schema is {schema.type}, which `format: {form}` makes a dead letter; change `format`"
        return None

    def _compatibility(self, subject: str, name: str, schema: StoredSchema) -> Diagnosis:
        hint = "change that subject's compatibility level"
        if self._pipeline.subject_strategy == "topic":
            hint += ", or set `subject_strategy: topic_record` if the topic has several record types"
        if not self._registry.is_compatible(name, schema):
            return problem(subject, f"the schema that we would register is not compatible with {name}; {hint}")
        if (other := self._types.setdefault(name, record_name(schema))) != record_name(schema):
            return warning(subject, f"{name} would get both {other} and {record_name(schema)}; {hint}")
        return ok(subject, f"the schema that we would register is compatible with {name}")

    def _latest(self, subject: str) -> StoredSchema | None:
        try:
            return self._registry.latest(subject)
        except SetupError:
            return None
