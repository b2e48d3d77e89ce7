"""Functions that read more than their arguments: lookups, earlier records, and the record as it arrived."""

from collections.abc import Mapping

from rulestream.expr.context import Change, Context, Recalled
from rulestream.expr.limits import spend_on
from rulestream.expr.lookups import Lookup, key_text
from rulestream.expr.operators import get_member, same
from rulestream.expr.paths import Path, with_indexes
from rulestream.expr.signatures import Section
from rulestream.expr.values import Row, UnreadableValue, Value, readable

RECORDS = Section("Reference data and change")


@RECORDS.function("lookup('channels', 3.0) == 'Shop'", "lookup('channels', 9, '?') == '?'", takes_null=True)
def lookup(_lookups: Mapping[str, Lookup], _context: Context, name: str, key: Value, default: Value = None) -> Value:
    """The value or row for the key; otherwise the default, or null. With `many`, the list of them; otherwise the
    default, or an empty list. Where `key` names several fields, the key is a list. A null key, or a null part of
    one, finds nothing."""
    table = _lookups[name]
    if table.many and default is None:
        default = []
    if type(table.key) is tuple and key is not None:
        key = table.key_from_parts(key)
    if key is None:
        return default
    text = key if type(key) is str else key_text(key)
    if table.on_unsettled and not table.is_settled(text):
        table.on_unsettled(text, _context)
    found = table.entries.get(text, default)
    if table.packer and found is not default:
        spend_on(found)
        return table.unpacked(found)
    return readable(found) if type(found) is UnreadableValue else found


@RECORDS.function("changed(status) and not changed(id)", takes_null=True)
def changed(_change: Change, _indexes: tuple[int, ...], field: Path) -> bool | None:
    """Whether an update changed the field, comparing both rows as they arrived. False for an insert or a snapshot
    read, and null for a record that is not a change record."""
    before, after = readable(_change.before), _change.after  # unavailable in a flattened row, even without an op
    if _change.op != "update":
        return None if _change.op is None else False
    for step in with_indexes(field, _indexes):
        before, after = readable(get_member(before, step)), readable(get_member(after, step))
    spend_on(after)
    return not same(before, after)


@RECORDS.function("origin().table == 'orders'")
def origin(_context: Context) -> dict[str, Value] | None:
    """Where the record came from: its `topic`, `partition` and `offset`, which are null in a file, and for a change
    record its `database`, `schema` and `table`."""
    return _context.origin and _context.origin.copy()


@RECORDS.function("previous('by-id').status == 'A'", takes_null=True)
def previous(_state: Mapping[str, Recalled], name: str) -> Row | None:
    """What the history keeps of the last earlier record with the same `per`. Null if there is none, or if its time is
    `within` or more before this record's."""
    entry: Row | None = readable(_state[name].previous)
    return entry


@RECORDS.function("[r.status for r in recent('by-id')] == ['A']", takes_null=True)
def recent(_state: Mapping[str, Recalled], name: str) -> list[Value] | None:
    """What the history keeps of the earlier records with the same `per` whose time is less than `within` before this
    record's, and not after it. They are in order of arrival."""
    entries: list[Value] | None = readable(_state[name].recent)
    return entries
