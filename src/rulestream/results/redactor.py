"""Decides which values are sensitive, and masks them.

A value is sensitive if it is at a path that the rule set declares, or if a rule computes it from such a value.
Paths are compared by their names alone, so that a forgotten `[*]` in `sensitive` leaks nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, TypeAlias

from rulestream.expr.expression import Expression
from rulestream.expr.paths import Path, Place, overlap
from rulestream.expr.values import MASK, UNAVAILABLE, Row, Value, to_text

_Tree: TypeAlias = "dict[str, _Tree | None]"
"""The names that lead to sensitive values. None marks the value itself."""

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
        self._names = {_names(path) for path in self.paths}
        self._tree = _tree_of(self._names)
        self.fields = frozenset(self._tree or ())
        """The top-level fields that are, or contain, sensitive values."""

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

    def covers(self, path: Path | Place) -> bool:
        """Whether the value there is, contains or lies within a sensitive one."""
        names = _names(path)
        return any(overlap(names, sensitive) for sensitive in self._names)

    def taints(self, expression: Expression) -> bool:
        """Whether the expression reads a sensitive value. `_before` and `_key` have the same paths as the row."""
        return bool(self) and any(
            self.covers(read.location.path) if read.is_whole else self._is_within(read.location.path)
            for read in expression.reads()
        )

    def masks_errors_of(self, rule: _Rule) -> bool:
        """Whether the rule's error messages must leave values out."""
        return any(map(self.taints, rule.expressions)) or any(self.covers(write.path) for write in rule.writes)

    def mask_row(self, row: Row) -> Value:
        """Returns the row with `***` for each sensitive value. The argument is not changed."""
        return _masked(row, self._tree)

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
        if self._tree is None or row is None:
            return MASK
        secrets = [text for text in map(_normalized, _sensitive_values(row, self._tree)) if text]
        harmless = None
        if self.may_be_overwritten(overwritten):
            harmless = set(map(_normalized, _leaves(self.mask_row(row))))
        return to_text(_masked_key(_masked(key, self._tree), secrets, harmless))

    def may_be_overwritten(self, overwritten: Iterable[str | None] | None) -> bool:
        """Whether a rule may have replaced a sensitive value. If so, `mask_key` needs the whole row."""
        return bool(self) and (overwritten is None or MASK in overwritten)

    def _is_within(self, path: Path) -> bool:
        names = _names(path)
        return any(names[: len(sensitive)] == sensitive for sensitive in self._names)


def _names(path: Path | Place) -> tuple[str, ...]:
    return tuple(step for step in path if isinstance(step, str))


def _tree_of(paths: set[tuple[str, ...]]) -> "_Tree | None":
    if () in paths:
        return None
    return {name: _tree_of({path[1:] for path in paths if path[0] == name}) for name in {path[0] for path in paths}}


def _masked(value: Value, tree: "_Tree | None") -> Value:
    if tree is None:
        return value if value is None or value is UNAVAILABLE else MASK
    if tree and type(value) is list:
        return [_masked(member, tree) for member in value]
    if tree and type(value) is dict:
        return value | {name: _masked(value[name], beneath) for name, beneath in tree.items() if name in value}
    return value


def _sensitive_values(value: Value, tree: "_Tree | None") -> Iterator[Value]:
    if tree is None:
        yield from _leaves(value)
    elif type(value) is list:
        for member in value:
            yield from _sensitive_values(member, tree)
    elif type(value) is dict:
        for name, beneath in tree.items():
            yield from _sensitive_values(value.get(name), beneath)


def _leaves(value: Value) -> Iterator[Value]:
    if type(value) in (list, dict):
        for member in value.values() if type(value) is dict else value:
            yield from _leaves(member)
    elif value is not None:
        yield value


def _masked_key(key: Value, secrets: list[str], harmless: set[str] | None) -> Value:
    if type(key) is dict:
        return {name: _masked_key(member, secrets, harmless) for name, member in key.items()}
    text = _normalized(key.decode(errors="replace") if type(key) is bytes else key)
    is_revealing = any(text == secret or (len(secret) >= _REVEALING_LENGTH and secret in text) for secret in secrets)
    return MASK if is_revealing or (harmless is not None and text not in harmless) else key


def _normalized(value: Value) -> str:
    """Keeps only letters and digits, so that `DE89 3704` and `de893704` are seen to be one value."""
    return "".join(filter(str.isalnum, to_text(value).casefold()))
