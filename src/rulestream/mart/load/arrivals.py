"""Turns an output topic's records into what the mart keeps of them. Nothing sensitive gets past here."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from rulestream.codecs.framing import KEY_HEADER
from rulestream.codecs.json import exact
from rulestream.codecs.registry import Registry
from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError, as_bad_record
from rulestream.expr.values import Row, Value, to_json, to_text
from rulestream.kafka import headers
from rulestream.mart.ids import id_of
from rulestream.mart.load.attributes import Attributes, Segment, segment_of, shortened
from rulestream.mart.load.results import Outcome, Outcomes
from rulestream.mart.load.versions import Version, Versions
from rulestream.mart.settings import MartSettings
from rulestream.rules.masking import Mask
from rulestream.settings.model import PipelineSettings

UNREADABLE = "UNREADABLE"
"""The status under which a record counts if its result cannot be read."""

_NO_SEGMENT = segment_of(())
_LONGEST_CONTENT = 64_000
_LAST_MILLISECOND = 253_370_764_800_000  # the start of the year 9999
_MASKED_WHOLE = re.compile(rb'"\*\*\*\\?"')
"""As `was` shows a sensitive value, by itself or in a table's object."""
_PLAIN_KEY = re.compile(rb"\w[ -~]*")


@dataclass(slots=True)
class Arrival:
    topic: str
    partition: int
    offset: int
    """These three name the source record."""
    milliseconds: int
    is_quarantined: bool
    op: str | None = None
    status: str = "SKIP"
    version: Version | None = None
    outcome: Outcome | None = None
    texts: Sequence[bytes] = ()
    key_id: int | None = None
    key: str | None = None
    segment: Segment = _NO_SEGMENT
    unavailable_attributes: tuple[str, ...] = ()
    content: str | None = None
    trouble: str | None = None
    """Why it is unreadable."""


class ArrivalReader:
    """For one thread."""

    def __init__(
        self, pipeline: PipelineSettings, settings: MartSettings, versions: Versions, registry: Registry | None
    ) -> None:
        self._pipeline = pipeline
        self._keep_content = settings.keep_content
        self._attributes = Attributes(settings.attributes)
        self._versions = versions
        self._outcomes = Outcomes()
        self._reader = RecordReader(pipeline, registry)

    def read(self, message: Any, labels: dict[str, bytes], is_quarantined: bool) -> Arrival:
        """May raise OutageError or SetupError."""
        milliseconds = message.timestamp()[1]
        if not 0 < milliseconds < _LAST_MILLISECOND:
            milliseconds = int(time.time() * 1000)
        arrival = Arrival(*_source(message, labels), milliseconds, is_quarantined)
        try:
            if (value := message.value()) is None:
                arrival.op = "delete"
            else:
                self._take_labels(arrival, labels)
            # Where no rules ran, any result that the record holds is an earlier pipeline's.
            if value is not None and labels.get(headers.STATUS) != b"SKIP":
                self._take_result(arrival, value, message, labels)
            if arrival.op == "delete":
                self._identify(arrival, message, labels)
        except Exception as error:
            why = str(as_bad_record(error))
            return Arrival(*_source(message, labels), milliseconds, False, status=UNREADABLE, trouble=why)
        return arrival

    def _take_labels(self, arrival: Arrival, labels: dict[str, bytes]) -> None:
        if op := labels.get(headers.OP):
            arrival.op = op.decode(errors="replace")
        if version := labels.get(headers.VERSION):
            arrival.version = self._versions.find(version.decode(errors="replace"))

    def _take_result(self, arrival: Arrival, value: bytes, message: Any, labels: dict[str, bytes]) -> None:
        result, rest, reading = None, value, None
        if version := arrival.version:
            is_plain_pass = labels.get(headers.STATUS) == b"PASS" and not self._may_be_overwritten(
                version.mask, [value]
            )
            result, rest = _lifted(value, self._pipeline.result_field, self._needed(version) if is_plain_pass else None)
        if result is None:
            reading = (version.reader if version else self._reader).read(value, message)
            if reading.row is None:
                arrival.op = reading.op
                return
            if reading.result is None:
                raise BadRecordError(f"it has no result in {self._pipeline.result_field}")
            result = exact.encode(reading.result)
        outcome, arrival.texts = self._outcomes.split(result)
        arrival.outcome, arrival.status = outcome, outcome.status
        arrival.version = version = self._versions.get(outcome.version, outcome.ruleset)
        row = reading.row if reading else {} if rest == b"{}" else version.reader.read(rest, message).row
        self._take_row(arrival, version.mask, row or {}, self._identify(arrival, message, labels))

    def _needed(self, version: Version) -> frozenset[str]:
        """Of a record that passed, only the fields for its attributes and for masking its key are read."""
        return self._attributes.fields | version.mask.fields if version.mask else self._attributes.fields

    def _may_be_overwritten(self, mask: Mask, texts: Sequence[bytes]) -> bool:
        """Whether a rule may have replaced a sensitive value, which the key could still hold."""
        return bool(mask) and (self._pipeline.results == "none" or any(map(_MASKED_WHOLE.search, texts)))

    def _take_row(self, arrival: Arrival, mask: Mask, row: Row, key: Value) -> None:
        if mask:
            key = mask.key(key, row, was_overwritten=self._may_be_overwritten(mask, arrival.texts))
            row = mask.row(row)
        arrival.key = None if key is None else shortened(key if type(key) is str else to_text(key))
        arrival.segment, arrival.unavailable_attributes = self._attributes.of(row)
        if arrival.status != "PASS" and self._keep_content and type(row) is dict:
            content = exact.encode(exact.encodable(row))
            arrival.content = content.decode() if len(content) <= _LONGEST_CONTENT else None

    def _identify(self, arrival: Arrival, message: Any, labels: dict[str, bytes]) -> Value:
        """By the decoded key, so that a key stays the same one when its schema gets a new id."""
        if (data := message.key()) is None:
            return None
        key = data.decode() if _PLAIN_KEY.fullmatch(data) and KEY_HEADER not in labels else self._reader.key(message)
        if key is not None:
            arrival.key_id = id_of(
                self._pipeline.name, arrival.topic, key if type(key) in (str, bytes) else to_json(key)
            )
        return key


def _source(message: Any, labels: dict[str, bytes]) -> tuple[str, int, int]:
    """A record that does not name its source stands for itself."""
    try:
        topic, partition, offset = labels[headers.SOURCE].split(b"/")
        if len(partition) < 10 and len(offset) < 19:
            return topic.decode(), int(partition), int(offset)
    except (KeyError, ValueError, AttributeError):
        pass
    return message.topic(), message.partition(), message.offset()


def _lifted(value: bytes, field: str, needed: frozenset[str] | None) -> tuple[bytes | None, bytes]:
    """A nested result's own bytes, and the record without them, if it is JSON: results are most of a record."""
    try:
        members = exact.members(value)
        if result := members.pop(field, None):
            rest = members if needed is None else {name: members[name] for name in needed if name in members}
            return bytes(result), exact.encode(rest)
        if wrapper := "payload" if "payload" in members else "after" if "after" in members else None:
            lifted, inner = _lifted(bytes(members[wrapper]), field, needed)
            return lifted, exact.encode(members | {wrapper: msgspec.Raw(inner)}) if lifted else value
    except (ValueError, RecursionError):
        pass
    return None, value
