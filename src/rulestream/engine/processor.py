"""One pipeline's work on a record: decode, run the rules, encode."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any

from rulestream.codecs.framing import PREFIX_SIZE, VALUE_HEADER, frame_of
from rulestream.codecs.json import exact
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry, SchemaRejectedError, StoredSchema
from rulestream.engine.avro_routes import AvroFileRoute, AvroRoute
from rulestream.engine.intake import Intake
from rulestream.engine.json_routes import ConnectRoute, PlainRoute
from rulestream.engine.pipeline import Pipeline
from rulestream.engine.protobuf_routes import ProtobufRoute
from rulestream.engine.records import NO_MESSAGE, Message, Processed
from rulestream.engine.unchanged_schemas import UnchangedSchemas
from rulestream.errors import BadRecordError, SetupError
from rulestream.expr.types import Shape
from rulestream.expr.values import Row, Value
from rulestream.rules.ruleset import RuleSet


class Processor(Intake[Processed]):
    """`process` annotates a value. Not for use by two threads at once.

    Avro's derived schema is registered under the output's subject, and its id is always written as a prefix.
    """

    def __init__(
        self,
        rulesets: RuleSet | Mapping[str, RuleSet],
        options: RecordOptions | None = None,
        registry: Registry | None = None,
        *,
        now: datetime | None = None,
        interpreted: bool = False,
        watch: Callable[[RuleSet, Row], None] | None = None,
        on_schema: Callable[[RuleSet, Shape, str], None] | None = None,
    ) -> None:
        """`rulesets` may map schema or table names to rule sets.

        `watch` is shown each row before its rules run, and `on_schema` each new schema's shape and name.
        """
        self._pipeline = Pipeline(rulesets, options or RecordOptions(), registry, now, interpreted, watch, on_schema)
        self._plain_route = PlainRoute(self._pipeline)
        super().__init__(self._pipeline.options, registry, self._plain_route.annotate)
        self.unchanged_schemas = UnchangedSchemas(self._pipeline.subjects, self._pipeline.options) if registry else None
        self._redirected: dict[tuple[bytes, str], bytes] = {}

    def process_briefly(self, value: bytes, message: Message = NO_MESSAGE, output: str = "") -> Processed:
        """As `process`, with violations only: for a record whose output was too large."""
        return self._brief.process(value, message, output)

    def redirect(self, value: bytes, output: str, topic: str) -> bytes:
        """Makes what `process` gave for `output` fit for another topic, whose subject may give it another id."""
        if value[0]:
            return value
        old = value[:PREFIX_SIZE]
        if (new := self._redirected.get((old, topic))) is None:
            route = next(route for route in self._avro_routes().values() if route.prefixes.get(output) == old)
            new = old
            with self._pipeline.subjects.for_sinks_only():
                new = route.register(topic)
            self._redirected[old, topic] = new
        return value if new == old else new + value[PREFIX_SIZE:]

    def register_dead_letter(self, message: Message, value: bytes | None, topic: str) -> None:
        """Gives the dead-letter topic subjects for the record's key and value, if the registry allows."""
        if self.unchanged_schemas:
            frame = b""
            with suppress(BadRecordError):
                frame = frame_of(value or b"", message.headers(), VALUE_HEADER)[0]
            is_known = self.knows(message.topic(), frame)
            self.unchanged_schemas.register_dead_letter(message, topic, frame if is_known else None)

    def planned_schemas(self, schema: StoredSchema, output: str) -> list[tuple[str, StoredSchema]]:
        """The subjects and schemas that values of `schema` need in `output`. Registers nothing. Raises SetupError."""
        subject = self._pipeline.subjects.of_value(output, schema)
        if schema.type == "AVRO":
            return [(subject, self._avro_route(schema).derived)]
        return [(schema.context + subject, schema)] if schema.type == "PROTOBUF" else []

    def take_over(self, previous: "Processor") -> None:
        """Prepares for every schema that `previous` has met, so that new rules are refused before they are used.

        Raises SetupError if they do not fit a schema or the registry rejects what they derive, or OutageError.
        """
        for text in previous._connect.prepared:
            self._connect.prepare(text, exact.parse(text, self._nesting)[0])
        routes = previous._avro_routes()
        successors = {stored: self._avro_route(stored) for stored in {route.stored for route in routes.values()}}
        try:
            for route in dict.fromkeys(routes.values()):
                for output in route.prefixes:
                    successors[route.stored].register(output)
        except SchemaRejectedError as refusal:
            raise SetupError(str(refusal)) from None
        self._routes.update(successors)
        self._framed.update({frame: successors[route.stored] for frame, route in routes.items()})

    def process_json(self, document: bytes) -> Processed:
        """Annotates a JSON document from a file, plain or Kafka Connect's. `null` passes, as a tombstone does."""
        if len(document) > self._largest:
            raise self._too_large(document)
        if document.strip() == b"null":
            return self._pipeline.unchecked(b"null", None, None)
        return self._json(document, NO_MESSAGE)

    def process_row(self, row: Row) -> Processed:
        """Annotates a row of true values, changing it in place, and writes it as JSON."""
        return self._plain_route.spell(row, NO_MESSAGE)

    def avro_file(self, schema: Any) -> Callable[[bytes, int], Iterator[Processed | BadRecordError]]:
        """For a container file's schema, as parsed JSON: a function from a block's bytes and count to JSON documents.

        It gives one item for each record. Once one cannot be read, the rest of its block are errors too.
        """
        return AvroFileRoute(schema, self._pipeline)

    @cached_property
    def _brief(self) -> "Processor":
        pipeline = self._pipeline
        if pipeline.options.results != "all":
            return self
        options = pipeline.options.model_copy(update={"results": "violations"})
        return Processor(
            pipeline.rulesets, options, pipeline.registry, now=pipeline.now, interpreted=pipeline.interpreted
        )

    def _avro_routes(self) -> dict[tuple[str | None, bytes], AvroRoute]:
        return {frame: route for frame, route in self._framed.items() if isinstance(route, AvroRoute)}

    def _protobuf_route(self, schema: StoredSchema) -> ProtobufRoute:
        return ProtobufRoute(schema, self._pipeline)

    def _connect_route(self, schema: Value) -> ConnectRoute:
        return ConnectRoute(schema, self._pipeline, self._plain_route)

    def _avro_route(self, schema: StoredSchema) -> AvroRoute:
        return AvroRoute(schema, self._pipeline)
