"""Saving a file: whole, never over another's change, and with a revision in the mart."""

import difflib
import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from sqlalchemy import Connection, insert, select

from rulestream.config.diagnostics import Fault
from rulestream.console.accounts.users import User
from rulestream.errors import SetupError
from rulestream.io.text import cannot_open, read_text
from rulestream.io.writing import is_writable, write_whole
from rulestream.mart.database import Mart, lock
from rulestream.mart.tables.console import console_revisions


class Editable(Protocol):
    @property
    def kind(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def path(self) -> Path: ...

    def vet(self, text: str, author: User) -> list[Fault]:
        """Gives the warnings. Raises SetupError if this author may not save this text, or OutageError."""


class ConflictError(SetupError):
    def __init__(self, name: str, text: str | None) -> None:
        super().__init__(f"someone else has changed {name} since you opened it, so your text is not saved")
        self.text = text


@dataclass(frozen=True)
class Revision:
    id: int
    text: str
    author: str | None
    """None for a text that came about outside the console."""
    note: str
    time: datetime


class Revisions:
    """Of one file, within the caller's transaction."""

    def __init__(self, connection: Connection, file: Editable) -> None:
        self._connection, self._file = connection, {"kind": file.kind, "file": file.name}
        self._all = select(*(console_revisions.c[name] for name in Revision.__dataclass_fields__))
        self._all = self._all.filter_by(**self._file)

    def latest(self, limit: int) -> list[Revision]:
        query = self._all.order_by(console_revisions.c.id.desc()).limit(limit)
        return [Revision(*row) for row in self._connection.execute(query)]

    def find(self, revision: int) -> Revision | None:
        row = self._connection.execute(self._all.filter_by(id=revision)).first()
        return Revision(*row) if row else None

    def add(self, text: str, author: str | None, note: str) -> None:
        """Unless it is the latest already."""
        if [each.text for each in self.latest(1)] != [text]:
            row = {"text": text, "author": author, "note": note, "time": datetime.now(UTC)}
            self._connection.execute(insert(console_revisions).values(self._file | row))


def current_text(file: Editable) -> str | None:
    try:
        return read_text(file.path) if file.path.exists() else None
    except OSError as error:
        raise cannot_open(file.name, error) from None


def stamp_of(text: str | None) -> str:
    return "none" if text is None else hashlib.sha256(text.encode()).hexdigest()


def save(mart: Mart, file: Editable, text: str, *, base: str, author: str, note: str) -> None:
    """For a vetted text. `base` is the stamp of the one that its author started from."""
    if not is_writable(file.path):
        raise SetupError(f"{file.name} is read-only here; download your text, and put it where the file is kept")
    with mart.writing() as connection:
        lock(connection, f"file {file.kind} {file.name}")
        if stamp_of(old := current_text(file)) != base:
            raise ConflictError(file.name, old)
        if old == text:
            return
        revisions = Revisions(connection, file)
        if old is not None:
            revisions.add(old, None, "")
        revisions.add(text, author, note)
        # Last, so that a failure to write leaves no revision.
        write_whole(file.path, text, make_folders=True)


def changes(old: str, new: str) -> list[str]:
    """As the lines of a unified diff."""
    return list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=2))[2:]
