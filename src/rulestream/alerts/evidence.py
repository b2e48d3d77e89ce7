"""One output or dead letter, decoded only as far as it is asked about."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import msgspec

from rulestream.alerts.alert import Example, clipped
from rulestream.alerts.links import Links
from rulestream.alerts.rulebook import Rulebook
from rulestream.engine.message_parts import timestamp_of
from rulestream.engine.reader import Reading, RecordReader
from rulestream.errors import BadRecordError, SetupError
from rulestream.expr.paths import parse_place, value_at
from rulestream.expr.values import MASK, Value, to_json, to_text
from rulestream.kafka import headers
from rulestream.rules.outcome import Status

Entry: TypeAlias = dict[str, Any]

LONGEST_TEXT = 1000
_LARGEST_RECORD = 256 << 10
_TEXTS = ("rule", "path", "status", "message", "error", "was")


@dataclass
class Evidence:
    """Whatever decodes may raise OutageError."""

    message: Any
    labels: Mapping[str, str]
    """Our own headers."""
    status: Status
    rulebook: Rulebook
    reader: RecordReader
    links: Links
    problem: str | None = None
    """Why it is a dead letter, or why the output cannot be read."""

    @cached_property
    def reading(self) -> Reading | None:
        if self.problem is not None:
            return None
        try:
            return self.reader.read(self.message.value(), self.message)
        except (BadRecordError, SetupError) as error:  # the second for a format that is not supported
            self.problem = f"the output cannot be read: {error}"
            return None

    @property
    def entries(self) -> list[Entry]:
        return self.reading.result["results"] if self.reading and self.reading.result else []

    def examples(self, entries: list[Entry]) -> Iterator[Example]:
        for entry in entries:
            if not all(type(entry.get(name, "")) is str for name in _TEXTS):
                entry = {name: to_text(entry[name]) for name in _TEXTS if name in entry}
            value, mended = self._values(entry)
            texts = {name: entry.get(name) for name in ("rule", "path", "message", "error")}
            texts |= {"value": value, "mended": mended, "description": self.rulebook.description(entry["rule"])}
            shown = {name: text and clipped(text, LONGEST_TEXT) for name, text in texts.items()}
            yield msgspec.structs.replace(self._whole, status=Status(entry["status"]), **shown)

    def as_a_whole(self) -> Iterator[Example]:
        yield self._whole

    def record(self) -> Value:
        """The row, masked, as JSON. None if there is none, or if it is too large to send."""
        if not self.reading or self.reading.row is None or not self.rulebook.is_known:
            return None
        text = to_json(self._masked_row).encode()
        return msgspec.Raw(text) if len(text) <= _LARGEST_RECORD else None

    @cached_property
    def _masked_row(self) -> Value:
        return self.reading and self.reading.row and self.rulebook.mask.row(self.reading.row)

    @cached_property
    def _whole(self) -> Example:
        # Without entries there is no telling what rules have overwritten.
        was_overwritten = not self.entries or any(MASK in str(entry.get("was")) for entry in self.entries)
        row = self.reading.row if self.reading else None
        key = self.rulebook.mask.key(self.reader.key(self.message), row, was_overwritten=was_overwritten)
        source = self.labels[headers.SOURCE]
        return Example(
            status=self.status,
            error=self.problem and clipped(self.problem, LONGEST_TEXT),
            key=key and clipped(key, LONGEST_TEXT),
            source=source,
            ruleset=str(self.reading.result["ruleset"]) if self.reading and self.reading.result else None,
            version=self.labels.get(headers.VERSION),
            time=timestamp_of(self.message),
            link=self.links.record(self.labels[headers.PIPELINE], source),
        )

    def _values(self, entry: Entry) -> tuple[str | None, str | None]:
        """What the rule saw and, if it was changed, what is there now."""
        try:
            place = parse_place(entry.get("path", "$"))
        except ValueError:
            place = ()
        if not place:
            return None, None
        if any(value_at(self._masked_row, place[:depth]) == MASK for depth in range(len(place) + 1)):
            return MASK, None
        shown = value_at(self._masked_row, place)
        now = to_json(shown)
        start = next((number for number, each in enumerate(self.entries) if each is entry), len(self.entries))
        for later in self.entries[start:]:
            # A table's `was` holds other fields than the one at its path.
            if later.get("path") == entry["path"] and "was" in later and "row" not in later:
                return str(later["was"]), now
        # A fix that left no `was` filled in a missing field, so the rule never saw what is there now.
        is_fixed = entry["rule"] in self.rulebook.fixing and entry["status"] != Status.PASS and "error" not in entry
        return (None, now) if is_fixed and shown is not None else (now, None)


def place_of(message: Any) -> str:
    return f"{message.topic()}/{message.partition()}/{message.offset()}"
