"""An existing topic's settings, held against those that we would have created it with."""

from collections.abc import Iterator
from math import inf

from rulestream.admin.doctor.diagnosis import Status
from rulestream.admin.doctor.topic_uses import TopicUse
from rulestream.kafka.topic_plans import TopicPlan

Remark = tuple[Status, str]

_RETENTION = ("retention.ms", "retention.bytes")
_TIME_LIMITS = tuple(f"message.timestamp.{which}.max.ms" for which in ("before", "after", "difference"))


def differences(use: TopicUse, found: TopicPlan) -> Iterator[Remark]:
    """A problem loses data or stops a role. A warning is for less safety, or for records that become dead letters."""
    if use.kind == "lookup" or (use.kind in ("internal", "offsets") and use.plan and use.plan.is_compacted):
        yield from _keeps_every_key(found)
    if not use.plan:
        return
    yield from _durability(use, found)
    if use.kind in ("output", "dead_letter", "quarantine"):
        yield from _like_the_input(use, use.plan, found)
    elif not use.plan.is_compacted and _expires(found):
        yield from _lower_than(use.plan, found, _RETENTION, "its records are removed early")
    yield from _lower_than(use.plan, found, ("max.message.bytes",), "the largest records may not fit")


def _keeps_every_key(found: TopicPlan) -> Iterator[Remark]:
    if _expires(found):
        yield "problem", "retention will remove records that are still needed; set cleanup.policy=compact"
    elif found.config and not found.is_compacted:
        yield "warning", "it is not compacted, so it takes ever longer to read; set cleanup.policy=compact"


def _durability(use: TopicUse, found: TopicPlan) -> Iterator[Remark]:
    if not found.takes_writes:
        cause = "a partition has no leader, or fewer than min.insync.replicas in sync"
        yield "problem", f"it cannot take writes: {cause}; bring its brokers back"
    if found.replication < (replicas := max((each.replication for each in use.inputs), default=0)):
        remedy = "add replicas with kafka-reassign-partitions"
        yield "warning", f"its replication factor is {found.replication} and the input's {replicas}; {remedy}"
    risk = "a broker's failure may lose records that the input would keep"
    yield from _lower_than(_most_of(use.inputs, "min.insync.replicas"), found, ("min.insync.replicas",), risk)


def _like_the_input(use: TopicUse, plan: TopicPlan, found: TopicPlan) -> Iterator[Remark]:
    if use.inputs and plan.partitions > 0 and found.partitions != plan.partitions:
        counts = f"it has {found.partitions} partitions and the input {plan.partitions}"
        yield "warning", f"{counts}, so records are placed by key; to keep their partitions, give both the same number"
    if found.is_compacted and use.kind != "output":
        loss = "a record removes earlier ones with its key before they are redriven"
        yield "problem", f"it is compacted, so {loss}; set cleanup.policy=delete"
    elif found.is_compacted and not plan.is_compacted and any(each.config for each in use.inputs):
        loss = "records without a key become dead letters, and each key keeps only its latest record"
        yield "warning", f"it is compacted, so {loss}; unless you want that, set cleanup.policy=delete"
    if found.config.get("message.timestamp.type") == "LogAppendTime":
        yield "warning", "LogAppendTime replaces the records' timestamps; set message.timestamp.type=CreateTime"
    else:
        limits = TopicPlan(config={**_most_of(use.inputs, *_TIME_LIMITS).config, **plan.config})
        yield from _lower_than(limits, found, _TIME_LIMITS, "it may reject records that the input took")
    if _expires(found):
        yield from _lower_than(plan, found, _RETENTION, "records are removed sooner than from the input")


def _lower_than(wanted: TopicPlan, found: TopicPlan, names: tuple[str, ...], effect: str) -> Iterator[Remark]:
    for name in names:
        has, needs = found.config.get(name), wanted.config.get(name)
        if has and needs and _amount(has) < _amount(needs):
            yield "warning", f"{name} is {has}, so {effect}; set {name}={needs}"


def _most_of(inputs: list[TopicPlan], *names: str) -> TopicPlan:
    """A plan leaves out what the inputs have from the brokers' defaults, which an existing topic may override."""
    values = {name: [each.config[name] for each in inputs if name in each.config] for name in names}
    return TopicPlan(config={name: max(found, key=_amount) for name, found in values.items() if found})


def _expires(topic: TopicPlan) -> bool:
    is_limited = any(_amount(topic.config.get(name, "-1")) < inf for name in _RETENTION)
    return is_limited and "delete" in topic.config.get("cleanup.policy", "")


def _amount(value: str) -> float:
    return inf if int(value) < 0 else int(value)
