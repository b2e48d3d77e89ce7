"""What ODCS and dbt both ask of a table's columns. As in SQL, only `required` objects to a null."""

from collections.abc import Sequence
from dataclasses import replace

from rulestream.expr.paths import Path
from rulestream.tools.contracts import sql
from rulestream.tools.contracts.expressions import each_of, has_kind, reference
from rulestream.tools.contracts.model import ImportedCheck, ImportedRule, ImportedTable, Subject, UntranslatableError

_CSV_TYPES = {"integer": "long", "number": "double", "boolean": "boolean"}
_NULL_SAFE_TESTS = {
    "integer": "is_integer(<x>)",
    "date": "is_date(<x>)",
    "timestamp": "is_timestamp(<x>)",
    "time": r"matches(text(<x>), r'([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?')",
}


def declare_type(table: ImportedTable, path: Path, kind: str) -> None:
    if len(path) == 1 and kind in _CSV_TYPES:
        table.types[path] = _CSV_TYPES[kind]


def add_type(table: ImportedTable, subject: Subject, kind: str) -> None:
    x = reference(subject.path)
    declare_type(table, subject.path, kind)
    if kind in _NULL_SAFE_TESTS:
        table.rules.append(ImportedRule(subject, "type", _NULL_SAFE_TESTS[kind].replace("<x>", x)))
    else:
        table.rules.append(ImportedRule(subject, "type", has_kind(x, [kind]), when=f"{x} != null"))


def add_required(table: ImportedTable, subject: Subject) -> None:
    """A field of an object is required only where the object is there."""
    holder = subject.path[:-1]
    is_nested = holder and isinstance(subject.path[-1], str)
    when = f"{reference(holder)} != null" if is_nested else ""
    table.rules.append(ImportedRule(subject, "required", f"{reference(subject.path)} != null", when))


def add_unique_rule(table: ImportedTable, subject: Subject, paths: Sequence[Path]) -> None:
    if any(map(each_of, paths)):
        raise UntranslatableError(subject.origin, "a rule cannot compare the elements of different records' lists")
    table.rules.append(ImportedRule(subject, "unique", unique=tuple(map(reference, paths))))


def add_unique(table: ImportedTable, subject: Subject, paths: Sequence[Path]) -> None:
    """A rule for the records as they come, and a check for the table that they end up in."""
    subject = replace(subject, path=paths[0] if len(paths) == 1 else ())
    add_unique_rule(table, subject, paths)
    if all(len(path) == 1 for path in paths):
        columns = [path[0] for path in paths]
        table.checks.append(
            ImportedCheck(subject, "unique", sql.template("uniqueness", table=table.full_name, columns=columns))
        )


def add_foreign_key(
    table: ImportedTable, subject: Subject, columns: list[str], parent: str, parent_columns: list[str]
) -> None:
    if len(columns) != len(parent_columns) or not columns:
        raise UntranslatableError(subject.origin, "both sides of a relationship need the same number of columns")
    filling = {"table": table.full_name, "columns": columns, "parent": parent, "parent_columns": parent_columns}
    table.checks.append(ImportedCheck(subject, f"in-{parent}", sql.template("foreign_key", **filling)))


def column_of(path: Path, subject: Subject) -> str:
    """The column's name, for a check."""
    if len(path) != 1:
        reason = "a SQL check cannot reach a nested field" if path else "this needs a column"
        raise UntranslatableError(subject.origin, reason)
    return str(path[0])
