"""Generates a Python function that decodes the datums of one schema.

The function builds only the projected values, skips the rest, and records a slot wherever the output may differ.
Names from the schema reach the source only through `repr`.
"""

import itertools
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from rulestream.codecs.avro import binary, splicing
from rulestream.codecs.avro.binary import NULL, writer
from rulestream.codecs.avro.splicing import Slot
from rulestream.codecs.logical.conversions import CheckedText
from rulestream.codecs.projection import EVERYTHING, NOTHING, Projection
from rulestream.codecs.types import (
    ArrayType,
    BytesType,
    EnumType,
    FloatType,
    IntegerType,
    LogicalType,
    MadeNullable,
    MapType,
    RecordType,
    SchemaType,
    SimpleType,
    UnionType,
    from_single,
)
from rulestream.errors import BadRecordError
from rulestream.expr.context import Context
from rulestream.expr.limits import EMPTY_VALUES
from rulestream.expr.values import Kind, UnreadableValue, Value, from_float

MOST_IN_A_RECORD = 1_000_000
_FOR_EACH_BYTE = 100


def allowed_in(data: bytes) -> int:
    return EMPTY_VALUES + _FOR_EACH_BYTE * len(data)


class EmptyValues:
    """Counts a record's values that take no bytes: nulls, fixeds of size 0, and records of only those.

    The size of the data says nothing of how many it holds, so a few bytes could otherwise fill all memory.
    """

    def __init__(self) -> None:
        self.count = self._limit = 0
        self._is_empty: dict[SchemaType, bool] = {}

    def is_empty(self, of: SchemaType) -> bool:
        if isinstance(of, LogicalType):
            return self.is_empty(of.physical)
        if isinstance(of, MadeNullable):
            return self.is_empty(of.branches[0])
        if not isinstance(of, RecordType):
            return of.size == 0 if isinstance(of, BytesType) else isinstance(of, SimpleType) and of.kind is Kind.NULL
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


Read: TypeAlias = Callable[[bytes, int, list[Slot]], tuple[Value, int]]
"""From the data and the datum's start to its value and its end, which may lie past the data. Fills the list."""

_DEEPEST_INDENT = 14  # Python allows 20 nested blocks
_FLOATS = {32: (struct.Struct("<f").unpack_from, from_single), 64: (struct.Struct("<d").unpack_from, from_float)}


def reader(
    root: SchemaType, projection: Projection, context: Context, nesting: int, empties: EmptyValues | None = None
) -> Read:
    """The function raises BadRecordError, and sets `context.has_unreadable` when it returns an `UnreadableValue`.

    A caller whose data holds several datums passes `empties`, and starts it for each.
    """
    source = _Source(nesting, empties or EmptyValues())
    names = {**vars(binary), **vars(splicing), "UnreadableValue": UnreadableValue, "context": context}
    code = compile(source.of(root, projection), "<avro reader>", "exec")
    exec(code, names := names | source.constants)
    read: Read = names["read"]
    if empties or not source.has_empties:
        return read

    def read_within_limit(data: bytes, position: int, slots: list[Slot]) -> tuple[Value, int]:
        source.empties.start(allowed_in(data))
        return read(data, position, slots)

    return read_within_limit


class _Source:
    """Each method writes the lines that read a value at `pos` into `target`, or step over it if that is None."""

    def __init__(self, nesting: int, empties: EmptyValues) -> None:
        self.constants: dict[str, Any] = {}
        self.empties, self.has_empties = empties, False
        self._nesting = nesting
        self._lines: list[str] = []
        self._indent = self._depth = 0
        self._numbers = itertools.count(1)
        self._inlined: set[tuple[SchemaType, Projection, bool]] = set()
        self._functions: dict[tuple[SchemaType, Projection, bool], str] = {}
        self._pending: list[tuple[SchemaType, Projection, bool]] = []

    def of(self, root: SchemaType, projection: Projection) -> str:
        with self._block("def read(data, pos, slots, depth=0):"):
            with self._block("try:"):
                self._value(root, projection, "value")
            self._add("except DECODE_ERRORS as error:", "    raise unreadable(error) from None", "return value, pos")
        while self._pending:
            of, projection, is_kept = key = self._pending.pop()
            with self._block(f"def {self._functions[key]}(data, pos, slots, depth):"):
                complaint = f"records lie more than {self._nesting} deep (limits.nesting)"
                self._add(f"if depth >= {self._nesting}:", f"    raise BadRecordError({complaint!r})", "value = None")
                self._container(of, projection, "value" if is_kept else None)
                self._add("return value, pos")
        return "\n".join(self._lines)

    def _value(self, of: SchemaType, projection: Projection, target: str | None) -> None:
        if isinstance(of, MadeNullable):
            branch = binary.write_long(of.members.index(of.branches[0]))
            self._insertion("NOWHERE", "", lambda _: branch)
            self._value(of.branches[0], projection, target)
        elif isinstance(of, UnionType):
            self._union(of, projection, target)
        elif isinstance(of, LogicalType):
            self._logical(of, target)
        elif not isinstance(of, RecordType | ArrayType | MapType):
            self._scalar(of, target)
        elif (key := (of, projection, target is not None)) not in self._inlined and self._indent < _DEEPEST_INDENT:
            self._inlined.add(key)
            self._container(of, projection, target)
        else:  # a type that is used again, or holds itself
            if key not in self._functions:
                self._functions[key] = self._name("read")
                self._pending.append(key)
            self._add(f"{target or '_'}, pos = {self._functions[key]}(data, pos, slots, depth + {self._depth})")

    def _container(self, of: SchemaType, projection: Projection, target: str | None) -> None:
        holder = self._name("held") if target else "NOWHERE"
        if target:
            self._add(f"{target} = {holder} = {'[]' if isinstance(of, ArrayType) else '{}'}")
        self._depth += 1
        if isinstance(of, RecordType):
            self._record(of, projection, holder)
        elif isinstance(of, ArrayType):
            self._array(of, projection, holder if target else None)
        elif isinstance(of, MapType):
            self._map(of, projection, holder if target else None)
        self._depth -= 1

    def _record(self, record: RecordType, projection: Projection, holder: str) -> None:
        if empty := sum(self.empties.is_empty(member.type) for member in record.fields.values()):
            self._count_empties(str(empty))
        for name, member in record.fields.items():
            beneath = projection.field(name)
            target = f"{holder}[{name!r}]" if beneath else None
            if name in record.dropped:
                start, mark = self._start(), self._mark()
                self._value(member.type, beneath, target)
                self._add(f"slots[{mark}:] = [({start}, pos, NOWHERE, None, NEW, {self._constant(_nothing)})]")
            else:
                self._member(member.type, beneath, target, (holder, repr(name)))
        for name, member in record.added.items():
            self._insertion(holder, name, writer(member.type))
        for name in projection.written_names():
            if not record.member(name):
                self._insertion(holder, name, splicing.rejecting_writer(name, record.name))
        if nulls := NULL * len(record.result):
            self._insertion(holder, splicing.RESULT, lambda encoded: encoded or nulls)

    def _array(self, array: ArrayType, projection: Projection, holder: str | None) -> None:
        with self._each_item(are_empty=self.empties.is_empty(array.items)):
            item = self._name("item") if holder else None
            self._member(array.items, projection.element(), item, (holder, f"len({holder})"))
            if holder:
                self._add(f"{holder}.append({item})")

    def _map(self, of: MapType, projection: Projection, holder: str | None) -> None:
        key = self._name("key") if holder else None
        target = f"{holder}[{key}]" if holder else None
        names = projection.written_names()
        with self._each_item():
            self._sized(key, ".decode()")
            for name in names:
                with self._block(f"if {key} == {name!r}:"):
                    self._member(of.values, projection.field(name) | EVERYTHING, target, (holder, key))
                    self._add("continue")
            self._member(of.values, projection.entry() if holder else NOTHING, target, (holder, key))
        for name in names:
            with self._block(f"if {name!r} not in {holder}:"):
                self._insertion(holder, name, splicing.entry_writer(name, writer(of.values)), "pos - 1")

    def _member(
        self, of: SchemaType, projection: Projection, target: str | None, place: tuple[str | None, str | None]
    ) -> None:
        """A value within a container. It gets a slot if rules may write it, or may create it by writing into it."""
        if not (projection.is_written or (projection.writes and of.nullable)):
            self._value(of, projection, target)
            return
        start = self._start()
        has_slots = projection.is_written and any(
            isinstance(each, RecordType | ArrayType | MapType | MadeNullable) for each in (of, *of.branches)
        )
        mark = self._mark() if has_slots else None
        self._value(of, projection, target)
        slot = f"({start}, pos, {place[0]}, {place[1]}, {target}, {self._constant(writer(of))})"
        if has_slots:
            self._add(f"enclose(data, slots, {mark}, {slot})")
        elif projection.is_written:
            self._add(f"slots.append({slot})")
        else:
            self._add(f"if {target} is None:", f"    slots.append({slot})")

    def _union(self, union: UnionType, projection: Projection, target: str | None) -> None:
        if len(union.members) <= 64:
            self._add("branch = data[pos]", "pos += 1")
        else:
            self._add("branch, pos = read_size(data, pos)", "branch *= 2")
        for index, member in enumerate(union.members):
            with self._block(f"{'elif' if index else 'if'} branch == {index * 2}:"):
                self._value(member, projection, target)
        with self._block("else:" if union.members else "if True:"):
            self._add("raise ValueError('a union has no such branch')")

    def _logical(self, of: LogicalType, target: str | None) -> None:
        if not target or isinstance(of.conversion, CheckedText):
            self._value(of.physical, NOTHING, target)
        else:
            self._value(of.physical, EVERYTHING, "physical")
            self._converted(target, f"{self._constant(of.conversion.decode)}(physical)")

    def _scalar(self, of: SchemaType, target: str | None) -> None:
        match of:
            case IntegerType() | EnumType() if not target:
                self._add("while data[pos] > 127:", "    pos += 1", "pos += 1")
            case IntegerType():
                self._number("ONE_BYTE", "read_long")
                self._add(f"{target} = number")
            case EnumType(symbols=symbols):
                self._number("ONE_BYTE_SIZES", "read_size")
                self._add(f"{target} = {self._constant(symbols)}[number]")
            case FloatType(bits=bits):
                if target:
                    unpack, convert = map(self._constant, _FLOATS[bits])
                    self._converted(target, f"{convert}({unpack}(data, pos)[0])")
                self._add(f"pos += {bits // 8}")
            case BytesType(size=int(size)):
                self._add(f"{target} = data[pos:(pos := pos + {size})]" if target else f"pos += {size}")
            case _ if of.kind in (Kind.BYTES, Kind.TEXT):
                self._sized(target, ".decode()" if of.kind is Kind.TEXT else "")
            case _ if of.kind is Kind.BOOLEAN:
                if target:
                    self._add(f"{target} = (False, True)[data[pos]]")
                self._add("pos += 1")
            case _:
                self._add(f"{target} = None" if target else "pass")

    def _number(self, table: str, function: str) -> None:
        self._add(f"number = {table}[data[pos]]", "if number is None:", f"    number, pos = {function}(data, pos)")
        self._add("else:", "    pos += 1")

    def _sized(self, target: str | None, conversion: str) -> None:
        self._number("ONE_BYTE_SIZES", "read_size")
        self._add(f"{target} = data[pos:(pos := pos + number)]{conversion}" if target else "pos += number")

    def _converted(self, target: str, expression: str) -> None:
        self._add(
            f"{target} = true = {expression}", "if type(true) is UnreadableValue:", "    context.has_unreadable = True"
        )

    def _count_empties(self, count: str) -> None:
        self.has_empties = True
        self._add(f"{self._constant(self.empties.add)}({count})")

    def _insertion(self, holder: str | None, key: str, write: Any, at: str = "pos") -> None:
        self._add(f"slots.append(({at}, {at}, {holder}, {key!r}, NEW, {self._constant(write)}))")

    @contextmanager
    def _each_item(self, are_empty: bool = False) -> Iterator[None]:
        with self._block("while data[pos]:"):
            header = self._start()
            self._number("ONE_BYTE_SIZES", "read_count")
            if are_empty:
                self._count_empties("number")
            with self._block("for _ in range(number):"):
                yield
            self._add(f"if data[{header}] & 1:", f"    resize(data, slots, {header}, pos)")
        self._add("pos += 1")

    @contextmanager
    def _block(self, opening: str) -> Iterator[None]:
        self._add(opening)
        self._indent += 1
        length = len(self._lines)
        yield
        if len(self._lines) == length:
            self._add("pass")
        self._indent -= 1

    def _start(self) -> str:
        self._add(f"{(name := self._name('start'))} = pos")
        return name

    def _mark(self) -> str:
        self._add(f"{(name := self._name('mark'))} = len(slots)")
        return name

    def _add(self, *lines: str) -> None:
        self._lines += ("    " * self._indent + line for line in lines)

    def _name(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def _constant(self, value: Any) -> str:
        self.constants[name := self._name("constant")] = value
        return name


def _nothing(_: Value) -> bytes:
    return b""
