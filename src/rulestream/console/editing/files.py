"""The files that the console edits: what each role may change, and saving with a revision.

A save is atomic, and never overwrites someone else's change.
"""

import difflib
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TypeAlias

from sqlalchemy import Connection, insert, select

from rulestream.checks import editing
from rulestream.checks.loader import CheckLibrary
from rulestream.checks.project import CheckProject
from rulestream.config.diagnostics import SourceFile
from rulestream.config.yaml import Document
from rulestream.console.accounts import User
from rulestream.console.context import Console
from rulestream.errors import SetupError
from rulestream.expr.paths import format_field
from rulestream.expr.resources import ExternalResource, restricted_to
from rulestream.io.text import cannot_open, read_text
from rulestream.io.writers import is_writable, write_atomically
from rulestream.mart.database import Mart, lock
from rulestream.mart.tables import console_revisions
from rulestream.rules.loader import build_ruleset, load_ruleset
from rulestream.rules.protection import exposing_writes
from rulestream.rules.ruleset import RuleSet
from rulestream.settings.model import PipelineSettings, Settings

EditableFile: TypeAlias = "EditableRuleSet | EditableChecks"


class ConflictError(SetupError):
    def __init__(self, name: str) -> None:
        super().__init__(f"someone else has changed {name} since you opened it, so your text is not saved")


@dataclass(frozen=True)
class Revision:
    id: int
    text: str
    author: str | None
    """None for a text that was written outside the console."""
    note: str
    time: datetime


class Revisions:
    """The revisions of one file, within the caller's transaction."""

    def __init__(self, connection: Connection, file: EditableFile) -> None:
        self._connection, self._file = connection, {"kind": file.kind, "file": file.name}
        self._all = select(*(console_revisions.c[name] for name in Revision.__dataclass_fields__))
        self._all = self._all.filter_by(**self._file)

    def latest(self, limit: int, before: int | None = None) -> list[Revision]:
        query = self._all.order_by(console_revisions.c.id.desc()).limit(limit)
        if before is not None:
            query = query.where(console_revisions.c.id < before)
        return [Revision(*row) for row in self._connection.execute(query)]

    def find(self, revision: int) -> Revision | None:
        row = self._connection.execute(self._all.filter_by(id=revision)).first()
        return Revision(*row) if row else None

    def add(self, text: str, author: str | None, note: str) -> None:
        """Does nothing if the text is the same as the latest."""
        if [each.text for each in self.latest(1)] != [text]:
            row = {"text": text, "author": author, "note": note, "time": datetime.now(UTC)}
            self._connection.execute(insert(console_revisions).values(self._file | row))


def current_text(file: EditableFile) -> str | None:
    try:
        return read_text(file.path) if file.path.exists() else None
    except OSError as error:
        raise cannot_open(file.name, error) from None


def etag_of(text: str | None) -> str:
    return "none" if text is None else hashlib.sha256(text.encode()).hexdigest()


def save(mart: Mart, file: EditableFile, text: str, *, base: str, author: str, note: str) -> None:
    """Saves a validated text. `base` is the ETag of the text that its author started from."""
    if not is_writable(file.path):
        raise SetupError(f"{file.name} is read-only here; download your text, and put it where the file is kept")
    with mart.writing() as connection:
        lock(connection, f"file {file.kind} {file.name}")
        if (old := current_text(file)) == text:
            return
        if etag_of(old) != base:
            raise ConflictError(file.name)
        revisions = Revisions(connection, file)
        if old is not None:
            revisions.add(old, None, "")
        revisions.add(text, author, note)
        # Last, so that a failure to write leaves no revision.
        write_atomically(file.path, text, make_folders=True)


def changes(old: str, new: str) -> list[str]:
    """Returns the lines of a unified diff."""
    return list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=2))[2:]


@contextmanager
def access_policy(author: User, saved: Iterable[Callable[[], object]]) -> Iterator[None]:
    """Restricts an editor to the files, topics and environment variables that the saved files already use.

    Each of `saved` loads what is on disk. The loader itself reports what it opens, so no alias of a name gets past.
    """
    if author.is_administrator:
        yield
        return
    used: set[ExternalResource] = set()

    def record(resource: ExternalResource) -> bool:
        used.add(resource)
        return True

    for load in saved:
        with restricted_to(record), suppress(SetupError):
            load()
    with restricted_to(used.__contains__):
        yield


@dataclass(frozen=True)
class EditableRuleSet:
    name: str
    path: Path
    settings: Settings
    kind = "rules"

    @property
    def pipelines(self) -> list[PipelineSettings]:
        return [each for each in self.settings.pipelines if each.uses_ruleset(self.path)]

    def saved(self) -> RuleSet | None:
        """None if the file does not load."""
        try:
            return load_ruleset(self.path)
        except SetupError:
            return None

    def draft(self, text: str, author: User) -> RuleSet:
        """Raises SetupError."""
        document = Document.parse(SourceFile(self.path, text))
        saved = {path for pipeline in self.settings.pipelines for path in pipeline.ruleset_files}
        with access_policy(author, (partial(load_ruleset, path) for path in saved)):
            ruleset = build_ruleset(document)
        if not author.is_administrator:
            if not (as_saved := self.saved()):
                raise SetupError(f"{self.name} does not load as it is saved; an administrator has to fix it first")
            _report_weakening(document, as_saved, ruleset)
            document.raise_if_invalid()
        return ruleset


def _report_weakening(document: Document, saved: RuleSet, draft: RuleSet) -> None:
    changed = [each for each in saved.protections if each not in draft.protections]
    for each in changed:
        document.report(("protect",), f"only an administrator may change how {each.name} is protected")
    for path in saved.declared_sensitive - draft.declared_sensitive - {each.path for each in changed}:
        document.report(("sensitive",), f"only an administrator may take {format_field(path)} out of sensitive")
    known = {(write.path, write.value.canonical) for rule in saved.rules for write in rule.writes}
    for rule, write in exposing_writes(saved.protections, draft.rules):
        if (write.path, write.value.canonical) not in known:
            problem = f"only an administrator may write {format_field(write.path)} from a protected value"
            document.diagnostics.append(rule.origin.diagnostic(problem))


def ruleset_files(console: Console) -> dict[str, EditableRuleSet]:
    """Returns the rule sets that pipelines use, by name. No other file can be opened."""
    if not (settings := console.pipeline_settings):
        return {}
    paths = [path for pipeline in settings.pipelines for path in pipeline.ruleset_files]
    # A browser would resolve `..` in a URL.
    names = {Path(os.path.relpath(path, console.folder)).as_posix().replace("../", "~/"): path for path in paths}
    return {name: EditableRuleSet(name, path, settings) for name, path in names.items()}


@dataclass(frozen=True)
class EditableChecks:
    checks: CheckProject
    name: str
    kind = "checks"

    @classmethod
    def named(cls, checks: CheckProject, name: str) -> "EditableChecks":
        """Takes a name that may lack its extension."""
        return cls(checks, name if name.endswith((".yaml", ".yml")) else f"{name}.yaml")

    @property
    def path(self) -> Path:
        """Raises SetupError for a name that leads out of the folder."""
        return self.checks.folder.file(self.name)

    def validate(self, text: str, author: User) -> None:
        """Raises SetupError if the author may not save the text, or OutageError."""
        with access_policy(author, [self.checks.library]):
            library = editing.validate_drafts(self.checks, {self.name: text}, may_write_sql=author.is_administrator)
        # A run shows its parameters, so an event would let its author read any topic.
        if not author.is_administrator and _events(library) - _events(self.checks.library()):
            raise SetupError("only an administrator may add or change an event")


def _events(library: CheckLibrary) -> set[tuple[object, ...]]:
    events = (group.event for group in library.groups.values() if group.event)
    return {
        (
            event.topic,
            event.when and event.when.expression.canonical,
            *sorted((name, formula.expression.canonical) for name, formula in event.parameters.items()),
        )
        for event in events
    }
