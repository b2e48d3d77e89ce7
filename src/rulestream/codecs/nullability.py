"""Makes the required fields of a schema nullable where `protect` may put null."""

from collections.abc import Iterable, Sequence

from rulestream.codecs.types import (
    ArrayType,
    MadeNullable,
    MapType,
    PairType,
    RecordType,
    SchemaType,
    SimpleType,
    UnionType,
)
from rulestream.expr.path_sets import PathSet, path_set
from rulestream.expr.values import Kind
from rulestream.rules.protection import Protection


def allow_nulls(rows: Sequence[SchemaType], protections: Iterable[Protection]) -> None:
    """Changes the rows' types in place. Plain text that is hashed or starred stays required."""
    for protection in protections:
        for row in () if protection.is_bare_key else rows:
            _Widening(keeps_text=protection.replace is not None).within(row, path_set([protection.path]))


class _Widening:
    def __init__(self, keeps_text: bool) -> None:
        self._keeps_text = keeps_text
        self._seen: set[tuple[SchemaType, PathSet]] = set()

    def within(self, outer: SchemaType, paths: PathSet) -> None:
        if not paths or (outer, paths) in self._seen:
            return
        self._seen.add((outer, paths))
        for branch in outer.branches:
            match branch:
                case RecordType():
                    for name, member in branch.data_fields():
                        has_default = "default" in (member.source or ())
                        member.type = self._widened(member.type, paths.member(name), has_default)
                case MapType():
                    branch.values = self._widened(branch.values, paths.any_member)
                case ArrayType(items=PairType(parts=(key, value)) as pair):
                    pair.parts = self._widened(key, paths.element.element), self._widened(value, paths.element.element)
                case ArrayType():
                    branch.items = self._widened(branch.items, paths.element)

    def _widened(self, of: SchemaType, paths: PathSet, has_default: bool = False) -> SchemaType:
        self.within(of, paths)
        replaced = [each for each in of.branches if paths.is_match or each.kind not in (Kind.LIST, Kind.OBJECT)]
        stays_text = self._keeps_text and all(type(each) is SimpleType and each.kind is Kind.TEXT for each in replaced)
        if of.nullable or not paths.matches_scalar or not replaced or stays_text:
            return of
        null = SimpleType(Kind.NULL)
        null.source = "null"
        if isinstance(of, UnionType):
            return UnionType([*of.members, null])  # last, so that the other branches keep their numbers
        return MadeNullable([of, null] if has_default else [null, of])  # Avro's default is of the first branch
