"""Parquet files, a batch of rows at a time.

pyarrow's own conversion to Python rejects a whole batch for one time that Python cannot hold, and gives a 32-bit
float digits that it never had. So values are converted here, a column at a time.
"""

import struct
from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import islice
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from rulestream.errors import SetupError
from rulestream.expr.times import EPOCH
from rulestream.expr.values import UnreadableValue, Value, from_float, from_python, to_json, to_text
from rulestream.io.items import Item, ParquetRow, Unreadable

_BATCH_ROWS = 2048
_BATCH_SIZE = 1 << 22
_BUFFER_SIZE = 1 << 16
_NANOSECONDS = {"days": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_DAMAGE = (pa.ArrowException, OSError, UnicodeDecodeError)


def parquet_rows(name: str, file: BinaryIO, advance: Callable[[int], None]) -> Iterator[Item]:
    """`advance` is called with the size of each row group that is done. Damage spoils only the rest of its group."""
    parquet, number = _open(name, file), 1
    intervals = [each.path for each in parquet.schema if each.converted_type == "INTERVAL" and each.path == each.name]
    for index in range(parquet.num_row_groups):
        group = parquet.metadata.row_group(index)
        end = number + group.num_rows
        size = min(_BATCH_ROWS, _BATCH_SIZE * group.num_rows // max(group.total_byte_size, 1))
        problem = "is damaged or encrypted"
        try:
            for batch in parquet.iter_batches(max(size, 1), [index], use_threads=False):
                for row in _rows(batch, intervals):
                    yield number, row
                    number += 1
        except _DAMAGE as error:
            if isinstance(error, UnicodeDecodeError):
                problem = "has text that is not UTF-8"
        if number < end:
            reason = f"row group {index + 1} {problem}; {end - number:,} of its records were not read"
            yield number, Unreadable(reason, count=end - number)
        number = end
        advance(sum(group.column(each).total_compressed_size for each in range(group.num_columns)))


def _open(name: str, file: BinaryIO) -> Any:
    try:
        parquet = pq.ParquetFile(
            file,
            buffer_size=_BUFFER_SIZE,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # in nanoseconds, Spark's 9999-12-31 would wrap around
        )
        _reject_repeated_names(name, pa.struct(parquet.schema_arrow))
    except _DAMAGE:
        raise SetupError(f"{name}: this Parquet file is damaged or cut short: its footer cannot be read") from None
    return parquet


def _reject_repeated_names(name: str, of: Any) -> None:
    fields = [of.field(index) for index in range(of.num_fields)]
    for field in fields:
        if pa.types.is_struct(of) and len(of.get_all_field_indices(field.name)) > 1:
            raise SetupError(f"{name}: two columns are named {field.name!r}; rename one")
        _reject_repeated_names(name, field.type)


def _rows(batch: Any, intervals: list[str]) -> Iterator[ParquetRow]:
    """pyarrow has no type for the columns in `intervals`, and gives their bytes."""
    records, for_rules = batch.to_struct_array(), _Conversion(keeps_nanoseconds=False)
    rows = for_rules.values(records)
    written = _Conversion(keeps_nanoseconds=True).values(records) if for_rules.met_nanoseconds else rows
    for name in intervals:
        for row, as_written in zip(rows, written, strict=True):
            row[name] = as_written[name] = row[name] and _interval(row[name])
    return map(ParquetRow, rows, written)


def _interval(data: bytes) -> Value:
    months, days, milliseconds = struct.unpack("<3I", data)
    rest = timedelta(milliseconds=milliseconds)
    if months or days >= timedelta.max.days - rest.days:
        return UnreadableValue(f"P{months}M{days}D{to_text(rest)[1:]}", "is not a duration that rules can work with")
    return timedelta(days) + rest


class _Conversion:
    def __init__(self, *, keeps_nanoseconds: bool) -> None:
        """With `keeps_nanoseconds`, a time that has some becomes its text."""
        self._keeps_nanoseconds = keeps_nanoseconds
        self.met_nanoseconds = False

    def values(self, array: Any) -> list[Value]:
        of = array.type
        if isinstance(of, pa.BaseExtensionType):
            is_scalar = of.extension_name in ("arrow.uuid", "arrow.bool8")
            return list(map(from_python, array.to_pylist())) if is_scalar else self.values(array.storage)
        if pa.types.is_dictionary(of):
            return self.values(array.dictionary_decode())
        if pa.types.is_struct(of):
            names, members = [field.name for field in of], zip(*map(self.values, array.flatten()), strict=True)
            rows = zip(members, array.is_valid().to_pylist(), strict=True)
            return [dict(zip(names, row, strict=True)) if is_valid else None for row, is_valid in rows]
        if pa.types.is_map(of):
            entries = array.cast(pa.list_(pa.struct([of.key_field, of.item_field])))
            return [None if each is None else _as_object(each) for each in self.values(entries)]
        if pa.types.is_nested(of):
            items = iter(self.values(array.flatten()))
            return [None if size is None else list(islice(items, size)) for size in array.value_lengths().to_pylist()]
        if pa.types.is_floating(of):
            # Arrow's text has the fewest digits that read back as the same float of that width.
            numbers = array if of.bit_width == 64 else array.cast(pa.float32()).cast(pa.string())
            return [None if each is None else from_float(float(each)) for each in numbers.to_pylist()]
        if pa.types.is_temporal(of):
            return self._times(array)
        return list(array.to_pylist())

    def _times(self, array: Any) -> list[Value]:
        of = array.type
        kind = str(of).partition("[")[0].rstrip("3264")
        step = _NANOSECONDS[getattr(of, "unit", "days" if of.bit_width == 32 else "ms")]
        counts = array.view(pa.int32() if of.bit_width == 32 else pa.int64()).to_pylist()
        return [None if count is None else self._time(kind, count, step) for count in counts]

    def _time(self, kind: str, count: int, step: int) -> Value:
        try:
            value = _TIMES[kind](timedelta(microseconds=count * step // 1000))
        except OverflowError:
            return UnreadableValue(str(count), f"is not a {kind} that rules can work with")
        if step > 1 or not count % 1000:
            return value
        self.met_nanoseconds = True
        if not self._keeps_nanoseconds:
            return value
        if kind == "duration":
            return f"{'-' if count < 0 else ''}PT{abs(count) // 10**9}.{abs(count) % 10**9:09}S"
        seconds = to_text(value.replace(microsecond=0)).removesuffix("Z")
        return f"{seconds}.{count % 10**9:09}{'Z' if kind == 'timestamp' else ''}"


_TIMES: dict[str, Callable[[timedelta], Value]] = {
    "timestamp": lambda span: EPOCH + span,
    "date": lambda span: (EPOCH + span).date(),
    "time": lambda span: span if span.days else (EPOCH + span).time(),
    "duration": lambda span: span,
}


def _as_object(entries: list[dict[str, Value]]) -> Value:
    pairs = [list(entry.values()) for entry in entries]
    members = {to_text(key): value for key, value in pairs}
    return members if len(members) == len(pairs) else UnreadableValue(to_json(pairs), "is a map with a repeated key")
