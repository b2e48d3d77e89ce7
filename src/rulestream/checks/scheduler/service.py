"""The scheduler as a role."""

from rulestream.checks.checks import Checks
from rulestream.checks.scheduler.clock import ClockLoop
from rulestream.checks.scheduler.events import EventLoop
from rulestream.checks.scheduler.jobs import Jobs
from rulestream.codecs.registry import Registry
from rulestream.engine.reader import RecordReader
from rulestream.findings.outbox import Outbox
from rulestream.kafka.cluster import Cluster
from rulestream.mart.database import Mart
from rulestream.runtime.role import Loop, Role
from rulestream.settings.file import SettingsFile


def run_scheduler(file: SettingsFile, role: Role, until_idle: float | None = None) -> None:
    """Returns when the role is stopped or idle."""
    with Mart.of(file) as mart:
        jobs = Jobs(Checks.of(file, mart), Outbox.of(file, mart), role)
        if any(group.event for group in jobs.groups().values()):
            file.require("kafka")
            file.raise_if_invalid()
        loops: dict[str, Loop] = {"schedules": ClockLoop(jobs, role.signals)}
        if file.has("kafka") and (settings := file.settings).kafka:
            registry = Registry(settings.registry, file.folder) if settings.registry else None
            loops["events"] = EventLoop(jobs, Cluster(settings), RecordReader(registry=registry), role.signals)
        try:
            if role.patiently("start-up", mart.migrate):
                role.run(loops, until_idle)
        finally:
            jobs.close()
