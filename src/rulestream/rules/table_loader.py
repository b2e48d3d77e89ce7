"""Loads a decision table's rows from the rule set or a file, and checks that unique rows do not overlap."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations
from typing import TypeAlias

from rulestream.config.diagnostics import SourceFile
from rulestream.config.yaml import LoadContext, list_at, mapping_at
from rulestream.config.yaml_nodes import Node
from rulestream.errors import SetupError
from rulestream.expr.expression import Expression
from rulestream.expr.parser import from_constant, parse
from rulestream.expr.paths import Path, format_field, overlap, parse_field
from rulestream.expr.syntax import ExpressionError, Scope
from rulestream.expr.times import parse_time, parse_timestamp
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import KINDS, Kind, Row, Value, to_text
from rulestream.io.cells import PARSERS, read_number
from rulestream.io.items import ExpectedColumns
from rulestream.io.records import CsvTable
from rulestream.io.text import warn
from rulestream.results.result import Status
from rulestream.rules.cells import (
    AnyBut,
    Cell,
    Interval,
    cell_from_csv,
    cell_from_yaml,
    constant_from_csv,
    edges,
)
from rulestream.rules.model import RowModel, TableModel
from rulestream.rules.regions import Conditions, Junction
from rulestream.rules.tree import Condition, TableRow, Write

_Spans: TypeAlias = list[tuple[int, int]]
"""What a cell matches, as half-open ranges on a line that has all of its key's values in order."""

_LEADING_ZERO = re.compile(r"[+-]?0[0-9]")
_LOCAL_DATE = re.compile(r"\d\d?[-./]\d\d?[-./]\d{4}\b.*|\d{4}/\d\d?/\d.*|\d\d?/\d\d?/\d\d|\d\d?[- ][A-Za-z]{3}[- ]\d+")
_DOUBTFUL = re.compile(r"[$€£] ?-?\d[\d.,]*|-?\d[\d.,]* ?[%$€£]")
_NUMERIC_CONDITION = re.compile(r"(?:[<>]=?|[≤≥]|[\[(].*\.\.) ?-?\d+(?:[.,]\d+)?[\])]?")
_MAX_OVERLAPS = 100
_KIND_WIDTH = 1 << 32
_KIND_STARTS = {kind: number * _KIND_WIDTH for number, kind in enumerate(Kind)}  # null comes first
_LINE_END = len(Kind) * _KIND_WIDTH


@dataclass
class TableLoader:
    context: LoadContext
    scope: Scope
    types: Mapping[Path, DeclaredType]

    def __post_init__(self) -> None:
        self._key = cache(partial(parse, scope=self.scope))

    def rows(self, node: Node, model: TableModel, name: str) -> tuple[TableRow, ...]:
        errors_before = len(self.context.diagnostics)
        if ("rows" in node.value) == ("file" in node.value) or model.rows == []:
            self.context.report(node.key or node, "a table has either rows, at least one, or a file")
        rows = [self._yaml_row(number, row) for number, row in enumerate(list_at(node, "rows"), 1)]
        if model.file is not None:
            rows = self.context.attempt(node["file"], lambda: self._csv_rows(node["file"], model)) or []
        for row in rows:
            for one, other in combinations(row.then, 2):
                if overlap(one.path, other.path):
                    self.context.report(row.origin, f"this row writes {format_field(other.path)} twice; keep one")
        if model.hit == "unique" and len(self.context.diagnostics) == errors_before:
            for earlier, row, example in find_overlaps(rows, self.types):
                problem = f"rows {earlier.number} and {row.number} of {name} overlap: both match {example}"
                self.context.report(row.origin, f"{problem}; narrow one, or use `hit: first`")
        return tuple(rows)

    def _yaml_row(self, number: int, node: Node) -> TableRow:
        model = self.context.check(RowModel, node)
        conditions = [self._yaml_condition(cell) for cell in mapping_at(node, "if").values()]
        then = [self._yaml_write(value) for value in mapping_at(node, "then").values()]
        status = Status(model.status) if model else Status.PASS
        return TableRow(number, node, tuple(filter(None, conditions)), tuple(filter(None, then)), status)

    def _yaml_condition(self, node: Node) -> Condition | None:
        name = node.key or node
        key = self.context.attempt(name, lambda: self._key(str(name.value)))
        is_string = bool(key and self._kind_of(key) is Kind.TEXT)
        cell = self.context.attempt(node, lambda: cell_from_yaml(node.plain(), is_string))
        return Condition(key, cell) if key and cell else None

    def _yaml_write(self, node: Node) -> Write | None:
        name = node.key or node
        path = self.context.attempt(name, lambda: self._field(str(name.value)))
        value = node.plain()
        if isinstance(value, dict) and value.keys() == {"value"}:  # the form of a constant in `set`
            value = value["value"]
        return None if path is None else self._write(path, value)

    def _field(self, text: str) -> Path:
        field = parse_field(text, within_each=bool(self.scope.element))
        if not field:
            raise ValueError("name the field to write")
        return field

    def _write(self, field: Path, value: Value) -> Write:
        return Write(self.scope.element + field, from_constant(value, self.scope, is_written=True))

    def _kind_of(self, key: Expression) -> Kind | None:
        location = key.typing.locations.get(key.tree)
        declared = self.types.get(location.path) if location else None
        return declared.kind if declared else None

    def _csv_rows(self, node: Node, model: TableModel) -> list[TableRow]:
        file = self.context.file(node)
        table = CsvTable(file, model.read_options(ExpectedColumns(keeps_number_cells=True)))
        records = dict(table.rows())
        parsers = {column: self._column_parser(table, column, records) for column in table.columns}
        lines = (records.get(line, {}).values() for line in range(1, max(records, default=0) + 1))
        source = SourceFile(
            file, "\n".join(" | ".join(each or "" for each in cells).replace("\n", " ") for cells in lines)
        )
        if not records:
            raise SetupError(f"{file} has no rows")
        rows = []
        for number, (line, cells) in enumerate(records.items(), 1):
            origin = Node(None, source, source.start_of(line), source.start_of(line))
            parts = []
            for column, cell in cells.items():
                try:
                    parts.append(cell and parsers[column](cell))
                except ValueError as error:
                    self.context.report(origin, f"column {column}: {error}")
            conditions = tuple(part for part in parts if type(part) is Condition)
            then = tuple(part for part in parts if type(part) is Write)
            status = next((part for part in reversed(parts) if type(part) is Status), Status.PASS)
            rows.append(TableRow(number, origin, conditions, then, status))
        return rows

    def _column_parser(self, table: CsvTable, column: str, records: dict[int, Row]) -> Callable[[str], object]:
        """Returns the parser for the column's cells."""
        prefix, colon, name = (part.strip() for part in column.partition(":"))
        try:
            match prefix.lower(), colon:
                case "if", ":":
                    key = parse(name, self.scope)
                    kind = self._kind_of(key)
                    is_numeric = any(_NUMERIC_CONDITION.fullmatch(row[column] or "") for row in records.values())
                    constants = partial(_condition_constant, table, column, kind, is_numeric)
                    read = cache(partial(cell_from_csv, read=constants, is_string=kind is Kind.TEXT))
                    return lambda cell: Condition(key, read(cell))
                case "then", ":":
                    field = self._field(name)
                    declared = self.types.get(self.scope.element + field)
                    constants = partial(_constant, table, column, declared.kind if declared else None)
                    return lambda cell: self._write(field, constant_from_csv(cell, constants))
                case "status", "":
                    return _status
                case "description", "":
                    return lambda _: None
        except (ExpressionError, ValueError) as error:
            raise SetupError(f"{table.path}: column {column}: {error}") from None
        raise SetupError(f"{table.path}: name the column {column} if:{column}, then:{column}, status or description")


def _constant(table: CsvTable, column: str, declared: Kind | None, text: str) -> Value:
    """As in a file of records, but that digits with a leading zero are text unless they are declared a number."""
    if declared is Kind.TEXT or (declared is None and _LEADING_ZERO.match(text)):
        return None
    kind = declared if declared in PARSERS else Kind.NUMBER
    if kind is Kind.NUMBER:
        number = table.value(column, text, kind)
        if number is None and not declared and (_DOUBTFUL.fullmatch(text) or _LOCAL_DATE.fullmatch(text)):
            warn(f"{table.path}: column {column} has text such as a date or an amount; declare its field under `types`")
        return read_number(text, ".") if number is None else number  # 2.5 is typed so among decimal commas too
    if parse_timestamp(text) or parse_time(text):
        return None
    value = table.value(column, text, kind)
    return value if value is None or kind is Kind.BOOLEAN else to_text(value)


def _condition_constant(table: CsvTable, column: str, declared: Kind | None, is_numeric: bool, text: str) -> Value:
    if not declared and _LOCAL_DATE.fullmatch(text):
        declared = Kind.TIMESTAMP if ":" in text else Kind.DATE
    value = _constant(table, column, declared, text)
    if value is None and not (parse_timestamp(text) or parse_time(text)):
        # A word such as n/a may be there to catch bad values.
        if (is_numeric or declared in PARSERS) and declared is not Kind.TEXT and re.search(r"\d", text):
            raise ValueError(f"{text} is not a {declared or 'number'}; to match this text, put it in single quotes")
        if re.search(r"\w ?[,;] ?\w", text):
            warn(f"{table.path}: column {column} has text with a comma; if it is a list, write it as [DE, AT]")
    return value


def _status(cell: str) -> Status:
    if cell.upper() not in ("PASS", "WARN", "FAIL"):
        raise ValueError(f"write PASS, WARN or FAIL, not {cell}")
    return Status(cell.upper())


def find_overlaps(rows: Sequence[TableRow], types: Mapping[Path, DeclaredType]) -> list[tuple[TableRow, TableRow, str]]:
    """For each row that overlaps an earlier one: the first such row, the row itself, and a record that both match."""
    found: dict[int, tuple[TableRow, TableRow, str]] = {}
    for group in _close_rows(rows):
        for position, later in enumerate(group):
            for earlier in group[:position]:
                if later.number in found and found[later.number][0].number <= earlier.number:
                    break
                if example := _common_record(earlier, later, types):
                    found[later.number] = earlier, later, example
            if len(found) == _MAX_OVERLAPS:
                return list(found.values())
    return list(found.values())


def _common_record(one: TableRow, other: TableRow, types: Mapping[Path, DeclaredType]) -> str | None:
    conditions = Conditions(types.get, literal=True)
    both = Junction("and", [conditions.add(each.test) for each in (*one.conditions, *other.conditions)])
    if region := conditions.truth(both).true:
        return conditions.space.example(region[0], conditions.space.axes) or "any record"
    return None


def _close_rows(rows: Sequence[TableRow]) -> Iterator[list[TableRow]]:
    """Yields groups such that any two rows that overlap share one.

    A long table has too many pairs to compare. So, as in a k-d tree, the rows are halved at a value of one key for
    as long as a key tells some of them apart. A row that matches on both sides goes into both halves.
    """
    keys = dict.fromkeys(condition.key.canonical for row in rows for condition in row.conditions)
    columns = [_spans_by_row(rows, key) for key in keys]
    # A CSV cell `[]` has no spans, and its row matches nothing.
    pending = [[row for row in zip(rows, *columns, strict=True) if all(row)]]
    while pending:
        if len(group := pending.pop()) < 2:
            continue
        cuts = [(*cut, column) for column in range(1, len(keys) + 1) if (cut := _cut([row[column] for row in group]))]
        if not cuts:
            yield [row[0] for row in group]
            continue
        _, middle, column = min(cuts)
        for low, high in ((middle, _LINE_END), (0, middle)):
            clipped = ((row, _clipped(row[column], low, high)) for row in group)
            pending.append([(*row[:column], spans, *row[column + 1 :]) for row, spans in clipped if spans])


def _cut(cells: list[_Spans]) -> tuple[int, int] | None:
    """The pairs that cutting at the median edge would leave, and that edge. None if the cells are all the same."""
    bounds = sorted({edge for spans in cells for span in spans for edge in span})
    if len(bounds) <= 2:
        return None
    middle = bounds[len(bounds) // 2]
    below, above = sum(spans[0][0] < middle for spans in cells), sum(spans[-1][1] > middle for spans in cells)
    return below**2 + above**2, middle


def _clipped(spans: _Spans, low: int, high: int) -> _Spans:
    return [(max(start, low), min(end, high)) for start, end in spans if start < high and end > low]


def _spans_by_row(rows: Sequence[TableRow], key: str) -> list[_Spans]:
    cells = [next((each.cell for each in row.conditions if each.key.canonical == key), None) for row in rows]
    values = sorted({(KINDS[type(value)], value) for cell in cells if cell for value in cell.constants})
    points = {(kind, value): _KIND_STARTS[kind] + 2 * rank + 1 for rank, (kind, value) in enumerate(values)}
    return [
        _spans(cell, lambda value: points[KINDS[type(value)], value]) if cell else [(0, _LINE_END)] for cell in cells
    ]


def _spans(cell: Cell, point_of: Callable[[Value], int]) -> _Spans:
    points = [point_of(value) for value in cell.constants]
    found = [*edges(cell, points), _LINE_END]
    spans = list(zip(found[::2], found[1::2], strict=False))
    if isinstance(cell, Interval):  # it matches only its own kind
        kind_start = points[0] - points[0] % _KIND_WIDTH
        return _clipped(spans, kind_start, kind_start + _KIND_WIDTH)
    return _clipped(spans, _KIND_WIDTH, _LINE_END) if isinstance(cell, AnyBut) else spans  # `!=` never matches null
