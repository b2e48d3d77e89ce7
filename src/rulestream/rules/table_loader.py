"""Reads a decision table's rows, from the rule set or from a CSV file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations

from rulestream.config.diagnostics import SourceFile
from rulestream.config.yaml import LoadContext, list_at, mapping_at
from rulestream.config.yaml_nodes import Node
from rulestream.errors import SetupError
from rulestream.expr.parser import from_constant, parse
from rulestream.expr.paths import Path, format_field, overlap, parse_field
from rulestream.expr.syntax import ExpressionError, Scope
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import Kind, Value
from rulestream.io.tables import CsvTable, read_table
from rulestream.io.text import read_text
from rulestream.results.result import Status
from rulestream.rules.cells import ReadNumber, cell_from_csv, cell_from_yaml, constant_from_csv
from rulestream.rules.model import RowModel, TableModel
from rulestream.rules.overlaps import declared_type, overlaps
from rulestream.rules.tree import Condition, TableRow, Write


@dataclass
class RowReader:
    reading: LoadContext
    scope: Scope
    types: Mapping[Path, DeclaredType]

    def __post_init__(self) -> None:
        self._key = cache(partial(parse, scope=self.scope))

    def rows(self, node: Node, model: TableModel, name: str) -> tuple[TableRow, ...]:
        faults_before = len(self.reading.diagnostics)
        if ("rows" in node.value) == ("file" in node.value) or model.rows == []:
            self.reading.report(node.key or node, "a table has either rows, at least one, or a file")
        rows = [self._yaml_row(number, row) for number, row in enumerate(list_at(node, "rows"), 1)]
        if model.file is not None:
            rows = self.reading.attempt(node["file"], lambda: self._csv_rows(node["file"])) or []
        for row in rows:
            for one, other in combinations(row.then, 2):
                if overlap(one.path, other.path):
                    self.reading.report(row.origin, f"this row writes {format_field(other.path)} twice; keep one")
        if model.hit == "unique" and len(self.reading.diagnostics) == faults_before:
            for earlier, row, example in overlaps(rows, self.types):
                problem = f"rows {earlier.number} and {row.number} of {name} overlap: both match {example}"
                self.reading.report(row.origin, f"{problem}; narrow one, or use `hit: first`")
        return tuple(rows)

    def _yaml_row(self, number: int, node: Node) -> TableRow:
        model = self.reading.check(RowModel, node)
        conditions = [self._yaml_condition(cell) for cell in mapping_at(node, "if").values()]
        then = [self._yaml_write(value) for value in mapping_at(node, "then").values()]
        status = Status(model.status) if model else Status.PASS
        return TableRow(number, node, tuple(filter(None, conditions)), tuple(filter(None, then)), status)

    def _yaml_condition(self, node: Node) -> Condition | None:
        name = node.key or node
        key = self.reading.attempt(name, lambda: self._key(str(name.value)))
        cell = self.reading.attempt(node, lambda: cell_from_yaml(node.plain()))
        return Condition(key, cell) if key and cell else None

    def _yaml_write(self, node: Node) -> Write | None:
        name = node.key or node
        path = self.reading.attempt(name, lambda: self._field(str(name.value)))
        value = node.plain()
        if isinstance(value, dict) and value.keys() == {"value"}:  # as `set` spells a constant
            value = value["value"]
        return None if path is None else self._write(path, value)

    def _field(self, text: str) -> Path:
        field = parse_field(text, within_each=bool(self.scope.element))
        if not field:
            raise ValueError("name the field to write")
        return field

    def _write(self, field: Path, value: Value) -> Write:
        return Write(self.scope.element + field, from_constant(value, self.scope, is_written=True))

    def _csv_rows(self, node: Node) -> list[TableRow]:
        file = self.reading.file(node)
        table, source = read_table(file), SourceFile(file, read_text(file))
        readers = {column: self._column_reader(table, column) for column in table.columns}
        if not table.rows:
            raise SetupError(f"{file} has no rows")
        rows = []
        for number, (line, cells) in enumerate(table.rows, 1):
            origin = Node(None, source, source.start_of(line), source.start_of(line))
            parts = []
            for column, cell in cells.items():
                try:
                    parts.append(cell and readers[column](cell))
                except ValueError as error:
                    self.reading.report(origin, f"column {column}: {error}")
            conditions = tuple(part for part in parts if type(part) is Condition)
            then = tuple(part for part in parts if type(part) is Write)
            status = next((part for part in reversed(parts) if type(part) is Status), Status.PASS)
            rows.append(TableRow(number, origin, conditions, then, status))
        return rows

    def _column_reader(self, table: CsvTable, column: str) -> Callable[[str], Condition | Write | Status | None]:
        """Gives what reads one of the column's cells."""
        role, colon, name = (part.strip() for part in column.partition(":"))
        try:
            match role.lower(), colon:
                case "if", ":":
                    key = parse(name, self.scope)
                    numbers = _number_reader(table, declared_type(key, self.types))
                    read = cache(partial(cell_from_csv, read_number=numbers))
                    return lambda cell: Condition(key, read(cell))
                case "then", ":":
                    field = self._field(name)
                    numbers = _number_reader(table, self.types.get(self.scope.element + field))
                    return lambda cell: self._write(field, constant_from_csv(cell, numbers))
                case "status", "":
                    return _status
                case "description", "":
                    return lambda _: None
        except (ExpressionError, ValueError) as error:
            raise SetupError(f"{table.path}: column {column}: {error}") from None
        raise SetupError(f"{table.path}: name the column {column} if:{column}, then:{column}, status or description")


def _number_reader(table: CsvTable, declared: DeclaredType | None) -> ReadNumber:
    return (lambda _: None) if declared and declared.kind is Kind.TEXT else table.number


def _status(cell: str) -> Status:
    if cell.upper() not in ("PASS", "WARN", "FAIL"):
        raise ValueError(f"write PASS, WARN or FAIL, not {cell}")
    return Status(cell.upper())
