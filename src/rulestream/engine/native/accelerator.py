"""Offers records to the native engine, and teaches it each schema that it meets."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cache
from importlib import import_module
from itertools import groupby
from operator import methodcaller
from types import ModuleType
from typing import Any, NamedTuple

import msgspec

from rulestream.codecs.base import Decoded, DescribedEncoder, WireFormat
from rulestream.codecs.debezium import FORM_FIELDS, FORM_TEXTS, TABLE_TEXTS
from rulestream.codecs.detection import Deserializer
from rulestream.codecs.framing import VALUE_HEADER, whole_header
from rulestream.codecs.messages import Message
from rulestream.engine.binding import RuleBinder
from rulestream.engine.native.expressions import steps_of
from rulestream.errors import SetupError, as_bad_record
from rulestream.expr.limits import limited_to
from rulestream.expr.paths import Path, is_open
from rulestream.expr.times import EPOCH, clock, microseconds

log = logging.getLogger(__name__)

PLAN_FORMAT = 1

_LARGEST_RECORD = 2**20
_LONGEST_RUN = 1024
_KEPT_ANSWERS = 1000
_KEPT_TOPICS = 1000
_FREE_DECLINES = 8
_LONGEST_BACKOFF = 128
_VALUE, _TOPIC, _HEADERS = map(methodcaller, ("value", "topic", "headers"))


class RecordRun(NamedTuple):
    messages: list[Message]
    done: tuple[list[Any], list[bytes], list[Any]] | None = None
    """Their labels, outputs and outcomes; None if they are for the Python engine."""
    is_cut_short: bool = False
    """Whether work on the following record has begun, which may be what took the time."""


class Accelerator:
    """The native engine stops at the first record that it declines, so records keep their order in both engines."""

    def __init__(
        self, module: ModuleType, binder: RuleBinder, deserializer: Deserializer, awaited: Callable[[], list[Path]]
    ) -> None:
        self.taken = 0
        """How many records it has done."""
        self.declined: Counter[str] = Counter()
        """The others, by reason."""
        self._module, self._binder, self._deserializer, self._awaited = module, binder, deserializer, awaited
        self._topics: dict[tuple[str | None, str | None], _Routes] = {}

    @classmethod
    def chosen(
        cls, binder: RuleBinder, deserializer: Deserializer, awaited: Callable[[], list[Path]]
    ) -> "Accelerator | None":
        """As the option `engine` says. Raises SetupError."""
        if binder.options.engine == "python":
            return None
        module = _installed_module()
        if isinstance(module, ModuleType):
            return cls(module, binder, deserializer, awaited)
        if binder.options.engine == "native":
            raise SetupError(
                f"the native engine {module}; run `pip install ./native` in a clone, or set engine to auto"
            )
        return None

    def runs(self, batch: list[Message], topic: str | None) -> Iterator[RecordRun]:
        """Cuts the batch into runs that are done, and runs for the Python engine. Raises OutageError or SetupError."""
        for source, messages in groupby(batch, _TOPIC):
            yield from self._runs_of_topic(list(messages), (source, topic))

    def _runs_of_topic(self, messages: list[Message], topics: tuple[str | None, str | None]) -> Iterator[RecordRun]:
        routes, values, start = self._routes_for(topics), self._values_of(messages), 0
        while start < len(messages):
            if skipped := messages[start : start + routes.backoff]:
                routes.backoff -= len(skipped)
                self.declined["backoff"] += len(skipped)
                yield RecordRun(skipped)
                start += len(skipped)
                continue
            offered = slice(start, start + routes.run_length)
            labels, outputs, outcomes, reason = self._process(routes, values[offered], messages[offered])
            routes.adapt(len(outputs), is_declined=reason is not None)
            if outputs:
                self.taken += len(outputs)
                is_cut_short = reason not in (None, "unknown")
                yield RecordRun(messages[start : start + len(outputs)], (labels, outputs, outcomes), is_cut_short)
                start += len(outputs)
            if reason and not (reason == "unknown" and self._learn(routes, values[start], messages[start], topics[1])):
                if messages[start].value() is not None:  # no rules run on a tombstone
                    self.declined["unsupported" if reason == "unknown" else reason] += 1
                yield RecordRun([messages[start]])
                start += 1

    def _routes_for(self, topics: tuple[str | None, str | None]) -> "_Routes":
        if len(self._topics) >= _KEPT_TOPICS:
            self._topics.clear()
        if topics not in self._topics or len(self._topics[topics].engine) >= _KEPT_ANSWERS:
            self._topics[topics] = _Routes(self._module, self._binder)
        return self._topics[topics]

    def _values_of(self, messages: list[Message]) -> list[Any]:
        """None for a record whose schema id is in a header, since its bytes would be taken for another's."""
        if not (self._binder.registry and any(map(_HEADERS, messages))):
            return list(map(_VALUE, messages))
        return [each.value() if whole_header(each.headers(), VALUE_HEADER) is None else None for each in messages]

    def _process(self, routes: "_Routes", values: list[Any], messages: list[Message]) -> Any:
        now: datetime = self._binder.context.now or clock()
        awaited = [[] if is_open(path) else steps_of(path) for path in self._awaited()]
        # Functions that are called back share one budget, and a record that exhausts it is declined.
        with limited_to(self._binder.options.limits.steps // 2):
            return routes.engine.process(values, messages, microseconds(now - EPOCH), awaited)

    def _learn(self, routes: "_Routes", value: Any, message: Message, topic: str | None) -> bool:
        """Has Python decode the record, to tell what those like it are. Returns whether to offer it again."""
        try:
            record = self._deserializer.decode(value, message)
            wire = record.encoder.wire_format(record, topic) if isinstance(record.encoder, DescribedEncoder) else None
        except Exception as error:
            as_bad_record(error)
            return False
        finally:
            self._binder.context.has_unreadable = False
        if wire is None or (wire.opening and not value.startswith(wire.opening)):
            return False
        known = len(routes.engine)
        routes.engine.learn(wire.opening, routes.number_of(record, wire))
        return len(routes.engine) > known


class _Routes:
    """The native engine for the records of one topic on their way to another, and how well it does on them."""

    def __init__(self, module: ModuleType, binder: RuleBinder) -> None:
        limits = binder.options.limits
        router = {
            "markers": {name: number for number, name in enumerate({*FORM_FIELDS, "schema", "payload"})},
            "telling": [*FORM_TEXTS, ("schema", "type"), *(TABLE_TEXTS if binder.chooses_by_name else ())],
            "largest": min(limits.record_bytes, _LARGEST_RECORD),
        }
        self.engine = module.Engine(msgspec.json.encode(router), limits.nesting)
        self.run_length = _LONGEST_RUN
        self.backoff = 0
        """How many of the next records go to Python without being offered."""
        self._module, self._binder = module, binder
        self._numbers: dict[object, int | None] = {}
        self._declines = 0

    def number_of(self, record: Decoded, wire: WireFormat) -> int | None:
        """Of the record's route; None if it can have none."""
        from rulestream.engine.native.plan import Link  # start-up need not wait for it

        if record.encoder not in self._numbers:
            self._numbers[record.encoder] = None
            if wire.results:
                try:
                    link = Link(record.binding, wire, self._binder, self._module.has_builtin)
                    self._numbers[record.encoder] = self.engine.add_route(link.plan(), link)
                except (ValueError, RecursionError) as error:
                    assert record.binding.ruleset
                    log.info("the native engine leaves records of %s to Python: %s", record.binding.ruleset.name, error)
        return self._numbers[record.encoder]

    def adapt(self, done: int, *, is_declined: bool) -> None:
        """Offering a record costs a little, so ever fewer are offered while all are declined."""
        self.run_length = min(2 * (done if is_declined else self.run_length) + 2, _LONGEST_RUN)
        self._declines = 0 if done else self._declines + 1
        if self._declines > _FREE_DECLINES:
            self.backoff = min(4 * (self._declines - _FREE_DECLINES), _LONGEST_BACKOFF)


@cache
def _installed_module() -> ModuleType | str:
    """Or what is wrong with it."""
    try:
        module = import_module("rulestream_native")
    except ImportError:
        return "is not installed"
    from importlib.metadata import version  # slow to import

    if (module.__version__, module.PLAN_FORMAT) == (version("rulestream"), PLAN_FORMAT):
        return module
    problem = f"was built for another version of rulestream ({module.__version__})"
    log.warning("the native engine %s, so it is not used; install it again", problem)
    return problem
