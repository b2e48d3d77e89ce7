"""A limit on values that take no bytes: nulls, fixeds of size 0, and records of only those.

The size of the data says nothing of how many it holds, so a few bytes could otherwise fill all memory.
"""

from rulestream.codecs.schema import Binary, Logical, Plain, Record, Type
from rulestream.errors import BadRecordError
from rulestream.expr.limits import EMPTY_VALUES
from rulestream.expr.values import Kind

MOST_IN_A_RECORD = 1_000_000
_FOR_EACH_BYTE = 100


def allowed_in(data: bytes) -> int:
    return EMPTY_VALUES + _FOR_EACH_BYTE * len(data)


class EmptyValues:
    """Counts those of one record at a time."""

    def __init__(self) -> None:
        self.count = self._limit = 0
        self._is_empty: dict[Type, bool] = {}

    def is_empty(self, of: Type) -> bool:
        if isinstance(of, Logical):
            return self.is_empty(of.wire)
        if not isinstance(of, Record):
            return of.size == 0 if isinstance(of, Binary) else isinstance(of, Plain) and of.kind is Kind.NULL
        if of not in self._is_empty:
            self._is_empty[of] = False  # one that holds itself has no end, and meets the limit on nesting
            self._is_empty[of] = all(self.is_empty(member.type) for member in of.fields.values())
        return self._is_empty[of]

    def start(self, allowed: int) -> None:
        self.count, self._limit = 0, min(allowed, MOST_IN_A_RECORD)

    def add(self, count: int) -> None:
        self.count += count
        if self.count > self._limit:
            raise BadRecordError(
                f"it holds too many values that take no bytes, such as nulls in an array; the limit is "
                f"{EMPTY_VALUES:,} and {_FOR_EACH_BYTE} more for each byte, up to {MOST_IN_A_RECORD:,}"
            )
