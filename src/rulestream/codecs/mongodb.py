"""Debezium's change records from MongoDB, whose documents are Extended JSON within texts.

Rules and readers get the usual change envelope, with those texts parsed. What rules write, and the result, go back into
the texts, so the record's own schema never changes.
"""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache, lru_cache
from typing import TypeAlias

from rulestream.codecs.base import Binder, Binding, Decoded, unwritable
from rulestream.codecs.debezium import SIDES, UPDATE_DESCRIPTION, RecordForm, table_of, unsupported_documents
from rulestream.codecs.json import exact, extended
from rulestream.codecs.json.values import converter, restored
from rulestream.codecs.logical.conversions import CheckedText
from rulestream.codecs.messages import Message
from rulestream.codecs.projection import EVERYTHING, Projection
from rulestream.codecs.result_encoders import json_encoder
from rulestream.codecs.result_schemas import earlier_result_in
from rulestream.codecs.types import LogicalType, RecordType, SchemaField, SchemaType, types_at
from rulestream.errors import SetupError
from rulestream.expr.paths import Place, value_at
from rulestream.expr.values import EvaluationError, Row, copy_of, holds_unreadable
from rulestream.rules.outcome import Outcome

_log = logging.getLogger(__name__)

Write: TypeAlias = Callable[[list[Place], str | None], bytes]
"""Encodes the record for a topic, with what its envelope now has at these places."""

_UPDATED = (UPDATE_DESCRIPTION, "updatedFields")
_TEXTS = frozenset({("before",), ("after",), _UPDATED})
_WITHOUT_DOCUMENT = (
    "an update from MongoDB has no document, so it passes unchecked; if all do, set the connector's "
    "`capture.mode` to change_streams_update_full"
)
_ID_IN_KEY = (
    "protect covers MongoDB's `_id`, which the record's key holds too, as text in its field `id`; "
    "add `id` under protect, with hmac"
)


def envelope_binding(root: SchemaType) -> Binding:
    """Reads an envelope that has a schema, and lets its texts be written. Its documents get a binding of their own."""
    for found in (each for path in _TEXTS for each in types_at(root, path)):
        for text in (branch for branch in found.branches if isinstance(branch, LogicalType)):
            text.conversion = CheckedText("a document", bool)  # the schema calls it JSON, but it may hold NaN
    return Binding(RecordForm.METADATA, EVERYTHING | Projection(writes=_TEXTS))


def json_writer(data: bytes, document: Row, *within: str) -> Write:
    """`within` leads from the document to its envelope."""
    return lambda places, _: exact.patch(data, document, [(*within, *at) for at in places], ()) if places else data


class MongoDecoder:
    def __init__(self, binder: Binder) -> None:
        self._binder, self._warn_once = binder, cache(_log.warning)
        collection_of = lru_cache(1000)(lambda binding: _Collection(binding, binder))
        self._named = lru_cache(1000)(lambda *names: collection_of(binder.bind_schemaless(RecordForm.ENVELOPE, *names)))

    def decode(self, envelope: Row, write: Write, message: Message) -> Decoded:
        if envelope.get("patch") or envelope.get("filter"):
            raise unsupported_documents("with `patch`, from a connector before Debezium 2")
        carried = envelope | {UPDATE_DESCRIPTION: None}
        carried |= {side: extended.parse(text) for side in SIDES if type(text := envelope.get(side)) is str}
        names = (table_of(carried, RecordForm.ENVELOPE), message.topic()) if self._binder.chooses_by_name else ()
        collection = self._named(*names)
        if collection.binding.ruleset and carried["op"] == "u" and carried.get("after") is None:
            self._warn_once(_WITHOUT_DOCUMENT)
        if message.key() is not None and collection.exposes_id(carried):
            raise SetupError(_ID_IN_KEY)
        view = collection.convert(carried) if collection.convert else carried
        self._binder.context.has_unreadable = holds_unreadable(view)
        return Decoded(collection.binding, view, _Change(collection, envelope, write), None)


class _Collection:
    """What the documents of one binding share."""

    def __init__(self, binding: Binding, binder: Binder) -> None:
        self.binding, self.options = binding, binder.options
        root = RecordType(fields=dict.fromkeys(SIDES, SchemaField(binding.row_type)))
        self.convert = converter(root, binding.projection, binder.context)
        if binding.ruleset:
            self.results = json_encoder(binding.ruleset, binder.options)
        self._protected = [each.path for each in binding.ruleset.protections] if binding.ruleset else []
        self._protected_names = {step for path in self._protected for step in path}

    def exposes_id(self, change: Row) -> bool:
        """Whether `protect` replaces any of `_id` in the documents, but not the key's copy of it."""
        if not self._protected or ("id",) in self._protected:
            return False
        found = value_at(change, ("after", "_id")) or value_at(change, ("before", "_id"))
        return any(path[0] == "_id" for path in self._protected) or bool(self._protect({"_id": copy_of(found)}))

    def protect_updated(self, updated: Row) -> list[Place]:
        """For an update's new values, whose names are dotted paths such as `lines.1.sku`. Returns their places."""
        places = self._protect(updated)
        for name in {name for name in updated if "." in name} - {place[0] for place in places if len(place) == 1}:
            # Digits are an index, unless protect has them as a field's name.
            steps = [0 if step.isdecimal() and step not in self._protected_names else step for step in name.split(".")]
            nested = updated[name]
            for step in reversed(steps):
                nested = [nested] if step == 0 else {step: nested}
            if found := self._protect(nested):
                updated[name] = value_at(nested, tuple(steps))
                places += [(name, *place[len(steps) :]) for place in found]
        return places

    def _protect(self, row: Row) -> list[Place]:
        assert self.binding.protect
        return [place[1:] for place in self.binding.protect({"before": row}, None)]


class _Change:
    """The encoder of one record."""

    def __init__(self, collection: _Collection, envelope: Row, write: Write) -> None:
        self._collection, self._binding = collection, collection.binding
        self._envelope, self._write = envelope, write

    def encode(self, record: Decoded, row: Row, outcome: Outcome, details: Sequence[str], topic: str | None) -> bytes:
        changed, text = self._protect(record.document, row), self._envelope["after"].strip()
        if (earlier := earlier_result_in(row, self._collection.options)) or outcome.changes:
            try:
                text = extended.patch(text, self._as_carried(row, outcome.changes), outcome.changes, earlier)
            except (EvaluationError, ValueError, ArithmeticError, RecursionError) as error:
                raise unwritable(error) from None
        result = self._collection.results.encode(outcome, details).decode()
        self._envelope["after"] = text[:-1] + (result if text[1:-1].strip() else result[1:])
        return self._write([*changed, ("after",)], topic)

    def pass_through(self, record: Decoded, topic: str | None) -> bytes:
        return self._write(self._protect(record.document, None), topic)

    def _as_carried(self, row: Row, places: Sequence[Place]) -> Row:
        """A value that `types` converted from a text or a number goes back as one."""
        if not self._collection.convert:
            return row
        arrived, row_type = extended.parse(self._envelope["after"]), self._binding.row_type
        row = dict(copy_of(row))
        for place in places:
            value, was = value_at(row, place), value_at(arrived, place)
            is_declared = any(isinstance(each, LogicalType) for each in types_at(row_type, place))
            if is_declared and value is not None and not isinstance(was, datetime):
                value_at(row, place[:-1])[place[-1]] = restored(row_type, place, value, was, None)
        return row

    def _protect(self, view: Row, checked: Row | None) -> list[Place]:
        """Applies `protect` to all but the document that rules ran on. Returns the places of the texts that changed."""
        if not self._binding.protect:
            return []
        changed, places = list[Place](), self._binding.protect(view, checked)
        for side in SIDES:
            if within := [place[1:] for place in places if place[0] == side]:
                self._envelope[side] = extended.patch(self._envelope[side], view[side], within)
                changed.append((side,))
        if type(text := value_at(self._envelope, _UPDATED)) is str:
            updated = extended.parse(text)
            if within := self._collection.protect_updated(updated):
                self._envelope[UPDATE_DESCRIPTION]["updatedFields"] = extended.patch(text, updated, within)
                changed.append(_UPDATED)
        return changed
