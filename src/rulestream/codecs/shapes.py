"""A schema as rules see it, and how it grows to hold what they write."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from rulestream.codecs.meanings import declared_meaning
from rulestream.codecs.schema import ANYTHING, Array, Field, Map, Pair, Record, Type, Union, with_meaning
from rulestream.errors import SetupError
from rulestream.expr.paths import EACH, Path, Wildcard, spell_field
from rulestream.expr.shapes import Column
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import Kind, Value


class Schema(Protocol):
    """A parsed schema that can be added to and spelt again."""

    root: Type

    def new_field(self, name: str, declared: DeclaredType | None, parent: Record) -> Field:
        """A nullable field of that type, or else of an object with no fields yet. Raises ValueError for a bad name."""

    def field(self, source: Any) -> Field:
        """A field from its JSON in the schema's own dialect."""


@dataclass(frozen=True)
class RecordShape:
    record: Record
    is_open: bool = False
    """Whether a field that the schema lacks can hold anything, as when the output is plain JSON."""

    def column(self, path: Path) -> Column | None:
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

    def add(self, new_fields: Mapping[Path, DeclaredType], schema: Schema) -> None:
        added: dict[Field, tuple[Path, DeclaredType]] = {}
        for path, declared in new_fields.items():
            for member in self._add(path, declared, schema):
                other, earlier = added.setdefault(member, (path, declared))
                if earlier != declared:
                    raise SetupError(
                        f"{spell_field(path)} and {spell_field(other)} are one field of a type that the schema shares; "
                        "give them the same line in `types`, or different names"
                    )

    def _add(self, path: Path, declared: DeclaredType, schema: Schema) -> list[Field]:
        """Adds nothing beneath what is no object, or for an array that is missing: no write can get there."""
        first = max((index + 1 for index, step in enumerate(path) if step is EACH), default=0)
        members = []
        for depth in range(first, len(path)):
            name, is_last = str(path[depth]), depth == len(path) - 1
            records = _records_at(self.record, path[:depth])
            if not types_at(self.record, path[: depth + 1]):
                for record in records:
                    try:
                        record.added[name] = schema.new_field(name, declared if is_last else None, record)
                    except ValueError as error:
                        raise SetupError(f"the new field {spell_field(path)} cannot be written: {error}") from None
            members = [record.added[name] for record in records if name in record.added]
        return members


@dataclass(frozen=True)
class _EveryOf:
    """A field that several records of a union have. A write has to fit whichever is there."""

    types: list[Type]

    @property
    def kind(self) -> Kind | None:
        return Union([branch for one in self.types for branch in one.branches]).kind

    @property
    def nullable(self) -> bool:
        return all(one.nullable for one in self.types)

    def fit(self, value: Value) -> Value:
        for one in self.types:
            value = one.fit(value)
        return value


def types_at(root: Type, steps: Sequence[str | int | Wildcard]) -> list[Type]:
    """Several where the way leads through a union; none where the schema has no such place."""
    found = [root]
    for step in steps:
        found = [inner for outer in found for branch in outer.branches for inner in _inside(branch, step)]
    return found


def _inside(outer: Type, step: str | int | Wildcard) -> Sequence[Type]:
    match outer, step:
        case Record() as record, str(name):
            member = record.member(name)
            return [member.type] if member else []
        case Map(values=values), _:
            return [values]
        case Array(items=items), int() | Wildcard():
            return [items]
        case Pair(parts=parts), int(index):
            return [parts[index]]
        case Pair(parts=parts), Wildcard():
            return parts
    return []


def _records_at(root: Type, path: Path) -> list[Record]:
    return [branch for found in types_at(root, path) for branch in found.branches if isinstance(branch, Record)]


def _declared(plain: Type, arrays: int, declared: DeclaredType) -> Type:
    if isinstance(plain, Union):
        return Union([_declared(member, arrays, declared) for member in plain.members])
    if isinstance(plain, Array) and arrays:
        plain.items = _declared(plain.items, arrays - 1, declared)
    elif not arrays:
        return with_meaning(plain, declared_meaning(declared))
    return plain
