"""A record's result, read once for all the records that share it.

Results differ mostly in their texts (`message`, `error`, `was`). With a hole for each text, the rest is one of a few
outcomes, and what counting needs is worked out once for each.
"""

import re
from collections import Counter
from typing import Literal, NamedTuple

import msgspec

from rulestream.errors import BadRecordError
from rulestream.mart.ids import id_of

HOLE = 0
TEXTS = ("message", "error", "was")
VIOLATED = ("WARN", "FAIL")

_TEXT = re.compile(rb'(,"(?:message|error|was)":)("(?:[^"\\]++|\\.)*+")')
_KEPT_BYTES = 8 << 20


class Entry(msgspec.Struct, omit_defaults=True):
    rule: str
    path: str
    status: Literal["PASS", "WARN", "FAIL", "SKIP"]
    message: int | None = None
    error: int | None = None
    was: int | None = None
    row: int | None = None
    reason: str | None = None
    counted: bool = True

    @property
    def is_violation(self) -> bool:
        return self.counted and self.status in VIOLATED

    @property
    def is_always_listed(self) -> bool:
        """Whether `results: violations` keeps it."""
        return self.is_violation or self.was is not None or self.reason == "unavailable"


class _Result(msgspec.Struct):
    status: Literal["PASS", "WARN", "FAIL"]
    ruleset: str
    version: str
    results: list[Entry]


class Violated(NamedTuple):
    number: int
    rule_id: int
    status: str
    path: str
    text: int | None
    """Which of the record's texts is its message or error."""


class Outcome:
    """Compares by identity."""

    def __init__(self, result: _Result) -> None:
        self.status, self.ruleset, self.version = result.status, result.ruleset, result.version
        self.entries = result.results
        self.rule_ids = {name: id_of(self.ruleset, name) for name in {entry.rule for entry in self.entries}}
        counted = [(self.rule_ids[entry.rule], entry) for entry in self.entries if entry.counted]
        self.counts = Counter((rule_id, entry.status) for rule_id, entry in counted)
        self.unavailable = [(rule_id, entry.path) for rule_id, entry in counted if entry.reason == "unavailable"]
        self.shows_everything = not all(entry.is_always_listed for entry in self.entries)
        """True proves that no entry was left out. False proves nothing."""
        self.violations: list[Violated] = []
        texts = 0
        for number, entry in enumerate(self.entries):
            if entry.is_violation:
                text = None if entry.message is None and entry.error is None else texts
                self.violations.append(Violated(number, self.rule_ids[entry.rule], entry.status, entry.path, text))
            texts += sum(getattr(entry, name) is not None for name in TEXTS)


class Outcomes:
    def __init__(self) -> None:
        self._known: dict[bytes, Outcome] = {}
        self._size = 0

    def split(self, result: bytes) -> tuple[Outcome, list[bytes]]:
        """The outcome of a result in compact JSON, and its texts, each still in JSON. Raises BadRecordError."""
        if outcome := self._known.get(result):
            return outcome, []
        pieces = _TEXT.split(result)
        texts = pieces[2::3]
        pieces[2::3] = [b"0"] * len(texts)
        holed = b"".join(pieces)
        return self._known.get(holed) or self._learn(holed), texts

    def _learn(self, holed: bytes) -> Outcome:
        try:
            outcome = Outcome(msgspec.json.decode(holed, type=_Result))
        except (ValueError, RecursionError):
            raise BadRecordError("its result is not as rulestream writes one") from None
        if self._size > _KEPT_BYTES:
            self._known, self._size = {}, 0
        self._known[holed] = outcome
        self._size += len(holed)
        return outcome
