"""What running a rule set on one record returns.

Most records share a few outcomes, so an outcome holds nothing specific to one record. The texts that differ (`was`,
`message`, `error`) are returned beside it as details. Whatever is derived from an outcome, such as its encoded bytes,
can then be cached.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from rulestream.expr.paths import Index, Path, Place, format_path, with_indexes
from rulestream.results.redactor import Redactor
from rulestream.results.result import Result, ResultEntry, Status
from rulestream.rules.tree import Rule

Detail: TypeAlias = Literal["message", "error", "was"]
Results: TypeAlias = Literal["all", "violations", "none"]


@dataclass(slots=True, eq=False)
class OutcomeEntry:
    """One line of `results`. Compiled rules reuse entries, which compare by identity."""

    rule: str
    path: str
    status: Status
    counted: bool = True
    reason: Literal["null", "unavailable"] | None = None
    row: int | None = None
    details: tuple[Detail, ...] = ()
    """The texts that this entry takes from the record's details, in that order."""
    changes: tuple[Place, ...] = ()
    """Where the rule changed the record."""
    shadow: bool = False
    would_count: bool = False
    """For a shadow rule's entry: whether it would count if the rule were enforced."""
    encoded: dict[object, Any] = field(default_factory=dict, repr=False)
    """A cache for encoders, each of which uses a key of its own."""

    def is_kept(self, results: Results) -> bool:
        if results != "violations":
            return results == "all"
        violated = self.status in (Status.WARN, Status.FAIL)
        if self.shadow:
            return violated
        return (violated and self.counted) or "was" in self.details or self.reason == "unavailable"

    def with_texts(self, details: Iterator[str]) -> ResultEntry:
        texts: dict[str, Any] = {name: next(details) for name in self.details}
        return ResultEntry(
            self.rule,
            self.path,
            self.status,
            row=self.row,
            reason=self.reason,
            counted=self.counted,
            shadow=self.shadow,
            **texts,
        )


@dataclass(frozen=True)
class EntryTemplate:
    """An entry without the indexes of its element."""

    rule: str
    path: Path
    status: Status
    counted: bool
    reason: Literal["null", "unavailable"] | None = None
    row: int | None = None
    details: tuple[Detail, ...] = ()
    changes: tuple[Path, ...] = ()
    sensitive: frozenset[Path] = frozenset()
    shadow: bool = False
    would_count: bool = False

    @classmethod
    def of(cls, rule: Rule, status: Status, **fields: Any) -> "EntryTemplate":
        template = cls(rule.name, rule.path, status, rule.counted)
        return replace(template, shadow=rule.is_shadow, would_count=rule.would_count, **fields)

    def at(self, indexes: tuple[Index, ...]) -> OutcomeEntry:
        place = with_indexes(self.path, indexes)
        if self.sensitive and any(type(index) is not int for index in indexes):
            last = [depth for depth, step in enumerate(self.path) if type(step) is not str][len(indexes) - 1]
            place = Redactor(self.sensitive).shown(place, named=len(self.path) - last - 1)
        path = format_path(place)
        changes = tuple(with_indexes(changed, indexes) for changed in self.changes)
        return OutcomeEntry(
            self.rule,
            path,
            self.status,
            self.counted,
            self.reason,
            self.row,
            self.details,
            changes,
            self.shadow,
            self.would_count,
        )


class Outcome:
    __slots__ = ("changes", "encoded", "entries", "lacks_values", "status")

    def __init__(self, entries: Sequence[OutcomeEntry]) -> None:
        self.entries = entries
        seen = {entry.status for entry in entries if entry.counted}
        self.status = Status.FAIL if Status.FAIL in seen else Status.WARN if Status.WARN in seen else Status.PASS
        self.changes: tuple[Place, ...] = tuple({place: None for entry in entries for place in entry.changes})
        """Every place written, once, in running order. A place's parents may be new too."""
        self.lacks_values = any(entry.reason == "unavailable" for entry in entries)
        self.encoded: dict[object, Any] = {}
        """A cache for encoders, each of which uses a key of its own."""

    def result(self, details: Sequence[str], ruleset: str, version: str, kept: Results = "all") -> Result:
        """Returns the result as an output would carry it."""
        texts = iter(details)
        pairs = [(entry, entry.with_texts(texts)) for entry in self.entries]
        entries = tuple(typed for entry, typed in pairs if entry.is_kept(kept))
        return Result(self.status, ruleset, version, entries)
