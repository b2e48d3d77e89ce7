"""What `rulestream validate` does: one rule set over files, with a summary, warnings and rejected records."""

import base64
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import BinaryIO, cast

import msgspec

from rulestream.codecs.messages import FileRecord, Message, count_of, location_of, records_in
from rulestream.codecs.options import RecordOptions
from rulestream.engine.engine import Engine
from rulestream.engine.missing_fields import MissingFields
from rulestream.errors import BadRecordError
from rulestream.expr.paths import Path, format_field
from rulestream.expr.values import Row, to_json
from rulestream.formatting import counted
from rulestream.io.items import TABLE_FORMATS, AvroBlock, Unreadable
from rulestream.io.records import RecordFile
from rulestream.io.text import Note, is_utf8
from rulestream.io.writers import DocumentWriter
from rulestream.results.result import RANK, Status
from rulestream.rules.outcome import Outcome, OutcomeEntry
from rulestream.rules.ruleset import RuleSet

_COLUMNS = ("PASS", "WARN", "FAIL", "error", "SKIP", "changed")
_MOST_OUTCOMES = 256
_BATCH = 1000


@dataclass(slots=True)
class RuleCounts:
    counts: Counter[str] = field(default_factory=Counter)
    first_violation: str = ""


class ValidationSummary:
    def __init__(self) -> None:
        self.unreadable = 0
        self._records: Counter[Status] = Counter()
        self._rules: dict[str, RuleCounts] = {}
        self._shadow_rules: dict[str, RuleCounts] = {}
        self._worse_in_shadow: Counter[Status] = Counter()
        """Records by the status that shadow rules would give them, where that is worse than their own."""
        # Most records share a few outcomes, whose entries are gone through only once in a while.
        self._outcomes: dict[Outcome | None, int] = {}
        self._first_places: dict[Outcome | None, str] = {}

    def count(self, outcome: Outcome | None, record: FileRecord) -> None:
        if outcome in self._outcomes:
            self._outcomes[outcome] += 1
            return
        if len(self._outcomes) >= _MOST_OUTCOMES:
            self._flush()
        self._outcomes[outcome] = 1
        self._first_places[outcome] = location_of(record)

    @property
    def failed(self) -> bool:
        self._flush()
        return bool(self._records[Status.FAIL] or self.unreadable)

    @property
    def checks(self) -> int:
        """How many results so far are not SKIP."""
        self._flush()
        rules = (*self._rules.values(), *self._shadow_rules.values())
        return sum(rule.counts.total() - rule.counts["SKIP"] for rule in rules)

    def table(self) -> list[str]:
        self._flush()
        rows = [*_rows("rule", self._rules), *_rows("shadow rule", self._shadow_rules)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, counts, widths[1:]), place]).rstrip()
            for name, *counts, place in rows
        ]

    def totals(self) -> str:
        self._flush()
        total = self._records.total() + self.unreadable
        parts = [f"{self._records[status]:,} {status}" for status in (Status.PASS, Status.WARN, Status.FAIL)]
        if self._records[Status.SKIP]:
            parts.append(f"{self._records[Status.SKIP]:,} passed through unchecked")
        if self.unreadable:
            parts.append(f"{self.unreadable:,} unreadable")
        worse = [f"{count:,} more would {status}" for status, count in sorted(self._worse_in_shadow.items())]
        in_shadow = f"; by shadow rules, {' and '.join(worse)}" if worse else ""
        return f"{counted(total, 'record')}: {', '.join(parts)}{in_shadow}"

    def _flush(self) -> None:
        for outcome, times in self._outcomes.items():
            self._records[outcome.status if outcome else Status.SKIP] += times
            for entry in outcome.entries if outcome else ():
                self._add(entry, times, self._first_places[outcome])
            if outcome and self._shadow_rules:
                statuses = (entry.status for entry in outcome.entries if entry.would_count)
                if (worst := max([outcome.status, *statuses], key=RANK.__getitem__)) is not outcome.status:
                    self._worse_in_shadow[worst] += times
        self._outcomes.clear()
        self._first_places.clear()

    def _add(self, entry: OutcomeEntry, times: int, place: str) -> None:
        rules = self._shadow_rules if entry.shadow else self._rules
        rule = rules.get(entry.rule) or rules.setdefault(entry.rule, RuleCounts())
        if entry.changes:
            rule.counts["changed"] += times
        # An alternative that was not met is no violation: its group's own line shows that.
        if entry.counted or entry.would_count or entry.status is Status.PASS:
            rule.counts["error" if "error" in entry.details else entry.status] += times
            if not rule.first_violation and entry.status in (Status.WARN, Status.FAIL):
                rule.first_violation = place


def _rows(heading: str, rules: dict[str, RuleCounts]) -> Iterator[list[str]]:
    if rules:
        yield [heading, *_COLUMNS, "first at" if any(rule.first_violation for rule in rules.values()) else ""]
    for name, rule in rules.items():
        counts = [f"{rule.counts[column]:,}" if rule.counts[column] else "-" for column in _COLUMNS]
        yield [name, *counts, rule.first_violation]


_SHOWN_WHEN_KEPT = 10


class Rejects:
    """Without a file, the message is all that is left of a record, so every one is reported."""

    def __init__(self, file: BinaryIO | None, note: Note, *, keeps_records: bool) -> None:
        self._file, self._note, self._keeps_records = file, note, keeps_records
        self._count = 0
        self._last_block: AvroBlock | None = None

    def add(self, record: FileRecord, error: BadRecordError, *, is_avro: bool) -> None:
        self._count += 1
        if self._file is None or self._count <= _SHOWN_WHEN_KEPT:
            self._note(f"{record.origin}:{' record ' if is_avro else ''}{record.line}: unreadable: {error}")
        elif self._count == _SHOWN_WHEN_KEPT + 1:
            self._note(f"more are unreadable: see {self._file.name}")
        if self._file is not None:
            name, data = record.origin.encode(errors="replace").decode(), self._bytes_of(record)
            reject = {"format": 1, "file": name, "number" if is_avro else "line": record.line, "error": str(error)}
            if self._keeps_records and is_utf8(data) and not is_avro:
                reject["record"] = data.decode()
            elif self._keeps_records:
                reject["base64"] = base64.b64encode(data).decode()
            self._file.write(msgspec.json.encode(reject) + b"\n")

    def _bytes_of(self, record: FileRecord) -> bytes:
        """An Avro block is kept once, with its first unreadable record."""
        content = record.content
        if isinstance(content, AvroBlock):
            is_kept, self._last_block = content is self._last_block, content
            return b"" if is_kept else content.data
        if isinstance(content, Unreadable):
            return content.data
        return content if isinstance(content, bytes) else to_json(content).encode()


class Validation:
    def __init__(self, ruleset: RuleSet, options: RecordOptions, now: datetime | None = None) -> None:
        self.summary = ValidationSummary()
        self.errors: list[str] = []
        """For each file in which no rule checked anything, because its fields are not where the rules look."""
        self._inputs = ruleset.inputs
        self._protected = {each.path for each in ruleset.protections if not each.is_bare_key} - ruleset.writes
        self._missing = MissingFields(ruleset.inputs | self._protected)
        self._missing_in_file = MissingFields(())
        self._engine = Engine(ruleset, options, now=now, observer=self)

    def warnings(self) -> list[str]:
        found = [
            str(each).replace("rules read", "`protect` names")
            if each.path in self._protected - self._inputs
            else str(each)
            for each in self._missing.found()
        ]
        is_idle = self._missing.rows and not self.summary.checks and not self.errors and self._inputs
        return [*found, "no rule checked anything"] if is_idle else found

    def look_at(self, row: Row) -> None:
        self._missing.look_at(row)
        self._missing_in_file.look_at(row)

    def awaited(self) -> list[Path]:
        return self._missing.awaited() + self._missing_in_file.awaited()

    def run(self, source: RecordFile, writer: DocumentWriter, rejects: Rejects, advance: Callable[[int], None]) -> None:
        """`advance` is called with how many more bytes of the file are done."""
        write, count, checks_before = writer.write, self.summary.count, self.summary.checks
        batch: list[Message] = []

        def process_batch() -> None:
            records, batch[:] = batch[:], []
            for processed in self._engine.process(records):
                record = cast("FileRecord", processed.message)
                if processed.error:
                    self.summary.unreadable += count_of(record)
                    rejects.add(record, processed.error, is_avro=source.format == "avro")
                    continue
                count(processed.outcome, record)
                if processed.value is not None:
                    write(processed.value, source.format in TABLE_FORMATS)

        def before_reading(size: int) -> None:
            process_batch()
            writer.flush()
            advance(size)

        self._missing_in_file = MissingFields(self._inputs)
        try:
            for record in records_in([source], before_reading):
                batch.append(record)
                if len(batch) == _BATCH:
                    process_batch()
        finally:
            process_batch()  # what was read before an error in the file still counts
        misplaced = [(each.path, each.misplaced) for each in self._missing_in_file.found() if each.misplaced]
        if misplaced and self.summary.checks == checks_before:
            places = ", ".join(f"{format_field(path)} is at {format_field(other)}" for path, other in misplaced)
            self.errors.append(
                f"{source.name}: no rule checked anything, because {places}; change the rules or the file"
            )
