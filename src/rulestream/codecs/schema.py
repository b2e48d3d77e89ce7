"""The types of a schema, whether Avro or Kafka Connect spelt it. Each knows which values it can hold."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

from rulestream.codecs.meanings import Meaning
from rulestream.expr.numbers import whole
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import KINDS, EvaluationError, Kind, Opaque, Value, from_float, readable

_DOUBLE = DeclaredType("double")
_SINGLE = struct.Struct("<f")


class Type:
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
    def branches(self) -> "list[Type]":
        """What a value other than null may be."""
        return [self]

    def fit(self, value: Value) -> Value:
        return value


ANYTHING = Type()


@dataclass(eq=False)
class Plain(Type):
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
            readable(value)
            raise EvaluationError(
                f"{{}} does not fit a {self.holds} field{' that is required' * (value is None)}", value
            )
        return self._narrow(value)

    def _narrow(self, value: Value) -> Value:
        return value


@dataclass(eq=False, kw_only=True)
class Integer(Plain):
    holds: Kind = Kind.NUMBER
    bits: int

    def _narrow(self, value: Value) -> Value:
        limit = 1 << self.bits - 1
        if not -limit <= value < limit:
            raise EvaluationError(f"{{}} does not fit a field of {self.bits} bits", value)
        return whole(value)


@dataclass(eq=False, kw_only=True)
class Floating(Plain):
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
class Binary(Plain):
    holds: Kind = Kind.BYTES
    name: str = ""
    size: int | None = None

    def _narrow(self, value: Value) -> Value:
        if self.size not in (None, len(value)):
            raise EvaluationError(f"{{}} does not fit a field of exactly {self.size} bytes", value)
        return value


@dataclass(eq=False, kw_only=True)
class Enum(Plain):
    holds: Kind = Kind.TEXT
    name: str
    symbols: list[str]

    def _narrow(self, value: Value) -> Value:
        if value not in self.symbols:
            raise EvaluationError(f"{{}} is not a symbol of {self.name}", value)
        return value


@dataclass(eq=False, kw_only=True)
class Array(Plain):
    holds: Kind = Kind.LIST
    items: Type

    def _narrow(self, value: Value) -> Value:
        return [self.items.fit(item) for item in value]


@dataclass(eq=False, kw_only=True)
class Pair(Plain):
    """An entry of a Kafka Connect map whose keys are not text."""

    holds: Kind = Kind.LIST
    parts: tuple[Type, Type]

    def _narrow(self, value: Value) -> Value:
        if len(value) != 2:
            raise EvaluationError("{} is not a key and a value", value)
        return [part.fit(item) for part, item in zip(self.parts, value, strict=True)]


@dataclass(eq=False, kw_only=True)
class Map(Plain):
    holds: Kind = Kind.OBJECT
    values: Type

    def _narrow(self, value: Value) -> Value:
        return {key: self.values.fit(member) for key, member in value.items()}


@dataclass(eq=False)
class Field:
    type: Type
    source: Any = None


@dataclass(eq=False, kw_only=True)
class Record(Plain):
    """Written out, it has its `fields` but for the `dropped`, then the `added`, then the `result`."""

    holds: Kind = Kind.OBJECT
    name: str = ""
    fields: dict[str, Field] = field(default_factory=dict)
    dropped: set[str] = field(default_factory=set)
    added: dict[str, Field] = field(default_factory=dict)
    result: list[Field] = field(default_factory=list)

    def member(self, name: str) -> Field | None:
        return self.fields.get(name) or self.added.get(name)

    def data_fields(self) -> Iterator[tuple[str, Field]]:
        yield from ((name, member) for name, member in self.fields.items() if name not in self.dropped)
        yield from self.added.items()

    def written_fields(self) -> list[Field]:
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
class Union(Type):
    members: list[Type]

    @property
    def kind(self) -> Kind | None:
        kinds = {branch.kind for branch in self.branches}
        return kinds.pop() if len(kinds) == 1 else None

    @property
    def nullable(self) -> bool:
        return len(self.branches) < len(self.members)

    @cached_property
    def branches(self) -> list[Type]:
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


@dataclass(eq=False)
class Logical(Type):
    """A decimal, a date or the like, carried by a plainer type."""

    wire: Type
    meaning: Meaning

    @property
    def kind(self) -> Kind:
        return self.meaning.kind

    @property
    def nullable(self) -> bool:
        return False

    def fit(self, value: Value) -> Value:
        fitted = self.meaning.fit(value)
        if self.meaning.always_encodes:
            return fitted
        encoded = self.meaning.encode(fitted)
        try:
            self.wire.fit(encoded)
        except EvaluationError:
            raise EvaluationError("{} is outside the field's range", value) from None
        return fitted


def optional(inner: Type) -> Union:
    return Union([Plain(Kind.NULL), inner])


def with_meaning(wire: Type, meaning: Meaning | None) -> Type:
    """As Avro has it, a meaning that its carrier cannot bear is passed over."""
    if meaning is None or wire.kind is not meaning.carrier or isinstance(wire, Floating | Enum | Map | Logical):
        return wire
    return Logical(wire, meaning)


def from_single(number: float) -> Decimal | Opaque:
    """A 32-bit float counts as its shortest decimal spelling, as a double does."""
    for digits in range(6, 10):
        shorter = float(f"{number:.{digits}g}")
        with suppress(OverflowError):
            if _SINGLE.unpack(_SINGLE.pack(shorter))[0] == number:
                return from_float(shorter)
    return from_float(number)
