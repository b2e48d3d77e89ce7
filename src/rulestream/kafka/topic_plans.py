"""The settings that a topic is created with, so that it is as durable and as accepting as its inputs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

USUAL_MESSAGE_BYTES = 1_048_588
_ROOM_FOR_RESULTS = 4 << 20
_USUAL_REPLICATION = 3
_NO_LIMIT = str(2**63 - 1)


@dataclass(frozen=True)
class TopicPlan:
    """What a topic is, or should be, like. -1 stands for the broker's default."""

    partitions: int = -1
    replication: int = -1
    config: Mapping[str, str] = field(default_factory=dict)
    overrides: frozenset[str] = frozenset()
    """Of an existing topic: the keys of `config` that are set on it, rather than on the brokers."""
    in_sync: int = 0
    """Of an existing topic: the fewest replicas that any partition has in sync. 0 if one has no leader."""

    @property
    def takes_writes(self) -> bool:
        return self.in_sync >= min(int(self.config.get("min.insync.replicas", 1)), self.replication)

    @property
    def is_compacted(self) -> bool:
        return "compact" in self.config.get("cleanup.policy", "")


def _greatest(values: Iterable[str]) -> str:
    """-1 means no limit."""
    numbers = [int(value) for value in values]
    return str(-1 if -1 in numbers else max(numbers))


def _least(values: Iterable[str]) -> str:
    return str(min(map(int, values)))


def _any(values: Iterable[str]) -> str:
    return str("true" in values).lower()


def _all(values: Iterable[str]) -> str:
    return str("false" not in values).lower()


_Safest = dict[str, Callable[[Iterable[str]], str]]
"""For each setting, how to choose among several inputs' values."""

_DURABILITY: _Safest = {
    "min.insync.replicas": _greatest,
    "unclean.leader.election.enable": _all,
    "flush.messages": _least,
    "flush.ms": _least,
}
_STORAGE: _Safest = {
    "remote.storage.enable": _any,
    "local.retention.ms": _greatest,
    "local.retention.bytes": _greatest,
    "message.timestamp.after.max.ms": _greatest,
}
_COMPACTION: _Safest = {"min.compaction.lag.ms": _greatest, "max.compaction.lag.ms": _greatest}


def output_plan(inputs: Sequence[TopicPlan], *, may_compact: bool, takes_any_time: bool) -> TopicPlan:
    """For an output, a quarantine or a dead-letter topic."""
    sizes = [each.config.get("max.message.bytes", str(USUAL_MESSAGE_BYTES)) for each in inputs]
    config = {
        "cleanup.policy": inputs[0].config.get("cleanup.policy", "delete") if may_compact else "delete",
        "max.message.bytes": str(min(int(_greatest(sizes)) + _ROOM_FOR_RESULTS, 2**31 - 1)),
        "message.timestamp.type": "CreateTime",
    }
    config |= _inherited(inputs, _DURABILITY | _STORAGE | (_COMPACTION if may_compact else {}))
    if all(each.config for each in inputs):
        for name in ("retention.ms", "retention.bytes", "delete.retention.ms"):
            if all(name in each.config for each in inputs):
                config[name] = _greatest(each.config[name] for each in inputs)
    if any(each.config.get("cleanup.policy") == "compact" for each in inputs):
        # Such an input keeps a record for ever, whatever its timestamp.
        config |= {"retention.ms": "-1", "retention.bytes": "-1"}
    # A record keeps its timestamp and ages while it waits, so the input's limit on age would be too strict here.
    unlimited = ["message.timestamp.before.max.ms", "message.timestamp.difference.max.ms"]
    if takes_any_time:
        unlimited.append("message.timestamp.after.max.ms")
    for name in unlimited:
        config.pop(name, None)
        if any(each.config.get(name, _NO_LIMIT) != _NO_LIMIT or name in each.overrides for each in inputs):
            config[name] = _NO_LIMIT
    return TopicPlan(max(each.partitions for each in inputs), max(each.replication for each in inputs), config)


def replicated_like(data: Sequence[TopicPlan], plan: TopicPlan, brokers: int) -> TopicPlan:
    """For one of the service's own topics. Without data to go by, it gets three replicas if there are the brokers."""
    replication = max((each.replication for each in data), default=min(_USUAL_REPLICATION, brokers))
    return replace(plan, replication=replication, config={**_inherited(data, _DURABILITY), **plan.config})


def _inherited(inputs: Sequence[TopicPlan], safest: _Safest) -> dict[str, str]:
    """Only what is set on an input itself: the brokers' defaults apply anyway, and hosted clusters forbid many keys."""
    return {
        name: choose([each.config[name] for each in inputs if name in each.config])
        for name, choose in safest.items()
        if any(name in each.overrides for each in inputs)
    }
