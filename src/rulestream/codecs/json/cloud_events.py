"""Debezium's CloudEvents in structured JSON.

`data` has `before` and `after`, and attributes have the rest of the usual change envelope. Rules and readers get that
envelope put together again, and only `data` is written anew.
"""

from collections.abc import Sequence

import msgspec

from rulestream.codecs.base import Decoded
from rulestream.codecs.debezium import SIDES, RecordForm, form_of, is_from_mongodb, row_of
from rulestream.codecs.json import exact
from rulestream.codecs.json.connect import is_connect
from rulestream.codecs.types import RecordType, SchemaField, SchemaType, SimpleType
from rulestream.errors import BadRecordError, SetupError
from rulestream.expr.values import Kind, Row, Value
from rulestream.rules.outcome import Outcome
from rulestream.rules.ruleset import RuleSet

_PREFIX = "iodebezium"
_SOURCE = ("connector", "db", "schema", "table", "collection")
_WITHIN_DATA = {("data", name) for name in (*SIDES, "payload")}


def is_change_event(document: Row) -> bool:
    """Whether Debezium's CloudEventsConverter made it of a change. Any other event, an outbox's too, is a row."""
    if "iodebeziumop" not in document and not str(document.get("type")).startswith("io.debezium."):
        return False
    rows = _rows_of(document)
    return type(rows) is not dict or not rows.keys().isdisjoint(SIDES)


def unsupported_event(which: str, remedy: str) -> SetupError:
    return SetupError(
        f"Debezium's CloudEvents {which} are not supported; {remedy}. "
        "With `envelope: none`, rules take the whole event for a row"
    )


def attributes_of(event: Row) -> Row:
    """The `op` and `source` of the change envelope."""
    return {"op": event.get(f"{_PREFIX}op"), "source": {name: event.get(_PREFIX + name) for name in _SOURCE}}


def envelope_of(event: Row) -> Row:
    """Raises SetupError for what the connector's settings cause."""
    if type(rows := _rows_of(event)) is not dict:
        raise unsupported_event("whose `data` is not JSON", "set the converter's `data.serializer.type` to json")
    envelope = rows | attributes_of(event)
    if type(envelope["op"]) is not str:
        raise unsupported_event("without `iodebeziumop`", "set the converter's `extension.attributes.enable` to true")
    if not is_from_mongodb(envelope) and form_of(envelope, "debezium") is not RecordForm.ENVELOPE:
        raise BadRecordError("its `data` is not that of a change record")
    return envelope


def _rows_of(event: Row) -> Value:
    data: Value = event.get("data")
    return data["payload"] if is_connect(data) else data


def envelope_type(data: SchemaType) -> SchemaType:
    """For the schema of `data`. It shares the rows' type, so that what is added to them is added to that schema."""
    if not isinstance(data, RecordType) or (row := row_of(data, RecordForm.ENVELOPE)) is None:
        raise BadRecordError("the schema of its `data` has no struct `after`")
    fields = data.fields | {"op": SchemaField(SimpleType(Kind.TEXT))}
    return RecordType(name=row.name.removesuffix("Value") + "Envelope", fields=fields)


def addresses_the_event(ruleset: RuleSet) -> bool:
    """Whether it was written for the whole event as a row, as one with `data.after.total` is."""
    paths = ruleset.inputs | ruleset.writes | {each.path for each in ruleset.protections}
    return any(path[:2] in _WITHIN_DATA or str(path[0]).startswith((_PREFIX, "specversion")) for path in paths if path)


class EventEncoder:
    """Puts what the encoder of `data` writes back among the event's other members."""

    def __init__(self, event: bytes) -> None:
        self._event, self._members = event, exact.members(event)
        self.data = bytes(self._members["data"])

    def around(self, inner: Decoded) -> Decoded:
        return Decoded(inner.binding, inner.document, self, inner, inner.may_lack_values)

    def encode(self, record: Decoded, row: Row, outcome: Outcome, details: Sequence[str], topic: str | None) -> bytes:
        return self._with_data(record.source.encoder.encode(record.source, row, outcome, details, topic))

    def pass_through(self, record: Decoded, topic: str | None) -> bytes:
        return self._with_data(record.source.encoder.pass_through(record.source, topic))

    def _with_data(self, data: bytes) -> bytes:
        return self._event if data == self.data else exact.encode(self._members | {"data": msgspec.Raw(data)})
