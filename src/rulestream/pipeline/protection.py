"""Applies `protect` to what a Kafka record has beside its value: the key and the headers."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from rulestream.codecs.avro.binary import write_text
from rulestream.codecs.base import Binder, Binding, Decoded, KeyEncoder
from rulestream.codecs.framing import KEY_HEADER, NUMBER_SIZES, frame_of
from rulestream.codecs.json import exact
from rulestream.codecs.json.connect import is_connect
from rulestream.codecs.messages import Message, PlainMessage
from rulestream.codecs.projection import Projection
from rulestream.codecs.result_schemas import ResultFields
from rulestream.codecs.types import ExtensibleSchema, RecordType, SchemaType
from rulestream.engine.binding import ruleset_named
from rulestream.engine.engine import Engine, Processed
from rulestream.engine.message_parts import MessageParts, text_or_bytes
from rulestream.engine.protection import RowProtector
from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError
from rulestream.expr.paths import DESCENT, MEMBERS, Place, format_field, value_at
from rulestream.expr.values import Row, Value, from_json, leaves_of, to_text
from rulestream.kafka.headers import Headers
from rulestream.rules.ruleset import RuleSet

_KEYS_IN_HEADERS = ("__debezium.oldkey", "__debezium.newkey")
"""Debezium adds these when an update changes the primary key."""
_TELLING_LENGTH = 6
"""A shorter text may equal a protected value by chance."""
_MAY_HOLD_TEXT = re.compile(rb"[ -~]{%d}" % _TELLING_LENGTH)
_STRUCT = re.compile(r"Struct\{(\w+=.*)\}", re.DOTALL)
"""What Kafka Connect's StringConverter makes of a key with fields."""
_NULL_PAYLOAD = re.compile(rb'"payload": ?null\}\s*$')
"""A tombstone as some versions of Kafka Connect write it."""
_ALL_PLACES = Projection(writes=frozenset({(DESCENT, MEMBERS)}))
_UNTYPED = RecordType()


class _KeyBinder(Binder):
    def bind(
        self, root: SchemaType, schema: ExtensibleSchema, result_fields: ResultFields | None, topic: str | None = None
    ) -> Binding:
        binding = super().bind(root, schema, result_fields)
        binding.projection |= _ALL_PLACES
        return binding


class MessageProtector:
    """A key's replacement depends only on the key, so that a tombstone gets the same one as its row."""

    def __init__(self, engine: Engine) -> None:
        options, self._registry = engine.options, engine.registry
        self._named = engine.rulesets
        self._by_version = {ruleset.version: ruleset for ruleset in _rulesets_in(engine)}
        self._parts = MessageParts(options, self._registry, _KeyBinder)
        self._reader = RecordReader(options, self._registry)
        self._protector = lru_cache(1000)(lambda ruleset, of: RowProtector(ruleset.protections, of, None))
        self._seen: defaultdict[str | None, dict[RuleSet | None, None]] = defaultdict(dict)
        """The rule sets that each topic's records have had."""

    @classmethod
    def if_needed(cls, engine: Engine) -> "MessageProtector | None":
        return cls(engine) if any(ruleset.protections for ruleset in _rulesets_in(engine)) else None

    def protect(self, processed: Processed, headers: Headers | None) -> tuple[bytes | None, Headers | None]:
        """Returns the key and the headers to write. Raises BadRecordError or OutageError."""
        message = processed.message
        for ruleset in self._rulesets_of(processed):
            if ruleset and ruleset.protections:
                key = self._key(ruleset, message, processed)
                kept = headers and list(self._headers(ruleset, headers, processed))
                if key != message.key() or kept != headers:
                    return key, kept
        return message.key(), headers

    def possible_keys(self, message: Message) -> Iterator[bytes | None]:
        """What each rule set makes of the record's key, without running it. Raises OutageError."""
        for ruleset in self._by_version.values():
            with suppress(BadRecordError):
                yield self._key(ruleset, message, None)

    def _rulesets_of(self, processed: Processed) -> Iterable[RuleSet | None]:
        """A tombstone has no value to choose a rule set by, so it may get several to try."""
        message, named = processed.message, self._named
        if isinstance(named, RuleSet):
            return [named]
        seen = self._seen[message.topic()]
        if ruleset := self._by_version.get(processed.labels.version or ""):
            seen[ruleset] = None
            return [ruleset]
        if (value := message.value()) is not None and not _NULL_PAYLOAD.search(value[-20:]):
            seen[None] = None
            return []
        key = self._parts.decoded_key(message)
        if key and key.binding.row_type.name.endswith(".Key"):  # Debezium names it after its table
            return [ruleset_named(named, key.binding.row_type.name.removesuffix(".Key"))]
        by_topic = ruleset_named(named, message.topic())
        return [*seen, by_topic] if seen or by_topic else self._by_version.values()

    def _key(self, ruleset: RuleSet, message: Message, processed: Processed | None) -> bytes | None:
        data: bytes | None = message.key()
        if data is None:
            return None
        decoded = self._parts.decoded_key(message)
        key = decoded.document if decoded else text_or_bytes(data)
        if key is None:
            return data
        if bare := next((each.replace for each in ruleset.protections if each.is_bare_key), None):
            if type(key) is not str:
                raise BadRecordError("its key is not one text, which `_key` under protect needs")
            return _with_text(data, message, key, bare(key)) if decoded else bare(key).encode()
        if decoded is None:
            self._reject_if_opaque(data, message)
        data, key = self._with_fields_protected(ruleset, data, message, decoded, key)
        if processed and any(self._is_clear(ruleset, each, processed) for each in leaves_of(key)):
            raise BadRecordError(
                "its key holds a protected value under no name, or under another; "
                "add that field of the key under protect, or `_key` for a key that is one text"
            )
        return data

    def _with_fields_protected(
        self, ruleset: RuleSet, data: bytes, message: Message, decoded: Decoded | None, key: Value
    ) -> tuple[bytes, Value]:
        """Returns the key's bytes and its values."""
        if decoded and type(key) is dict:
            places = self._protect_fields(ruleset, key, decoded.binding.row_type)
            return _with_places(data, message, decoded, places) if places else data, key
        if decoded is None and type(key) is str and (struct := _STRUCT.fullmatch(key)):
            fields = [dict([pair.split("=", 1)]) for pair in re.split(r",(?=\w+=)", struct[1])]
            for each in fields:
                self._protect_fields(ruleset, each, _UNTYPED)
            pairs = ",".join("=".join(pair) for each in fields for pair in each.items())
            return f"Struct{{{pairs}}}".encode(), fields
        return data, key

    def _protect_fields(self, ruleset: RuleSet, key: Row, of: RecordType) -> list[Place]:
        places = [each.place for each in self._protector(ruleset, of).protect(key)]
        for place in places:
            if value_at(key, place) is None:
                raise BadRecordError(
                    f"protect would make {format_field(ruleset.redactor.shown(place))} null in its key, which then "
                    "could not tell rows apart; a key field has to be plain text, under hmac"
                )
        return places

    def _reject_if_opaque(self, data: bytes, message: Message) -> None:
        """For a key that could not be decoded. A binary number can start as a schema id does."""
        frame = b""
        with suppress(BadRecordError):
            frame, start = frame_of(data, message.headers(), KEY_HEADER)
            frame = b"" if start and len(data) in NUMBER_SIZES and any(data[:3]) else frame
        if (frame or data.startswith(b'{"')) and _MAY_HOLD_TEXT.search(data):
            raise BadRecordError("its key may have a protected field, but cannot be read as Avro, Protobuf or JSON")

    def _headers(self, ruleset: RuleSet, headers: Headers, processed: Processed) -> Iterator[tuple[str, Any]]:
        """Leaves out those that hold a protected value and cannot hold its replacement."""
        for name, data in headers:
            if data is None or name == KEY_HEADER:
                yield name, data
            elif name in _KEYS_IN_HEADERS:
                if data.startswith((b"{", b"Struct{")):
                    with suppress(BadRecordError):
                        yield name, self._key(ruleset, PlainMessage(key_bytes=data), processed)
            else:
                # Debezium's `add.headers` puts two underscores before a name.
                as_row = {name.removeprefix("__"): (value := self._parts.header(data))}
                if self._protector(ruleset, _UNTYPED).protect(as_row):
                    yield from ((name, text.encode()) for text in as_row.values() if type(text) is str)
                elif not any(self._is_clear(ruleset, each, processed) for each in leaves_of(value)):
                    yield name, data

    def _is_clear(self, ruleset: RuleSet, value: Value, processed: Processed) -> bool:
        """Whether it is one of the record's protected values. Only a text that has left the value is worth a look."""
        if type(value) is not str or len(value) < _TELLING_LENGTH or processed.value is None:
            return False
        if value.encode() in processed.value or (value.isascii() and value.encode() not in processed.message.value()):
            return False
        record, protector = self._reader.read(processed.message), self._protector(ruleset, _UNTYPED)
        replaced = [each for row in (record.row, record.before) if type(row) is dict for each in protector.protect(row)]
        return value in map(to_text, leaves_of([each.clear for each in replaced]))


def _rulesets_in(engine: Engine) -> Iterable[RuleSet]:
    return engine.rulesets.values() if isinstance(engine.rulesets, Mapping) else [engine.rulesets]


def _with_places(data: bytes, message: Message, key: Decoded, places: list[Place]) -> bytes:
    if isinstance(key.encoder, KeyEncoder):
        return key.encoder.rewrite(key, data, places)
    start = frame_of(data, message.headers(), KEY_HEADER)[1]
    if is_connect(from_json(data[start:])):
        within = [("payload", *place) for place in places]
        return data[:start] + exact.patch(data[start:], {"payload": key.document}, within, ())
    return data[:start] + exact.patch(data[start:], key.document, places, ())


def _with_text(data: bytes, message: Message, clear: str, text: str) -> bytes:
    """For a key that is one text in Avro, in JSON or in Kafka Connect's JSON."""
    start = frame_of(data, message.headers(), KEY_HEADER)[1]
    if data[start:].endswith(as_avro := write_text(clear)):
        return data.removesuffix(as_avro) + write_text(text)
    if is_connect(from_json(data[start:])):
        return data[:start] + exact.patch(data[start:], {"payload": text}, [("payload",)], ())
    return data[:start] + exact.encode(text)
