"""Decides which values are sensitive, and masks them.

A value is sensitive if it is at a path that the rule set declares, or if a rule computes it from such a value.
Paths are compared by their names alone, so that a forgotten `[*]` in `sensitive` leaks nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from rulestream.expr.checker import Read
from rulestream.expr.expression import Expression
from rulestream.expr.path_sets import PathSet, path_set
from rulestream.expr.paths import DESCENT, EACH, MEMBERS, Path, Place, Wildcard, is_open
from rulestream.expr.values import MASK, UNAVAILABLE, Kind, Row, Value, leaves_of, to_text

_REVEALING_LENGTH = 4
"""A shorter sensitive value is part of many keys by chance, so it masks only a key that equals it."""


class _Write(Protocol):
    @property
    def path(self) -> Path: ...

    @property
    def value(self) -> Expression: ...


class _Rule(Protocol):
    @property
    def expressions(self) -> Iterable[Expression]: ...

    @property
    def writes(self) -> Iterable[_Write]: ...


class Redactor:
    """Is false if it masks nothing."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self.paths = frozenset(paths)
        unlisted = {tuple(step for step in path if step is not EACH) for path in self.paths}
        self._all = path_set(unlisted)
        self._named = path_set(path for path in unlisted if not is_open(path))
        self.fields = self._all.names
        """The top-level fields that are, or contain, sensitive values; None if any may."""

    @classmethod
    def everything(cls) -> "Redactor":
        """For a record whose rule set is unknown: nobody can say what is sensitive, so everything is."""
        return cls([()])

    @classmethod
    def for_rules(cls, declared: Iterable[Path], rules: Sequence[_Rule]) -> "Redactor":
        """Adds to the declared paths the fields that rules write from sensitive values."""
        known = cls(declared)
        writes = [write for rule in rules for write in rule.writes]
        while derived := {write.path for write in writes if known.taints(write.value)} - known.paths:
            known = cls(known.paths | derived)
        return known

    def __bool__(self) -> bool:
        return bool(self.paths)

    def covers(self, path: Path | Place, *, is_scalar: bool = False) -> bool:
        """Whether the value there may be, contain or lie within a sensitive one.

        Under `$..email` any object or list may contain one, so say if the value is known to be neither.
        """
        left = self._all.follow(path)
        return left.is_match or bool(self._named.follow(path) if is_scalar and path else left)

    def hides(self, place: Path | Place, value: Value) -> bool:
        return self.covers(place, is_scalar=type(value) not in (list, dict))

    def surely_covers(self, path: Path) -> bool:
        """Whether every value there is or lies within a sensitive one."""
        # One step for `..`, and none: a path that matches both does not depend on what lies between.
        ways = ([step for step in path if step is not DESCENT], path)
        unnamed = [["" if step in (MEMBERS, DESCENT) else step for step in way] for way in ways]
        return all(self._all.follow(way).is_match for way in unnamed)

    def shown(self, place: Place, named: int = 0) -> tuple[str | int | Wildcard, ...]:
        """The place, with `..*` for what follows a sensitive object, whose keys are part of its value.

        The last `named` steps are from the rule set, and so are no secret.
        """
        found = len(place) - named
        for depth in range(found):
            if isinstance(place[depth], str) and self._all.follow(place[:depth]).is_match:
                return *place[:depth], *((MEMBERS,) if depth + 1 == found else (DESCENT, MEMBERS)), *place[found:]
        return place

    def taints(self, expression: Expression) -> bool:
        """Whether the expression reads a sensitive value. `_before` and `_key` have the same paths as the row."""
        if not self:
            return False
        element, names = expression.scope.element, expression.names
        if "_index" in names and is_open(element) and self._all.follow(element[:-1]).is_match:
            return True
        # coalesce() hands on an object where text is expected.
        return any(self._is_read_by(read, "coalesce" not in names) for read in expression.reads())

    def masks_errors_of(self, rule: _Rule) -> bool:
        """Whether the rule's error messages must leave values out. They never show an object or a list."""
        written = (self.covers(write.path, is_scalar=True) for write in rule.writes)
        return any(map(self.taints, rule.expressions)) or any(written)

    def mask_row(self, row: Row) -> Value:
        """Returns the row with `***` for each sensitive value. The argument is not changed."""
        return _masked(row, self._all)

    def mask_key(self, key: Value, row: Row | None, overwritten: Iterable[str | None] | None) -> str | None:
        """Returns a record's key as text that may be shown.

        An object is masked as the row is. A bare key has no field name to go by, so it is compared with the row. It is
        masked if it shares text with a sensitive value, or might be one that a rule has overwritten.
        `overwritten` is the `was` of the result's entries, or None if the result may have left entries out.
        """
        if key is None:
            return None
        if not self:
            return to_text(key)
        if self._all.is_match or row is None:
            return MASK
        secrets = [text for text in map(_normalized, _sensitive_values(row, self._all)) if text]
        harmless = None
        if self.may_be_overwritten(overwritten):
            harmless = set(map(_normalized, leaves_of(self.mask_row(row))))
        return to_text(_masked_key(_masked(key, self._all), secrets, harmless))

    def may_be_overwritten(self, overwritten: Iterable[str | None] | None) -> bool:
        """Whether a rule may have replaced a sensitive value. If so, `mask_key` needs the whole row."""
        return bool(self) and (overwritten is None or MASK in overwritten)

    def _is_read_by(self, read: Read, trusts_kinds: bool) -> bool:
        if not read.is_whole:
            return self._all.follow(read.location.path).is_match
        is_scalar = trusts_kinds and read.expected not in (None, Kind.LIST, Kind.OBJECT)
        return self.covers(read.location.path, is_scalar=is_scalar)


def _masked(value: Value, paths: PathSet) -> Value:
    if paths.is_match:
        return value if value is None or value is UNAVAILABLE else MASK
    if not (children := paths.children(value)):
        return value
    masked = value.copy()
    for step, beneath in children:
        masked[step] = _masked(value[step], beneath)
    return masked


def _sensitive_values(value: Value, paths: PathSet) -> Iterator[Value]:
    if paths.is_match:
        yield from leaves_of(value)
    else:
        for step, beneath in paths.children(value):
            yield from _sensitive_values(value[step], beneath)


def _masked_key(key: Value, secrets: list[str], harmless: set[str] | None) -> Value:
    if type(key) is dict:
        return {name: _masked_key(member, secrets, harmless) for name, member in key.items()}
    text = _normalized(key.decode(errors="replace") if type(key) is bytes else key)
    is_revealing = any(text == secret or (len(secret) >= _REVEALING_LENGTH and secret in text) for secret in secrets)
    return MASK if is_revealing or (harmless is not None and text not in harmless) else key


def _normalized(value: Value) -> str:
    """Keeps only letters and digits, so that `DE89 3704` and `de893704` are seen to be one value."""
    return "".join(filter(str.isalnum, to_text(value).casefold()))
