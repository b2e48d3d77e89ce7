"""The records in a container file's block."""

from collections.abc import Iterator

from rulestream.codecs.avro.binary import branch_of, wrong_length
from rulestream.codecs.avro.readers import EmptyValues, allowed_in, reader
from rulestream.codecs.avro.schema import AvroSchema
from rulestream.codecs.projection import EVERYTHING
from rulestream.codecs.types import UnionType
from rulestream.errors import BadRecordError
from rulestream.expr.context import Context
from rulestream.expr.values import Value


class BlockReader:
    """Reads records whole, as the schema's types are when it is made. Sets `context.has_unreadable`."""

    def __init__(self, schema: AvroSchema, context: Context, nesting: int) -> None:
        self._is_union = isinstance(schema.root, UnionType)
        self._empties = EmptyValues()
        self._readers = [reader(root, EVERYTHING, context, nesting, self._empties) for root in schema.alternatives]

    def records(self, block: bytes, count: int) -> Iterator[tuple[int, Value] | BadRecordError]:
        """Each with the number of its alternative. Once one cannot be read, the rest are errors too."""
        position, empties, allowed = 0, self._empties, allowed_in(block)
        for number in range(1, count + 1):
            empties.start(allowed)
            try:
                index, start = branch_of(block, position, len(self._readers)) if self._is_union else (0, position)
                record, position = self._readers[index](block, start, [])
                if position > len(block) or (number == count and position < len(block)):
                    raise wrong_length(block, position)
            except BadRecordError as error:
                yield error
                for _ in range(count - number):
                    yield BadRecordError("it follows an unreadable record in its block")
                return
            allowed -= empties.count
            yield index, record
