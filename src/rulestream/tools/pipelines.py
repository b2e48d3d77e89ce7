"""What the settings say about a rule set's file: the pipelines that run it, and on which topics."""

from pathlib import Path

from rulestream.rules.ruleset import RuleSet
from rulestream.settings.model import PipelineSettings, Settings


def pipelines_of(ruleset: RuleSet, settings: Settings) -> list[PipelineSettings]:
    file = ruleset.files[0].resolve()
    return [each for each in settings.pipelines if file in map(Path.resolve, each.ruleset_files)]


def topics_checked_by(pipeline: PipelineSettings, file: Path, inputs: list[str]) -> list[str]:
    """Returns the inputs that one of the pipeline's rule sets is for, as far as their names tell."""
    if isinstance(named := pipeline.rulesets, Path):
        return inputs
    endings = tuple(f".{name}" for name, path in named.items() if path.resolve() == file.resolve())
    return [topic for topic in inputs if f".{topic}".endswith(endings)]


def own_topics(ruleset: RuleSet, settings: Settings) -> dict[str, str]:
    """Says which of the lookups' topics the rule set's own records come from or go to.

    Another table's input is no such topic, even in the same pipeline.
    """
    topics = {lookup.topic for lookup in ruleset.lookups.values() if lookup.topic}
    roles = {}
    for pipeline in pipelines_of(ruleset, settings) if topics else ():
        for topic in topics_checked_by(pipeline, ruleset.files[0], settings.topics(pipeline).among(topics)):
            roles[topic] = f"an input of the pipeline {pipeline.name}"
        for template in pipeline.destinations.values():
            for topic in settings.topics(pipeline, template).among(topics):
                roles[topic] = f"written by the pipeline {pipeline.name}"
    return roles
