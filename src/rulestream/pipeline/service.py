"""`rulestream run` in one process: every pipeline, each in a thread."""

import gc
from collections.abc import Callable

from rulestream.errors import SetupError
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.resources import limit_arenas, reserve_descriptors
from rulestream.kafka.ruleset_store import RULESETS_PLAN
from rulestream.pipeline.metrics import Catalogue
from rulestream.pipeline.pipeline import Pipeline
from rulestream.runtime.role import Role
from rulestream.settings.model import Settings


def run_pipelines(settings: Settings, role: Role, until_idle: float | None = None) -> None:
    """Returns when the role is stopped or idle. A wrong rule set, login or topic is found before any record."""
    limit_arenas()
    cluster, catalogue = Cluster(settings), Catalogue(role.metrics)
    reserve_descriptors(len(settings.pipelines), brokers=1)
    pipelines = {each.name: Pipeline(cluster, each, catalogue, role.signals) for each in settings.pipelines}
    if role.patiently("start-up", lambda: _prepare_topics(cluster, pipelines)):
        # A batch makes many short-lived objects and no cycles; looking for cycles among them is wasted time.
        gc.freeze()
        gc.set_threshold(100_000)
        role.run(pipelines, until_idle)


def _prepare_topics(cluster: Cluster, pipelines: dict[str, Pipeline]) -> None:
    """Tries them all, so that one message lists every topic to create."""
    cluster.check_reachable()
    reserve_descriptors(len(pipelines), cluster.brokers)
    # A pipeline that feeds another goes first, so that their topic is made like its own input.
    ordered = cluster.settings.upstream_first()
    steps: list[Callable[[], None]] = [pipelines[each.name].prepare_topics for each in ordered]
    steps.append(lambda: cluster.ensure_internal({cluster.settings.rulesets_topic: RULESETS_PLAN}))
    faults = []
    for step in steps:
        try:
            step()
        except SetupError as error:
            faults.append(str(error))
    if faults:
        raise SetupError("\n".join(faults))
