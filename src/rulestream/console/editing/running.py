"""Whether the service runs a rule set as it is saved."""

from dataclasses import dataclass
from pathlib import Path

from rulestream.console.editing.files import EditableRuleSet
from rulestream.console.status import StatusReading
from rulestream.pipeline.status import PipelineStatus
from rulestream.rules.ruleset import RuleSet


@dataclass(frozen=True)
class RunningVersions:
    pipeline: PipelineStatus
    versions: list[str]
    """Of this file. Empty if no worker runs it, or if it cannot be told from the pipeline's other files."""


def running_versions(file: EditableRuleSet, saved: RuleSet | None, reading: StatusReading) -> list[RunningVersions]:
    found = []
    for pipeline in file.pipelines:
        if status := reading.pipelines.get(pipeline.name):
            # Workers report by the rule set's name, which the saved file may have changed or lost.
            is_only = isinstance(pipeline.rulesets, Path)
            names = status.versions if is_only else [saved.name] if saved else []
            versions = {version for name in names for version in status.versions.get(name, ())}
            found.append(RunningVersions(status, sorted(versions)))
    return found
