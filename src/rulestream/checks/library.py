"""Every group, check and template in a folder of checks files."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

from rulestream.checks.builder import CheckBuilder, read_template
from rulestream.checks.check import Check, Event, Group, Template
from rulestream.checks.cron import checked_schedule
from rulestream.checks.formulas import Formula
from rulestream.checks.model import ChecksFile, EventModel
from rulestream.checks.selection import named
from rulestream.config.diagnostics import InvalidFileError, SourceFile
from rulestream.config.yaml import Document, LoadContext, list_at, mapping_at
from rulestream.config.yaml_nodes import Node
from rulestream.databases.settings import Databases
from rulestream.formatting import did_you_mean
from rulestream.settings.topics import checked_name as checked_topic


@dataclass(frozen=True)
class Library:
    groups: dict[str, Group]
    templates: dict[str, Template]
    """The shipped ones too. A user's own takes the place of a shipped one of the same name."""

    @property
    def checks(self) -> dict[str, Check]:
        return {check.name: check for group in self.groups.values() for check in group.checks}

    def select(self, names: Iterable[str] = ()) -> list[Check]:
        """By a check's name, its entry's or its group's, or by a pattern with `*`. No name selects all."""
        chosen = named(names, [(check.name, check.group) for check in self.checks.values()], "there is no")
        return [check for check in self.checks.values() if check.name in chosen or not chosen]


def load_library(folder: Path, texts: Mapping[str, str], databases: Databases) -> Library:
    """Connects to no database. Raises FaultyFileError with the faults of every file."""
    reading = LoadContext()
    files = {name: file for name, text in texts.items() if (file := _parsed(SourceFile(folder / name, text), reading))}
    own: dict[str, Template] = {}
    places: dict[str, Node] = {}
    for model, root in files.values():
        for name, template in _templates(model, root, reading).items():
            _claim(f"the template {name}", template.node.key or root, places, reading)
            own[name] = template
    # Checks that use a faulty template, or one from a file that cannot be read, would only add noise.
    if reading.diagnostics:
        raise InvalidFileError(reading.diagnostics)
    library = Library({}, shipped_templates() | own)
    for name, (model, root) in files.items():
        if model.checks:
            group = _group(name, model, CheckBuilder(reading, library.templates, databases, root))
            _claim(f"the group {group.name}", root.child("group") or root, places, reading)
            for check in group.checks:
                _claim(f"the check {check.name}", check.node["name"], places, reading)
            library.groups[group.name] = group
    if reading.diagnostics:
        raise InvalidFileError(reading.diagnostics)
    return library


@cache
def shipped_templates() -> dict[str, Template]:
    document, reading = Document.read(Path(__file__).with_name("shipped.yaml")), LoadContext()
    templates = _templates(document.validate(ChecksFile), document.root, reading)
    assert not reading.diagnostics, InvalidFileError(reading.diagnostics)
    return templates


def _parsed(source: SourceFile, reading: LoadContext) -> tuple[ChecksFile, Node] | None:
    try:
        document = Document.parse(source)
        return document.validate(ChecksFile), document.root
    except InvalidFileError as error:
        reading.diagnostics += error.diagnostics
        return None


def _templates(model: ChecksFile, root: Node, reading: LoadContext) -> dict[str, Template]:
    return {name: read_template(name, each, root["templates"][name], reading) for name, each in model.templates.items()}


def _claim(name: str, node: Node, places: dict[str, Node], reading: LoadContext) -> None:
    if first := places.get(name):
        reading.report(node, f"{name} is defined at {first.source.file}:{first.line} too; rename one")
    places[name] = node


def _group(file: str, model: ChecksFile, builder: CheckBuilder) -> Group:
    reading, root = builder.reading, builder.file
    name = model.group or re.sub(r"[^\w-]", "_", Path(file).stem)
    zone = reading.attempt(root.child("timezone") or root, partial(_zone, model.timezone)) or ZoneInfo("UTC")
    faults_before = len(reading.diagnostics)
    listed = zip(model.checks, list_at(root, "checks"), strict=True)
    checks = tuple(check for entry, node in listed for check in builder.checks(entry, node, name, zone))
    is_complete = len(reading.diagnostics) == faults_before
    event = _event(model.event, root["event"], checks if is_complete else (), reading) if model.event else None
    if model.schedule is not None:
        reading.attempt(root["schedule"], partial(checked_schedule, model.schedule))
        _require_defaults(checks, (), root["schedule"], reading)
    return Group(
        name=name,
        description=model.description,
        file=file,
        schedule=model.schedule,
        zone=zone,
        event=event,
        checks=checks,
    )


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        mend = did_you_mean(name, available_timezones()) or "; write one such as Europe/Berlin"
        raise ValueError(f"there is no time zone {name}{mend}") from None


def _event(model: EventModel, node: Node, checks: tuple[Check, ...], reading: LoadContext) -> Event:
    def formula(place: Node) -> Formula | None:
        return reading.attempt(place, partial(Formula.at, place))

    reading.attempt(node["topic"], partial(checked_topic, model.topic))
    given, known = mapping_at(node, "parameters"), parameter_names(checks)
    for name in given.keys() - known if checks else ():
        reading.report(given[name].key or node, f"no check here has the parameter {name}{did_you_mean(name, known)}")
    _require_defaults(checks, given, node, reading)
    parameters = {name: found for name, place in given.items() if (found := formula(place))}
    return Event(model.topic, formula(node["when"]) if model.when is not None else None, parameters)


def _require_defaults(checks: Iterable[Check], given: Iterable[str], node: Node, reading: LoadContext) -> None:
    for check in checks:
        for name, parameter in check.parameters.items():
            if parameter.default is None and name not in given:
                reading.report(node, f"nothing here gives {check.name} its parameter {name}; give that a default")


def parameter_names(checks: Iterable[Check]) -> set[str]:
    return {name for check in checks for name in [*check.parameters, *["day"] * check.is_daily]}
