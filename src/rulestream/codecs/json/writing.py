"""Putting what rules wrote into a JSON document, each value in its column's own encoding."""

from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache, partial

from rulestream.codecs.json.exact import SPELT_ALIKE, encodable
from rulestream.codecs.meanings.numbers import VariableDecimal
from rulestream.codecs.meanings.times import IsoText
from rulestream.codecs.schema import ANYTHING, Logical, Pair, Record, Type
from rulestream.codecs.shapes import types_at
from rulestream.expr.paths import Place
from rulestream.expr.values import Kind, Opaque, Row, Value

_KEPT_PLACES = 50_000
_VARIABLE = VariableDecimal()


class RowWriter:
    def __init__(self, row_type: Record) -> None:
        self._type_at = lru_cache(_KEPT_PLACES)(partial(_type_at, row_type))

    def write(self, row: Row, view: Row, places: Iterable[Place]) -> None:
        """Gives `row` these places of `view`, ready to encode. `view` is `row` if nothing was converted."""
        if view is not row:
            for place in places:
                self._copy(row, view, place)
            return
        for place in places:
            value: Value = row
            for step in place:
                holder, value = value, value[step]
            if type(value) not in SPELT_ALIKE and (type(value) is not Decimal or "E" in str(value).upper()):
                holder[step] = encodable(value)

    def _copy(self, holder: Value, value: Value, place: Place) -> None:
        """Stops at a parent that the write created, and takes all of it."""
        for depth, step in enumerate(place, 1):
            value = value[step]
            old = holder.get(step) if type(holder) is dict else holder[step]
            if old is None or depth == len(place):
                holder[step] = _carried(value, self._type_at(place[:depth]), old)
                return
            holder = old


def _carried(value: Value, of: Type, old: Value) -> Value:
    """`old` is what the place held: a decimal goes back in the form in which it came, and a time with its Z."""
    if value is None or (type(value) in SPELT_ALIKE and type(of) is not Logical):
        return value
    if type(value) is dict:
        olds = old if type(old) is dict else {}
        return {key: _carried(member, _type_at(of, (key,)), olds.get(key)) for key, member in value.items()}
    if type(value) is list:
        is_uniform = type(old) is list and not isinstance(of, Pair)
        sample = next((item for item in old if item is not None), None) if is_uniform else None
        return [_carried(item, _type_at(of, (index,)), sample) for index, item in enumerate(value)]
    if isinstance(of, Logical) and type(value) is not Opaque:
        meaning = of.meaning
        if meaning.kind is not Kind.NUMBER or type(old) not in (int, Decimal):
            meaning = _VARIABLE if meaning.kind is Kind.NUMBER and type(old) is dict else meaning
            value = meaning.encode(meaning.fit(value))
        if type(old) is str and old.endswith("Z") and isinstance(meaning, IsoText):
            value = value.removesuffix("Z") + "Z"
    return encodable(value)


def _type_at(root: Type, place: Place) -> Type:
    found = types_at(root, place)
    return found[0].branches[0] if found else ANYTHING
