"""A record's result, read once for all the records that share it.

Results differ mostly in their texts (`message`, `error`, `was`). With a hole for each text, the rest is one of a few
outcomes, and what counting needs is worked out once for each."""

import logging
import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import msgspec
from sqlalchemy import Connection, select, update

from rulestream.codecs.framing import KEY_HEADER
from rulestream.codecs.json import exact
from rulestream.codecs.messages import PlainMessage
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry
from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError, as_bad_record
from rulestream.expr.paths import parse_path
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import Row, Value, to_json, to_text
from rulestream.kafka import headers
from rulestream.kafka.ruleset_store import RuleSetStore
from rulestream.mart import bulk
from rulestream.mart.database import Mart, write_lock
from rulestream.mart.definitions import RULESET, store_definition
from rulestream.mart.segments import Attributes, Segment, segment_of, shortened
from rulestream.mart.settings import MartSettings
from rulestream.mart.tables import definitions, id_of, rule_versions, rules
from rulestream.rules.masking import Mask
from rulestream.settings.model import PipelineSettings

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


class ResultPattern:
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


class PatternCache:
    def __init__(self) -> None:
        self._known: dict[bytes, ResultPattern] = {}
        self._size = 0

    def split(self, result: bytes) -> tuple[ResultPattern, list[bytes]]:
        """The outcome of a result in compact JSON, and its texts, each still in JSON. Raises BadRecordError."""
        if outcome := self._known.get(result):
            return outcome, []
        pieces = _TEXT.split(result)
        texts = pieces[2::3]
        pieces[2::3] = [b"0"] * len(texts)
        holed = b"".join(pieces)
        return self._known.get(holed) or self._learn(holed), texts

    def _learn(self, holed: bytes) -> ResultPattern:
        try:
            outcome = ResultPattern(msgspec.json.decode(holed, type=_Result))
        except (ValueError, RecursionError):
            raise BadRecordError("its result is not as rulestream writes one") from None
        if self._size > _KEPT_BYTES:
            self._known, self._size = {}, 0
        self._known[holed] = outcome
        self._size += len(holed)
        return outcome


log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class RuleSetVersion:
    definition_id: int
    ruleset: str
    mask: Mask
    reader: RecordReader
    certain_rules: frozenset[str]
    """The rules and groups that give every record an entry."""


class VersionCache:
    """For one thread. May raise OutageError."""

    def __init__(self, mart: Mart, archive: RuleSetStore, options: RecordOptions, registry: Registry | None) -> None:
        self._mart = mart
        self._archive = archive
        self._options = options
        self._registry = registry
        self._known: dict[str, RuleSetVersion] = {}
        self._contents: dict[str, dict[str, Any]] = {}

    def get(self, version: str, ruleset: str) -> RuleSetVersion:
        return self._known.get(version) or self._learn(version, ruleset)

    def find(self, version: str) -> RuleSetVersion | None:
        """None for one that was never published and that no result has named yet."""
        if version not in self._known and (content := self._content(version)):
            return self._learn(version, content["ruleset"])
        return self._known.get(version)

    def _content(self, version: str) -> dict[str, Any]:
        if version not in self._contents:
            with self._mart.reading() as connection:
                stored = connection.scalar(select(definitions.c.content).filter_by(kind=RULESET, version=version))
            self._contents[version] = self._archive.definition(version) or stored or {}
        return self._contents[version]

    def _learn(self, version: str, ruleset: str) -> RuleSetVersion:
        content = self._content(version)
        with write_lock(self._mart) as connection:
            definition_id = store_ruleset(connection, ruleset, version, content)
        if not content:
            log.warning("rule-set version %s was never published, so its keys and attributes are masked", version)
        types = {parse_path(path): DeclaredType(**declared) for path, declared in content.get("types", {}).items()}
        certain = [rule["name"] for stage in content.get("stages", ()) for rule in stage["rules"] if "each" not in rule]
        reader = RecordReader(self._options, self._registry, types)
        self._known[version] = RuleSetVersion(definition_id, ruleset, Mask(content or None), reader, frozenset(certain))
        return self._known[version]


def store_ruleset(connection: Connection, name: str, version: str, content: dict[str, Any]) -> int:
    """An empty `content` holds the place of a definition that is missing, until it turns up."""
    definition_id = store_definition(connection, RULESET, name, version, content)
    connection.execute(update(definitions).filter_by(id=definition_id, content={}).values(content=content))
    described = {id_of(name, rule): (rule, about) for rule, about in content.get("rules", {}).items()}
    bulk.add_missing(connection, rules, [(rule_id, name, rule) for rule_id, (rule, _) in described.items()])
    rows = [
        (definition_id, rule_id, about["stage"], about["severity"], about["description"], _listed(about["tags"]))
        for rule_id, (_, about) in described.items()
    ]
    bulk.add_missing(connection, rule_versions, rows)
    return definition_id


def _listed(tags: list[str]) -> str:
    return msgspec.json.encode(tags).decode()


UNREADABLE = "UNREADABLE"
"""The status under which a record counts if its result cannot be read."""

_NO_SEGMENT = segment_of(())
_LONGEST_CONTENT = 64_000
_LAST_MILLISECOND = 253_370_764_800_000  # the start of the year 9999
_MASKED_WHOLE = re.compile(rb'"\*\*\*\\?"')
"""As `was` shows a sensitive value, by itself or in a table's object."""
_PLAIN_KEY = re.compile(rb"\w[ -~]*")


@dataclass(slots=True)
class ParsedOutput:
    topic: str
    partition: int
    offset: int
    """These three name the source record."""
    milliseconds: int
    is_quarantined: bool
    op: str | None = None
    status: str = "SKIP"
    version: RuleSetVersion | None = None
    outcome: ResultPattern | None = None
    texts: Sequence[bytes] = ()
    key_id: int | None = None
    key: str | None = None
    segment: Segment = _NO_SEGMENT
    unavailable_attributes: tuple[str, ...] = ()
    content: str | None = None
    trouble: str | None = None
    """Why it is unreadable."""


class OutputParser:
    """For one thread."""

    def __init__(
        self, pipeline: PipelineSettings, settings: MartSettings, versions: VersionCache, registry: Registry | None
    ) -> None:
        self._pipeline = pipeline
        self._keep_content = settings.keep_content
        self._attributes = Attributes(settings.attributes)
        self._versions = versions
        self._outcomes = PatternCache()
        self._reader = RecordReader(pipeline, registry)

    def read(self, message: Any, labels: dict[str, bytes], is_quarantined: bool) -> ParsedOutput:
        """May raise OutageError or SetupError."""
        milliseconds = message.timestamp()[1]
        if not 0 < milliseconds < _LAST_MILLISECOND:
            milliseconds = int(time.time() * 1000)
        arrival = ParsedOutput(*_source(message, labels), milliseconds, is_quarantined)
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
            return ParsedOutput(*_source(message, labels), milliseconds, False, status=UNREADABLE, trouble=why)
        return arrival

    def _take_labels(self, arrival: ParsedOutput, labels: dict[str, bytes]) -> None:
        if op := labels.get(headers.OP):
            arrival.op = op.decode(errors="replace")
        if version := labels.get(headers.VERSION):
            arrival.version = self._versions.find(version.decode(errors="replace"))

    def _take_result(self, arrival: ParsedOutput, value: bytes, message: Any, labels: dict[str, bytes]) -> None:
        result, rest, reading = None, value, None
        if version := arrival.version:
            is_plain_pass = labels.get(headers.STATUS) == b"PASS" and not self._may_be_overwritten(
                version.mask, [value]
            )
            result, rest = _lifted(value, self._pipeline.result_field, self._needed(version) if is_plain_pass else None)
        if result is None:
            reading = (version.reader if version else self._reader).read(message)
            if reading.row is None:
                arrival.op = reading.op
                return
            if reading.result is None:
                raise BadRecordError(f"it has no result in {self._pipeline.result_field}")
            result = exact.encode(reading.result.as_dict())
        outcome, arrival.texts = self._outcomes.split(result)
        arrival.outcome, arrival.status = outcome, outcome.status
        arrival.version = version = self._versions.get(outcome.version, outcome.ruleset)
        row = reading.row if reading else {} if rest == b"{}" else version.reader.read(PlainMessage(rest)).row
        self._take_row(arrival, version.mask, row or {}, self._identify(arrival, message, labels))

    def _needed(self, version: RuleSetVersion) -> frozenset[str]:
        """Of a record that passed, only the fields for its attributes and for masking its key are read."""
        return self._attributes.fields | version.mask.fields if version.mask else self._attributes.fields

    def _may_be_overwritten(self, mask: Mask, texts: Sequence[bytes]) -> bool:
        """Whether a rule may have replaced a sensitive value, which the key could still hold."""
        return bool(mask) and (self._pipeline.results == "none" or any(map(_MASKED_WHOLE.search, texts)))

    def _take_row(self, arrival: ParsedOutput, mask: Mask, row: Row, key: Value) -> None:
        if mask:
            key = mask.key(key, row, was_overwritten=self._may_be_overwritten(mask, arrival.texts))
            row = mask.row(row)
        arrival.key = None if key is None else shortened(key if type(key) is str else to_text(key))
        arrival.segment, arrival.unavailable_attributes = self._attributes.of(row)
        if arrival.status != "PASS" and self._keep_content and type(row) is dict:
            content = exact.encode(exact.encodable(row))
            arrival.content = content.decode() if len(content) <= _LONGEST_CONTENT else None

    def _identify(self, arrival: ParsedOutput, message: Any, labels: dict[str, bytes]) -> Value:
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
