"""Downloads of CSV exports and text files."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import Any
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse

from rulestream.io.writers import escape_formula

_CHUNK = 64 * 1024
_NUMBER_OR_DATE = re.compile(r"\s*[(.]?\d[\d\s.,:/eE+\-%)]*")
_SURVIVING_NUMBER = re.compile(r"0|[1-9]\d{0,10}")


def as_text(text: str) -> str:
    """Adds an apostrophe before what a spreadsheet would run as a formula, or alter as a number or a date."""
    is_altered = _NUMBER_OR_DATE.fullmatch(text) and not _SURVIVING_NUMBER.fullmatch(text)
    return f"'{text}" if is_altered or text.startswith("'") else escape_formula(text)


def paged_csv_download(name: str, columns: Sequence[str], page_after: Callable[[Any], Sequence[Any]]) -> Response:
    """Exports the attributes `columns` of every item. `page_after` takes the last item's id, or None at first."""

    def rows() -> Iterator[list[object]]:
        items = page_after(None)
        while items:
            yield from ([getattr(item, column) for column in columns] for item in items)
            items = page_after(items[-1].id)

    return csv_download(name, columns, rows())


def csv_download(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Response:
    chunks = _chunks(chain([header], rows))
    # Taking the first now lets a failure become an error page.
    return StreamingResponse(chain([next(chunks)], chunks), media_type="text/csv", headers=_attached(name))


def distinct_names(names: Iterable[str], taken: Collection[str], prefix: str) -> list[str]:
    """Returns headers for a user's columns, with a prefix where one of ours has the name, in any case."""
    names = list(names)
    used, headers = {name.casefold() for name in taken}, []
    for name in names:
        header = name
        while header.casefold() in used or (header != name and header in names):
            header = f"{prefix}.{header}"
        used.add(header.casefold())
        headers.append(header)
    return headers


def text_download(name: str, text: str) -> Response:
    return Response(text, media_type="text/plain", headers=_attached(name))


def _attached(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


def _chunks(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    # The mark tells Excel that this is UTF-8. Quotes keep a cell whole where the list separator is a semicolon.
    buffer = io.StringIO()
    buffer.write("\ufeff")
    writer = csv.writer(buffer, quoting=csv.QUOTE_ALL)
    for row in rows:
        writer.writerow(map(_cell, row))
        if buffer.tell() > _CHUNK:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


def _cell(value: object) -> object:
    return value.isoformat() if isinstance(value, datetime) else as_text(value) if isinstance(value, str) else value
