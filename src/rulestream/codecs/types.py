"""The types of a schema in any dialect: which values each can hold, and how a record grows by what rules write."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Protocol

from rulestream.codecs.logical import declared_conversion
from rulestream.codecs.logical.conversions import Conversion, wrong_kind
from rulestream.errors import SetupError
from rulestream.expr.numbers import whole
from rulestream.expr.paths import DESCENT, EACH, MEMBERS, Path, Wildcard, format_field
from rulestream.expr.types import DeclaredType, FieldType
from rulestream.expr.values import KINDS, EvaluationError, Kind, UnreadableValue, Value, from_float, readable

_DOUBLE = DeclaredType("double")
_SINGLE = struct.Struct("<f")


class SchemaType:
    """By itself, a place about which the schema says nothing."""

    source: Any = None
    """The schema's own JSON for this type, from which a derived schema takes docs, defaults and parameters."""

    @property
    def kind(self) -> Kind | None:
        return None

    @property
    def nullable(self) -> bool:
        return True

    @property
    def branches(self) -> "list[SchemaType]":
        """What a value other than null may be."""
        return [self]

    def fit(self, value: Value) -> Value:
        return value


ANYTHING = SchemaType()


@dataclass(eq=False)
class SimpleType(SchemaType):
    """Null, a boolean or text; and the base of every type with one kind of value."""

    holds: Kind

    @property
    def kind(self) -> Kind:
        return self.holds

    @property
    def nullable(self) -> bool:
        return self.holds is Kind.NULL

    def fit(self, value: Value) -> Value:
        if KINDS.get(type(value)) is not self.holds:
            raise wrong_kind(readable(value), self.holds)
        return self._narrow(value)

    def _narrow(self, value: Value) -> Value:
        return value


@dataclass(eq=False, kw_only=True)
class IntegerType(SimpleType):
    holds: Kind = Kind.NUMBER
    bits: int
    is_signed: bool = True

    def _narrow(self, value: Value) -> Value:
        least = -(1 << self.bits - 1) if self.is_signed else 0
        if not least <= value < least + (1 << self.bits):
            field = "a field" if self.is_signed else "an unsigned field"
            raise EvaluationError(f"{{}} does not fit {field} of {self.bits} bits", value)
        return whole(value)


@dataclass(eq=False, kw_only=True)
class FloatType(SimpleType):
    holds: Kind = Kind.NUMBER
    bits: int

    def _narrow(self, value: Value) -> Value:
        nearest = _DOUBLE.fit(value)
        if self.bits == 64:
            return nearest
        try:
            return readable(from_single(_SINGLE.unpack(_SINGLE.pack(nearest))[0]))
        except OverflowError:
            raise EvaluationError("{} does not fit a float field", value) from None


@dataclass(eq=False, kw_only=True)
class BytesType(SimpleType):
    holds: Kind = Kind.BYTES
    name: str = ""
    size: int | None = None

    def _narrow(self, value: Value) -> Value:
        if self.size not in (None, len(value)):
            raise EvaluationError(f"{{}} does not fit a field of exactly {self.size} bytes", value)
        return value


@dataclass(eq=False, kw_only=True)
class EnumType(SimpleType):
    holds: Kind = Kind.TEXT
    name: str
    symbols: list[str]

    def _narrow(self, value: Value) -> Value:
        if value not in self.symbols:
            raise EvaluationError(f"{{}} is not a symbol of {self.name}", value)
        return value


@dataclass(eq=False, kw_only=True)
class ArrayType(SimpleType):
    holds: Kind = Kind.LIST
    items: SchemaType

    def _narrow(self, value: Value) -> Value:
        return [self.items.fit(item) for item in value]


@dataclass(eq=False, kw_only=True)
class PairType(SimpleType):
    """An entry of a Kafka Connect map whose keys are not text."""

    holds: Kind = Kind.LIST
    parts: tuple[SchemaType, SchemaType]

    def _narrow(self, value: Value) -> Value:
        if len(value) != 2:
            raise EvaluationError("{} is not a key and a value", value)
        return [part.fit(item) for part, item in zip(self.parts, value, strict=True)]


@dataclass(eq=False, kw_only=True)
class MapType(SimpleType):
    holds: Kind = Kind.OBJECT
    values: SchemaType

    def _narrow(self, value: Value) -> Value:
        return {key: self.values.fit(member) for key, member in value.items()}


@dataclass(eq=False)
class SchemaField:
    type: SchemaType
    source: Any = None


@dataclass(eq=False, kw_only=True)
class RecordType(SimpleType):
    """Written out, it has its `fields` but for the `dropped`, then the `added`, then the `result`."""

    holds: Kind = Kind.OBJECT
    name: str = ""
    fields: dict[str, SchemaField] = field(default_factory=dict)
    dropped: set[str] = field(default_factory=set)
    added: dict[str, SchemaField] = field(default_factory=dict)
    result: list[SchemaField] = field(default_factory=list)

    def member(self, name: str) -> SchemaField | None:
        return self.fields.get(name) or self.added.get(name)

    def data_fields(self) -> Iterator[tuple[str, SchemaField]]:
        yield from ((name, member) for name, member in self.fields.items() if name not in self.dropped)
        yield from self.added.items()

    def written_fields(self) -> list[SchemaField]:
        return [member for _, member in self.data_fields()] + self.result

    def _narrow(self, value: Value) -> Value:
        for name in value:
            if not self.member(name):
                raise EvaluationError(f"{{}} names no field of {self.name or 'the struct'}", name)
        fitted = {}
        for name, member in self.data_fields():
            if name not in value and not member.type.nullable:
                raise EvaluationError(f"{{}} lacks the required field {name}", value)
            if name in value or name in self.fields:
                fitted[name] = member.type.fit(value.get(name))
        return fitted


@dataclass(eq=False)
class UnionType(SchemaType):
    members: list[SchemaType]

    @property
    def kind(self) -> Kind | None:
        kinds = {branch.kind for branch in self.branches}
        return kinds.pop() if len(kinds) == 1 else None

    @property
    def nullable(self) -> bool:
        return len(self.branches) < len(self.members)

    @cached_property
    def branches(self) -> list[SchemaType]:
        return [member for member in self.members if member.kind is not Kind.NULL]

    def fit(self, value: Value) -> Value:
        if value is None and self.nullable:
            return None
        branches = self.branches
        return branches[0].fit(value) if len(branches) == 1 else self.choose(value)[1]

    def choose(self, value: Value) -> tuple[int, Value]:
        """The first member that holds the value as it is, or else the first that holds it at all; and what it holds."""
        fitting = []
        for index, member in enumerate(self.members):
            with suppress(EvaluationError):
                fitting.append((index, member.fit(readable(value))))
        if not fitting:
            raise EvaluationError("{} fits none of the field's types", value)
        return min(fitting, key=lambda choice: choice[1] != value)


class MadeNullable(UnionType):
    """A type that is required in the input, and a union with null only in the output."""


@dataclass(eq=False)
class LogicalType(SchemaType):
    """A decimal, a date or the like, encoded as a simpler, physical type."""

    physical: SchemaType
    conversion: Conversion

    @property
    def kind(self) -> Kind:
        return self.conversion.kind

    @property
    def nullable(self) -> bool:
        return False

    def fit(self, value: Value) -> Value:
        fitted = self.conversion.fit(value)
        if self.conversion.always_encodes:
            return fitted
        encoded = self.conversion.encode(fitted)
        try:
            self.physical.fit(encoded)
        except EvaluationError:
            raise EvaluationError("{} is outside the field's range", value) from None
        return fitted


def optional(inner: SchemaType) -> UnionType:
    return UnionType([SimpleType(Kind.NULL), inner])


def with_conversion(physical: SchemaType, conversion: Conversion | None) -> SchemaType:
    """As Avro has it, a logical type on the wrong physical type is ignored."""
    if (
        conversion is None
        or physical.kind is not conversion.physical_kind
        or isinstance(physical, FloatType | EnumType | MapType | LogicalType)
    ):
        return physical
    return LogicalType(physical, conversion)


def from_single(number: float) -> Decimal | UnreadableValue:
    """A 32-bit float counts as its shortest decimal form, as a double does."""
    for digits in range(6, 10):
        shorter = float(f"{number:.{digits}g}")
        with suppress(OverflowError):
            if _SINGLE.unpack(_SINGLE.pack(shorter))[0] == number:
                return from_float(shorter)
    return from_float(number)


class ExtensibleSchema(Protocol):
    """A parsed schema that can be added to and serialized again."""

    root: SchemaType

    def new_field(self, name: str, declared: DeclaredType | None, parent: RecordType) -> SchemaField:
        """A nullable field of that type, or else of an object with no fields yet. Raises ValueError for a bad name."""

    def field(self, source: Any) -> SchemaField:
        """A field from its JSON in the schema's own dialect."""


@dataclass(frozen=True)
class RecordShape:
    record: RecordType
    is_open: bool = False
    """Whether a field that the schema lacks can hold anything, as when the output is plain JSON."""

    def column(self, path: Path) -> FieldType | None:
        found = types_at(self.record, path)
        if len(found) > 1:
            return _EveryOf(found)
        return found[0] if found else ANYTHING if self.is_open else None

    def names(self, path: Path) -> Sequence[str]:
        return list({name: None for record in _records_at(self.record, path) for name in record.fields})

    def declare(self, types: Mapping[Path, DeclaredType]) -> None:
        """Lets `types` say what a plain column carries, such as a decimal in text."""
        for path, declared in types.items():
            last = max((index for index, step in enumerate(path) if step is not EACH), default=None)
            if last is not None:
                for record in _records_at(self.record, path[:last]):
                    if member := record.fields.get(str(path[last])):
                        member.type = _declared(member.type, len(path) - last - 1, declared)

    def add(self, new_fields: Mapping[Path, DeclaredType], schema: ExtensibleSchema) -> None:
        added: dict[SchemaField, tuple[Path, DeclaredType]] = {}
        for path, declared in new_fields.items():
            for member in self._add(path, declared, schema):
                other, earlier = added.setdefault(member, (path, declared))
                if earlier != declared:
                    raise SetupError(
                        f"{format_field(path)} and {format_field(other)} are one field of a type that the schema "
                        "shares; give them the same line in `types`, or different names"
                    )

    def _add(self, path: Path, declared: DeclaredType, schema: ExtensibleSchema) -> list[SchemaField]:
        """Adds nothing beneath what is no object, or for an array that is missing: no write can get there."""
        first = max((index + 1 for index, step in enumerate(path) if isinstance(step, Wildcard)), default=0)
        members = []
        for depth in range(first, len(path)):
            name, is_last = str(path[depth]), depth == len(path) - 1
            records = _records_at(self.record, path[:depth])
            if not types_at(self.record, path[: depth + 1]):
                for record in records:
                    try:
                        record.added[name] = schema.new_field(name, declared if is_last else None, record)
                    except ValueError as error:
                        raise SetupError(f"the new field {format_field(path)} cannot be written: {error}") from None
            members = [record.added[name] for record in records if name in record.added]
        return members


@dataclass(frozen=True)
class _EveryOf:
    """A field that several records of a union have. A write has to fit whichever is there."""

    types: list[SchemaType]

    @property
    def kind(self) -> Kind | None:
        return UnionType([branch for one in self.types for branch in one.branches]).kind

    @property
    def nullable(self) -> bool:
        return all(one.nullable for one in self.types)

    def fit(self, value: Value) -> Value:
        for one in self.types:
            value = one.fit(value)
        return value


def types_at(root: SchemaType, steps: Sequence[str | int | Wildcard]) -> list[SchemaType]:
    """Several where the way leads through a union; none where the schema has no such place."""
    found = [root]
    for step in steps:
        found = _descendants(found) if step is DESCENT else _one_step_down(found, step)
    return found


def _one_step_down(types: list[SchemaType], step: str | int | Wildcard) -> list[SchemaType]:
    return [inner for outer in types for branch in outer.branches for inner in _inside(branch, step)]


def _descendants(types: list[SchemaType]) -> list[SchemaType]:
    found = dict.fromkeys(types)
    while types := [inner for inner in dict.fromkeys(_one_step_down(types, MEMBERS)) if inner not in found]:
        found |= dict.fromkeys(types)
    return list(found)


def _inside(outer: SchemaType, step: str | int | Wildcard) -> Sequence[SchemaType]:
    match outer, step:
        case RecordType() as record, str(name):
            member = record.member(name)
            return [member.type] if member else []
        case RecordType() as record, Wildcard.MEMBERS:
            return [member.type for _, member in record.data_fields()]
        case MapType(values=values), _:
            return [values]
        case ArrayType(items=items), int() | Wildcard():
            return [items]
        case PairType(parts=parts), int(index):
            return [parts[index]]
        case PairType(parts=parts), Wildcard():
            return parts
    return []


def _records_at(root: SchemaType, path: Path) -> list[RecordType]:
    return [branch for found in types_at(root, path) for branch in found.branches if isinstance(branch, RecordType)]


def _declared(plain: SchemaType, arrays: int, declared: DeclaredType) -> SchemaType:
    if isinstance(plain, UnionType):
        return replace(plain, members=[_declared(member, arrays, declared) for member in plain.members])
    if isinstance(plain, ArrayType) and arrays:
        plain.items = _declared(plain.items, arrays - 1, declared)
    elif not arrays:
        return with_conversion(plain, declared_conversion(declared))
    return plain


def declared_record(types: Mapping[Path, DeclaredType]) -> RecordType:
    """As much of a schema as `types` declares for JSON that has none."""
    root = RecordType()
    for path, declared in types.items():
        if conversion := declared_conversion(declared):
            _graft(root, path, LogicalType(ANYTHING, conversion))
    return root


def _graft(outer: SchemaType, path: Path, leaf: SchemaType) -> SchemaType:
    if not path:
        return leaf
    if path[0] is EACH:
        return ArrayType(items=_graft(outer.items if isinstance(outer, ArrayType) else ANYTHING, path[1:], leaf))
    record = outer if isinstance(outer, RecordType) else RecordType()
    member = record.fields.setdefault(str(path[0]), SchemaField(ANYTHING))
    member.type = _graft(member.type, path[1:], leaf)
    return record
