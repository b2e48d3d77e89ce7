"""Code for a decision table. A short one tries its rows in line; a long one stays data, and has an index."""

from contextlib import ExitStack
from dataclasses import replace

from rulestream.expr.limits import WorkLimitError
from rulestream.results.result import Status
from rulestream.rules.compiler.entries import EntryPlan, PartlyWrittenEntries
from rulestream.rules.compiler.steps import Steps
from rulestream.rules.table_index import index_of
from rulestream.rules.targets import RowWriter
from rulestream.rules.tree import Table, TableRow
from rulestream.rules.verdicts import trial_of

MOST_ROWS_IN_LINE = 32


def write_table(steps: Steps, table: Table) -> None:
    if len(table.rows) > MOST_ROWS_IN_LINE:
        return _indexed(steps, table)
    # A loop that runs once keeps the rows flat, where `elif` would nest them.
    with steps.source.block("while True"):
        for row in table.rows:
            with ExitStack() as blocks:
                for condition in row.conditions:
                    blocks.enter_context(steps.source.block(f"if {steps.value(condition.test).code}"))
                _row_in_line(steps, table, row)
                steps.source.line("break")
        steps.conclude(table.severity, trial_of(table.severity), None)
        return steps.source.line("break")


def _row_in_line(steps: Steps, table: Table, row: TableRow) -> None:
    message, plan = steps.message(row.status), _plan(steps, row)
    if not row.then:
        return steps.note(plan, trial_of(row.status), *message)
    writer = steps.source.refer(steps.unit.binding.row_writer(table, row), "row")
    entries = steps.source.refer(PartlyWrittenEntries(plan, steps.unit.budget), row.status)
    return _write_row(steps, [row], writer, entries, message)


def _indexed(steps: Steps, table: Table) -> None:
    source, index, values = steps.source, index_of(table), []
    for key in index.keys:
        # An error counts only if a row that reads this key is reached, which the index knows.
        values.append(source.variable("key"))
        with source.block("try"):
            source.line(f"{values[-1]} = {steps.value(key).code}")
        with source.block(f"except {source.refer(WorkLimitError)}"):
            source.line("raise")
        with source.block("except Exception as trouble"):
            source.line(f"{values[-1]} = trouble")
    source.line(f"hit = {source.refer(index, 'index')}.first_match({', '.join(values)})")
    with source.block("if hit is None"):
        steps.conclude(table.severity, trial_of(table.severity), None)
    effects = source.refer(_Effects(steps, table), "effects")
    for status in dict.fromkeys(row.status for row in table.rows):
        with source.block(f"elif hit.status is {source.refer(status, status.lower())}"):
            message = steps.message(status)
            source.line(f"writer, row_entries = {effects}[hit.number]")
            _write_row(steps, [row for row in table.rows if row.status is status], "writer", "row_entries", message)


def _write_row(steps: Steps, rows: list[TableRow], writer: str, entries: str, message: list[str]) -> None:
    """For whichever of these rows matched. They have one status."""
    source, indexes, status = steps.source, steps.frame.indexes, rows[0].status
    source.line(f"changed, was = {writer}.write(row, {indexes})")
    steps.refresh_elements([write for row in rows for write in row.then])
    source.line(f"entries.append({entries}[changed, was is not None, {indexes}])")
    for detail in message:
        source.line(f"details.append({detail})")
    with source.block("if was is not None"):
        source.line("details.append(was)")
    steps.tell(status, trial_of(status))


def _plan(steps: Steps, row: TableRow) -> EntryPlan:
    plan = steps.plan(row.status, row=row.number, changes=tuple(write.path for write in row.then))
    has_message = steps.rule.message is not None and row.status is not Status.PASS
    return replace(plan, details=("message",)) if has_message else plan


class _Effects(dict[int, tuple[RowWriter, PartlyWrittenEntries]]):
    """What a row writes and notes, by its number. Each is made when its row first matches."""

    def __init__(self, steps: Steps, table: Table) -> None:
        self._steps, self._table = steps, table

    def __missing__(self, number: int) -> tuple[RowWriter, PartlyWrittenEntries]:
        unit, row = self._steps.unit, self._table.rows[number - 1]
        entries = PartlyWrittenEntries(_plan(self._steps, row), unit.budget)
        self[number] = unit.binding.row_writer(self._table, row), entries
        return self[number]
