"""Functions on lists and objects."""

from collections.abc import Hashable
from datetime import date
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from functools import cmp_to_key, reduce

from rulestream.expr.limits import MEMBER_SIZE, SHORT_LIST, reserve, spend, steps_for
from rulestream.expr.numbers import EXACT, NUMBER_TYPES, quotient
from rulestream.expr.operators import COMPARISON_STEPS, Binary, decide, elements, greater, less
from rulestream.expr.signatures import Section
from rulestream.expr.values import EvaluationError, Number, Value, as_timestamp, kind_of, readable

LISTS = Section("Lists and objects")

_ZERO = Decimal(0)
_UNROUNDED = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)


@LISTS.function("any(x > 1 for x in [null, 2])", "any(x > 1 for x in [null, 1]) is null")
def any_(list: list[bool]) -> bool | None:
    """Its members joined by `or`; false for an empty list."""
    spend(len(list))
    return decide(True, list)


@LISTS.function("all(x > 0 for x in [1, 2])", "all([])")
def all_(list: list[bool]) -> bool | None:
    """Its members joined by `and`; true for an empty list."""
    spend(len(list))
    return decide(False, list)


@LISTS.function("is_unique([1, '1', null, null])", "not is_unique([1, 1.0])")
def is_unique(list: list[Value]) -> bool:
    """Whether no two members are equal. As in SQL, nulls are not equal to each other."""
    if len(list) > SHORT_LIST:
        spend(3 * steps_for(list))
    identities = [_identity(member) for member in list if member is not None]
    return len(set(identities)) == len(identities)


@LISTS.function("sum([0.1, 0.2]) == 0.3", "sum([]) == 0", "sum([1, null]) is null")
def sum_(list: list[Number]) -> Number | None:
    """The total; null if a member is null."""
    if len(list) > SHORT_LIST:
        spend(2 * len(list))
    if NUMBER_TYPES.issuperset(map(type, list)):
        return reduce(EXACT.add, list, _ZERO)
    for member in list:
        if member is not None and type(member) not in NUMBER_TYPES:
            raise EvaluationError("only numbers add up, not {}", readable(member))
    return None


@LISTS.function("avg([1, 2]) == 1.5", "avg([]) is null")
def avg(list: list[Number]) -> Number | None:
    """The mean; null if the list is empty or a member is null."""
    total = sum_(list)
    return quotient(total, len(list)) if list and total is not None else None


@LISTS.function("min([3, 1, 2]) == 1", "min('b', 'a') == 'a'")
def min_(list: Value, *others: Value) -> Value:
    """The least of a list, or of several arguments; null if there is none or one is null."""
    return _extreme(less, [list, *others] if others else list)


@LISTS.function("max([3, 1, 2]) == 3", "max(0, -5) == 0")
def max_(list: Value, *others: Value) -> Value:
    """The greatest of a list, or of several arguments; null if there is none or one is null."""
    return _extreme(greater, [list, *others] if others else list)


@LISTS.function("sorted([3, 1, 2]) == [1, 2, 3]", "sorted(['b', 'a', 'B']) == ['B', 'a', 'b']")
def sorted_(list: list[Value]) -> list[Value] | None:
    """The members in ascending order, as `<` compares them; null if one is null."""
    members = [readable(member) for member in list]
    if None in members:
        return None
    types = set(map(type, members))
    is_plain = types <= NUMBER_TYPES or types == {str}
    spend(len(members).bit_length() * steps_for(members) * (1 if is_plain else COMPARISON_STEPS))
    return sorted(members, key=None if is_plain else cmp_to_key(lambda one, other: -less(one, other)))


@LISTS.function("distinct([2, 1, 2.0, null, null]) == [2, 1, null]")
def distinct(list: list[Value]) -> list[Value]:
    """The first of each set of equal members, in their order. As in SQL, one null is kept."""
    spend(3 * steps_for(list))
    first: dict[Hashable, Value] = {}
    for member in list:
        first.setdefault(_identity(member), member)
    return [*first.values()]


@LISTS.function("""keys(parse_json('{"b": 1, "a": null}')) == ['b', 'a']""")
def keys(o: dict[str, Value]) -> list[str]:
    """The object's keys, in its own order. `'a' in o` tests for one."""
    reserve(MEMBER_SIZE * len(o))
    return [*o]


@LISTS.function("""sum(values(parse_json('{"a": 1, "b": 2}'))) == 3""")
def values(o: dict[str, Value]) -> list[Value]:
    """The object's values, in the order of its keys."""
    reserve(MEMBER_SIZE * len(o))
    return [*o.values()]


def _extreme(beats: Binary, candidates: Value) -> Value:
    members = [readable(member) for member in elements(candidates) or []]
    if not members or None in members:
        return None
    if len(members) > SHORT_LIST:
        if set(map(type, members)) in ({int}, {Decimal}, {str}):
            spend(2 * len(members))
            return min(members) if beats is less else max(members)
        spend(len(members) * (COMPARISON_STEPS + max(map(steps_for, members))))
    return reduce(lambda best, member: member if beats(member, best) else best, members, members[0])


def _identity(value: Value) -> Hashable:
    """A key that is equal for exactly the values that `==` finds equal."""
    if type(value) is str:
        return value
    if type(value) in NUMBER_TYPES:
        # Numbers with one hash are easy to construct, and make a set quadratic. Hashes of bytes are salted.
        return str(_UNROUNDED.normalize(value or 0)).encode()
    if type(value) is list:
        return tuple(map(_identity, value))
    if type(value) is dict:
        return frozenset((key, _identity(member)) for key, member in value.items())
    return as_timestamp(value) if isinstance(value, date) else (kind_of(value), value)
