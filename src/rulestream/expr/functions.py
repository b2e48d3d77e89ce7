"""Every function that an expression can call.

To add one, write it under its section and give it cases in `tests/conformance/expressions`. The annotations say which
kinds it takes and returns, the docstring and the examples go into `docs/functions.md`, and the examples run as tests.
A trailing `_` is dropped from its name. A body that does more than one pass over its arguments has to `spend` steps.
"""

import hashlib
import hmac
import os
import re
from collections import ChainMap
from collections.abc import Hashable, Mapping
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import reduce
from typing import Annotated, TypeAlias
from zoneinfo import ZoneInfo

import msgspec

from rulestream.expr.context import Change
from rulestream.expr.limits import (
    MEMBER_SIZE,
    SHORT_LIST,
    SHORT_TEXT,
    limited_text,
    reserve,
    spend,
    spend_on,
    steps_for,
)
from rulestream.expr.lookups import Lookup, key_text
from rulestream.expr.numbers import EXACT, NUMBER_TYPES, number_from_text, plain, quotient, rounded, whole
from rulestream.expr.operators import COMPARISON_STEPS, Binary, decide, elements, get_member, greater, less, same
from rulestream.expr.paths import Path, with_indexes
from rulestream.expr.patterns import Pattern, compile_pattern, parse_replacement
from rulestream.expr.resources import ExternalResource, denial, is_allowed
from rulestream.expr.signatures import FromText, Function, Section
from rulestream.expr.times import checked_format, parse_time, parse_timestamp, scaled
from rulestream.expr.values import (
    EvaluationError,
    Number,
    UnreadableValue,
    Value,
    as_timestamp,
    from_json,
    kind_of,
    readable,
    require_readable,
)

SECTIONS = (
    TEXT := Section("Text"),
    PATTERNS := Section("Patterns"),
    NUMBERS := Section("Numbers"),
    LISTS := Section("Lists"),
    CONVERSION := Section("Null and conversion"),
    TIME := Section("Time"),
    RECORDS := Section("Reference data and change"),
)
FUNCTIONS: Mapping[str, Function] = ChainMap(*(section.functions for section in SECTIONS))


# Text


def _secret_named(variable: str) -> bytes:
    if not is_allowed(resource := ExternalResource("environment variable", variable)):
        raise EvaluationError(denial(resource))
    if not os.environ.get(variable):
        raise EvaluationError(f"the environment variable {variable} is not set; put the key for hmac() in it")
    return os.fsencode(os.environ[variable])


@TEXT.function("len('Köln') == 4", "len([1, null]) == 2", inline="len({0})")
def len_(x: str | list[Value] | bytes) -> int:
    """The number of characters, members or bytes."""
    return len(x)


@TEXT.function("upper('köln') == 'KÖLN'", inline="{0}.upper()")
def upper(s: str) -> str:
    """The text in upper case."""
    return s.upper()


@TEXT.function("lower('KÖLN') == 'köln'", inline="{0}.lower()")
def lower(s: str) -> str:
    """The text in lower case."""
    return s.lower()


@TEXT.function("trim('  a b ') == 'a b'", inline="{0}.strip()")
def trim(s: str) -> str:
    """The text without white space at either end."""
    return s.strip()


@TEXT.function("replace('a-b-c', '-', '') == 'abc'")
def replace(s: str, old: str, new: str) -> str:
    """The text with every `old` replaced by `new`. An empty `old` changes nothing."""
    if len(new) > len(old) > 0:
        reserve(len(s) + s.count(old) * (len(new) - len(old)))
    return s.replace(old, new) if old else s


@TEXT.function("substr('abcdef', 1, 3) == 'bcd'", "substr('abcdef', -2) == 'ef'")
def substr(s: str, start: Number, length: Number | None = None) -> str:
    """The part from `start`, counted from 0, or from the end if it is negative."""
    rest = s[whole(start) :]
    if length is not None and length < 0:
        raise EvaluationError("substr() needs a length of 0 or more, not {}", length)
    return rest if length is None else rest[: whole(length)]


@TEXT.function("split('a,,b', ',') == ['a', '', 'b']")
def split(s: str, sep: str) -> list[str]:
    """The parts between the separators."""
    if not sep:
        raise EvaluationError("split() needs a separator that is not empty")
    if len(s) >= SHORT_TEXT:
        reserve(MEMBER_SIZE * (s.count(sep) + 1))
    return s.split(sep)


@TEXT.function("join(['a', 'b'], '-') == 'a-b'", "join(['a', null], '-') is null")
def join(list: list[Value], sep: str) -> str | None:
    """The texts with the separator between them; null if one is null."""
    size = len(sep) * (len(list) - 1)
    for member in list:
        if type(member) is str:
            size += len(member)
        elif member is not None:
            raise EvaluationError("join() needs texts, not {}", readable(member))
    if len(list) > SHORT_LIST:
        spend(len(list))
    if None in list:
        return None
    reserve(size)
    return sep.join(list)


@TEXT.function("starts_with('DE-123', 'DE')", inline="{0}.startswith({1})")
def starts_with(s: str, prefix: str) -> bool:
    """Whether the text starts with the prefix."""
    return s.startswith(prefix)


@TEXT.function("ends_with('report.pdf', '.pdf')", inline="{0}.endswith({1})")
def ends_with(s: str, suffix: str) -> bool:
    """Whether the text ends with the suffix."""
    return s.endswith(suffix)


@TEXT.function("starts_with(sha256('abc'), 'ba7816bf8f01cfea')")
def sha256(s: str | bytes) -> str:
    """The SHA-256 hash of the text's UTF-8, in hexadecimal."""
    return hashlib.sha256(s.encode() if isinstance(s, str) else s).hexdigest()


@TEXT.function("len(hmac('jo@example.com', 'PSEUDONYM_KEY')) == 64")
def hmac_(s: str, variable: Annotated[bytes, FromText(_secret_named, must_be_constant=True)]) -> str:
    """HMAC-SHA-256 in hexadecimal, keyed by the named environment variable: a pseudonym that cannot be guessed."""
    return hmac.new(variable, s.encode(), "sha256").hexdigest()


# Patterns

_Pattern: TypeAlias = Annotated[Pattern, FromText(compile_pattern, is_pattern=True)]
_Replacement: TypeAlias = Annotated[tuple[str | int, ...], FromText(parse_replacement, is_pattern=True)]

# Possessive repeats never backtrack.
_MAILBOX_WORD = r"[\w!#$%&'*+/=?^`{|}~-]++"
_DOMAIN_LABEL = r"[^\W_]++(?:-++[^\W_]++)*+"
_EMAIL = re.compile(rf"{_MAILBOX_WORD}(?:\.{_MAILBOX_WORD})*+@{_DOMAIN_LABEL}(?:\.{_DOMAIN_LABEL})++")
_MAX_EMAIL_LENGTH = 254
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_IBAN = re.compile(r"[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}")


@PATTERNS.function(
    "matches('AB12', '[A-Z]{2}\\d+')",
    "not matches('xAB12', '[A-Z]{2}\\d+')",
    inline="({1}.fast_match({0}) is not None if len({0}) <= {1}.longest_fast_match else {1}.matches({0}))",
)
def matches(s: str, pattern: _Pattern) -> bool:
    """Whether the whole text matches the RE2 pattern."""
    return pattern.matches(s)


@PATTERNS.function("regex_replace('31.12.', '(\\d+)\\.(\\d+)\\.', r'\\2-\\1') == '12-31'")
def regex_replace(s: str, pattern: _Pattern, new: _Replacement) -> str:
    r"""The text with every match replaced by `new`. In `new`, `\1` is the first group and `\0` the whole match."""
    return pattern.replace(s, new)


@PATTERNS.function("is_email('jo+shop@example.com')", "not is_email('jo@localhost')")
def is_email(s: str) -> bool:
    """Whether it has the form of an everyday email address: no quotes or comments, and a domain with a dot."""
    return len(s) <= _MAX_EMAIL_LENGTH and _EMAIL.fullmatch(s) is not None


@PATTERNS.function("is_uuid('123e4567-e89b-12d3-a456-426614174000')")
def is_uuid(s: str) -> bool:
    """Whether it is a UUID of any version, with its hyphens."""
    return _UUID.fullmatch(s) is not None


@PATTERNS.function("is_iban('DE89 3704 0044 0532 0130 00')", "not is_iban('DE88 3704 0044 0532 0130 00')")
def is_iban(s: str) -> bool:
    """Whether it has an IBAN's form, in upper case, and the right check digits. Spaces are ignored."""
    iban = s.replace(" ", "")
    if not _IBAN.fullmatch(iban):
        return False
    return int("".join(str(int(character, 36)) for character in iban[4:] + iban[:4])) % 97 == 1


# Numbers


@NUMBERS.function("abs(-2.5) == 2.5", "abs(hours(-1)) == hours(1)")
def abs_(x: Number | timedelta) -> Number | timedelta:
    """The absolute value."""
    return abs(x) if isinstance(x, timedelta) else Decimal(x).copy_abs()


@NUMBERS.function("floor(-2.5) == -3")
def floor(x: Number) -> Number:
    """The nearest whole number that is not greater."""
    return plain(Decimal(x).to_integral_value(ROUND_FLOOR))


@NUMBERS.function("ceil(2.1) == 3")
def ceil(x: Number) -> Number:
    """The nearest whole number that is not less."""
    return plain(Decimal(x).to_integral_value(ROUND_CEILING))


@NUMBERS.function("round(2.5) == 3", "round(-1.005, 2) == -1.01", "round(1250, -2) == 1300")
def round_(x: Number, places: Number = 0) -> Number:
    """Rounded to that many places after the point (none if not given), half away from zero."""
    return rounded(x, whole(places))


# Lists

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


# Null and conversion

_Format: TypeAlias = Annotated[str | None, FromText(checked_format)]
_STRPTIME_STEPS = 75


@CONVERSION.function("coalesce(null, 0, 1) == 0", takes_null=True)
def coalesce(a: Value, *others: Value) -> Value:
    """The first argument that is not null. Those after it are not evaluated."""
    return next((value for value in (a, *others) if value is not None), None)


@CONVERSION.function("is_blank(null) and is_blank(' ')", "not is_blank(0)", takes_null=True)
def is_blank(x: Value) -> bool:
    """Whether it is null, empty text or only white space."""
    return x is None or (type(x) is str and not x.strip())


@CONVERSION.function("""parse_json('{"a": [1.10]}').a[0] == 1.1""")
def parse_json(s: str) -> Value:
    """The value parsed from JSON text."""
    if len(s) >= SHORT_TEXT:
        reserve(MEMBER_SIZE * sum(map(s.count, ",[{")))
    try:
        return from_json(s)
    except msgspec.DecodeError:
        raise EvaluationError("{} is not JSON", s) from None


@CONVERSION.function(
    "text(1.10) == '1.10'", "text(date('2024-02-29')) == '2024-02-29'", "text([1, 'a']) == '[1,\"a\"]'"
)
def text(x: Value) -> str:
    """The value as text: times in ISO 8601, bytes in base64, and the rest as JSON."""
    require_readable(x)
    return limited_text(x)


@CONVERSION.function("number('-1.5e2') == -150")
def number(x: str | Number) -> Number:
    """The number parsed from text, which has a decimal point and no spaces or thousands separators."""
    found = number_from_text(x) if isinstance(x, str) else x
    if found is None:
        raise EvaluationError("{} is not a number", x)
    return found


@CONVERSION.function("time('17:00') < time('17:00:01')", "time(timestamp('2024-03-01T00:30+02:00')) == time('22:30')")
def time_(x: str | time | datetime) -> time:
    """The time of day, parsed from ISO 8601 text or taken from a timestamp in UTC."""
    found = parse_time(x) if isinstance(x, str) else x.time() if isinstance(x, datetime) else x
    if found is None:
        raise EvaluationError("{} is not a time", x)
    return found


@CONVERSION.function("date('29.02.2024', '%d.%m.%Y') == date('2024-02-29')")
def date_(x: str | date | datetime, format: _Format = None) -> date:
    """The date, parsed from ISO 8601 text or with a `strptime` format. For a timestamp, its date in UTC."""
    found = _moment(x, format)
    if found is None:
        raise EvaluationError("{} is not a date", x)
    return found.date()


@CONVERSION.function("timestamp('2024-03-01T02:00:00+02:00') == date('2024-03-01')")
def timestamp(x: str | date | datetime, format: _Format = None) -> datetime:
    """The instant, parsed from ISO 8601 text or with a `strptime` format; UTC unless the text has an offset."""
    found = _moment(x, format)
    if found is None:
        raise EvaluationError("{} is not a timestamp", x)
    return found


@CONVERSION.function("is_number('1.5') and is_number(2)", "not is_number('1,5')")
def is_number(x: Value) -> bool:
    """Whether `number` can convert it."""
    return type(x) in NUMBER_TYPES or (type(x) is str and number_from_text(x) is not None)


@CONVERSION.function("is_date('2024-02-29')", "not is_date('2023-02-29')")
def is_date(x: Value, format: _Format = None) -> bool:
    """Whether `date` can convert it."""
    return _moment(x, format) is not None


@CONVERSION.function("is_timestamp('2024-02-29 23:59:59')", "not is_timestamp('yesterday')")
def is_timestamp(x: Value, format: _Format = None) -> bool:
    """Whether `timestamp` can convert it."""
    return _moment(x, format) is not None


def _moment(value: Value, format: str | None) -> datetime | None:
    if isinstance(value, date):
        return as_timestamp(value)
    if format is not None:
        spend(_STRPTIME_STEPS)
    return parse_timestamp(value, format) if type(value) is str else None


# Time


def _zone_named(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise EvaluationError("{} names no time zone; write it like 'Europe/Berlin'", name) from None


_Zone: TypeAlias = Annotated[tzinfo, FromText(_zone_named)]


@TIME.function("now() > date('2024-01-01')")
def now(_now: datetime, zone: _Zone = UTC) -> datetime:
    """The current instant, which is the same in every zone, and for all rules on one record."""
    return _now


@TIME.function("today() == date(now())", "today('Pacific/Kiritimati') >= today()")
def today(_now: datetime, zone: _Zone = UTC) -> date:
    """The current date, in UTC or in the named zone."""
    return _now.astimezone(zone).date()


@TIME.function("date('2024-02-28') + days(2) == date('2024-03-01')")
def days(n: Number) -> timedelta:
    """A duration of that many times 24 hours."""
    return scaled(timedelta(days=1), n)


@TIME.function("days(1) / hours(1.5) == 16")
def hours(n: Number) -> timedelta:
    """A duration of that many hours."""
    return scaled(timedelta(hours=1), n)


@TIME.function("minutes(90) == hours(1.5)")
def minutes(n: Number) -> timedelta:
    """A duration of that many minutes."""
    return scaled(timedelta(minutes=1), n)


@TIME.function("year(timestamp('2023-12-31T23:30Z'), 'Europe/Berlin') == 2024")
def year(t: date | datetime, zone: _Zone = UTC) -> int:
    """The year, in UTC or in the named zone. A date is the same in every zone."""
    return _local(t, zone).year


@TIME.function("month(date('2024-02-29')) == 2")
def month(t: date | datetime, zone: _Zone = UTC) -> int:
    """The month, from 1 to 12."""
    return _local(t, zone).month


@TIME.function("day(date('2024-02-29')) == 29")
def day(t: date | datetime, zone: _Zone = UTC) -> int:
    """The day of the month."""
    return _local(t, zone).day


@TIME.function("weekday(date('2024-02-29')) == 4")
def weekday(t: date | datetime, zone: _Zone = UTC) -> int:
    """The day of the week, from 1 for Monday to 7."""
    return _local(t, zone).isoweekday()


def _local(moment: date, zone: tzinfo) -> date:
    return moment.astimezone(zone) if isinstance(moment, datetime) else moment


# Reference data and change


@RECORDS.function("lookup('channels', 3.0) == 'Shop'", "lookup('channels', 9, '?') == '?'", takes_null=True)
def lookup(_lookups: Mapping[str, Lookup], name: str, key: Value, default: Value = None) -> Value:
    """The value or row for the key; otherwise the default, or null. A null key finds nothing."""
    if key is None:
        return default
    table = _lookups[name]
    found = table.entries.get(key if type(key) is str else key_text(key), default)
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
