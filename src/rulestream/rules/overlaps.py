"""Which rows of a decision table can match the same record."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rulestream.language.analysis import locate
from rulestream.language.paths import Path
from rulestream.language.syntax import Expression
from rulestream.language.types import DeclaredType
from rulestream.language.values import Value, to_json
from rulestream.rules.cells import Cell, representatives
from rulestream.rules.tree import TableRow


@dataclass(frozen=True)
class Dimension:
    """One `if` key, cut into regions that no cell tells apart."""

    key: Expression
    values: list[Value]
    """One from each region."""
    masks: list[int]
    """For each row, a bit for each region that it matches."""

    def example(self, mask: int) -> str:
        first = (mask & -mask).bit_length() - 1
        return f"{self.key.text} = {to_json(self.values[first])}"


def declared_type(key: Expression, types: Mapping[Path, DeclaredType]) -> DeclaredType | None:
    location = locate(key.tree, key.scope, {})
    return types.get(location.path) if location else None


def dimensions(rows: Sequence[TableRow], types: Mapping[Path, DeclaredType]) -> list[Dimension]:
    keys = {condition.key.canonical: condition.key for row in rows for condition in row.conditions}
    found = []
    for name, key in keys.items():
        by_row = [[condition.cell for condition in row.conditions if condition.key.canonical == name] for row in rows]
        declared = declared_type(key, types)
        is_whole = declared is not None and declared.name in ("int", "long")
        values = representatives((cell for cells in by_row for cell in cells), whole_numbers=is_whole)
        found.append(Dimension(key, values, [_mask(cells, values) for cells in by_row]))
    return found


def overlaps(rows: Sequence[TableRow], types: Mapping[Path, DeclaredType]) -> Iterator[tuple[TableRow, TableRow, str]]:
    """For each row that overlaps an earlier one: the first such, the row itself, and a record that both match."""
    space = dimensions(rows, types)
    for later, row in enumerate(rows):
        for earlier in range(later):
            if all(axis.masks[earlier] & axis.masks[later] for axis in space):
                shared = [axis.example(axis.masks[earlier] & axis.masks[later]) for axis in space]
                yield rows[earlier], row, ", ".join(shared) or "any record"
                break


def _mask(cells: list[Cell], values: list[Value]) -> int:
    mask = (1 << len(values)) - 1
    for cell in cells:
        mask &= sum(1 << position for position, value in enumerate(values) if cell.matches(value))
    return mask
