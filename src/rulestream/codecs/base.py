"""The codec interface.

A codec serves the records of one schema. It asks a `Binder` what is wanted of them, decodes that much, and later
encodes what the rules wrote, with the result, into a copy of the original bytes.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeVar, runtime_checkable

import msgspec

from rulestream.codecs.debezium import SPLITTERS, Placeholder, RecordForm, form_of_schema, row_of
from rulestream.codecs.framing import VALUE_HEADER
from rulestream.codecs.messages import Message
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.projection import EVERYTHING, NOTHING, Projection
from rulestream.codecs.registry import Registry, StoredSchema
from rulestream.codecs.result_encoders import ResultEncoder
from rulestream.codecs.result_schemas import ResultFields
from rulestream.codecs.subjects import DerivedSchema, Subjects, record_name
from rulestream.codecs.types import ExtensibleSchema, RecordShape, RecordType, SchemaType, declared_record
from rulestream.errors import BadRecordError, SetupError
from rulestream.expr.context import Context
from rulestream.expr.paths import Path, Place
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import EvaluationError, Row, Value
from rulestream.rules.outcome import Outcome
from rulestream.rules.ruleset import RuleSet

if TYPE_CHECKING:
    from rulestream.rules.json_schema.schema import JsonSchema

T = TypeVar("T")


class UnsupportedFormatError(SetupError):
    """The registry knows the record's schema, but no codec can decode such records."""


class Binding:
    """What is wanted of the records of one schema, or of the schemaless records of one form and table."""

    def __init__(
        self,
        form: RecordForm,
        projection: Projection = NOTHING,
        row_type: RecordType | None = None,
        ruleset: RuleSet | None = None,
        executor: Any = None,
        *,
        keeps_schema_header: bool = False,
    ) -> None:
        self.form, self.split = form, SPLITTERS[form]
        self.projection = projection
        """Of the whole record, with its change envelope."""
        self.row_type = row_type or RecordType()
        """Includes the fields that rules add."""
        self.ruleset = ruleset
        self.executor = executor
        """What the engine runs on these rows. Codecs do not use it."""
        self.keeps_schema_header = keeps_schema_header
        """Whether the output has no schema id of its own if the input had it in a header."""
        self.shape: RecordShape | None = None
        """For readers: what the record's schema, if it has one, says of the row."""
        self.protect: Callable[[Value, Row | None], list[Place]] | None = None
        """An encoder must call it with the document and the row that rules ran on, if there is one.

        It applies `protect` to the other rows, and returns the places that it changed in the document.
        """
        self.restorer: Callable[[Decoded], Callable[[Value, Place], Value]] | None = None
        """Where `types` convert plain JSON: gives what puts a value of a record's row back into its own form."""


class Binder:
    """Tells codecs what is wanted of each schema. This one wants every field, and runs no rules."""

    runs_rules = False
    checks_schemas = False
    """Whether a rule has `conforms: registry`."""
    chooses_by_name = False
    """Whether `bind_schemaless` looks at the names."""

    def __init__(
        self,
        options: RecordOptions,
        registry: Registry | None,
        types: Mapping[Path, DeclaredType] | None = None,
        schema_header: str = VALUE_HEADER,
    ) -> None:
        """`schema_header` may hold the schema's id; keys have another than values."""
        self.options, self.registry, self.schema_header = options, registry, schema_header
        self.subjects = Subjects(registry, options) if registry else None
        self.placeholder = Placeholder(options.unavailable_placeholder)
        self.context = Context()
        """A codec sets `has_unreadable` here when it decodes an `UnreadableValue`."""
        self._types = types or {}
        self.declares_types = bool(types)
        self._shared: dict[object, Any] = {}

    def shared(self, make: Callable[["Binder"], T]) -> T:
        """Returns one object for all the codecs that use this binder."""
        if make not in self._shared:
            self._shared[make] = make(self)
        made: T = self._shared[make]
        return made

    def bind(
        self, root: SchemaType, schema: ExtensibleSchema, result_fields: ResultFields | None, topic: str | None = None
    ) -> Binding:
        """May add fields to the schema. `result_fields` writes its dialect; None if the output has no schema.

        `topic` chooses the rule set if the schema's name does not.
        """
        if not isinstance(root, RecordType):
            return Binding(RecordForm.ROW, EVERYTHING)
        form = form_of_schema(root, self.options.envelope)
        binding = Binding(form, EVERYTHING, row := row_of(root, form))
        if row:
            binding.shape = RecordShape(row)
            binding.shape.declare(self._types)
        return binding

    def bind_schemaless(self, form: RecordForm, *names: str | None) -> Binding:
        """`names` are those of the record's type, table and topic, as far as they are known."""
        return Binding(form, EVERYTHING, declared_record(self._types))


class Encoder(Protocol):
    """Writes a decoded record back. `topic` is where it goes; with None, no schema is registered for it."""

    def encode(self, record: "Decoded", row: Row, outcome: Outcome, details: Sequence[str], topic: str | None) -> bytes:
        """With the places that the rules wrote in `row`, and the result. Raises BadRecordError or OutageError."""

    def pass_through(self, record: "Decoded", topic: str | None) -> bytes:
        """For a record on which no rules ran."""


@runtime_checkable
class KeyEncoder(Protocol):
    """The encoder of a binary format, which can also write a key back under its own schema."""

    def rewrite(self, record: "Decoded", data: bytes, places: Iterable[Place]) -> bytes:
        """Returns `data`, from which the record was decoded, with what its document now has at these places."""


class WireFormat(NamedTuple):
    """How the records that share an encoder lie in their bytes."""

    syntax: Literal["json", "connect", "avro", "row"]
    root: SchemaType
    results: ResultEncoder | None
    """None if no rule set applies."""
    opening: bytes | None = None
    """What each of them starts with, if they have a schema."""
    head: bytes = b""
    """What the output has in place of that."""


@runtime_checkable
class DescribedEncoder(Protocol):
    """An encoder whose work the native engine can take over."""

    def wire_format(self, record: "Decoded", topic: str | None) -> WireFormat | None:
        """None if other records that look like this one may have another encoder. Raises as `encode` does."""


class Decoded(msgspec.Struct):
    """A msgspec struct, because one is made for every record and they are the quickest to make."""

    binding: Binding
    document: Value
    """The projected fields, as logical values."""
    encoder: Encoder
    source: Any
    """Whatever the encoder needs to copy the rest of the record unchanged."""
    may_lack_values: bool = True
    """False if the record surely holds no unavailable-value placeholder."""
    json_schema: "Callable[[], JsonSchema] | None" = None
    """Returns the one that it was framed with, if the binder `checks_schemas`. Raises EvaluationError."""


class Codec(ABC):
    derived: DerivedSchema | None = None
    """The output's schema, if the codec writes one with an id."""

    @abstractmethod
    def __init__(self, binder: Binder, schema: StoredSchema) -> None:
        """Raises SetupError if the schema is invalid or the rules do not fit it. Makes no request."""

    @abstractmethod
    def decode(self, data: bytes, start: int, message: Message) -> Decoded:
        """`start` is the position after the schema id. Raises BadRecordError or SetupError."""

    def derived_schemas(self) -> list[DerivedSchema]:
        return [self.derived] if self.derived else []

    def take_over(self, previous: "Codec") -> None:
        """Registers its schema wherever the codec of earlier rules had. Raises OutageError or SetupError."""
        for topic in previous.derived.prefixes if previous.derived else ():
            assert self.derived
            self.derived.register(topic)

    def output_schemas(self, topic: str, source: str | None = None) -> list[tuple[str, StoredSchema]]:
        """The subjects and schemas that writing the records of the topic `source` to `topic` would register."""
        return [(self.derived.subject(topic), self.derived.schema)] if self.derived else []


class _Verbatim:
    """The encoder of a record that holds no row: its `source` is its output."""

    def encode(self, record: Decoded, *_: object) -> bytes:
        raise AssertionError("no rules run on such a record")

    def pass_through(self, record: Decoded, topic: str | None) -> bytes:
        return bytes(record.source)


_NO_ROW = Binding(RecordForm.METADATA)


def without_row(data: bytes) -> Decoded:
    """For a record that says null, and passes as a tombstone does."""
    return Decoded(_NO_ROW, None, _Verbatim(), data)


def reject_encoded_payload(schema: StoredSchema) -> None:
    if schema.has_encoded_payload:
        raise UnsupportedFormatError(
            f"the schema {record_name(schema)} has encodingRules, such as encryption of the whole payload, which "
            "are not supported; encrypt single fields instead"
        )


def unwritable(error: Exception) -> BadRecordError:
    reason = error.describe(masked=True) if isinstance(error, EvaluationError) else type(error).__name__
    return BadRecordError(f"a value that a rule wrote cannot be encoded: {reason}")
