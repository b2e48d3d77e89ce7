"""From a rule set's file to the rule set, or to a list of all that is wrong with it."""

import pathlib

from rulestream.config.diagnostics import FaultyFileError
from rulestream.config.yaml import Document
from rulestream.config.yaml_nodes import Node
from rulestream.results.result import Status
from rulestream.rules.builder import RuleBuilder
from rulestream.rules.declarations import Declarations
from rulestream.rules.model import RuleSetModel, StageModel
from rulestream.rules.reading import Reading, items
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import Stage


def load_ruleset(path: pathlib.Path) -> RuleSet:
    """Raises SetupError."""
    return build_ruleset(Document.read(path))


def build_ruleset(document: Document) -> RuleSet:
    root, reading = document.root, Reading(list(document.faults), [document.path])
    model = reading.check(RuleSetModel, root)
    if model is None:
        raise FaultyFileError(reading.faults)
    if not model.ruleset:
        reading.fault(root, f"the rule set has no name; add `ruleset: {document.path.stem}`")
    if "stages" not in root.value:
        reading.fault(root, "the key stages is missing; rules go in a stage's `rules`")
    declarations = Declarations(reading)
    declarations.add_file(root)
    builder = RuleBuilder(declarations)
    stages = tuple(_stage(node, builder, reading) for node in items(root, "stages"))
    sensitive = frozenset(path for node in items(root, "sensitive") if (path := reading.path(node)) is not None)
    if reading.faults:
        raise FaultyFileError(reading.faults)
    return RuleSet(
        name=model.ruleset,
        description=model.description,
        stages=stages,
        types=declarations.types,
        lookups=declarations.lookups,
        declared_sensitive=sensitive,
        files=tuple(dict.fromkeys(reading.files)),
    )


def _stage(node: Node, builder: RuleBuilder, reading: Reading) -> Stage:
    model = reading.check(StageModel, node) or StageModel(rules=[])
    stop_on = Status(model.stop_on) if model.stop_on else None
    return Stage(model.name, model.description, stop_on, builder.rules(items(node, "rules")))
