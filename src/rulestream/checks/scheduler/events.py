"""Runs a group for each message on its event's topic."""

from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from rulestream.checks.check import Event, Group
from rulestream.checks.failure import CheckError, unexpected_in
from rulestream.checks.results import Call
from rulestream.checks.scheduler.jobs import Jobs
from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError, OutageError, SetupError
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.runs import Offsets
from rulestream.kafka.subscription import Subscription
from rulestream.runtime.signals import Signals
from rulestream.settings.topics import TopicChoice

_POLL_SECONDS = 0.1


class EventLoop:
    def __init__(self, jobs: Jobs, cluster: Cluster, reader: RecordReader, signals: Signals) -> None:
        self._jobs = jobs
        self._cluster = cluster
        self._reader = reader
        self._signals = signals
        self._listeners: dict[tuple[str, str], _Listener] = {}
        self._stopped: dict[tuple[str, str], SetupError] = {}

    @property
    def problems(self) -> dict[str, OutageError | SetupError]:
        paused = {
            topic: error for each in self._listeners.values() for topic, error in each.subscription.problems.items()
        }
        return paused | {topic: error for (_, topic), error in self._stopped.items()}

    def turn(self) -> bool:
        groups = {(group.name, group.event.topic): group for group in self._jobs.groups().values() if group.event}
        self._stopped = {key: error for key, error in self._stopped.items() if key in groups}
        groups = {key: group for key, group in groups.items() if key not in self._stopped}
        for key in self._listeners.keys() - groups.keys():
            self._listeners.pop(key).subscription.close()
        for name, topic in groups.keys() - self._listeners.keys():
            consumers = self._cluster.settings.group("check", name)
            subscription = Subscription(self._cluster, consumers, TopicChoice((topic,)), self._signals)
            self._listeners[name, topic] = _Listener(subscription, self._jobs, self._reader)
        outages = []
        for key, group in groups.items():
            try:
                self._listeners[key].turn(group)
            except OutageError as error:
                outages.append(error)
            except SetupError as error:
                # Other groups' events go on.
                self._stopped[key] = error
        if outages:
            raise outages[0]
        self._signals.sleep(0 if groups else _POLL_SECONDS)
        return True

    def wait(self, seconds: float) -> None:
        for listener in self._listeners.values():
            listener.subscription.wait(seconds / len(self._listeners))

    def is_idle(self, seconds: float) -> bool:
        return all(listener.is_idle(seconds) for listener in self._listeners.values())

    def close(self) -> None:
        for listener in self._listeners.values():
            listener.subscription.close()


class _Listener:
    """Takes one message at a time, and commits it once its runs are recorded."""

    def __init__(self, subscription: Subscription, jobs: Jobs, reader: RecordReader) -> None:
        self.subscription = subscription
        self._jobs = jobs
        self._reader = reader
        self._message: Any = None
        self._job: Future[None] | None = None
        self._offsets: Offsets = {}

    def turn(self, group: Group) -> None:
        if self._message is None:
            runs = self.subscription.poll(1, _POLL_SECONDS)
            self._message, self._offsets = runs[0].messages[0] if runs else None, self.subscription.offsets()
        if self._message is not None and not self._job:
            self._job = self._start(group, self._message)
        if self._job and not self._job.done():
            self.subscription.wait(_POLL_SECONDS)
            return
        job, self._job = self._job, None
        if job:
            job.result()
        self._message = None
        self.subscription.commit(self._offsets)

    def is_idle(self, seconds: float) -> bool:
        return self._message is None and self.subscription.is_idle(seconds)

    def _start(self, group: Group, message: Any) -> Future[None] | None:
        assert group.event
        source = f"{message.topic()}/{message.partition()}/{message.offset()}"
        # The time tells a message from one at the same offset of a topic that was made anew.
        call = Call("event", occasion=f"{source} at {message.timestamp()[1]}")
        try:
            parameters = self._parameters(group.event, message, call)
        except OutageError:
            raise
        except Exception as error:
            # A SetupError is about this message too: its format is not supported, or an expression fails on it.
            why = error if isinstance(error, BadRecordError | SetupError) else unexpected_in(group.name, error)
            return self._jobs.refuse(group, call, CheckError(f"the event {source} cannot be used: {why}"))
        return None if parameters is None else self._jobs.start(group, replace(call, parameters=parameters))

    def _parameters(self, event: Event, message: Any, call: Call) -> dict[str, Any] | None:
        """None for a message that is not meant for this group."""
        if not (event.when or event.parameters):
            return {}
        reading = self._reader.read(message.value(), message)
        if reading.row is None:
            return None
        context = self._reader.context(reading, message)
        special = {"_key": context.key, "_headers": context.headers, "_topic": context.topic}
        special |= {"_timestamp": context.timestamp, "_op": context.op}
        if event.when and not event.when.holds(reading.row, call.now, **special):
            return None
        return {name: formula.value(reading.row, call.now, **special) for name, formula in event.parameters.items()}
