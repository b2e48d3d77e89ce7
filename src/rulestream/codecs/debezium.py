"""Telling Debezium's records apart: envelopes, flattened rows, and the notices that are neither."""

from collections.abc import Collection
from enum import Enum, auto
from typing import Literal, TypeAlias

from rulestream.codecs.schema import Record
from rulestream.codecs.wanted import Wanted
from rulestream.errors import BadRecordError, SetupError
from rulestream.expr.values import UNAVAILABLE, Row, Value

Envelope: TypeAlias = Literal["auto", "debezium", "none"]
Change: TypeAlias = tuple[str | None, Row | None, Value]
"""The op, the row that rules run on (None if they run on none) and the row before."""

OPS = {"c": "insert", "u": "update", "r": "snapshot", "d": "delete", "t": "truncate", "m": "message"}
ROW_OPS = frozenset({"insert", "update", "snapshot"})
SIGNS = frozenset({"op", "__op", "__deleted", "ts_ms", "ddl", "tableChanges", "data_collections"})
"""An object with none of these fields is a plain row."""

_MARKERS = Wanted(reads=frozenset({("__op",), ("__deleted",)}))
_OP = Wanted(reads=frozenset({("op",)}))
_ENVELOPE = frozenset({"op", "before", "after", "source", "transaction", "ts_ms", "ts_us", "ts_ns"})
_TRANSACTION = frozenset({"status", "id", "event_count", "data_collections"})
_NOTICE_NAMES = (".connector.common.Heartbeat", ".SchemaChangeValue", ".TransactionMetadataValue")
_MONGODB = (
    "MongoDB's change records, whose documents are text, are not supported yet; "
    "flatten them with Debezium's ExtractNewDocumentState transform"
)


class Form(Enum):
    ROW = auto()
    FLATTENED = auto()
    ENVELOPE = auto()
    NOTICE = auto()
    """A heartbeat, a schema change or a transaction's boundary."""

    def wanted(self, of_row: Wanted, *, with_before: bool) -> Wanted:
        """What to read of a whole record, given what is wanted of its row."""
        if self is not Form.ENVELOPE:
            return of_row | _MARKERS if self is Form.FLATTENED else of_row
        # Rules that read no field still need a row to run on.
        wanted = _OP | of_row.within("after") | Wanted(reads=frozenset({("after", "")}))
        return wanted | Wanted(of_row.reads, of_row.arrays).within("before") if with_before else wanted

    def change(self, record: Row) -> Change:
        if self is Form.ENVELOPE:
            return _enveloped(record)
        if self is Form.FLATTENED:
            return _flattened(record)
        return None, record if self is Form.ROW else None, None


def form_of(document: Row, envelope: Envelope) -> Form:
    """For JSON without a schema. Raises SetupError for MongoDB."""
    if envelope == "none":
        return Form.ROW
    op, source = document.get("op"), document.get("source")
    if type(op) is str:
        has_rows = "after" in document or "before" in document
        if type(source) is dict and (has_rows or op in ("t", "m")):
            if source.get("connector") == "mongodb" or any(map(_is_document, map(document.get, ("before", "after")))):
                raise SetupError(_MONGODB)
            return Form.ENVELOPE
        is_plausible = envelope == "debezium" or (op in OPS and _has_both_rows(document))
        if has_rows and is_plausible and not _only_shares_names(document):
            return Form.ENVELOPE
    return _form_without_op(document, envelope, may_be_notice=type(source) is dict or "source" not in document)


def form_of_row(row: Row, envelope: Envelope) -> Form:
    """For a row of true values. In a line of a table, which holds no objects, `op` and `after` are just columns."""
    if type(row.get("after")) is dict or type(row.get("before")) is dict:
        return form_of(row, envelope)
    return Form.FLATTENED if envelope != "none" and ("__deleted" in row or "__op" in row) else Form.ROW


def form_of_schema(record: Record, envelope: Envelope) -> Form:
    if envelope == "none":
        return Form.ROW
    names = record.fields
    if record.name.endswith(_NOTICE_NAMES):
        return Form.NOTICE
    if {"op", "source", "message"} <= names.keys() and record.name.endswith(".MessageValue"):
        return Form.ENVELOPE
    if "op" in names and "after" in names:
        is_named = record.name.endswith("Envelope")
        if row_of(record, Form.ENVELOPE) and (
            is_named or envelope == "debezium" or "source" in names or "before" in names
        ):
            return Form.ENVELOPE
        if is_named and "source" in names:
            raise SetupError(_MONGODB)
    if record.name.endswith(".Value"):  # Debezium's name for a table's row
        return Form.FLATTENED
    return _form_without_op(names, envelope, may_be_notice=True)


def row_of(record: Record, form: Form) -> Record | None:
    """The type that rules run on; None for records that never have a row."""
    if form is not Form.ENVELOPE:
        return None if form is Form.NOTICE else record
    after = record.fields.get("after")
    return next((row for row in after.type.branches if isinstance(row, Record)), None) if after else None


def table_of(document: Row, form: Form) -> str | None:
    """The table's name, with as much of its database and schema as the record gives."""
    source = document.get("source")
    if form is Form.ENVELOPE and type(source) is dict:
        parts = [source.get(name) for name in ("db", "schema", "table")]
    else:
        parts = [document.get(f"__{name}") or document.get(f"__source_{name}") for name in ("db", "schema", "table")]
    return ".".join(part for part in parts if part and type(part) is str) if type(parts[-1]) is str else None


def _form_without_op(names: Collection[str], envelope: Envelope, *, may_be_notice: bool) -> Form:
    if "__deleted" in names or "__op" in names:
        return Form.FLATTENED
    is_heartbeat = len(names) == 1 and "ts_ms" in names
    is_schema_change = "source" in names and ("tableChanges" in names or ("ddl" in names and "databaseName" in names))
    is_transaction = "data_collections" in names and _TRANSACTION.issubset(names)
    if may_be_notice and (is_heartbeat or is_schema_change or is_transaction):
        return Form.NOTICE
    return Form.FLATTENED if envelope == "debezium" else Form.ROW


def _enveloped(envelope: Row) -> Change:
    op = _op(envelope.get("op"))
    if op not in ROW_OPS:
        return op, None, None
    after, before = envelope.get("after"), envelope.get("before")
    if type(after) is not dict:
        raise BadRecordError(f"a change record of the kind {op} has no row in `after`")
    return op, after, None if op != "update" else before if type(before) is dict else UNAVAILABLE


def _flattened(row: Row) -> Change:
    deleted, letter = row.get("__deleted"), row.get("__op")
    if deleted is True or deleted == "true":
        return "delete", None, None
    if letter is None:
        return None, row, UNAVAILABLE
    op = _op(letter)
    return op, row if op in ROW_OPS else None, UNAVAILABLE if op == "update" else None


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
