"""From the entries of a checks file to templates and checks, with a fault for all that can be seen offline."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any
from zoneinfo import ZoneInfo

from rulestream.checks.bounds import read_bound
from rulestream.checks.check import DAY_PARAMETERS, Check, Filled, Parameter, Template
from rulestream.checks.formulas import Formula
from rulestream.checks.methods import METHODS
from rulestream.checks.model import CheckModel, QueryModel, SlotModel, TemplateModel
from rulestream.checks.templating import draft_of, syntax_faults
from rulestream.checks.values import typed
from rulestream.config.yaml import LoadContext, list_at, mapping_at
from rulestream.config.yaml_nodes import Node
from rulestream.databases.settings import Databases
from rulestream.databases.statements import for_sqlalchemy, parameters_in
from rulestream.expr.values import Value
from rulestream.formatting import did_you_mean


def read_template(name: str, model: TemplateModel, node: Node, reading: LoadContext) -> Template:
    bounds = tuple(read_bound(bound, reading) for bound in list_at(node, "bounds"))
    template = Template(name, model, bounds, _parameters(model, node, reading), node)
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
    templates: Mapping[str, Template]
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

    def _template(self, model: CheckModel, node: Node) -> Template | None:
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

    def _fillings(self, template: Template | None, node: Node) -> Iterator[tuple[str, dict[str, Filled]]]:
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

    def _filling(self, template: Template, given: dict[str, Node], node: Node) -> dict[str, Filled]:
        takes, filling = template.model.takes, {}
        for name in given.keys() - takes.keys():
            mend = did_you_mean(name, takes) or f"; it takes {', '.join(takes)}"
            self.reading.report(given[name].key or node, f"{template.name} takes no {name}{mend}")
        for name, slot in takes.items():
            place = given.get(name) or template.node["takes"][name].child("default")
            if place and place.value not in (None, []):
                filling[name] = Filled(self.reading.attempt(place, partial(_slot_value, slot, place)), place)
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


def _merged(model: CheckModel, template: Template | None) -> QueryModel:
    own = {key: getattr(model, key) for key in model.model_fields_set & QueryModel.model_fields.keys()}
    if not template:
        return QueryModel(**own)
    inherited = {key: getattr(template.model, key) for key in QueryModel.model_fields}
    own = {key: value for key, value in own.items() if value is not None}
    return QueryModel.model_validate(inherited | own | {"parameters": template.model.parameters | model.parameters})


def _parameters(model: QueryModel, node: Node, reading: LoadContext) -> dict[str, Parameter]:
    parameters = {}
    for name, parameter in model.parameters.items():
        place, default = node["parameters"][name], None
        if name in DAY_PARAMETERS:
            reading.report(place.key or place, f":{name} is there without being declared; remove it")
        if parameter.default is not None:
            default = reading.attempt(place["default"], partial(_default, place["default"], parameter.type))
        if isinstance(default, Formula):
            reading.diagnostics += default.unknown_names(())
        parameters[name] = Parameter(parameter.type, default)
    return parameters


def _default(node: Node, kind: str) -> Formula | Value:
    return Formula.at(node) if kind != "text" and "(" in str(node.value) else typed(node.value, kind)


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


def _count(filled: Filled | None) -> int:
    return 0 if filled is None else len(filled.value) if isinstance(filled.value, list) else 1
