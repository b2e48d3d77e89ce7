"""Loads a folder of checks files, and reports every error that can be found without a database."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from rulestream.checks.check import (
    DAY_PARAMETERS,
    Check,
    CheckExpression,
    CheckGroup,
    CheckParameter,
    CheckTemplate,
    EventTrigger,
    SlotValue,
    checked_schedule,
    read_bound,
)
from rulestream.checks.methods import METHODS
from rulestream.checks.model import CheckModel, ChecksFile, CheckTemplateModel, EventModel, QueryModel, SlotModel
from rulestream.checks.results import typed
from rulestream.checks.templating import draft_of, syntax_faults
from rulestream.config.diagnostics import InvalidFileError, SourceFile
from rulestream.config.yaml import Document, LoadContext, list_at, mapping_at
from rulestream.config.yaml_nodes import Node
from rulestream.databases.database import Databases
from rulestream.databases.dialects import for_sqlalchemy, parameters_in
from rulestream.errors import SetupError
from rulestream.expr.values import Value
from rulestream.formatting import did_you_mean
from rulestream.io.text import read_text
from rulestream.io.writers import write_atomically
from rulestream.settings.model import checked_name as checked_topic

_SUFFIXES = (".yaml", ".yml")
_STEP = re.compile(r"[^./\\:\x00-\x1f][^/\\:\x00-\x1f]*")


@dataclass(frozen=True)
class CheckFolder:
    path: Path

    def texts(self) -> dict[str, str]:
        """Each file's text, by its path within the folder. Hidden files and folders are passed over."""
        names = (path.relative_to(self.path).as_posix() for path in self.path.rglob("*") if path.is_file())
        return {name: read_text(self.path / name) for name in sorted(names) if _is_checks_file(name)}

    def file(self, name: str) -> Path:
        if not _is_checks_file(name):
            raise SetupError(f"{name} cannot be a checks file; give a name such as orders.yaml or sales/daily.yaml")
        return self.path / name

    def write(self, name: str, text: str) -> None:
        write_atomically(self.file(name), text, make_folders=True)


def _is_checks_file(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and all(_STEP.fullmatch(step) for step in name.split("/"))


def read_template(name: str, model: CheckTemplateModel, node: Node, reading: LoadContext) -> CheckTemplate:
    bounds = tuple(read_bound(bound, reading) for bound in list_at(node, "bounds"))
    template = CheckTemplate(name, model, bounds, _parameters(model, node, reading), node)
    reading.diagnostics += syntax_faults(template)
    tables = [name for name, slot in model.takes.items() if slot.kind == "table"]
    for name, slot in model.takes.items():
        place = node["takes"][name]
        if slot.kind in ("column", "columns") and template.table_slot(slot) not in tables:
            reading.report(place, "a column needs a table: take one with kind: table, and name it under of")
        if slot.like and slot.like not in model.takes:
            reading.report(place["like"], f"the template takes no {slot.like}{did_you_mean(slot.like, model.takes)}")
        if name == "dialect" or (not slot.is_name and name in (*model.parameters, *DAY_PARAMETERS)):
            reading.report(place.key or place, f"{name} means something else already; choose another name")
    return template


@dataclass(frozen=True)
class CheckBuilder:
    """For the checks of one file."""

    reading: LoadContext
    templates: Mapping[str, CheckTemplate]
    databases: Databases
    file: Node

    def checks(self, model: CheckModel, node: Node, group: str, zone: ZoneInfo) -> Iterator[Check]:
        faults_before = len(self.reading.diagnostics)
        template = self._template(model, node)
        named = node.child("database") or self.file.child("database")
        database = self.reading.attempt(named or node, lambda: self.databases.named(named.value if named else None))
        own_bounds = tuple(read_bound(bound, self.reading) for bound in list_at(node, "bounds"))
        parameters = _parameters(model, node, self.reading)
        if not database or len(self.reading.diagnostics) > faults_before:
            return
        merged = _merged(model, template)
        if merged.bounds is None:
            self.reading.report(node, "a check needs bounds, as in bounds: [{max: 0}]; [] only records its values")
        fitted = self._fitted(merged, node)
        for suffix, filling in self._fillings(template, node):
            check = Check(
                name=model.name + suffix,
                group=group,
                zone=zone,
                database=database,
                model=merged,
                template=template,
                filling=filling,
                bounds=template.bounds if template and model.bounds is None else own_bounds,
                parameters=(template.parameters if template else {}) | parameters,
                fitted=fitted,
                node=node,
            )
            if vetted := self.reading.attempt(check.sql_node, partial(self._with_its_sql_vetted, check)):
                yield vetted

    def _template(self, model: CheckModel, node: Node) -> CheckTemplate | None:
        if model.template is None and model.sql is None:
            self.reading.report(node, "a check needs either template or sql")
        for key in ("with", "for_each") if model.template is None else ("sql", "method", "bases"):
            if child := node.child(key):
                reason = "needs a template" if model.template is None else "is the template's to give; remove it"
                self.reading.report(child.key or child, f"{key} {reason}")
        if model.template is not None and model.template not in self.templates:
            mend = did_you_mean(model.template, self.templates) or f"; there are {', '.join(self.templates)}"
            self.reading.report(node["template"], f"there is no template {model.template}{mend}")
        return self.templates.get(model.template or "")

    def _fitted(self, model: QueryModel, node: Node) -> dict[str, Any] | None:
        if not (given := node.child("fitted")) or given.value is None:
            return None
        if not (form := METHODS[model.method].fitted_form):
            self.reading.report(given, "this check has no model to fit; remove fitted")
            return None
        fitted = self.reading.check(form, given)
        return fitted.model_dump(mode="json") if fitted else None

    def _fillings(self, template: CheckTemplate | None, node: Node) -> Iterator[tuple[str, dict[str, SlotValue]]]:
        if not template:
            yield "", {}
            return
        varied = mapping_at(node, "for_each")
        for name in varied.keys() & mapping_at(node, "with").keys():
            self.reading.report(varied[name].key or node, f"{name} is under with already; keep one of the two")
        for choice in product(*(values.value for values in varied.values())):
            chosen = {name: replace(value, key=varied[name].key) for name, value in zip(varied, choice, strict=True)}
            faults_before = len(self.reading.diagnostics)
            filling = self._filling(template, mapping_at(node, "with") | chosen, node)
            if len(self.reading.diagnostics) == faults_before:
                yield "".join(f".{value.value}" for value in choice), filling

    def _filling(self, template: CheckTemplate, given: dict[str, Node], node: Node) -> dict[str, SlotValue]:
        takes, filling = template.model.takes, {}
        for name in given.keys() - takes.keys():
            mend = did_you_mean(name, takes) or f"; it takes {', '.join(takes)}"
            self.reading.report(given[name].key or node, f"{template.name} takes no {name}{mend}")
        for name, slot in takes.items():
            place = given.get(name) or template.node["takes"][name].child("default")
            if place and place.value not in (None, []):
                filling[name] = SlotValue(self.reading.attempt(place, partial(_slot_value, slot, place)), place)
            elif not slot.optional:
                self.reading.report(node.child("with") or node, f"{template.name} needs {name}; give it under with")
        for name, slot in takes.items():
            if slot.like and _count(filling.get(name)) != _count(filling.get(slot.like)):
                self.reading.report(node.child("with") or node, f"{name} and {slot.like} go together, one for one")
        return filling

    def _with_its_sql_vetted(self, check: Check) -> Check:
        sql = draft_of(check)
        for_sqlalchemy(sql, check.database.dialect)
        used = parameters_in(sql, check.database.dialect)
        known = [*check.parameters, *check.constants, *DAY_PARAMETERS]
        for name in set(used) - set(known):
            mend = did_you_mean(name, known) or "; add it under parameters"
            offset = max((check.model.sql or "").find(f":{name}"), 0)
            self.reading.diagnostics.append(check.sql_node.diagnostic(f"there is no parameter {name}{mend}", offset))
        for name in (name for name in known if f"':{name}'" in sql):
            self.reading.report(check.sql_node, f"{name} is bound as a parameter; remove the quotes around it")
        is_daily = any(name in used for name in DAY_PARAMETERS)
        if check.model.method == "forecast" and not set(DAY_PARAMETERS) <= set(used):
            raise ValueError("a forecast's query has to give every day from :day to before :next_day")
        if check.model.incremental and not (is_daily or check.parameters):
            self.reading.report(check.node, "an incremental check needs parameters that pick its slice of the data")
        return replace(check, is_daily=is_daily)


def _merged(model: CheckModel, template: CheckTemplate | None) -> QueryModel:
    own = {key: getattr(model, key) for key in model.model_fields_set & QueryModel.model_fields.keys()}
    if not template:
        return QueryModel(**own)
    inherited = {key: getattr(template.model, key) for key in QueryModel.model_fields}
    own = {key: value for key, value in own.items() if value is not None}
    return QueryModel.model_validate(inherited | own | {"parameters": template.model.parameters | model.parameters})


def _parameters(model: QueryModel, node: Node, reading: LoadContext) -> dict[str, CheckParameter]:
    parameters = {}
    for name, parameter in model.parameters.items():
        place, default = node["parameters"][name], None
        if name in DAY_PARAMETERS:
            reading.report(place.key or place, f":{name} is there without being declared; remove it")
        if parameter.default is not None:
            default = reading.attempt(place["default"], partial(_default, place["default"], parameter.type))
        if isinstance(default, CheckExpression):
            reading.diagnostics += default.unknown_names(())
        parameters[name] = CheckParameter(parameter.type, default)
    return parameters


def _default(node: Node, kind: str) -> CheckExpression | Value:
    return CheckExpression.at(node) if kind != "text" and "(" in str(node.value) else typed(node.value, kind)


def _slot_value(slot: SlotModel, node: Node) -> Value:
    value = node.plain()
    if slot.kind == "columns":
        names = [str(name) for name in value] if isinstance(value, list) else [str(value)]
        if len(set(names)) < len(names):
            raise ValueError("a column is named twice here")
        return names
    if isinstance(value, list):
        raise ValueError(f"one {slot.kind} is needed here; for one check each, move the list under for_each")
    return typed(value, "text" if slot.is_name else slot.kind)


def _count(filled: SlotValue | None) -> int:
    return 0 if filled is None else len(filled.value) if isinstance(filled.value, list) else 1


@dataclass(frozen=True)
class CheckLibrary:
    groups: dict[str, CheckGroup]
    templates: dict[str, CheckTemplate]
    """The shipped ones too. A user's own takes the place of a shipped one of the same name."""

    @property
    def checks(self) -> dict[str, Check]:
        return {check.name: check for group in self.groups.values() for check in group.checks}

    def select(self, names: Iterable[str] = ()) -> list[Check]:
        """By a check's name, its entry's or its group's, or by a pattern with `*`. No name selects all."""
        chosen = select_names(names, [(check.name, check.group) for check in self.checks.values()], "there is no")
        return [check for check in self.checks.values() if check.name in chosen or not chosen]


def load_library(folder: Path, texts: Mapping[str, str], databases: Databases) -> CheckLibrary:
    """Connects to no database. Raises FaultyFileError with the faults of every file."""
    reading = LoadContext()
    files = {
        name: file for name, text in texts.items() if (file := _parse_file(SourceFile(folder / name, text), reading))
    }
    own: dict[str, CheckTemplate] = {}
    places: dict[str, Node] = {}
    for model, root in files.values():
        for name, template in _templates(model, root, reading).items():
            _claim(f"the template {name}", template.node.key or root, places, reading)
            own[name] = template
    # Checks that use a faulty template, or one from a file that cannot be read, would only add noise.
    if reading.diagnostics:
        raise InvalidFileError(reading.diagnostics)
    library = CheckLibrary({}, shipped_templates() | own)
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
def shipped_templates() -> dict[str, CheckTemplate]:
    document, reading = Document.read(Path(__file__).with_name("shipped.yaml")), LoadContext()
    templates = _templates(document.validate(ChecksFile), document.root, reading)
    assert not reading.diagnostics, InvalidFileError(reading.diagnostics)
    return templates


def _parse_file(source: SourceFile, reading: LoadContext) -> tuple[ChecksFile, Node] | None:
    try:
        document = Document.parse(source)
        return document.validate(ChecksFile), document.root
    except InvalidFileError as error:
        reading.diagnostics += error.diagnostics
        return None


def _templates(model: ChecksFile, root: Node, reading: LoadContext) -> dict[str, CheckTemplate]:
    return {name: read_template(name, each, root["templates"][name], reading) for name, each in model.templates.items()}


def _claim(name: str, node: Node, places: dict[str, Node], reading: LoadContext) -> None:
    if first := places.get(name):
        reading.report(node, f"{name} is defined at {first.source.file}:{first.line} too; rename one")
    places[name] = node


def _group(file: str, model: ChecksFile, builder: CheckBuilder) -> CheckGroup:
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
    return CheckGroup(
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


def _event(model: EventModel, node: Node, checks: tuple[Check, ...], reading: LoadContext) -> EventTrigger:
    def formula(place: Node) -> CheckExpression | None:
        return reading.attempt(place, partial(CheckExpression.at, place))

    reading.attempt(node["topic"], partial(checked_topic, model.topic))
    given, known = mapping_at(node, "parameters"), parameter_names(checks)
    for name in given.keys() - known if checks else ():
        reading.report(given[name].key or node, f"no check here has the parameter {name}{did_you_mean(name, known)}")
    _require_defaults(checks, given, node, reading)
    parameters = {name: found for name, place in given.items() if (found := formula(place))}
    return EventTrigger(model.topic, formula(node["when"]) if model.when is not None else None, parameters)


def _require_defaults(checks: Iterable[Check], given: Iterable[str], node: Node, reading: LoadContext) -> None:
    for check in checks:
        for name, parameter in check.parameters.items():
            if parameter.default is None and name not in given:
                reading.report(node, f"nothing here gives {check.name} its parameter {name}; give that a default")


def parameter_names(checks: Iterable[Check]) -> set[str]:
    return {name for check in checks for name in [*check.parameters, *["day"] * check.is_daily]}


def select_names(names: Iterable[str], checks_and_groups: list[tuple[str, str]], lack: str) -> set[str]:
    """A check answers to its own name, its entry's and its group's, and to patterns that match one of these."""
    chosen = set()
    for name in names:
        found = {
            check
            for check, group in checks_and_groups
            if any(own == name or fnmatchcase(own, name) for own in (check, check.partition(".")[0], group))
        }
        if not found:
            known = [own for pair in checks_and_groups for own in pair]
            raise SetupError(f"{lack} check or group {name}{did_you_mean(name, known)}")
        chosen |= found
    return chosen
