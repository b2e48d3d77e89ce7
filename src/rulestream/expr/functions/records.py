"""Reference data and change"""

from rulestream.expr.context import Change
from rulestream.expr.limits import spend_on
from rulestream.expr.lookups import Lookup, key_text
from rulestream.expr.operators import member, same
from rulestream.expr.paths import Path, with_indexes
from rulestream.expr.signatures import function
from rulestream.expr.values import UnreadableValue, Value, readable


@function("lookup('channels', 3.0) == 'Shop'", "lookup('channels', 9, '?') == '?'", takes_null=True)
def lookup(name: Lookup, key: Value, default: Value = None) -> Value:
    """The value or row for the key; else the default, or null. A null key finds nothing."""
    if key is None:
        return default
    found = name.entries.get(key if type(key) is str else key_text(key), default)
    if name.packer and found is not default:
        spend_on(found)
        return name.unpacked(found)
    return readable(found) if type(found) is UnreadableValue else found


@function("changed(status) and not changed(id)", takes_null=True)
def changed(_change: Change, _indexes: tuple[int, ...], field: Path) -> bool | None:
    """Whether an update changed the field, as both rows arrived. False on an insert or a snapshot read, and null
    on what is no change record."""
    before, after = readable(_change.before), _change.after  # unavailable in a flattened row, even without an op
    if _change.op != "update":
        return None if _change.op is None else False
    for step in with_indexes(field, _indexes):
        before, after = readable(member(before, step)), readable(member(after, step))
    spend_on(after)
    return not same(before, after)
