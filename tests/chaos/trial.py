"""One chaos run from the first record to the verdict."""

import random
from contextlib import closing, nullcontext
from dataclasses import dataclass, field

from tests.chaos import numbered, remembered
from tests.chaos.faults import Stage
from tests.chaos.fleet import Fleet
from tests.chaos.judge import Judge, Verdict, read
from tests.chaos.progress import Progress
from tests.chaos.source import Source
from tests.support.cluster import Cluster, unique
from tests.support.command import write_yaml
from tests.support.postgres import Postgres, find_programs
from tests.support.registry import Registry

PARTITIONS = 6


@dataclass
class Plan:
    guarantee: str
    records: int
    """At least: a trickle goes on for as long as the faults take."""
    faults: list
    seed: int = 1
    instances: tuple = (2, 1)
    """How many workers each starts with."""
    burst: int = 100
    kafka: dict = field(default_factory=dict)
    state: str | None = None
    """`sqlite` or `postgresql`, for rules with `history` and `unique`."""


@dataclass
class Report:
    published: int
    verdict: Verdict
    editions: dict
    aborted: int
    """Records that were written to the output and never committed."""


def run_trial(plan, brokers, folder, tell=lambda _: None):
    """Every broker holds a replica of the input."""
    kafka, name = Cluster(",".join(broker.bootstrap for broker in brokers)), unique("chaos")
    raw, output, dead = f"{name}.raw", f"{name}.good", f"{name}.good.dead"
    durability = {"replication": len(brokers), "config": {"min.insync.replicas": str(min(2, len(brokers)))}}
    kafka.create_topic(raw, PARTITIONS, **durability)
    rules = folder / "rules.yaml"
    more_rules = remembered.RULES if plan.state else ""
    rules.write_text(numbered.RULES % 1 + more_rules)
    with Registry() as registry, Postgres(find_programs()) if plan.state == "postgresql" else nullcontext() as postgres:
        settings = {
            "name": name,
            "guarantee": plan.guarantee,
            "kafka": {"bootstrap.servers": kafka.bootstrap} | plan.kafka,
            "registry": {"url": registry.url},
            "pipelines": [{"name": "numbered", "input": raw, "output": output, "ruleset": rules.name}],
        }
        if postgres:
            settings["state"] = {"url": postgres.create_database().url}
        with (
            closing(Progress(kafka, f"{name}.run.numbered", raw, output)) as progress,
            Fleet(write_yaml(folder / "settings.yaml", settings)) as fleet,
            Source(kafka, registry, raw, plan.burst, durability) as source,
        ):
            stage = Stage(
                brokers, registry, source, fleet, progress, rules, random.Random(plan.seed), more_rules, postgres
            )
            _play(plan, stage, tell)
        assert {kafka.replicas(topic) for topic in (output, dead, f"{name}.offsets")} == {len(brokers)}
        return _judged(kafka, registry, output, dead, source.published, remembered.Model() if plan.state else None)


def _play(plan, stage, tell):
    fleet, source = stage.fleet, stage.source
    for workers in plan.instances:
        fleet.add(workers)
    fleet.wait_for(lambda: len(fleet.holdings()) == sum(plan.instances), "every worker to get partitions")
    for number, fault in enumerate(plan.faults, 1):
        source.allowance = plan.records * number // (len(plan.faults) + 1)
        tell(f"{number}/{len(plan.faults)} {fault.__name__.replace('_', ' ')}, at record {source.published:,}")
        fault(stage)
    source.finish(plan.records)
    fleet.wait_for(stage.progress.is_complete, "the lag to reach zero")
    for instance in list(fleet.instances):
        fleet.wait_for(lambda instance=instance: instance.logged("using rules"), "the instance to start")
        fleet.remove(instance)
    fleet.check_logs()


def _judged(kafka, registry, output, dead, published, model):
    judge, committed = Judge(published, registry.schema, model), 0
    for topic in (output, dead):
        for message in read(kafka, topic):
            judge.hear(message.key(), message.value(), dict(message.headers()), message.partition(), topic == dead)
            committed += 1
    written = sum(1 for topic in (output, dead) for _ in read(kafka, topic, "read_uncommitted"))
    return Report(published, judge.verdict(), dict(judge.editions), written - committed)
