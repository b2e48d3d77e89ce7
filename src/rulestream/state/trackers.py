"""The meaning of `history` and `unique`, whatever stores their rows.

A tracker turns a record into a request, applies the request to its rows, and shows the answer to the rules. Answers are
plain data, because a store keeps them: a record that is processed again gets the same answer and changes nothing.
"""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, TypeAlias

import msgspec

from rulestream.codecs.messages import Message, location_of
from rulestream.expr.context import Context, Recalled
from rulestream.expr.times import clock, microseconds
from rulestream.expr.values import UNAVAILABLE, EvaluationError, Row, UnreadableValue, Value
from rulestream.rules.definition import of_state
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.state_loader import histories_in
from rulestream.rules.tree import History, StateSpec, Unique
from rulestream.state.values import decode_entry, encode_entry, instant_of, key_of

MAX_ENTRIES = 1000
"""For one key: the entries of a history, or the owners of a value that are known by name."""

FORGOTTEN = 0
"""An answer: what the record needs has been removed."""
_OVER_THE_LIMIT = 1


class Request(msgspec.Struct):
    """One record's question to one tracker, which is also the change that the record makes."""

    tracker: "Tracker"
    message: Any
    key: bytes | None
    time: int
    owner: bytes | None = None
    entry: bytes | None = None
    """What a history remembers; None clears it."""
    answer: Any = None


class HistoryRow(msgspec.Struct, array_like=True, tag=0):
    time: int = 0
    """Like every row's: the latest time in it, by which it expires."""
    entries: list[tuple[int, bytes]] = []
    """In order of arrival."""
    dropped: int | None = None
    """The latest time of an entry that the limit pushed out."""


class Holder(msgspec.Struct, array_like=True):
    time: int
    owner: bytes | None
    source: str


class ValueRow(msgspec.Struct, array_like=True, tag=1):
    time: int = 0
    holders: list[Holder] = []
    """In the order in which they took the value."""
    unlisted: int = 0
    """How many owners came after the list was full."""
    unlisted_time: int = 0


class OwnerRow(msgspec.Struct, array_like=True, tag=2):
    time: int
    value: bytes
    is_listed: bool


StateRow: TypeAlias = HistoryRow | ValueRow | OwnerRow


class Rows(Protocol):
    """One tracker's rows, within a transaction. A row that was changed has to be `put` again."""

    horizon: float
    """Records with an earlier time are too late: entries that they would see may have been removed."""

    def load(self, keys: Iterable[bytes]) -> None:
        """Call it with all the keys that `get` will be asked for."""

    def get(self, key: bytes) -> Any: ...

    def put(self, key: bytes, row: StateRow | None) -> None: ...


class Tracker(ABC):
    def __init__(self, ruleset: RuleSet, spec: StateSpec, **traits: bool) -> None:
        self.name = f"{ruleset.name}/{spec.name}"
        self.within = microseconds(spec.within) if spec.within else None
        self.is_sensitive = any(ruleset.redactor.taints(clause.expression) for clause in spec.clauses)
        traits |= {"within": bool(spec.within), "sensitive": self.is_sensitive}
        self.definition = json.dumps({"ruleset": ruleset.name, **of_state(spec), **traits})
        """All that stored rows depend on. The length of `within` is not part of it."""
        self._spec, self._parts = spec, len(spec.key)

    @abstractmethod
    def request(self, inputs: list[Value], message: Message, context: Context, is_change: bool) -> Request | None:
        """`inputs` are the values of the spec's clauses. Returns None if it has put the answer in the context."""

    @abstractmethod
    def deletion(self, before: Row | None, message: Message, context: Context) -> Request | None:
        """For a delete, or a tombstone, which has no row before it."""

    @abstractmethod
    def apply(self, rows: Rows, requests: Sequence[Request]) -> None:
        """Sets each request's answer, in order."""

    @abstractmethod
    def show(self, answer: Any, context: Context) -> None: ...

    def _time(self, inputs: list[Value], message: Message, context: Context) -> int | UnreadableValue | None:
        if self._spec.time is None:
            kind, milliseconds = message.timestamp()
            return int(milliseconds * 1000) if kind and milliseconds >= 0 else instant_of(context.now or clock())
        value = inputs[self._parts]
        if value is None or isinstance(value, UnreadableValue):
            return value
        if (instant := instant_of(value)) is None:
            return UnreadableValue(f"`time` of {self._spec.name}", "is neither a timestamp nor ISO 8601 text")
        return instant


class HistoryTracker(Tracker):
    def __init__(self, ruleset: RuleSet, spec: History) -> None:
        self._lists_recent = any(spec.name in histories_in(rule, "recent") for rule in ruleset.rules)
        super().__init__(ruleset, spec, recent=self._lists_recent)
        self._kept, self._first_kept = list(spec.keep), len(spec.clauses) - len(spec.keep)
        self._is_per_key = [clause.expression.canonical for clause in spec.key] == ["_key"]
        problem = f"has over {MAX_ENTRIES} entries for this key within its window"
        self._over_the_limit = UnreadableValue(f"the history {spec.name}", problem)

    def request(self, inputs: list[Value], message: Message, context: Context, is_change: bool) -> Request | None:
        key, time = key_of(inputs[: self._parts]), self._time(inputs, message, context)
        if type(key) is bytes and type(time) is int:
            entry = encode_entry(dict(zip(self._kept, inputs[self._first_kept :], strict=True)))
            return Request(self, message, key, time, None, entry)
        unknown = _why_unknown(key, time)
        context.state[self._spec.name] = Recalled(unknown, unknown)
        return None

    def deletion(self, before: Row | None, message: Message, context: Context) -> Request | None:
        key = key_of([context.key]) if self._is_per_key else None
        return Request(self, message, key, 0) if type(key) is bytes else None

    def apply(self, rows: Rows, requests: Sequence[Request]) -> None:
        rows.load(request.key for request in requests if request.key)
        for request in requests:
            assert request.key
            if request.entry is None:
                rows.put(request.key, None)
                continue
            time = request.time
            row: HistoryRow = rows.get(request.key) or HistoryRow(time)
            request.answer = FORGOTTEN if time < rows.horizon else self._recall(row, time)
            if self._lists_recent:
                self._make_room(row, rows.horizon)
                row.time = max(row.time, time)
                row.entries.append((time, request.entry))
            else:
                row.time, row.entries = time, [(time, request.entry)]
            rows.put(request.key, row)

    def show(self, answer: Any, context: Context) -> None:
        if answer == FORGOTTEN:
            context.state[self._spec.name] = Recalled(UNAVAILABLE, UNAVAILABLE)
            return
        previous, recent = answer
        recent = self._over_the_limit if recent == _OVER_THE_LIMIT else recent and list(map(decode_entry, recent))
        context.state[self._spec.name] = Recalled(previous and decode_entry(previous), recent)

    def _recall(self, row: HistoryRow, time: int) -> tuple[bytes | None, list[bytes] | int | None]:
        start = time - self.within if self.within else -math.inf
        previous = row.entries[-1][1] if row.entries and row.entries[-1][0] > start else None
        if not self._lists_recent:
            return previous, None
        if row.dropped is not None and row.dropped > start:
            return previous, _OVER_THE_LIMIT
        return previous, [entry for its_time, entry in row.entries if start < its_time <= time]

    def _make_room(self, row: HistoryRow, horizon: float) -> None:
        expired = horizon - (self.within or 0)
        if row.entries and row.entries[0][0] <= expired:
            row.entries = [each for each in row.entries if each[0] > expired]
        if len(row.entries) >= MAX_ENTRIES:
            row.entries.remove(oldest := min(row.entries))
            row.dropped = oldest[0] if row.dropped is None else max(row.dropped, oldest[0])


class UniqueTracker(Tracker):
    """Has a row for each value with those that hold it, and a row for each owner with the value that it holds."""

    def __init__(self, ruleset: RuleSet, spec: Unique) -> None:
        super().__init__(ruleset, spec)
        self._owner = [clause.expression for clause in spec.owner]
        self._test_name, self._earlier_name = spec.answer_names

    def request(self, inputs: list[Value], message: Message, context: Context, is_change: bool) -> Request | None:
        key, time = key_of(inputs[: self._parts]), self._time(inputs, message, context)
        owner = key_of(inputs[-len(self._owner) :] if self._owner else [context.key if is_change else None])
        if not isinstance(owner, UnreadableValue):
            if type(key) is bytes and type(time) is int:
                return Request(self, message, key, time, owner and b"owner" + owner)
            if owner and key is None:
                self._show(None, context)
                return Request(self, message, None, 0, b"owner" + owner)
        self._show(owner if isinstance(owner, UnreadableValue) else _why_unknown(key, time), context)
        return None

    def deletion(self, before: Row | None, message: Message, context: Context) -> Request | None:
        if before is None and any(read.location.origin != "_key" for part in self._owner for read in part.reads()):
            return None
        try:
            owner = key_of([part.evaluate(before or {}, context) for part in self._owner] or [context.key])
        except EvaluationError:
            return None
        return Request(self, message, None, 0, b"owner" + owner) if type(owner) is bytes else None

    def apply(self, rows: Rows, requests: Sequence[Request]) -> None:
        rows.load(key for request in requests for key in (request.key, request.owner) if key)
        rows.load(old.value for request in requests if request.owner and (old := rows.get(request.owner)))
        for request in requests:
            held: OwnerRow | None = rows.get(request.owner) if request.owner else None
            start = request.time - self.within if self.within else -math.inf
            if held and request.owner and (held.value != request.key or held.time <= start):
                _release(rows, request.owner, held)
                held = None
            if request.key:
                row: ValueRow = rows.get(request.key) or ValueRow(request.time)
                self._drop_expired(row, rows.horizon)
                request.answer = _earlier_holder(row, request.owner, held, start)
                if request.answer is None and request.time < rows.horizon:
                    request.answer = FORGOTTEN
                self._hold(rows, row, request, held)

    def show(self, answer: Any, context: Context) -> None:
        if self._test_name in context.state:
            return  # the request only released the owner's value
        if answer == _OVER_THE_LIMIT:
            self._show(UnreadableValue("the value", f"has had over {MAX_ENTRIES} owners at once"), context)
        elif type(answer) is str:
            self._show(False, context, f"duplicate of {answer}")
        else:
            self._show(UNAVAILABLE if answer == FORGOTTEN else True, context)

    def _show(self, is_unique: Value, context: Context, earlier: str = "the value is null") -> None:
        context.state[self._test_name], context.state[self._earlier_name] = is_unique, earlier

    def _drop_expired(self, row: ValueRow, horizon: float) -> None:
        if self.within and row.holders:
            row.holders = [holder for holder in row.holders if holder.time > horizon - self.within]
        if self.within and row.unlisted_time <= horizon - self.within:
            row.unlisted = 0

    def _hold(self, rows: Rows, row: ValueRow, request: Request, held: OwnerRow | None) -> None:
        """All records without an owner share one holder, which never releases the value."""
        assert request.key
        time, owner = request.time, request.owner
        own = next((holder for holder in row.holders if holder.owner == owner), None) if row.holders else None
        if own:
            if not self.within or time <= own.time:
                return
            own.time, own.source = time, own.source if owner else location_of(request.message)
        elif owner is None or (len(row.holders) < MAX_ENTRIES and not row.unlisted):
            row.holders.append(own := Holder(time, owner, location_of(request.message)))
        else:
            row.unlisted += held is None
            row.unlisted_time = max(row.unlisted_time, time)
        row.time = max(row.time, time)
        rows.put(request.key, row)
        if owner:
            rows.put(owner, OwnerRow(max(time, held.time) if held else time, request.key, is_listed=own is not None))


def _earlier_holder(row: ValueRow, owner: bytes | None, held: OwnerRow | None, start: float) -> str | int | None:
    for holder in row.holders:
        if owner and holder.owner == owner:
            return None
        if holder.time > start:
            return holder.source
    if row.unlisted - (held is not None) > 0 and row.unlisted_time > start:
        return _OVER_THE_LIMIT if held else "an earlier record"
    return None


def _release(rows: Rows, owner: bytes, held: OwnerRow) -> None:
    rows.put(owner, None)
    if row := rows.get(held.value):
        if held.is_listed:
            row.holders = [holder for holder in row.holders if holder.owner != owner]
        else:
            row.unlisted = max(0, row.unlisted - 1)
        rows.put(held.value, row if row.holders or row.unlisted else None)


def _why_unknown(key: object, time: object) -> UnreadableValue | None:
    """What rules get for a record that cannot be remembered: null, or else the reason."""
    return None if key is None or time is None else next(each for each in (key, time) if type(each) is UnreadableValue)


def trackers_of(ruleset: RuleSet) -> list[list[Tracker]]:
    """For each stage that has state."""
    return [[_tracker(ruleset, spec) for spec in stage.state] for stage in ruleset.stages if stage.state]


def _tracker(ruleset: RuleSet, spec: StateSpec) -> Tracker:
    if isinstance(spec, History):
        return HistoryTracker(ruleset, spec)
    assert isinstance(spec, Unique)
    return UniqueTracker(ruleset, spec)
