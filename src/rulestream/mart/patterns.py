"""Result patterns: a result without its texts, which many records share.

Results differ mostly in their texts (`message`, `error` and `was`). With those taken out, a topic has only a few
distinct results. The loader parses each pattern once, and the mart stores it once a day in `outcomes`, with a 0 in
place of each text. A record's own texts go into its `details`.
"""

import json
import re
from collections import Counter
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

import msgspec

from rulestream.errors import BadRecordError
from rulestream.mart.tables import id_of
from rulestream.results.result import Result, ResultEntry

_TEXT_FIELDS = ("message", "error", "was")
_NO_TEXTS = (None,) * len(_TEXT_FIELDS)
_TEXT = re.compile(rb'(,"(?:message|error|was)":)("(?:[^"\\]++|\\.)*+")')
_CACHE_BYTES = 8 << 20

_rule_id = lru_cache(10_000)(id_of)
_texts_of = attrgetter(*_TEXT_FIELDS)


class PatternEntry(NamedTuple):
    number: int
    """The entry's index in the result."""
    rule_id: int
    status: str
    path: str
    text: int | None
    """The index of its message or error among the record's texts."""


class ResultPattern:
    """Compares by identity."""

    def __init__(self, result: Result) -> None:
        entries = result.entries
        self.status, self.ruleset, self.version = result.status.value, result.ruleset, result.version
        self.has_entries = bool(entries)
        self.stored_entries = _TEXT.sub(rb"\g<1>0", msgspec.json.encode(entries))
        self.rule_ids = {name: _rule_id(self.ruleset, name) for name in {entry.rule for entry in entries}}
        counted = [(self.rule_ids[entry.rule], entry) for entry in entries if entry.counted]
        self.counts = Counter((rule_id, entry.status.value) for rule_id, entry in counted)
        self.unavailable = [(rule_id, entry.path) for rule_id, entry in counted if entry.reason == "unavailable"]
        self.is_complete = not all(entry.is_always_listed for entry in entries)
        """True proves that no entry was left out. False proves nothing."""
        self.violations: list[PatternEntry] = []
        self.shadow: list[tuple[str, PatternEntry]] = []
        """Every entry of a shadow rule, whatever its status, with the rule's name."""
        self.text_fields: list[str] = []
        """The field that each of a record's texts belongs to."""
        for number, entry in enumerate(entries):
            if entry.is_violation:
                self.violations.append(self._located(number, entry))
            elif entry.shadow:
                self.shadow.append((entry.rule, self._located(number, entry)))
            if (texts := _texts_of(entry)) != _NO_TEXTS:
                self.text_fields += [name for name, text in zip(_TEXT_FIELDS, texts, strict=True) if text is not None]

    def _located(self, number: int, entry: ResultEntry) -> PatternEntry:
        text = None if entry.message is None and entry.error is None else len(self.text_fields)
        return PatternEntry(number, self.rule_ids[entry.rule], entry.status.value, entry.path, text)

    def overwritten(self, texts: list[bytes]) -> list[str]:
        """Returns the `was` values among a record's texts."""
        return [msgspec.json.decode(text) for name, text in zip(self.text_fields, texts, strict=True) if name == "was"]


class PatternCache:
    def __init__(self) -> None:
        self._patterns: dict[bytes, ResultPattern] = {}
        self._size = 0

    def split(self, result: bytes) -> tuple[ResultPattern, list[bytes]]:
        """Returns the pattern of a result in compact JSON, and its texts, each still in JSON. Raises BadRecordError."""
        if pattern := self._patterns.get(result):
            return pattern, []
        pieces = _TEXT.split(result)
        texts = pieces[2::3]
        # No JSON has this byte, so no result can be mistaken for the key of another.
        pieces[2::3] = [b"\0"] * len(texts)
        key = b"".join(pieces)
        return self._patterns.get(key) or self._add(key, result, len(texts)), texts

    def _add(self, key: bytes, result: bytes, texts: int) -> ResultPattern:
        pattern = ResultPattern(Result.from_json(result))
        if len(pattern.text_fields) != texts:
            raise BadRecordError("its result is not the compact JSON that rulestream writes")
        if self._size > _CACHE_BYTES:
            self._patterns, self._size = {}, 0
        self._patterns[key] = pattern
        self._size += len(key)
        return pattern


def restore_entries(stored_entries: str, details: str) -> list[ResultEntry]:
    """Puts a stored record's texts back into the entries of its pattern."""
    texts = iter(json.loads(details))
    entries = [
        each | {name: next(texts) for name in _TEXT_FIELDS if name in each} for each in json.loads(stored_entries)
    ]
    return msgspec.convert(entries, list[ResultEntry])
