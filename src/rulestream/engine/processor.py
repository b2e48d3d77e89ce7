"""One pipeline's work on a record: decode, run the rules, encode."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import cached_property
from typing import Any

from rulestream.engine.avro_routes import AvroFileRoute, AvroRoute
from rulestream.engine.intake import Intake
from rulestream.engine.json_routes import ConnectRoute, PlainRoute
from rulestream.engine.options import Options
from rulestream.engine.pipeline import Pipeline
from rulestream.engine.records import NO_MESSAGE, Message, Processed
from rulestream.errors import BadRecordError, SetupError
from rulestream.formats.json import exact
from rulestream.formats.registry import Registry, SchemaRefusedError, StoredSchema
from rulestream.language.shapes import Shape
from rulestream.language.values import Row, Value
from rulestream.rules.ruleset import RuleSet


class Processor(Intake[Processed]):
    """`process` annotates a value. Not for use by two threads at once.

    Avro's derived schema is registered under `<output>-value`, and its id is always written as a prefix.
    """

    def __init__(
        self,
        rulesets: RuleSet | Mapping[str, RuleSet],
        options: Options | None = None,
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
        self._pipeline = Pipeline(rulesets, options or Options(), registry, now, interpreted, watch, on_schema)
        self._plain_route = PlainRoute(self._pipeline)
        super().__init__(self._pipeline.options, registry, self._plain_route.annotate)

    def process_briefly(self, value: bytes, message: Message = NO_MESSAGE, output: str = "") -> Processed:
        """As `process`, with violations only: for a record whose output was too large."""
        return self._brief.process(value, message, output)

    def take_over(self, previous: "Processor") -> None:
        """Prepares for every schema that `previous` has met, so that new rules are refused before they are used.

        Raises SetupError if they do not fit a schema or the registry rejects what they derive, or OutageError.
        """
        for text in previous._connect.prepared:
            self._connect.prepare(text, exact.parse(text, self._nesting)[0])
        routes = {frame: route for frame, route in previous._framed.items() if isinstance(route, AvroRoute)}
        successors = {frame: self._avro_route(route.stored) for frame, route in routes.items()}
        try:
            for frame, route in routes.items():
                for output in route.prefixes:
                    successors[frame].register(output)
        except SchemaRefusedError as refusal:
            raise SetupError(str(refusal)) from None
        self._framed.update(successors)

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

    def _connect_route(self, schema: Value) -> ConnectRoute:
        return ConnectRoute(schema, self._pipeline, self._plain_route)

    def _avro_route(self, schema: StoredSchema) -> AvroRoute:
        return AvroRoute(schema, self._pipeline)
