"""What some records tell of the fields that such records have."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rulestream.expr.paths import EACH, Path, Wildcard
from rulestream.expr.values import KINDS, EvaluationError, Kind, Value
from rulestream.rules.lint.axes import places_of
from rulestream.tools.records import Record

_MOST_FIELDS = 1000


@dataclass
class Seen:
    """All that stood at one path. For the whole record it is a `Shape`, and for a field a `Column`."""

    kinds: set[Kind] = field(default_factory=set)
    places: int = 0
    """The most decimals in a number."""
    within: dict[str | Wildcard, "Seen"] = field(default_factory=dict)
    takes_any_name: bool = False
    nullable = True

    @classmethod
    def of(cls, records: Iterable[Record]) -> "Seen":
        seen = cls()
        for record in records:
            seen.add(record.row)
        return seen

    def add(self, value: Value) -> None:
        if (kind := KINDS.get(type(value), Kind.NULL)) is Kind.NULL:
            return
        self.kinds.add(kind)
        self.places = max(self.places, places_of(value))
        if kind is Kind.LIST:
            elements = self.within.setdefault(EACH, Seen())
            for element in value:
                elements.add(element)
        for name, member in value.items() if kind is Kind.OBJECT else ():
            # So many names are data, not fields.
            self.takes_any_name = len(self.within) >= _MOST_FIELDS
            if name in self.within or not self.takes_any_name:
                self.within.setdefault(name, Seen()).add(member)

    @property
    def kind(self) -> Kind | None:
        return next(iter(self.kinds)) if len(self.kinds) == 1 else None

    def fit(self, value: Value) -> Value:
        if places_of(value) > self.places:
            raise EvaluationError("{} is finer than any in the sample", value)
        return value

    def column(self, path: Path) -> "Seen | None":
        if not path:
            return self
        if inner := self.within.get(path[0]):
            return inner.column(path[1:])
        return Seen() if self.takes_any_name else None

    def names(self, path: Path) -> Sequence[str]:
        found = self.column(path)
        return [name for name in found.within if isinstance(name, str)] if found else []
