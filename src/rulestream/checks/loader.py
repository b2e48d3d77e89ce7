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
    read_bound,
    validate_schedule,
)
from rulestream.checks.methods import METHODS
from rulestream.checks.model import CheckModel, ChecksFile, CheckTemplateModel, EventModel, QueryModel, SlotModel
from rulestream.checks.results import parse_typed
from rulestream.checks.templating import render_draft_sql, syntax_errors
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
        """Returns each file's text by its path within the folder, skipping hidden files and folders."""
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


def read_template(name: str, model: CheckTemplateModel, node: Node, context: LoadContext) -> CheckTemplate:
    bounds = tuple(read_bound(bound, context) for bound in list_at(node, "bounds"))
    template = CheckTemplate(name, model, bounds, _parameters(model, node, context), node)
    context.diagnostics += syntax_errors(template)
    tables = [name for name, slot in model.takes.items() if slot.kind == "table"]
    for name, slot in model.takes.items():
        place = node["takes"][name]
        if slot.kind in ("column", "columns") and template.table_slot(slot) not in tables:
            context.report(place, "a column needs a table: take one with kind: table, and name it under of")
        if slot.like and slot.like not in model.takes:
            context.report(place["like"], f"the template takes no {slot.like}{did_you_mean(slot.like, model.takes)}")
        if name == "dialect" or (not slot.is_name and name in (*model.parameters, *DAY_PARAMETERS)):
            context.report(place.key or place, f"{name} means something else already; choose another name")
    return template


@dataclass(frozen=True)
class CheckBuilder:
    """Builds the checks of one file, and reports their errors to `context`."""

    context: LoadContext
    templates: Mapping[str, CheckTemplate]
    databases: Databases
    file: Node

    def checks(self, model: CheckModel, node: Node, group: str, zone: ZoneInfo) -> Iterator[Check]:
        errors_before = len(self.context.diagnostics)
        template = self._template(model, node)
        named = node.child("database") or self.file.child("database")
        database = self.context.attempt(named or node, lambda: self.databases.named(named.value if named else None))
        own_bounds = tuple(read_bound(bound, self.context) for bound in list_at(node, "bounds"))
        parameters = _parameters(model, node, self.context)
        if not database or len(self.context.diagnostics) > errors_before:
            return
        merged = _merged(model, template)
        if merged.bounds is None:
            self.context.report(node, "a check needs bounds, as in bounds: [{max: 0}]; [] only records its values")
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
            if validated := self.context.attempt(check.sql_node, partial(self._validate_sql, check)):
                yield validated

    def _template(self, model: CheckModel, node: Node) -> CheckTemplate | None:
        if model.template is None and model.sql is None:
            self.context.report(node, "a check needs either template or sql")
        for key in ("with", "for_each") if model.template is None else ("sql", "method", "bases"):
            if child := node.child(key):
                reason = "needs a template" if model.template is None else "is the template's to give; remove it"
                self.context.report(child.key or child, f"{key} {reason}")
        if model.template is not None and model.template not in self.templates:
            hint = did_you_mean(model.template, self.templates) or f"; there are {', '.join(self.templates)}"
            self.context.report(node["template"], f"there is no template {model.template}{hint}")
        return self.templates.get(model.template or "")

    def _fitted(self, model: QueryModel, node: Node) -> dict[str, Any] | None:
        if not (given := node.child("fitted")) or given.value is None:
            return None
        if not (form := METHODS[model.method].model_type):
            self.context.report(given, "this check has no model to fit; remove fitted")
            return None
        fitted = self.context.check(form, given)
        return fitted.model_dump(mode="json") if fitted else None

    def _fillings(self, template: CheckTemplate | None, node: Node) -> Iterator[tuple[str, dict[str, SlotValue]]]:
        if not template:
            yield "", {}
            return
        varied = mapping_at(node, "for_each")
        for name in varied.keys() & mapping_at(node, "with").keys():
            self.context.report(varied[name].key or node, f"{name} is under with already; keep one of the two")
        for choice in product(*(values.value for values in varied.values())):
            chosen = {name: replace(value, key=varied[name].key) for name, value in zip(varied, choice, strict=True)}
            errors_before = len(self.context.diagnostics)
            filling = self._filling(template, mapping_at(node, "with") | chosen, node)
            if len(self.context.diagnostics) == errors_before:
                yield "".join(f".{value.value}" for value in choice), filling

    def _filling(self, template: CheckTemplate, given: dict[str, Node], node: Node) -> dict[str, SlotValue]:
        takes, filling = template.model.takes, {}
        for name in given.keys() - takes.keys():
            hint = did_you_mean(name, takes) or f"; it takes {', '.join(takes)}"
            self.context.report(given[name].key or node, f"{template.name} takes no {name}{hint}")
        for name, slot in takes.items():
            place = given.get(name) or template.node["takes"][name].child("default")
            if place and place.value not in (None, []):
                filling[name] = SlotValue(self.context.attempt(place, partial(_slot_value, slot, place)), place)
            elif not slot.optional:
                self.context.report(node.child("with") or node, f"{template.name} needs {name}; give it under with")
        for name, slot in takes.items():
            if slot.like and _count(filling.get(name)) != _count(filling.get(slot.like)):
                self.context.report(node.child("with") or node, f"{name} and {slot.like} go together, one for one")
        return filling

    def _validate_sql(self, check: Check) -> Check:
        sql = render_draft_sql(check)
        for_sqlalchemy(sql, check.database.dialect)
        used = parameters_in(sql, check.database.dialect)
        known = [*check.parameters, *check.constants, *DAY_PARAMETERS]
        for name in set(used) - set(known):
            hint = did_you_mean(name, known) or "; add it under parameters"
            offset = max((check.model.sql or "").find(f":{name}"), 0)
            self.context.diagnostics.append(check.sql_node.diagnostic(f"there is no parameter {name}{hint}", offset))
        for name in (name for name in known if f"':{name}'" in sql):
            self.context.report(check.sql_node, f"{name} is bound as a parameter; remove the quotes around it")
        is_daily = any(name in used for name in DAY_PARAMETERS)
        if check.model.method == "forecast" and not set(DAY_PARAMETERS) <= set(used):
            raise ValueError("a forecast's query has to give every day from :day to before :next_day")
        if check.model.incremental and not (is_daily or check.parameters):
            self.context.report(check.node, "an incremental check needs parameters that pick its slice of the data")
        return replace(check, is_daily=is_daily)


def _merged(model: CheckModel, template: CheckTemplate | None) -> QueryModel:
    own = {key: getattr(model, key) for key in model.model_fields_set & QueryModel.model_fields.keys()}
    if not template:
        return QueryModel(**own)
    inherited = {key: getattr(template.model, key) for key in QueryModel.model_fields}
    own = {key: value for key, value in own.items() if value is not None}
    return QueryModel.model_validate(inherited | own | {"parameters": template.model.parameters | model.parameters})


def _parameters(model: QueryModel, node: Node, context: LoadContext) -> dict[str, CheckParameter]:
    parameters = {}
    for name, parameter in model.parameters.items():
        place, default = node["parameters"][name], None
        if name in DAY_PARAMETERS:
            context.report(place.key or place, f":{name} is there without being declared; remove it")
        if parameter.default is not None:
            default = context.attempt(place["default"], partial(_default, place["default"], parameter.type))
        if isinstance(default, CheckExpression):
            context.diagnostics += default.unknown_names(())
        parameters[name] = CheckParameter(parameter.type, default)
    return parameters


def _default(node: Node, kind: str) -> CheckExpression | Value:
    return CheckExpression.at(node) if kind != "text" and "(" in str(node.value) else parse_typed(node.value, kind)


def _slot_value(slot: SlotModel, node: Node) -> Value:
    value = node.plain()
    if slot.kind == "columns":
        names = [str(name) for name in value] if isinstance(value, list) else [str(value)]
        if len(set(names)) < len(names):
            raise ValueError("a column is named twice here")
        return names
    if isinstance(value, list):
        raise ValueError(f"one {slot.kind} is needed here; for one check each, move the list under for_each")
    return parse_typed(value, "text" if slot.is_name else slot.kind)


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
        """Returns the checks that these names or patterns select, or all checks if there are no names."""
        chosen = select_names(names, [(check.name, check.group) for check in self.checks.values()], "there is no")
        return [check for check in self.checks.values() if check.name in chosen or not chosen]


def load_library(folder: Path, texts: Mapping[str, str], databases: Databases) -> CheckLibrary:
    """Connects to no database. Raises InvalidFileError with the errors of every file."""
    context = LoadContext()
    files = {
        name: file for name, text in texts.items() if (file := _parse_file(SourceFile(folder / name, text), context))
    }
    own: dict[str, CheckTemplate] = {}
    places: dict[str, Node] = {}
    for model, root in files.values():
        for name, template in _templates(model, root, context).items():
            _require_unique(f"the template {name}", template.node.key or root, places, context)
            own[name] = template
    # Checks that use an invalid template, or one from a file that cannot be read, would only add noise.
    if context.diagnostics:
        raise InvalidFileError(context.diagnostics)
    library = CheckLibrary({}, shipped_templates() | own)
    for name, (model, root) in files.items():
        if model.checks:
            group = _group(name, model, CheckBuilder(context, library.templates, databases, root))
            _require_unique(f"the group {group.name}", root.child("group") or root, places, context)
            for check in group.checks:
                _require_unique(f"the check {check.name}", check.node["name"], places, context)
            library.groups[group.name] = group
    if context.diagnostics:
        raise InvalidFileError(context.diagnostics)
    return library


@cache
def shipped_templates() -> dict[str, CheckTemplate]:
    document, context = Document.read(Path(__file__).with_name("shipped.yaml")), LoadContext()
    templates = _templates(document.validate(ChecksFile), document.root, context)
    assert not context.diagnostics, InvalidFileError(context.diagnostics)
    return templates


def _parse_file(source: SourceFile, context: LoadContext) -> tuple[ChecksFile, Node] | None:
    try:
        document = Document.parse(source)
        return document.validate(ChecksFile), document.root
    except InvalidFileError as error:
        context.diagnostics += error.diagnostics
        return None


def _templates(model: ChecksFile, root: Node, context: LoadContext) -> dict[str, CheckTemplate]:
    return {name: read_template(name, each, root["templates"][name], context) for name, each in model.templates.items()}


def _require_unique(name: str, node: Node, places: dict[str, Node], context: LoadContext) -> None:
    if first := places.get(name):
        context.report(node, f"{name} is defined at {first.source.file}:{first.line} too; rename one")
    places[name] = node


def _group(file: str, model: ChecksFile, builder: CheckBuilder) -> CheckGroup:
    context, root = builder.context, builder.file
    name = model.group or re.sub(r"[^\w-]", "_", Path(file).stem)
    zone = context.attempt(root.child("timezone") or root, partial(_zone, model.timezone)) or ZoneInfo("UTC")
    errors_before = len(context.diagnostics)
    listed = zip(model.checks, list_at(root, "checks"), strict=True)
    checks = tuple(check for entry, node in listed for check in builder.checks(entry, node, name, zone))
    is_complete = len(context.diagnostics) == errors_before
    event = _event(model.event, root["event"], checks if is_complete else (), context) if model.event else None
    if model.schedule is not None:
        context.attempt(root["schedule"], partial(validate_schedule, model.schedule))
        _require_defaults(checks, (), root["schedule"], context)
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
        hint = did_you_mean(name, available_timezones()) or "; write one such as Europe/Berlin"
        raise ValueError(f"there is no time zone {name}{hint}") from None


def _event(model: EventModel, node: Node, checks: tuple[Check, ...], context: LoadContext) -> EventTrigger:
    def expression(place: Node) -> CheckExpression | None:
        return context.attempt(place, partial(CheckExpression.at, place))

    context.attempt(node["topic"], partial(checked_topic, model.topic))
    given, known = mapping_at(node, "parameters"), parameter_names(checks)
    for name in given.keys() - known if checks else ():
        context.report(given[name].key or node, f"no check here has the parameter {name}{did_you_mean(name, known)}")
    _require_defaults(checks, given, node, context)
    parameters = {name: found for name, place in given.items() if (found := expression(place))}
    return EventTrigger(model.topic, expression(node["when"]) if model.when is not None else None, parameters)


def _require_defaults(checks: Iterable[Check], given: Iterable[str], node: Node, context: LoadContext) -> None:
    for check in checks:
        for name, parameter in check.parameters.items():
            if parameter.default is None and name not in given:
                context.report(node, f"nothing here gives {check.name} its parameter {name}; give that a default")


def parameter_names(checks: Iterable[Check]) -> set[str]:
    return {name for check in checks for name in ([*check.parameters, "day"] if check.is_daily else check.parameters)}


def select_names(names: Iterable[str], checks_and_groups: list[tuple[str, str]], prefix: str) -> set[str]:
    """A name or a pattern selects a check by the check's own name, its `for_each` entry's, or its group's."""
    chosen = set()
    for name in names:
        found = {
            check
            for check, group in checks_and_groups
            if any(own == name or fnmatchcase(own, name) for own in (check, check.partition(".")[0], group))
        }
        if not found:
            known = [own for pair in checks_and_groups for own in pair]
            raise SetupError(f"{prefix} check or group {name}{did_you_mean(name, known)}")
        chosen |= found
    return chosen
