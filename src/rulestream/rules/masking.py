"""Hiding a record's sensitive values, for roles that know its rule set only by the published definition."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from rulestream.expr.paths import parse_path
from rulestream.expr.values import MASK, UNAVAILABLE, Row, Value, to_text

_Tree: TypeAlias = "dict[str, _Tree | None]"
"""The names that lead to sensitive values. None marks the value itself."""

_TELLING_LENGTH = 4


class Mask:
    def __init__(self, definition: Mapping[str, Any] | None) -> None:
        """Without a definition nobody can say what is sensitive, so everything is."""
        paths = [parse_path(text) for text in (definition or {}).get("sensitive", ["$"])]
        # Lists are passed through, so that a forgotten `[*]` leaks nothing.
        self._tree = _tree_of([[step for step in path if isinstance(step, str)] for path in paths])

    def __bool__(self) -> bool:
        """Whether it hides anything."""
        return self._tree != {}

    @property
    def fields(self) -> frozenset[str]:
        """The row's own fields that are, or hold, sensitive values."""
        return frozenset(self._tree or ())

    def row(self, row: Row) -> Value:
        """The row with *** for each sensitive value. The one given is left as it is."""
        return _masked(row, self._tree)

    def key(self, key: Value, row: Row | None, *, was_overwritten: bool = False) -> str | None:
        """A record's key as text that may be shown.

        An object is masked as the row is. Nothing names what a bare key holds, so it is held against the row: it is
        hidden if it shares text with a sensitive value, or might be one that a rule has overwritten.
        """
        if key is None:
            return None
        if self._tree is None or self._tree == {}:
            return MASK if self._tree is None else to_text(key)
        if row is None:
            return MASK
        secrets = [text for text in map(_plain, _secrets(row, self._tree)) if text]
        harmless = set(map(_plain, _leaves(self.row(row)))) if was_overwritten else None
        return to_text(_without(_masked(key, self._tree), secrets, harmless))


def _tree_of(paths: list[list[str]]) -> "_Tree | None":
    if [] in paths:
        return None
    return {name: _tree_of([path[1:] for path in paths if path[0] == name]) for name in {path[0] for path in paths}}


def _masked(value: Value, tree: "_Tree | None") -> Value:
    if tree is None:
        return value if value is None or value is UNAVAILABLE else MASK
    if tree and type(value) is list:
        return [_masked(member, tree) for member in value]
    if tree and type(value) is dict:
        return value | {name: _masked(value[name], beneath) for name, beneath in tree.items() if name in value}
    return value


def _secrets(value: Value, tree: "_Tree | None") -> Iterator[Value]:
    if tree is None:
        yield from _leaves(value)
    elif type(value) is list:
        for member in value:
            yield from _secrets(member, tree)
    elif type(value) is dict:
        for name, beneath in tree.items():
            yield from _secrets(value.get(name), beneath)


def _leaves(value: Value) -> Iterator[Value]:
    if type(value) in (list, dict):
        for member in value.values() if type(value) is dict else value:
            yield from _leaves(member)
    elif value is not None:
        yield value


def _without(key: Value, secrets: list[str], harmless: set[str] | None) -> Value:
    if type(key) is dict:
        return {name: _without(member, secrets, harmless) for name, member in key.items()}
    text = _plain(key.decode(errors="replace") if type(key) is bytes else key)
    is_telling = any(text == secret or (len(secret) >= _TELLING_LENGTH and secret in text) for secret in secrets)
    return MASK if is_telling or (harmless is not None and text not in harmless) else key


def _plain(value: Value) -> str:
    """Letters and digits alone, so that `DE89 3704` and `de893704` are seen to be one value."""
    return "".join(filter(str.isalnum, to_text(value).casefold()))
