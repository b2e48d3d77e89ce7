"""The codec for JSON: plain, or with Kafka Connect's schema in every record."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import msgspec

from rulestream.codecs.base import Binder, Binding, Decoded, WireFormat, unwritable, without_row
from rulestream.codecs.debezium import (
    MARKER_FIELDS,
    SIDES,
    RecordForm,
    form_of,
    has_documents,
    is_from_mongodb,
    table_of,
)
from rulestream.codecs.json import cloud_events, exact
from rulestream.codecs.json.connect import ConnectSchema, KnownSchemas, is_connect
from rulestream.codecs.json.values import RowUpdater, converter, restored
from rulestream.codecs.messages import Message
from rulestream.codecs.mongodb import MongoDecoder, json_writer
from rulestream.codecs.result_encoders import json_encoder
from rulestream.codecs.result_schemas import connect_fields, earlier_result_in, flat_names
from rulestream.codecs.types import RecordType, SchemaField, SchemaType, types_at
from rulestream.errors import BadRecordError
from rulestream.expr.paths import Place, is_open, value_at
from rulestream.expr.values import EvaluationError, Row, Value
from rulestream.rules.outcome import Outcome


class JsonCodec:
    """For JSON without a schema id. Each record shows by its own fields whether it is a change record."""

    def __init__(self, binder: Binder) -> None:
        self._binder, self._options = binder, binder.options
        self._nesting = binder.options.limits.nesting
        self._connect = KnownSchemas(lambda source: _ConnectRecords(source, binder, self), self._nesting)
        self._events = KnownSchemas(lambda source: _ConnectRecords(source, binder, self, of_event=True), self._nesting)
        self._addresses_the_event = lru_cache(1000)(cloud_events.addresses_the_event)
        self._rows_of = lru_cache(1000)(lambda binding: _JsonRows(binding, binder))
        self._rows_named = lru_cache(1000)(lambda *key: self._rows_of(binder.bind_schemaless(*key)))
        self._mongodb = binder.shared(MongoDecoder)
        self._not_an_object = _JsonRows(Binding(RecordForm.ROW), binder)

        result_field = self._options.result_field
        self._special_fields = MARKER_FIELDS | {result_field, *flat_names(result_field)}
        """An object with none of these is a plain row without an earlier result."""
        self._placeholder = exact.encode(binder.placeholder.text)[1:-1]
        is_plain = not binder.chooses_by_name and self._options.envelope != "debezium"
        self._plain = self._rows_named(RecordForm.ROW) if is_plain else None

    def decode(self, data: bytes, start: int, message: Message, title: str | None = None) -> Decoded:
        if start:
            data = data[start:]
        if self._connect.openings and (known := self._connect.recognize(data)):
            records, payload, document, is_faithful = known
            return records.decode(data, payload, document, is_faithful, message)
        document, is_faithful = exact.parse(data, self._nesting)
        if type(document) is dict and "payload" in document and self._options.format != "json" and is_connect(document):
            records, payload = self._connect.learn(data, document["schema"])
            return records.decode(data, payload, document["payload"], is_faithful, message)
        if self._options.format == "connect":
            raise BadRecordError("it is not an object of just `schema` and `payload`, which `format: connect` needs")
        return self.decode_schemaless(data, document, is_faithful, message, title)

    def decode_schemaless(
        self, data: bytes, document: Value, is_faithful: bool, message: Message, title: str | None = None
    ) -> Decoded:
        if type(document) is not dict:
            return self._not_an_object.decode(data, document, is_faithful)
        if (rows := self._plain) and self._special_fields.isdisjoint(document):
            # The commonest case, written out to save calls.
            view = rows.convert(document) if rows.convert else document
            source = data, document, is_faithful, False
            return Decoded(rows.binding, view, rows, source, data.find(self._placeholder) >= 0)
        if "specversion" in document and self._options.envelope != "none" and cloud_events.is_change_event(document):
            return self._decode_event(data, document, is_faithful, message, title)
        if self._options.envelope != "none" and is_from_mongodb(document):
            return self._mongodb.decode(document, json_writer(data, document), message)
        form = form_of(document, self._options.envelope)
        names = (title, table_of(document, form), message.topic()) if self._binder.chooses_by_name else ()
        return self._rows_named(form, *names).decode(data, document, is_faithful)

    def _decode_event(self, data: bytes, event: Row, is_faithful: bool, message: Message, title: str | None) -> Decoded:
        table = table_of(cloud_events.attributes_of(event), RecordForm.ENVELOPE)
        names = (title, table, message.topic()) if self._binder.chooses_by_name else ()
        rows = self._rows_named(RecordForm.ENVELOPE, *names)
        if ruleset := rows.binding.ruleset:
            is_row = self._addresses_the_event(ruleset)
        else:  # such a rule set leaves its result beside the attributes
            is_row = bool(earlier_result_in(event, self._options))
        if is_row:
            return self._rows_named(RecordForm.ROW, *names).decode(data, event, is_faithful)
        envelope, encoder = cloud_events.envelope_of(event), cloud_events.EventEncoder(data)
        if is_from_mongodb(envelope):
            within = ["payload"] if is_connect(event["data"]) else []
            write = json_writer(encoder.data, {"payload": envelope} if within else envelope, *within)
            return encoder.around(self._mongodb.decode(envelope, write, message))
        if not is_connect(event["data"]):
            return encoder.around(rows.decode(encoder.data, envelope, is_faithful))
        parts = exact.members(encoder.data)
        records = self._events.prepare(bytes(parts["schema"]), event["data"]["schema"])
        return encoder.around(records.decode(encoder.data, bytes(parts["payload"]), envelope, is_faithful, message))

    def opening_of(self, records: "_ConnectRecords") -> bytes | None:
        """The bytes before the payload, in the latest record with that schema which had it first."""
        return next((opening for opening, known in self._connect.openings if known is records), None)

    def take_over(self, previous: "JsonCodec") -> None:
        for ours, theirs in (self._connect, previous._connect), (self._events, previous._events):
            for text in theirs.prepared:
                ours.prepare(text, exact.parse(text, self._nesting)[0])


class _JsonRows:
    """Decodes and encodes the documents of one binding. Only the places that rules wrote are encoded anew."""

    def __init__(self, binding: Binding, binder: Binder, root: SchemaType | None = None) -> None:
        self.binding, self._options, is_schemaless = binding, binder.options, root is None
        self._is_envelope = binding.form is RecordForm.ENVELOPE
        if self._is_envelope:
            others = root.fields if isinstance(root, RecordType) else {}
            root = RecordType(fields=others | dict.fromkeys(SIDES, SchemaField(binding.row_type)))
        self._root, self._is_schemaless = root or binding.row_type, is_schemaless
        self.convert = converter(self._root, binding.projection, binder.context)
        if ruleset := binding.ruleset:
            self._results = json_encoder(ruleset, binder.options)
            self._update = RowUpdater(binding.row_type).write
            if is_schemaless and self.convert and ruleset.schema_rules:
                binding.restorer = self._restorer
            writes = ruleset.writes
            nested = (path[:end] in writes for path in writes for end in range(len(path)))
            self._writes_overlap = any(nested) or any(map(is_open, writes))

    def decode(self, data: bytes, document: Value, is_faithful: bool) -> Decoded:
        view = self.convert(document) if self.convert else document
        return Decoded(self.binding, view, self, (data, document, is_faithful, True))

    def encode(self, record: Decoded, row: Row, outcome: Outcome, details: Sequence[str], topic: str | None) -> bytes:
        """`row` is the rules' view of `parsed`: the same object, unless some of its values had to be converted."""
        data, parsed, is_faithful, may_have_result = record.source
        if self._is_envelope:
            envelope = exact.members(self.pass_through(record, topic, row) if self.binding.protect else data)
            data, parsed = bytes(envelope["after"]), parsed["after"]
        if outcome.changes or (may_have_result and self._earlier_result(parsed)):
            places = outermost(outcome.changes) if self._writes_overlap else outcome.changes
            try:
                self._update(parsed, row, places)
                removed = self._earlier_result(parsed) if may_have_result else ()
                for name in removed:
                    del parsed[name]
                data = exact.encode(parsed) if is_faithful else exact.patch(data, parsed, places, removed)
            except (EvaluationError, ValueError, RecursionError) as error:
                raise unwritable(error) from None
        result = self._results.encode(outcome, details)
        data = data.rstrip()[:-1] + (result if parsed else result[1:])
        return exact.encode(envelope | {"after": msgspec.Raw(data)}) if self._is_envelope else data

    def pass_through(self, record: Decoded, topic: str | None, checked: Row | None = None) -> bytes:
        if self.binding.protect and (places := self.binding.protect(record.document, checked)):
            return exact.patch(record.source[0], record.document, places, ())
        return bytes(record.source[0])

    def wire_format(self, record: Decoded, topic: str | None) -> WireFormat | None:
        is_usual = self._is_schemaless and type(record.document) is dict and "specversion" not in record.document
        return self.described() if is_usual else None

    def described(self) -> WireFormat:
        return WireFormat("json", self._root, self._results if self.binding.ruleset else None)

    def _restorer(self, record: Decoded) -> Callable[[Value, Place], Value]:
        if isinstance(record.encoder, cloud_events.EventEncoder):
            record = record.source
        if type(record.source) is not tuple or self.convert is None:  # other formats may share the binding
            return lambda value, _: value
        rows = [record.source[1], self.convert(record.source[1])]
        carried, converted = (row["after"] for row in rows) if self._is_envelope else rows
        restore = partial(restored, self.binding.row_type)
        return lambda value, place: restore(place, value, value_at(carried, place), value_at(converted, place))

    def _earlier_result(self, row: Row) -> list[str]:
        found = earlier_result_in(row, self._options)
        dropped = self.binding.row_type.dropped
        return list({*found, *dropped.intersection(row)}) if dropped else found


class _ConnectRecords:
    """Decodes and encodes Kafka Connect's JSON with one schema, which may be null."""

    def __init__(self, source: Value, binder: Binder, schemaless: JsonCodec, *, of_event: bool = False) -> None:
        """`of_event` means that the schema is that of a CloudEvent's `data`."""
        self._schemaless = schemaless
        self._rows: _JsonRows | None = None
        self._opening: bytes | None = b'{"schema":null,"payload":'
        """None if no rule set applies, so that records keep their bytes."""
        self._dropped: set[str] = set()
        if source is not None:
            schema = ConnectSchema(source)
            if binder.options.envelope != "none" and has_documents(schema.root):
                self._opening = b'{"schema":%b,"payload":' % schema.serialize()
                return
            root = cloud_events.envelope_type(schema.root) if of_event else schema.root
            binding = binder.bind(root, schema, connect_fields)
            self._rows = _JsonRows(binding, binder, schema.root)
            self._opening = b'{"schema":%b,"payload":' % schema.serialize() if binding.ruleset else None
            self._dropped = binding.row_type.dropped
            self._sides = [side for side in SIDES if binding.row_type in _types_of(schema.root, side)]

    def decode(self, data: bytes, payload: bytes, document: Value, is_faithful: bool, message: Message) -> Decoded:
        if document is None:
            return without_row(data)
        if self._rows is None:
            inner = self._schemaless.decode_schemaless(payload, document, is_faithful, message)
        elif self._opening is None:
            return self._rows.decode(data, document, is_faithful)
        else:
            inner = self._rows.decode(payload, document, is_faithful)
        return Decoded(inner.binding, inner.document, self, inner, inner.may_lack_values)

    def encode(self, record: Decoded, row: Row, outcome: Outcome, details: Sequence[str], topic: str | None) -> bytes:
        inner = record.source
        return self._with_schema(inner.encoder.encode(inner, row, outcome, details, topic), inner, is_checked=True)

    def pass_through(self, record: Decoded, topic: str | None) -> bytes:
        inner = record.source
        return self._with_schema(inner.encoder.pass_through(inner, topic), inner, is_checked=False)

    def wire_format(self, record: Decoded, topic: str | None) -> WireFormat | None:
        opening = self._schemaless.opening_of(self)
        if not (self._rows and self._opening and opening):
            return None
        return self._rows.described()._replace(syntax="connect", opening=opening, head=self._opening)

    def _with_schema(self, payload: bytes, inner: Decoded, *, is_checked: bool) -> bytes:
        assert self._opening
        if self._dropped:
            payload = self._without_earlier_results(payload, inner, is_checked)
        return b"".join((self._opening, payload, b"}"))

    def _without_earlier_results(self, payload: bytes, inner: Decoded, is_checked: bool) -> bytes:
        """For the rows that no rules ran on: their schema now describes our result, which may have another type."""
        document = inner.document
        if inner.binding.form is not RecordForm.ENVELOPE:
            is_stale = not is_checked and not self._dropped.isdisjoint(document)
            return exact.patch(payload, document, (), self._dropped) if is_stale else payload
        for side in self._sides:
            row = None if is_checked and side == "after" else document.get(side)
            if type(row) is dict and not self._dropped.isdisjoint(row):
                parts = exact.members(payload)
                parts[side] = msgspec.Raw(exact.patch(bytes(parts[side]), row, (), self._dropped))
                payload = exact.encode(parts)
        return payload


def outermost(places: Sequence[Place]) -> list[Place]:
    """Leaves out the places that lie within another."""
    written = set(places)
    return list(dict.fromkeys(next(p[:end] for end in range(len(p) + 1) if p[:end] in written) for p in places))


def _types_of(root: SchemaType, field: str) -> list[SchemaType]:
    return [branch for found in types_at(root, [field]) for branch in found.branches]
