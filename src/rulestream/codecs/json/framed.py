"""The codec for JSON that is framed with a JSON Schema's id."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

from rulestream.codecs.base import Binder, Binding, Codec, Decoded, Encoder, reject_encoded_payload
from rulestream.codecs.debezium import UPDATE_DESCRIPTION, RecordForm, table_of, unsupported_documents
from rulestream.codecs.json.cloud_events import EventEncoder, unsupported_event
from rulestream.codecs.json.codec import JsonCodec
from rulestream.codecs.json.derivation import derive, form_of_json_schema, reference_named
from rulestream.codecs.messages import Message
from rulestream.codecs.registry import StoredSchema
from rulestream.codecs.subjects import DerivedSchema, record_name
from rulestream.errors import BadRecordError, SetupError
from rulestream.expr.values import EvaluationError, Row
from rulestream.rules.outcome import Outcome

if TYPE_CHECKING:
    from rulestream.rules.json_schema.schema import JsonSchema

_Choice: TypeAlias = tuple[RecordForm, str | None, str | None]
"""What decides, with the schema's title, which rules a record gets: its form, its table and its topic."""


class JsonSchemaCodec(Codec):
    """The records are read as plain JSON. The schema is for `conforms: registry` and for the output's own schema."""

    def __init__(self, binder: Binder, schema: StoredSchema) -> None:
        reject_encoded_payload(schema)
        self._binder, self._schema, self._json = binder, schema, binder.shared(JsonCodec)
        self._title, self._format = record_name(schema), binder.options.format
        self._keeps_framing = binder.runs_rules and binder.options.json_schema_output == "framed"
        self._outputs: dict[_Choice, DerivedSchema] = {}

    def decode(self, data: bytes, start: int, message: Message) -> Decoded:
        if self._format not in ("auto", "json", "connect"):
            raise BadRecordError(f"it is JSON, but the pipeline has `format: {self._format}`")
        validator = self._validator if self._binder.checks_schemas else None  # now, since it may ask the registry
        record = self._json.decode(data, start, message, self._title)
        is_mongodb = type(record.document) is dict and UPDATE_DESCRIPTION in record.document
        if is_mongodb and record.binding.form is RecordForm.ENVELOPE:
            if self._keeps_framing:
                raise unsupported_documents("under `json_schema_output: framed`")
            return record  # its schema says only that the documents are text
        if validator:
            record.json_schema = self._usable_validator
        if self._keeps_framing:
            if isinstance(record.encoder, EventEncoder):
                raise unsupported_event("with a JSON Schema's id in the output", "leave out `json_schema_output`")
            form, by_name = record.binding.form, self._binder.chooses_by_name and type(record.document) is dict
            choice = (form, table_of(record.document, form), message.topic()) if by_name else (form, None, None)
            record.encoder = _Framing(record.encoder, self._output(choice, record.binding))
        return record

    def derived_schemas(self) -> list[DerivedSchema]:
        return list(self._outputs.values())

    def take_over(self, previous: Codec) -> None:
        assert isinstance(previous, JsonSchemaCodec)
        for choice, old in previous._outputs.items():
            for topic in old.prefixes:
                self._output(choice).register(topic)

    def output_schemas(self, topic: str, source: str | None = None) -> list[tuple[str, StoredSchema]]:
        if not self._keeps_framing:
            return []
        derived = self._output((form_of_json_schema(self._schema, self._referred, self._binder.options), None, source))
        return [(derived.subject(topic), derived.schema)]

    def _output(self, choice: _Choice, binding: Binding | None = None) -> DerivedSchema:
        if choice not in self._outputs:
            form, table, topic = choice
            ruleset = (binding or self._binder.bind_schemaless(form, self._title, table, topic)).ruleset
            schema = (
                derive(self._schema, self._referred, ruleset, form, self._binder.options) if ruleset else self._schema
            )
            assert self._binder.subjects, "the schema came from a registry"
            self._outputs[choice] = DerivedSchema(self._schema, schema, self._binder.subjects)
        return self._outputs[choice]

    @cached_property
    def _referred(self) -> dict[str, str]:
        assert self._binder.registry
        return self._binder.registry.referred(self._schema)

    @cached_property
    def _validator(self) -> "JsonSchema | str":
        """Or why there is none. That is the rule's error, since a producer's schema must not stop the pipeline."""
        from rulestream.rules.json_schema.schema import JsonSchema

        def fetch(document: str, address: str) -> tuple[str, str]:
            if (name := reference_named(address, self._referred)) is None:
                raise SetupError(f"{document}: $ref {address} is not among its references in the registry")
            return name, self._referred[name]

        try:
            return JsonSchema("the record's schema", self._schema.text, fetch, default_draft="draft-07")
        except SetupError as error:
            return str(error)

    def _usable_validator(self) -> "JsonSchema":
        if isinstance(self._validator, str):
            raise EvaluationError(self._validator)
        return self._validator


class _Framing:
    """Puts the derived schema's id before what another encoder writes."""

    def __init__(self, inner: Encoder, derived: DerivedSchema) -> None:
        self._inner, self._derived = inner, derived

    def encode(self, record: Decoded, row: Row, outcome: Outcome, details: Sequence[str], topic: str | None) -> bytes:
        return self._prefix(topic) + self._inner.encode(record, row, outcome, details, topic)

    def pass_through(self, record: Decoded, topic: str | None) -> bytes:
        return self._prefix(topic) + self._inner.pass_through(record, topic)

    def _prefix(self, topic: str | None) -> bytes:
        return b"" if topic is None else self._derived.prefixes.get(topic) or self._derived.register(topic)
