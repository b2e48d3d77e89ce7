"""Turns an output topic's records into what the mart stores of them. Sensitive values are masked here."""

import logging
import re
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from rulestream.codecs.framing import KEY_HEADER, PREFIX_SIZE, VALUE_HEADER
from rulestream.codecs.json import exact
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry
from rulestream.engine.outputs import LazyOutput
from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError, as_bad_record
from rulestream.expr.values import Value, to_json, to_text
from rulestream.kafka import headers
from rulestream.kafka.ruleset_store import RuleSetStore
from rulestream.mart.database import Mart, write_lock
from rulestream.mart.definitions import find_ruleset, store_ruleset
from rulestream.mart.patterns import PatternCache, ResultPattern
from rulestream.mart.segments import Attributes, Segment, segment_of, shortened
from rulestream.mart.settings import MartSettings
from rulestream.mart.tables import id_of
from rulestream.results.definition import RuleSetDefinition
from rulestream.settings.model import PipelineSettings

log = logging.getLogger(__name__)

UNREADABLE = "UNREADABLE"
"""The status under which a record is counted if its result cannot be read."""

_NO_SEGMENT = segment_of(())
_MAX_CONTENT_BYTES = 64_000
_CACHE_BYTES, _BYTES_PER_ENTRY = 8 << 20, 400
_MAX_TIMESTAMP = 253_370_764_800_000  # the start of the year 9999
_PLAIN_KEY = re.compile(rb"\w[ -~]*")


@dataclass(frozen=True, eq=False)
class RuleSetVersion:
    definition_id: int
    ruleset: str
    definition: RuleSetDefinition
    reader: RecordReader
    """Applies this version's declared types."""


class VersionCache:
    """Finds versions in the rule-set store, or in the mart if the store has lost one, and records them in the mart.

    It is not thread-safe, and may raise OutageError.
    """

    def __init__(self, mart: Mart, store: RuleSetStore, options: RecordOptions, registry: Registry | None) -> None:
        self._mart = mart
        self._store = store
        self._options = options
        self._registry = registry
        self._versions: dict[str, RuleSetVersion] = {}
        self._definitions: dict[str, RuleSetDefinition] = {}

    def get(self, version: str, ruleset: str) -> RuleSetVersion:
        return self._versions.get(version) or self._add(version, ruleset)

    def find(self, version: str) -> RuleSetVersion | None:
        """Returns None for a version that was never published and that no result has named yet."""
        if version not in self._versions and (definition := self._definition(version)).is_known:
            return self._add(version, definition.name)
        return self._versions.get(version)

    def _definition(self, version: str) -> RuleSetDefinition:
        if version not in self._definitions:
            if not (definition := self._store.get(version)).is_known:
                definition = self._mart.read(find_ruleset, version)
            self._definitions[version] = definition
        return self._definitions[version]

    def _add(self, version: str, ruleset: str) -> RuleSetVersion:
        definition = self._definition(version)
        with write_lock(self._mart) as connection:
            definition_id = store_ruleset(connection, ruleset, version, definition)
        if not definition.is_known:
            log.warning("rule-set version %s was never published, so its keys and attributes are masked", version)
        reader = RecordReader(self._options, self._registry, definition.types)
        self._versions[version] = RuleSetVersion(definition_id, ruleset, definition, reader)
        return self._versions[version]


class ParsedOutput(msgspec.Struct, gc=False):
    topic: str
    partition: int
    offset: int
    """These three locate the input record that the output was made from."""
    milliseconds: int
    is_quarantined: bool
    op: str | None = None
    status: str = "SKIP"
    version: RuleSetVersion | None = None
    pattern: ResultPattern | None = None
    texts: Sequence[bytes] = ()
    key_id: int | None = None
    key: str | None = None
    segment: Segment = _NO_SEGMENT
    unavailable_attributes: tuple[str, ...] = ()
    content: str | None = None
    schema: int | None = None
    """A fingerprint."""
    error: str | None = None
    """Why it is unreadable."""


class _AttributeCache:
    """For rows with nothing to mask. Attributes have few values, so most rows need not be deserialized."""

    def __init__(self, attributes: Attributes) -> None:
        self._attributes = attributes
        self._known: dict[tuple[RecordReader, bytes], tuple[Segment, tuple[str, ...]]] = {}
        self._size = 0

    def of(self, record: LazyOutput, reader: RecordReader) -> tuple[Segment, tuple[str, ...]]:
        """As `Attributes.of`. `reader` is the record's own, whose declared types give the bytes their meaning."""
        excerpt = record.excerpt(self._attributes.paths)
        if excerpt and (known := self._known.get((reader, excerpt))):
            return known
        found = self._attributes.of(record.row(self._attributes.fields))
        if excerpt:
            if self._size > _CACHE_BYTES:
                self._known, self._size = {}, 0
            self._known[reader, excerpt] = found
            self._size += len(excerpt) + _BYTES_PER_ENTRY
        return found


class OutputParser:
    """Parses the outputs of one pipeline. It is not thread-safe."""

    def __init__(
        self, pipeline: PipelineSettings, settings: MartSettings, versions: VersionCache, registry: Registry | None
    ) -> None:
        self._pipeline = pipeline
        self._keep_content = settings.keep_content
        self._attributes = Attributes(settings.attributes)
        self._known_attributes = _AttributeCache(self._attributes)
        self._versions = versions
        self._patterns = PatternCache()
        self._reader = RecordReader(pipeline, registry)

    def parse(self, message: Any, labels: dict[str, bytes], is_quarantined: bool) -> ParsedOutput:
        """`labels` are the record's headers. A bad record gets the status UNREADABLE.

        May raise OutageError or SetupError.
        """
        milliseconds = message.timestamp()[1]
        if not 0 < milliseconds < _MAX_TIMESTAMP:
            milliseconds = int(time.time() * 1000)
        output = ParsedOutput(*_source(message, labels), milliseconds, is_quarantined)
        try:
            if message.value() is None:
                output.op = "delete"
            else:
                self._read_headers(output, labels)
                # If no rules ran, any result in the record is an earlier pipeline's.
                if labels.get(headers.STATUS) != b"SKIP":
                    self._read_value(output, message, labels)
            if output.op == "delete":
                self._read_key(output, message, labels)
        except Exception as error:
            reason = str(as_bad_record(error))
            return ParsedOutput(*_source(message, labels), milliseconds, False, status=UNREADABLE, error=reason)
        return output

    def _read_headers(self, output: ParsedOutput, labels: dict[str, bytes]) -> None:
        if op := labels.get(headers.OP):
            output.op = op.decode(errors="replace")
        if version := labels.get(headers.VERSION):
            output.version = self._versions.find(version.decode(errors="replace"))

    def _read_value(self, output: ParsedOutput, message: Any, labels: dict[str, bytes]) -> None:
        reader = output.version.reader if output.version else self._reader
        record = LazyOutput(reader, self._pipeline.result_field, message)
        if not record.has_row:
            output.op = record.op
            return
        if record.result_json is None:
            raise BadRecordError(f"it has no result in {self._pipeline.result_field}")
        pattern, texts = self._patterns.split(record.result_json)
        output.pattern, output.texts, output.status = pattern, texts, pattern.status
        output.version = self._versions.get(pattern.version, pattern.ruleset)
        output.schema = _schema_fingerprint(message.value(), labels)

        # Unless the row is stored, only the fields for its attributes and for masking its key are deserialized.
        key = self._read_key(output, message, labels)
        is_stored = output.status != "PASS" and self._keep_content
        row: Value
        if redactor := output.version.definition.redactor:
            overwritten = None if self._may_lack_writes(pattern) else pattern.overwritten(texts)
            fields = None if is_stored or redactor.may_be_overwritten(overwritten) else redactor.fields
            row = record.row(None if fields is None else self._attributes.fields | fields)
            key, row = redactor.mask_key(key, row, overwritten), redactor.mask_row(row)
        else:
            row = record.row() if is_stored else None

        output.key = None if key is None else shortened(key if type(key) is str else to_text(key))
        attributes = self._known_attributes.of(record, reader) if row is None else self._attributes.of(row)
        output.segment, output.unavailable_attributes = attributes
        if is_stored and type(row) is dict:
            content = exact.encode(exact.encodable(row))
            output.content = content.decode() if len(content) <= _MAX_CONTENT_BYTES else None

    def _may_lack_writes(self, pattern: ResultPattern) -> bool:
        """With `results: violations`, a passing record without entries was not changed. Otherwise they were cut."""
        return not pattern.has_entries and (self._pipeline.results != "violations" or pattern.status != "PASS")

    def _read_key(self, output: ParsedOutput, message: Any, labels: dict[str, bytes]) -> Value:
        """Sets the key's id from the deserialized key, so that it stays the same when the key's schema id changes."""
        if (data := message.key()) is None:
            return None
        key = data.decode() if _PLAIN_KEY.fullmatch(data) and KEY_HEADER not in labels else self._reader.key(message)
        if key is not None:
            output.key_id = id_of(self._pipeline.name, output.topic, key if type(key) in (str, bytes) else to_json(key))
        return key


def _schema_fingerprint(value: bytes, labels: dict[str, bytes]) -> int | None:
    """Of the registry's id, or of the schema that Kafka Connect puts before its payload."""
    if VALUE_HEADER in labels:
        return zlib.crc32(labels[VALUE_HEADER] or b"")
    if value.startswith(b'{"schema":'):
        return zlib.crc32(value[: max(value.find(b'"payload":'), 0)])
    return zlib.crc32(value[:PREFIX_SIZE]) if value[0] < 2 else None


def _source(message: Any, labels: dict[str, bytes]) -> tuple[str, int, int]:
    """A record that does not name its source is its own."""
    try:
        topic, partition, offset = labels[headers.SOURCE].split(b"/")
        if len(partition) < 10 and len(offset) < 19:
            return topic.decode(), int(partition), int(offset)
    except (KeyError, ValueError, AttributeError):
        pass
    return message.topic(), message.partition(), message.offset()
