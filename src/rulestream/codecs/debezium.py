"""Debezium's change records: envelopes, flattened rows, metadata events and the unavailable-value placeholder."""

import base64
import hashlib
import logging
import uuid
from collections.abc import Callable, Collection, Iterable
from decimal import Decimal
from enum import Enum, auto
from typing import Literal, TypeAlias

from rulestream.codecs.logical.times import UnitCount
from rulestream.codecs.projection import Projection
from rulestream.codecs.types import RecordType, SchemaType
from rulestream.errors import BadRecordError, SetupError
from rulestream.expr.values import UNAVAILABLE, Kind, Row, Value, to_json

_log = logging.getLogger(__name__)

EnvelopeSetting: TypeAlias = Literal["auto", "debezium", "none"]
Split: TypeAlias = tuple[str | None, Row | None, Value]
"""The op, the row that rules run on (None if they run on none) and the row before."""

OPS = {"c": "insert", "u": "update", "r": "snapshot", "d": "delete", "t": "truncate", "m": "message"}
ROW_OPS = frozenset({"insert", "update", "snapshot"})
SIDES = ("before", "after")
UPDATE_DESCRIPTION = "updateDescription"
"""Only MongoDB's envelopes have this field."""
MARKER_FIELDS = frozenset(
    {"op", "__op", "__deleted", "ts_ms", "ddl", "tableChanges", "data_collections", "specversion"}
)
"""An object with none of these fields is a plain row."""

_MARKERS = Projection(reads=frozenset({("__op",), ("__deleted",)}))
_SOURCE = ("db", "schema", "table")
_OP = Projection(reads=frozenset({("op",)}))
_ENVELOPE = frozenset({"op", "before", "after", "source", "transaction", "ts_ms", "ts_us", "ts_ns"})
_TRANSACTION = frozenset({"status", "id", "event_count", "data_collections"})
_METADATA_NAMES = (".connector.common.Heartbeat", ".SchemaChangeValue", ".TransactionMetadataValue")
_EVENT_AS_ROW = (
    "%s is a CloudEvent with a schema, so rules take the whole event for a row, and not its change; set the "
    "converter's `serializer.type` to json, or `envelope: none` if that is meant"
)
FORM_FIELDS = MARKER_FIELDS | _ENVELOPE | _TRANSACTION | {UPDATE_DESCRIPTION, "databaseName"}
FORM_TEXTS = (("op",), ("source", "connector"))
"""A record's form follows from the kinds of those fields, whether it has others, and the texts at these places."""
TABLE_TEXTS = (
    *(("source", name) for name in (*_SOURCE, "collection")),
    *((prefix + name,) for prefix in ("__", "__source_") for name in _SOURCE),
)
"""What `table_of` reads."""


class RecordForm(Enum):
    ROW = auto()
    FLATTENED = auto()
    """A row that may carry `__op` and `__deleted`, as Debezium's ExtractNewRecordState writes it."""
    ENVELOPE = auto()
    METADATA = auto()
    """A heartbeat, a schema change, a transaction's boundary, or anything else that passes through."""
    NOT_A_RECORD = auto()
    """A scalar, a list or a map where rules expect a row."""

    def projection(self, of_row: Projection, *, with_before: bool = False) -> Projection:
        """What to read of a whole record, given what is wanted of its row."""
        if self is not RecordForm.ENVELOPE:
            return of_row | _MARKERS if self is RecordForm.FLATTENED else of_row
        # Rules that read no field still need a row to run on.
        whole = _OP | of_row.within("after") | Projection(reads=frozenset({("after", "")}))
        return whole | Projection(of_row.reads, of_row.arrays).within("before") if with_before else whole

    @property
    def source_projection(self) -> Projection:
        """What `source_of` reads."""
        if self is RecordForm.ENVELOPE:
            return Projection(frozenset(("source", name) for name in _SOURCE))
        return Projection(frozenset((prefix + name,) for prefix in ("__", "__source_") for name in _SOURCE))


def is_from_mongodb(document: Row) -> bool:
    """For JSON without a schema."""
    source = document.get("source")
    is_marked = UPDATE_DESCRIPTION in document or (type(source) is dict and source.get("connector") == "mongodb")
    if not is_marked or type(document.get("op")) is not str or "__op" in document:
        return False
    has_texts = all(type(document.get(side)) in (str, type(None)) for side in SIDES)
    return has_texts and not document.keys().isdisjoint((*SIDES, UPDATE_DESCRIPTION))


def has_documents(root: SchemaType) -> bool:
    """Whether it is the schema of MongoDB's change records."""
    if not (isinstance(root, RecordType) and {"op", "after"} <= root.fields.keys()):
        return False
    is_marked = UPDATE_DESCRIPTION in root.fields or (root.name.endswith("Envelope") and "source" in root.fields)
    return is_marked and not row_of(root, RecordForm.ENVELOPE)


def unsupported_documents(which: str) -> SetupError:
    return SetupError(
        f"MongoDB's change records {which} are not supported; "
        "flatten them with Debezium's ExtractNewDocumentState transform"
    )


def form_of(document: Row, envelope: EnvelopeSetting) -> RecordForm:
    """For JSON without a schema. Raises SetupError for what is left of a record from MongoDB."""
    if envelope == "none":
        return RecordForm.ROW
    op, source = document.get("op"), document.get("source")
    if type(op) is str:
        has_rows = "after" in document or "before" in document
        if type(source) is dict and (has_rows or op in ("t", "m")):
            if source.get("connector") == "mongodb" or any(map(_is_document, map(document.get, SIDES))):
                raise unsupported_documents("that a transform has reshaped")
            return RecordForm.ENVELOPE
        is_plausible = envelope == "debezium" or (op in OPS and _has_both_rows(document))
        if has_rows and is_plausible and not _only_shares_names(document):
            return RecordForm.ENVELOPE
    return _form_without_op(document, envelope, may_be_metadata=type(source) is dict or "source" not in document)


def form_of_row(row: Row, envelope: EnvelopeSetting) -> RecordForm:
    """For a row of logical values. In a line of a table, which holds no objects, `op` and `after` are just columns."""
    if type(row.get("after")) is dict or type(row.get("before")) is dict:
        return form_of(row, envelope)
    return RecordForm.FLATTENED if envelope != "none" and ("__deleted" in row or "__op" in row) else RecordForm.ROW


def form_of_schema(record: RecordType, envelope: EnvelopeSetting) -> RecordForm:
    if envelope == "none":
        return RecordForm.ROW
    names = record.fields
    if "specversion" in names and ("iodebeziumop" in names or record.name.endswith(".CloudEvents.Envelope")):
        _log.warning(_EVENT_AS_ROW, record.name)
    if record.name.endswith(_METADATA_NAMES):
        return RecordForm.METADATA
    if {"op", "source", "message"} <= names.keys() and record.name.endswith(".MessageValue"):
        return RecordForm.ENVELOPE
    if "op" in names and "after" in names:
        is_named = record.name.endswith("Envelope")
        if row_of(record, RecordForm.ENVELOPE) and (
            is_named or envelope == "debezium" or "source" in names or "before" in names
        ):
            return RecordForm.ENVELOPE
        if has_documents(record):
            raise unsupported_documents("in Protobuf, in an Avro file or in an Avro union")
    if record.name.endswith(".Value"):  # Debezium's name for a table's row
        return RecordForm.FLATTENED
    return _form_without_op(names, envelope, may_be_metadata=True)


def row_of(record: RecordType, form: RecordForm) -> RecordType | None:
    """The type that rules run on; None for records that never have a row."""
    if form is not RecordForm.ENVELOPE:
        return None if form is RecordForm.METADATA else record
    after = record.fields.get("after")
    return next((row for row in after.type.branches if isinstance(row, RecordType)), None) if after else None


def deleted_row(document: Row, form: RecordForm) -> Row | None:
    """As much as a delete says of its row."""
    row = document.get("before") if form is RecordForm.ENVELOPE else document
    return row if type(row) is dict else None


def table_of(document: Row, form: RecordForm) -> str | None:
    """The table's name, with as much of its database and schema as the record gives."""
    parts = source_of(document, form)
    return ".".join(filter(None, parts)) if parts[-1] is not None else None


def source_of(document: Row, form: RecordForm) -> list[str | None]:
    """The names of the database, the schema and the table, each None unless the record gives it."""
    source = document.get("source")
    if form is RecordForm.ENVELOPE and type(source) is dict:
        parts = [source.get(name) for name in _SOURCE]
        parts[-1] = parts[-1] or source.get("collection")
    else:
        parts = [document.get(f"__{name}") or document.get(f"__source_{name}") for name in _SOURCE]
    return [part if type(part) is str else None for part in parts]


def _form_without_op(names: Collection[str], envelope: EnvelopeSetting, *, may_be_metadata: bool) -> RecordForm:
    if "__deleted" in names or "__op" in names:
        return RecordForm.FLATTENED
    is_heartbeat = len(names) == 1 and "ts_ms" in names
    is_schema_change = "source" in names and ("tableChanges" in names or ("ddl" in names and "databaseName" in names))
    is_transaction = "data_collections" in names and _TRANSACTION.issubset(names)
    if may_be_metadata and (is_heartbeat or is_schema_change or is_transaction):
        return RecordForm.METADATA
    return RecordForm.FLATTENED if envelope == "debezium" else RecordForm.ROW


def _plain(row: Value) -> Split:
    return (None, row, None) if type(row) is dict else _not_a_record(row)


def _not_a_record(_: Value) -> Split:
    raise BadRecordError("it is not an object with fields, so it has no place for a result")


def _enveloped(envelope: Value) -> Split:
    if type(envelope) is not dict:
        return _not_a_record(envelope)
    op = _op(envelope.get("op"))
    if op not in ROW_OPS:
        return op, None, None
    after, before = envelope.get("after"), envelope.get("before")
    if type(after) is not dict:
        if after is None and op == "update" and UPDATE_DESCRIPTION in envelope:
            return op, None, None  # MongoDB was not asked for the document, or no longer had it
        raise BadRecordError(f"a change record of the kind {op} has no row in `after`")
    return op, after, None if op != "update" else before if type(before) is dict else UNAVAILABLE


def _flattened(row: Value) -> Split:
    if type(row) is not dict:
        return _not_a_record(row)
    deleted, letter = row.get("__deleted"), row.get("__op")
    if deleted is True or deleted == "true":
        return "delete", None, None
    if letter is None:
        return None, row, UNAVAILABLE
    op = _op(letter)
    return op, row if op in ROW_OPS else None, UNAVAILABLE if op == "update" else None


SPLITTERS: dict[RecordForm, Callable[[Value], Split]] = {
    RecordForm.ROW: _plain,
    RecordForm.FLATTENED: _flattened,
    RecordForm.ENVELOPE: _enveloped,
    RecordForm.METADATA: lambda _: (None, None, None),
    RecordForm.NOT_A_RECORD: _not_a_record,
}
"""For each form, what takes a record apart. Each raises BadRecordError if the record is not of that form."""


def _op(letter: Value) -> str:
    return OPS.get(letter, "unknown") if type(letter) is str else "unknown"


def _has_both_rows(document: Row) -> bool:
    return all(type(document.get(name, "")) in (dict, type(None)) for name in ("before", "after"))


def _only_shares_names(document: Row) -> bool:
    """As a row of an audit table does, with columns called op, before and after among its others."""
    if "__op" in document or "__deleted" in document:
        return True
    holds_a_row = any(type(document.get(name)) is dict for name in ("before", "after"))
    return not holds_a_row and not _ENVELOPE.issuperset(document)


def _is_document(row: Value) -> bool:
    return type(row) is str and row.startswith("{")


_COUNTS = [(Kind.DATE, "days"), (Kind.DURATION, "us")] + [
    (kind, unit) for kind in (Kind.TIME, Kind.TIMESTAMP) for unit in ("ms", "us")
]


class Placeholder:
    def __init__(self, setting: str) -> None:
        try:
            self.data = bytes.fromhex(setting[4:]) if setting.startswith("hex:") else setting.encode()
        except ValueError:
            raise SetupError(
                "unavailable_placeholder: `hex:` must be followed by pairs of hexadecimal digits"
            ) from None
        self.text = text = self.data.decode(errors="replace")
        encoded = (base64.b64encode(self.data), base64.urlsafe_b64encode(self.data))
        as_uuid = uuid.UUID(bytes=hashlib.md5(self.data, usedforsecurity=False).digest(), version=3)
        self.texts = {text, self.data.hex(), str(as_uuid), to_json({text: text}), *(form.decode() for form in encoded)}
        numbers = [byte - 256 if byte > 127 else byte for byte in self.data]
        self._arrays = [numbers] + [list(map(UnitCount(*count).decode, numbers)) for count in _COUNTS]
        self._digits = Decimal(int.from_bytes(self.data, signed=True)).as_tuple().digits

    def hide(self, row: Row, names: Iterable[str] | None = None) -> Row:
        """Puts UNAVAILABLE wherever one of these columns holds the placeholder, and returns what they held."""
        hidden = {name: row[name] for name in (row if names is None else names) if self.is_in(row.get(name))}
        for name in hidden:
            row[name] = UNAVAILABLE
        return hidden

    def is_in(self, value: Value) -> bool:
        kind = type(value)
        if kind is str:
            return value in self.texts
        if kind is Decimal:
            return bool(value.adjusted() > 30 and value.as_tuple().digits == self._digits)
        if kind is list:
            return self.is_in(value[0]) if len(value) == 1 else value in self._arrays
        if kind is dict:
            return len(value) == 1 and value.get(self.text) == self.text
        return kind is bytes and value == self.data
