"""Finds a table's delimiter and its header among the first lines of a file."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from rulestream.files.numerals import is_numeral
from rulestream.files.rows import Dialect, Row, split_rows

_DELIMITERS = "\t;|,"  # a comma loses a tie: the others are seldom part of a value, and it often is
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}[-./]\d{1,2}[-./]\d{1,4}\b.*")
_MOST_TITLE_ROWS = 30


def folded(name: str) -> str:
    """What is left of a name without its letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def meaning(name: str, among: Iterable[str]) -> str | None:
    """The one of them that is this name, exactly or but for case and spaces."""
    alike = [other for other in among if folded(other) == folded(name)]
    return name if name in alike else alike[0] if len(alike) == 1 else None


def declared_delimiter(first_line: str) -> str | None:
    """Excel's `sep=;`."""
    found = _SEP_LINE.fullmatch(first_line)
    return found[1] if found else None


def find_dialect(lines: Sequence[tuple[int, str]], delimiter: str | None, names: Collection[str]) -> Dialect:
    """The dialect that finds most of the expected names, and then most rows of one width."""
    dialects = [Dialect(each, spaced) for each in delimiter or _DELIMITERS for spaced in (False, True)]
    wanted = set(map(folded, names))

    def merit(dialect: Dialect) -> tuple[int, int, bool]:
        rows = [row for row in split_rows(lines, dialect) if row.cells]
        named = max((_named(row, wanted) for row in rows[:_MOST_TITLE_ROWS]), default=0)
        alike = max(Counter(len(row.cells) for row in rows if len(row.cells) > 1).values(), default=0)
        if dialect.spaced and not _is_spaced(rows, dialect.delimiter):
            return -1, 0, False
        return named, alike if alike * 2 >= len(rows) or named > 1 else 0, dialect.spaced

    merits = {dialect: merit(dialect) for dialect in dialects}
    best = max(merits, key=merits.__getitem__)
    if merits[best][1] or delimiter:
        return best
    # No width prevails: there is one column, or the rows are ragged and the first line has to tell.
    first = next((text for _, text in lines if text.strip()), "")
    return Dialect(max(reversed(_DELIMITERS), key=first.count))


def find_header(rows: Sequence[Row], names: Collection[str]) -> Row | None:
    """The row of column names, below any titles; None if two rows could be it."""
    uses = Counter(place for row in rows for place in row.filled)
    # The first column may go without a name, as an exported index does.
    used = {place for place, count in uses.items() if place and count * 2 > len(rows)}
    top = rows[:_MOST_TITLE_ROWS]
    fewest = 2 if used else 1
    full = next((row for row in top if used <= row.filled and len(row.filled) >= fewest), rows[0])
    wanted = set(map(folded, names))
    # Export details can be as wide as a narrow table, but an empty line sets them off.
    candidates = [
        row for above, row in zip([None, *top], top, strict=False) if row.line <= full.line or _gap(above, row)
    ]
    best = max(reversed(candidates), key=lambda row: (_named(row, wanted), row is full))
    if _named(best, wanted):
        return best
    if _is_detail(full):
        full = next((row for row in candidates if row.line > full.line and not _holds_data(row)), full)
    if full is rows[0] or _holds_data(full):
        return rows[0] if full is rows[0] or len(rows[0].filled) > 1 or not _gap(rows[0], rows[1]) else full
    above = rows[rows.index(full) - 1]
    text_only = not any(map(_holds_data, rows))
    return None if text_only and len(above.filled) > 1 and not _gap(above, full) else full


def _named(row: Row, wanted: set[str]) -> int:
    return len(wanted.intersection(map(folded, row.cells)))


def _gap(above: Row | None, row: Row) -> bool:
    return above is not None and row.line > above.line + above.text.count("\n") + 1


def _holds_data(row: Row) -> bool:
    return any(is_numeral(cell) or _DATE.fullmatch(cell.strip()) for cell in row.cells)


def _is_detail(row: Row) -> bool:
    return len(row.filled) == 2 and (row.cells[0].rstrip().endswith(":") or _holds_data(row))


def _is_spaced(rows: Sequence[Row], delimiter: str) -> bool:
    """Whether most rows have a space after every delimiter."""
    spaced = sum(
        row.text.count(delimiter + " ") >= len(row.cells) - 1 - row.text.endswith(delimiter) > 0 for row in rows
    )
    return spaced * 2 > len(rows) and not all(row.text.count(delimiter + " ") < len(row.cells) - 2 for row in rows[:1])
