"""Decodes the records of files: JSON documents, typed rows and Avro blocks. All are written as JSON."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

import msgspec

from rulestream.codecs.avro.binary import branch_of, wrong_length
from rulestream.codecs.avro.readers import EmptyValues, Read, allowed_in, reader
from rulestream.codecs.avro.schema import AvroSchema
from rulestream.codecs.base import Binder, Binding, Decoded, WireFormat, unwritable, without_row
from rulestream.codecs.debezium import SIDES, RecordForm, form_of_row, table_of
from rulestream.codecs.json import exact
from rulestream.codecs.json.codec import JsonCodec, outermost
from rulestream.codecs.json.values import Convert, converter
from rulestream.codecs.messages import FileRecord
from rulestream.codecs.projection import EVERYTHING
from rulestream.codecs.result_encoders import json_encoder
from rulestream.codecs.result_schemas import earlier_result_in
from rulestream.codecs.types import ANYTHING, RecordType, SchemaField, UnionType
from rulestream.errors import BadRecordError, as_bad_record
from rulestream.expr.paths import Place
from rulestream.expr.values import Row, UnreadableValue, Value, copy_of, holds_unreadable
from rulestream.io.items import AvroBlock, ParquetRow
from rulestream.io.text import NOT_UTF8, is_utf8
from rulestream.rules.outcome import Outcome

_NOT_FLAT = frozenset({dict, list, UnreadableValue})


class FileDecoder:
    def __init__(self, binder: Binder, json: JsonCodec) -> None:
        self._binder, self._json = binder, json
        self._rows_named = lru_cache(1000)(lambda *key: _TypedRows(binder.bind_schemaless(*key), binder))
        self._avro_file: _AvroFile | None = None

    def decode(self, record: FileRecord) -> Decoded:
        """Leaves `record` as it is, so that several engines can take the same one."""
        content = record.content
        if isinstance(content, bytes):
            try:
                return without_row(b"null") if content.strip() == b"null" else self._json.decode(content, 0, record)
            except BadRecordError as error:
                raise error if is_utf8(content) else BadRecordError(f"{NOT_UTF8}; give --encoding") from None
        if isinstance(content, ParquetRow):
            row = copy_of(dict(content))
            self._binder.context.has_unreadable = holds_unreadable(row)
            rows = self._rows_for(row)
            return rows.decode(copy_of(content.written), rows.as_declared(row))
        if isinstance(content, dict):
            return self._decode_row(content)
        if isinstance(content, AvroBlock):
            if self._avro_file is None or self._avro_file.schema is not content.schema:
                self._avro_file = _AvroFile(content.schema, self._binder)
            return self._avro_file.decode(content, record.index)
        raise BadRecordError(content.reason)

    def _decode_row(self, row: Row) -> Decoded:
        is_flat = _NOT_FLAT.isdisjoint(map(type, row.values()))
        self._binder.context.has_unreadable = not is_flat and holds_unreadable(row)
        return self._rows_for(row).decode(row.copy() if is_flat else copy_of(row))

    def _rows_for(self, row: Row) -> "_TypedRows":
        form = form_of_row(row, self._binder.options.envelope)
        return self._rows_named(form, table_of(row, form) if self._binder.chooses_by_name else None)


class _TypedRows:
    """For records of logical values, which have no JSON bytes to keep and so are serialized whole."""

    def __init__(self, binding: Binding, binder: Binder) -> None:
        self._binding, self._options, self._context = binding, binder.options, binder.context
        self._is_envelope = binding.form is RecordForm.ENVELOPE
        if binding.ruleset:
            self._results = json_encoder(binding.ruleset, binder.options)

    @cached_property
    def as_declared(self) -> Convert:
        """Applies the rule set's `types` to a record."""
        root = self._binding.row_type
        if self._is_envelope:
            root = RecordType(fields=dict.fromkeys(SIDES, SchemaField(root)))
        return converter(root, self._binding.projection, self._context) or (lambda row: row)

    def decode(self, document: Value, view: Value = None) -> Decoded:
        """`view` is the same record with the rule set's `types` applied, if the document lacks them."""
        if view is None:
            # The executor marks unavailable values in `before`, which has to be written as it came.
            has_before = self._is_envelope and type(document.get("before")) is dict
            view = document | {"before": document["before"].copy()} if has_before else document
        return Decoded(self._binding, view, self, document)

    def encode(self, record: Decoded, row: Row, outcome: Outcome, details: Sequence[str], topic: str | None) -> bytes:
        self._protect(record, row)
        view, row = row, record.source["after"] if self._is_envelope else record.source
        if view is not row:
            for place in outermost(outcome.changes):
                _copy_place(view, row, place)
        for name in earlier_result_in(row, self._options):
            del row[name]
        result = self._results.encode(outcome, details)
        data = _serialize(row)[:-1] + (result if row else result[1:])
        if self._is_envelope:
            return exact.encode(exact.encodable(record.source | {"after": None}) | {"after": msgspec.Raw(data)})
        return data

    def pass_through(self, record: Decoded, topic: str | None) -> bytes:
        self._protect(record, None)
        return _serialize(record.source)

    def wire_format(self, record: Decoded, topic: str | None) -> WireFormat | None:
        return WireFormat("row", ANYTHING, self._results if self._binding.ruleset else None)

    def _protect(self, record: Decoded, checked: Row | None) -> None:
        for place in self._binding.protect(record.document, checked) if self._binding.protect else ():
            _copy_place(record.document, record.source, place)


class _AvroFile:
    """Only decoding a block's earlier records tells where one starts, so this keeps its place in the block."""

    def __init__(self, source: Value, binder: Binder) -> None:
        self.schema = source
        schema, nesting = AvroSchema(source), binder.options.limits.nesting
        self._is_union, self._empties = isinstance(schema.root, UnionType), EmptyValues()

        def readers() -> list[Read]:
            return [reader(root, EVERYTHING, binder.context, nesting, self._empties) for root in schema.alternatives]

        # Binding applies a rule set's `types` to the schema. They are for the rules: other values keep their form.
        self._as_written = readers()
        self._rows = [_TypedRows(binder.bind(root, schema, None), binder) for root in schema.alternatives]
        self._as_declared = readers() if binder.declares_types else None
        self._block: AvroBlock | None = None
        self._records: Iterator[Decoded | BadRecordError] = iter(())
        self._index = -1

    def decode(self, block: AvroBlock, index: int) -> Decoded:
        if block is not self._block or index <= self._index:
            self._block, self._records, self._index = block, self._read(block), -1
        while self._index < index:
            found = next(self._records, None) or BadRecordError("it follows an unreadable record in its block")
            self._index += 1
        if isinstance(found, BadRecordError):
            raise found
        return found

    def _read(self, block: AvroBlock) -> Iterator[Decoded | BadRecordError]:
        """Ends after the first error."""
        data, position, allowed = block.data, 0, allowed_in(block.data)
        try:
            for number in range(1, block.count + 1):
                self._empties.start(allowed)
                branch, start = branch_of(data, position, len(self._rows)) if self._is_union else (0, position)
                document, position = self._as_written[branch](data, start, [])
                if position > len(data) or (number == block.count and position < len(data)):
                    raise wrong_length(data, position)
                empties = self._empties.count
                self._empties.start(allowed)
                allowed -= empties
                view = self._as_declared[branch](data, start, [])[0] if self._as_declared else None
                yield self._rows[branch].decode(document, view)
        except Exception as error:
            yield as_bad_record(error)


def _copy_place(source: Value, target: Value, place: Place) -> None:
    """Stops at a parent that the target lacks, and copies all of it."""
    for depth, step in enumerate(place, 1):
        source = source[step]
        if depth == len(place) or (target.get(step) if type(target) is dict else target[step]) is None:
            target[step] = source
            return
        target = target[step]


def _serialize(document: Value) -> bytes:
    try:
        return exact.encode(exact.encodable(document))
    except (ValueError, RecursionError) as error:
        raise unwritable(error) from None
