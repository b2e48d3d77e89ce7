"""Finds a table's delimiter and its header among the first lines of a file."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from rulestream.io.numerals import is_numeral
from rulestream.io.rows import Dialect, Row, split_rows

_DELIMITERS = "\t;|,"  # a comma loses a tie: the others are seldom part of a value, and it often is
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}[-./]\d{1,2}[-./]\d{1,4}\b.*")
_MOST_TITLE_ROWS = 30
_LONGEST_NAME = 10_000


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
    top = rows[:_MOST_TITLE_ROWS]
    full = _first_full(rows)
    candidates = [row for row in top if row.line <= full.line]
    if len(full.filled) == 2 and (full.cells[0].rstrip().endswith(":") or _holds_data(full)):
        # Export details are as wide as a narrow table, but an empty line sets them off.
        set_off = [row for above, row in pairwise(top) if row.line > full.line and _has_gap(above, row)]
        if set_off and not _holds_data(set_off[0]):
            full = set_off[0]
            candidates.append(full)
    wanted = set(map(folded, names))
    best = max(reversed(candidates), key=lambda row: _named(row, wanted))
    if _named(best, wanted) or full is rows[0]:
        return best
    above = rows[rows.index(full) - 1]
    if _has_gap(above, full) or (len(above.cells) < len(full.cells) and not is_numeral(full.cells[0])):
        return full
    if _holds_data(full):
        return above
    return full if len(above.filled) == 1 or any(map(_holds_data, rows)) else None


def _first_full(rows: Sequence[Row]) -> Row:
    """The first row with something in each column that most rows use. An exported index has no name, so is spared."""
    uses = Counter(place for row in rows for place in row.filled)
    used = {place for place, count in uses.items() if place and count * 2 > len(rows)}
    return next((row for row in rows[:_MOST_TITLE_ROWS] if used <= row.filled), rows[0])


def _named(row: Row, wanted: set[str]) -> int:
    return len(wanted.intersection(folded(cell) for cell in row.cells if len(cell) < _LONGEST_NAME))


def _has_gap(above: Row, row: Row) -> bool:
    return row.line > above.line + above.text.count("\n") + 1


def _holds_data(row: Row) -> bool:
    return any(is_numeral(cell) or _DATE.fullmatch(cell.strip()) for cell in row.cells)


def _is_spaced(rows: Sequence[Row], delimiter: str) -> bool:
    """Whether most rows, the widest at the top among them, have a space after every delimiter."""
    width = max((len(row.cells) for row in rows), default=0)
    spaced = [row.text.count(delimiter + " ") >= width - 1 > 0 for row in rows if len(row.cells) == width]
    return bool(spaced) and spaced[0] and sum(spaced) * 2 > len(spaced)
