"""Annotating JSON, with and without Kafka Connect's schema."""

from functools import lru_cache

import msgspec

from rulestream.codecs.debezium import SIGNS, RecordForm, form_of, form_of_row, table_of
from rulestream.codecs.json import exact
from rulestream.codecs.json.connect import ConnectSchema
from rulestream.codecs.json.values import RowUpdater, converter, declared_record
from rulestream.codecs.result_encoders import json_encoder
from rulestream.codecs.result_schemas import connect_fields, earlier_result, flat_names
from rulestream.codecs.types import RecordType, SchemaType, types_at
from rulestream.engine.binding import bind, not_an_object, unwritable
from rulestream.engine.checker import Checker
from rulestream.engine.pipeline import Pipeline
from rulestream.engine.records import Message, Processed
from rulestream.errors import as_bad_record
from rulestream.expr.values import EvaluationError, Row, Value
from rulestream.rules.outcome import Outcome
from rulestream.rules.ruleset import RuleSet


class JsonRows:
    """One rule set on rows of one type."""

    def __init__(self, checker: Checker, row_type: RecordType, pipeline: Pipeline) -> None:
        self.checker, self._row_type, self._pipeline = checker, row_type, pipeline
        self._convert = converter(row_type, checker.wanted, checker.context)
        self._write = RowUpdater(row_type).write
        self._results = json_encoder(checker.ruleset, pipeline.options)
        self._placeholder = exact.encode(pipeline.placeholder.text)[1:-1]
        self._result_field = pipeline.options.result_field
        self._flat_fields = frozenset(flat_names(self._result_field))
        self.signs = SIGNS | self._flat_fields | {self._result_field}
        """A row with none of these is no change record, and has no earlier result."""

    def annotate_plain(self, data: bytes, row: Row, is_faithful: bool, message: Message) -> Processed:
        """The shortest way, for a row that has none of the `signs`."""
        checker = self.checker
        view = self._convert(row) if self._convert else row
        outcome, details = checker.run(view, message, None, None, data.find(self._placeholder) >= 0)
        if outcome.changes:
            data = self._rewritten(data, row, view, outcome, is_faithful)
        result = self._results.encode(outcome, details)
        return _with_result(data, row, result), outcome, checker.labels[None][outcome.status]

    def annotate(self, data: bytes, document: Row, is_faithful: bool, form: RecordForm, message: Message) -> Processed:
        checker, convert = self.checker, self._convert
        op, row, before = form.change(document)
        if row is None:
            return self._pipeline.unchecked(data, checker.ruleset, op)
        view = convert(row) if convert else row
        if convert and checker.uses_before:
            before = convert(before)
        outcome, details = checker.run(view, message, op, before, True)
        envelope = exact.members(data) if row is not document else None
        if envelope:
            data = bytes(envelope["after"])
        if outcome.changes or self._earlier_result(row):
            data = self._rewritten(data, row, view, outcome, is_faithful)
        data = _with_result(data, row, self._results.encode(outcome, details))
        if envelope:
            data = exact.encode(envelope | {"after": msgspec.Raw(data)})
        return data, outcome, checker.labels[op][outcome.status]

    def spell(self, document: Row, form: RecordForm, message: Message) -> Processed:
        """For a record of true values, which came in another format."""
        try:
            return self._spell(document, form, message)
        except Exception as error:  # caught here, so that the rest of an Avro block is still read
            raise as_bad_record(error) from None

    def _spell(self, document: Row, form: RecordForm, message: Message) -> Processed:
        op, row, before = form.change(document)
        if row is None:
            return self._pipeline.unchecked(spelt(document), self.checker.ruleset, op)
        outcome, details = self.checker.run(row, message, op, before.copy() if type(before) is dict else before, True)
        for name in self._earlier_result(row):
            del row[name]
        data = _with_result(spelt(row), row, self._results.encode(outcome, details))
        if row is not document:
            data = exact.encode(exact.encodable(document | {"after": None}) | {"after": msgspec.Raw(data)})
        return data, outcome, self.checker.labels[op][outcome.status]

    def _rewritten(self, data: bytes, row: Row, view: Row, outcome: Outcome, is_faithful: bool) -> bytes:
        places = self.checker.places(outcome)
        try:
            self._write(row, view, places)
            removed = self._earlier_result(row)
            for name in removed:
                del row[name]
            return exact.encode(row) if is_faithful else exact.patch(data, row, places, removed)
        except (EvaluationError, ValueError, RecursionError) as error:
            raise unwritable(error) from None

    def _earlier_result(self, row: Row) -> list[str]:
        if self._result_field not in row and self._flat_fields.isdisjoint(row):
            return []
        nested = row.get(self._result_field)
        names = earlier_result(row, nested if type(nested) is dict else (), self._pipeline.options)
        return list({*names, *self._row_type.dropped.intersection(row)})


class PlainRoute:
    """For JSON that brings no schema: each record says by itself what it is."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._envelope = pipeline, pipeline.options.envelope
        self._compiled: dict[int, JsonRows] = {}
        self._rows_named = lru_cache(1000)(self._find_rows)
        rulesets = pipeline.rulesets
        for ruleset in [rulesets] if isinstance(rulesets, RuleSet) else rulesets.values():
            self._compiled[id(ruleset)] = JsonRows(Checker(ruleset, pipeline), declared_record(ruleset.types), pipeline)
        self._only = self._find_rows() if pipeline.only_ruleset else None
        self._usual = self._only if self._envelope != "debezium" else None

    def annotate(
        self, data: bytes, document: Value, is_faithful: bool, message: Message, title: str | None
    ) -> Processed:
        if type(document) is not dict:
            raise not_an_object()
        if (rows := self._usual) and rows.signs.isdisjoint(document):
            return rows.annotate_plain(data, document, is_faithful, message)
        form = form_of(document, self._envelope)
        if rows := self._rows_for(document, form, title, message):
            return rows.annotate(data, document, is_faithful, form, message)
        return self._pipeline.unchecked(data, None, form.change(document)[0])

    def spell(self, row: Row, message: Message) -> Processed:
        """For a row of true values, such as a line of a table."""
        form = form_of_row(row, self._envelope)
        if rows := self._rows_for(row, form, None, message):
            return rows.spell(row, form, message)
        return self._pipeline.unchecked(spelt(row), None, form.change(row)[0])

    def _rows_for(self, document: Row, form: RecordForm, title: str | None, message: Message) -> JsonRows | None:
        if form is RecordForm.NOTICE:
            return None
        return self._only or self._rows_named(title, table_of(document, form), message.topic())

    def _find_rows(self, *names: str | None) -> JsonRows | None:
        return self._compiled.get(id(self._pipeline.ruleset_for(*names)))


class ConnectRoute:
    """For Kafka Connect's JSON with one schema, which may be null."""

    def __init__(self, source: Value, pipeline: Pipeline, plain: PlainRoute) -> None:
        self._pipeline, self._plain = pipeline, plain
        self._form: RecordForm | None = None
        self._rows: JsonRows | None = None
        self._opening = b'{"schema":null,"payload":'
        self._dropped: set[str] = set()
        self._sides: list[str] = []
        if source is not None:
            schema = ConnectSchema(source)
            binding = bind(schema.root, schema, pipeline, connect_fields(pipeline.options))
            self._form = binding.form
            if binding.checker:
                self._rows = JsonRows(binding.checker, binding.row, pipeline)
                self._opening = b'{"schema":%b,"payload":' % schema.spell()
                self._dropped = binding.row.dropped
                self._sides = [side for side in ("before", "after") if binding.row in _types_of(schema.root, side)]

    def __call__(self, data: bytes, payload: bytes, document: Value, is_faithful: bool, message: Message) -> Processed:
        if document is None or self._form is RecordForm.NOTICE:
            return self._pipeline.unchecked(data, None, None)
        if type(document) is not dict:
            raise not_an_object()
        if self._form is None:
            output, outcome, labels = self._plain.annotate(payload, document, is_faithful, message, None)
        elif self._rows:
            output, outcome, labels = self._rows.annotate(payload, document, is_faithful, self._form, message)
        elif self._form is RecordForm.ROW and self._pipeline.only_ruleset:
            raise not_an_object()  # a map: an object in JSON, but not one that can gain a field
        else:
            return self._pipeline.unchecked(data, None, self._form.change(document)[0])
        if self._dropped and output:
            output = self._without_earlier_results(output, document, is_checked=outcome is not None)
        return output and b"".join((self._opening, output, b"}")), outcome, labels

    def _without_earlier_results(self, payload: bytes, document: Row, *, is_checked: bool) -> bytes:
        """For the rows that no rules ran on: their schema now describes our result, which may have another type."""
        if self._form is not RecordForm.ENVELOPE:
            is_stale = not is_checked and not self._dropped.isdisjoint(document)
            return exact.patch(payload, document, (), self._dropped) if is_stale else payload
        for side in self._sides:
            row = None if is_checked and side == "after" else document.get(side)
            if type(row) is dict and not self._dropped.isdisjoint(row):
                parts = exact.members(payload)
                parts[side] = msgspec.Raw(exact.patch(bytes(parts[side]), row, (), self._dropped))
                payload = exact.encode(parts)
        return payload


def spelt(document: Value) -> bytes:
    try:
        return exact.encode(exact.encodable(document))
    except (ValueError, RecursionError) as error:
        raise unwritable(error) from None


def _types_of(root: SchemaType, field: str) -> list[SchemaType]:
    return [branch for found in types_at(root, [field]) for branch in found.branches]


def _with_result(data: bytes, row: Row, result: bytes) -> bytes:
    return data.rstrip()[:-1] + (result if row else result[1:])
