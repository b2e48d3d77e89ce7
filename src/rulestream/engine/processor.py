"""One pipeline's work on a record: decode, run the rules, encode."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any

from rulestream.engine.options import Options
from rulestream.engine.records import NO_MESSAGE, Message, Processed
from rulestream.errors import BadRecordError
from rulestream.formats.registry import Registry
from rulestream.language.values import Row
from rulestream.rules.ruleset import RuleSet


class Processor:
    """Not for use by two threads at once."""

    def __init__(
        self,
        rulesets: RuleSet | Mapping[str, RuleSet],
        options: Options | None = None,
        registry: Registry | None = None,
        *,
        now: datetime | None = None,
        interpreted: bool = False,
        watch: Callable[[RuleSet, Row], None] | None = None,
    ) -> None:
        """`rulesets` may map schema or table names to rule sets. `watch` is shown each row before its rules run."""

    def process(self, value: bytes, message: Message = NO_MESSAGE, output: str = "") -> Processed:
        """Annotates one value, which is not a tombstone. Avro's schema is registered under `<output>-value`.

        The output never needs the header `__value_schema_id`. Blocks only on the registry, for a schema not yet seen.
        Raises BadRecordError, OutageError (call again with the same record) or SetupError.
        """
        raise NotImplementedError

    def process_briefly(self, value: bytes, message: Message = NO_MESSAGE, output: str = "") -> Processed:
        """As `process`, with violations only: for a record whose output was too large."""
        raise NotImplementedError

    def take_over(self, previous: "Processor") -> None:
        """Prepares for every schema that `previous` has met, so that new rules are refused before they are used.

        Raises SetupError if they do not fit a schema or the registry rejects what they derive, or OutageError.
        """
        raise NotImplementedError

    def process_json(self, document: bytes) -> Processed:
        """Annotates a JSON document from a file, plain or Kafka Connect's. White space is kept, line ends too."""
        raise NotImplementedError

    def process_row(self, row: Row) -> Processed:
        """Annotates a row of true values, changing it in place, and writes it as JSON."""
        raise NotImplementedError

    def avro_file(self, schema: Any) -> Callable[[bytes, int], Iterator[Processed | BadRecordError]]:
        """For a container file's schema, as parsed JSON: a function from a block's bytes and count to JSON documents.

        It gives one item for each record. Once one cannot be read, the rest of its block are errors too.
        """
        raise NotImplementedError
