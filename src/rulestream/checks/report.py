"""Runs and checks as lines of text, or of JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from typing import Any

import msgspec

from rulestream.checks.check import Check, CheckGroup, CheckTemplate
from rulestream.checks.results import CheckResult, CheckRun, format_number, format_pairs
from rulestream.results.result import Status

EXIT_FAIL, EXIT_ERROR, EXIT_WARN = 1, 2, 3

_RESULTS_SHOWN = 10


def exit_status(run: CheckRun) -> int:
    """Among several runs the lowest nonzero status wins: a FAIL, then a check that could not run, then a WARN."""
    return EXIT_ERROR if run.error else {Status.FAIL: EXIT_FAIL, Status.WARN: EXIT_WARN}.get(run.status, 0)


def json_line(data: Any) -> str:
    return msgspec.json.encode(data).decode()


def run_as_data(run: CheckRun) -> dict[str, Any]:
    return {"format": 1, **asdict(run)}


def run_lines(run: CheckRun, *, with_time: bool = False) -> Iterator[str]:
    title = " ".join([run.check, *([str(run.day)] if run.day else []), *format_pairs(run.parameters)])
    when = f"  (run {run.id} at {_minute(run.started)}, version {run.version})" if with_time else ""
    yield f"{run.status_label:5} {title}: {run.summary}{when}"
    yield from _aligned([_result_cells(result) for result in run.results[:_RESULTS_SHOWN]], "      ")
    if run.count > _RESULTS_SHOWN:
        yield f"      and {run.count - _RESULTS_SHOWN:,} more"


def group_lines(group: CheckGroup, checks: list[Check], latest: dict[str, CheckRun], now: datetime) -> Iterator[str]:
    due = group.next_due(now)
    triggers = [f"{group.schedule_in_words}, next at {_minute(due)}"] if due else []
    triggers += [f"on messages in {group.event.topic}"] if group.event else []
    title = f"{group.name} ({group.file})"
    yield f"{title}: {'; '.join(triggers)}" if triggers else title
    yield from _aligned([_check_cells(check, latest.get(check.name)) for check in checks], "  ")


def check_as_data(check: Check, group: CheckGroup, last: CheckRun | None) -> dict[str, Any]:
    return {
        "format": 1,
        "name": check.name,
        "group": group.name,
        "file": group.file,
        "description": check.model.description,
        "database": check.database.name,
        "template": check.template and check.template.name,
        "daily": check.is_daily,
        "schedule": group.schedule,
        "event": group.event and group.event.topic,
        "last_status": last and last.status_label,
        "last_run": last and last.started,
    }


def template_lines(template: CheckTemplate) -> Iterator[str]:
    yield f"{template.name}: {template.model.description}".removesuffix(": ")
    rows = []
    for name, slot in template.model.takes.items():
        need = f"default {slot.default}" if slot.default else "optional" if slot.optional else "needed"
        rows.append([name, f"{' or '.join(slot.type)} {slot.kind}".strip(), need, slot.description])
    yield from _aligned(rows, "  ")


def _result_cells(result: CheckResult) -> list[str]:
    bases = ", ".join(f"{name} {format_number(value)}" for name, value in result.bases.items())
    return [result.status, result.label, *result.in_words(), bases]


def _check_cells(check: Check, last: CheckRun | None) -> list[str]:
    kind = check.template.name if check.template else "sql"
    state = f"{last.status_label} at {_minute(last.started)}" if last else "not run yet"
    return [check.name, f"{kind}, daily" if check.is_daily else kind, check.database.name, state]


def _minute(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def _aligned(rows: list[list[str]], indent: str) -> Iterator[str]:
    """Cells come from databases, so control characters in them are escaped."""
    rows = [[cell if cell.isprintable() else repr(cell)[1:-1] for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width).rstrip()
