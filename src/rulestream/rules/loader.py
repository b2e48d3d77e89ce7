"""Loads a rule set from its file, or reports everything that is wrong with it."""

import pathlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from rulestream.config.diagnostics import InvalidFileError
from rulestream.config.yaml import Document, LoadContext, list_at, mapping_at
from rulestream.config.yaml_nodes import Node
from rulestream.expr.expression import Expression
from rulestream.expr.lexer import TEXT_CONSTANT
from rulestream.expr.lookups import Lookup
from rulestream.expr.parser import from_constant, parse, parse_written
from rulestream.expr.paths import (
    DESCENT,
    Path,
    format_field,
    is_absolute,
    is_open,
    parse_field,
    parse_filtered,
    parse_pattern,
    reject_special_names,
)
from rulestream.expr.resources import ExternalResource, denial, is_allowed
from rulestream.expr.syntax import ExpressionError, Scope
from rulestream.expr.types import DeclaredType
from rulestream.formatting import did_you_mean
from rulestream.io.tables import matching_name
from rulestream.io.text import warn
from rulestream.results.result import Status
from rulestream.rules.lookup_files import fill_lookup
from rulestream.rules.model import (
    LibraryModel,
    LookupModel,
    RuleModel,
    RuleSetModel,
    StageModel,
    TableModel,
    TemplateModel,
    TypeModel,
)
from rulestream.rules.profile_rule import expand_profile
from rulestream.rules.protection import load_protections
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.state_loader import StateLoader, report_histories_begun_in_shadow
from rulestream.rules.table_loader import TableLoader
from rulestream.rules.templates import ExpansionLimits, RuleTemplate, expand
from rulestream.rules.tree import (
    DecisionTable,
    Each,
    Message,
    Rule,
    RuleGroup,
    SchemaRule,
    SimpleRule,
    Stage,
    TableRow,
    Write,
    walk,
)

if TYPE_CHECKING:
    from rulestream.rules.json_schema.schema import JsonSchema

_MAX_INCLUDE_DEPTH = 100
Key = TypeVar("Key")
Declared = TypeVar("Declared")
_MAX_GROUP_DEPTH = 12
_MESSAGE_PART = re.compile(
    rf"(?P<brace>\{{\{{|\}}\}})|\{{(?P<expression>(?:{TEXT_CONSTANT}|[^{{}}'\"])*+)\}}|\{{|[^{{}}]+|\}}"
)
_KEYS_NOT_FOR = {
    "all": ("test", "set", "fix", "message"),
    "until_fail": ("test", "set", "fix", "message"),
    "until_pass": ("test", "set"),
    "table": ("test", "set", "fix", "on_null"),
    "conforms": ("test", "set", "fix"),
}


def load_ruleset(path: pathlib.Path) -> RuleSet:
    """Raises SetupError, which lists every error that was found."""
    return build_ruleset(Document.read(path))


def build_ruleset(document: Document) -> RuleSet:
    ruleset = _build(document, {})
    # Lookups load before the rules that show how their headers should be spelt.
    unknown = _unknown_columns(ruleset)
    if any(matching_name(column, known) for (_, column), known in unknown.items()):
        ruleset = _build(document, {name: [each for of, each in unknown if of == name] for name, _ in unknown})
        unknown = _unknown_columns(ruleset)
    for (name, column), known in unknown.items():
        warn(f"{document.path}: the lookup {name} has no column {column}, so that is null{did_you_mean(column, known)}")
    return ruleset


def _unknown_columns(ruleset: RuleSet) -> dict[tuple[str, str], list[str]]:
    """For each lookup and column that rules read in vain, the columns that the lookup has."""
    return {
        (name, column): list(known)
        for rule in (ruleset.rules if ruleset.lookups else ())
        for expression in rule.expressions
        for name, column, _ in expression.lookup_columns()
        if (known := expression.scope.lookups[name].columns) and column not in known
    }


def _build(document: Document, used_columns: Mapping[str, list[str]]) -> RuleSet:
    root, context = document.root, LoadContext(list(document.diagnostics), [document.path])
    model = context.check(RuleSetModel, root)
    if model is None:
        raise InvalidFileError(context.diagnostics)
    if not model.ruleset:
        context.report(root, f"the rule set has no name; add `ruleset: {document.path.stem}`")
    if "stages" not in root.value:
        context.report(root, "the key stages is missing; rules go in a stage's `rules`")
    declarations = _Declarations(context, used_columns)
    declarations.add_file(root)
    builder = _RuleBuilder(declarations, root)
    stages = tuple(_stage(node, builder, context) for node in list_at(root, "stages"))
    report_histories_begun_in_shadow(stages, context)
    sensitive = [context.attempt(node, partial(parse_pattern, str(node.value))) for node in list_at(root, "sensitive")]
    protections = load_protections(root, context, (rule for stage in stages for rule in walk(stage.rules)))
    if context.diagnostics:
        raise InvalidFileError(context.diagnostics)
    return RuleSet(
        name=model.ruleset,
        description=model.description,
        stages=stages,
        types=declarations.types,
        lookups=declarations.lookups,
        declared_sensitive=frozenset(
            {*(path for path in sensitive if path is not None), *(each.path for each in protections)}
        ),
        protections=protections,
        files=tuple(dict.fromkeys(context.files)),
    )


def _stage(node: Node, builder: "_RuleBuilder", context: LoadContext) -> Stage:
    model = context.check(StageModel, node) or StageModel(rules=[])
    is_shadow = model.mode == "shadow"
    stop_on = Status(model.stop_on) if model.stop_on and not is_shadow else None
    return Stage(model.name, model.description, stop_on, builder.rules(list_at(node, "rules"), is_shadow=is_shadow))


@dataclass
class _Declarations:
    """The types, lookups and templates of a rule set and of the files that it includes."""

    context: LoadContext
    used_columns: Mapping[str, list[str]]
    types: dict[Path, DeclaredType] = field(default_factory=dict)
    lookups: dict[str, Lookup] = field(default_factory=dict)
    templates: dict[str, RuleTemplate] = field(default_factory=dict)
    _included: set[pathlib.Path] = field(default_factory=set)

    def add_file(self, root: Node, depth: int = 0) -> None:
        self._included.add(root.source.file.resolve())
        for node in list_at(root, "include"):
            self._include(node, depth + 1)
        for node in mapping_at(root, "types").values():
            path, declared = self.context.path(node.key or node), self._type(node)
            if path is not None and declared and self.types.get(path) != declared:
                self._declare(self.types, path, declared, node)
        for name, node in mapping_at(root, "lookups").items():
            self._declare(self.lookups, name, self._lookup(name, node), node)
        for name, node in mapping_at(root, "templates").items():
            if model := self.context.check(TemplateModel, node):
                self._declare(self.templates, name, RuleTemplate(name, model.params, node["rule"]), node)

    def _include(self, node: Node, depth: int) -> None:
        file = self.context.file(node)
        if file.resolve() in self._included:
            return
        if depth > _MAX_INCLUDE_DEPTH:
            self.context.report(node, f"includes go at most {_MAX_INCLUDE_DEPTH} deep; include this file higher up")
        elif document := self.context.attempt(node, lambda: Document.read(file)):
            self.context.diagnostics += document.diagnostics
            self.context.check(LibraryModel, document.root)
            self.add_file(document.root, depth)

    def _declare(self, known: dict[Key, Declared], key: Key, declared: Declared, node: Node) -> None:
        if key in known:
            self.context.report(node.key or node, "this is declared twice, here or in an included file; keep one")
        known[key] = declared

    def _type(self, node: Node) -> DeclaredType | None:
        if not isinstance(node.value, dict):
            return self.context.attempt(node, lambda: DeclaredType.parse(str(node.value)))
        model = self.context.check(TypeModel, node)
        if model is None:
            return None
        details = model.model_dump(exclude={"type"}, exclude_none=True)
        return self.context.attempt(node, lambda: DeclaredType.parse(model.type, **details))

    def _lookup(self, name: str, node: Node) -> Lookup:
        model = self.context.check(LookupModel, node)
        if model is None:
            return Lookup(name)
        lookup = Lookup(name, model.topic, model.key, model.value, model.many, model.wait)
        sources = [key for key in ("values", "file", "topic") if key in node.value]
        if len(sources) != 1:
            self.context.report(node.key or node, "a lookup has one of values, file and topic")
        elif model.types and model.file is None:
            self.context.report(node["types"], "types are for a lookup's file; remove them")
        elif model.wait is not None and model.topic is None:
            self.context.report(node["wait"], "only a lookup from a topic can wait; remove this")
        elif model.many and model.topic is not None and model.key is None:
            self.context.report(
                node["many"], "many needs `key`, the field that a key's rows share, as in `key: order_id`"
            )
        elif model.topic is not None and not is_allowed(topic := ExternalResource("topic", model.topic)):
            self.context.report(node["topic"], denial(topic))
        elif model.file is not None:
            file = self.context.file(node["file"])
            types = {column: found for column, of in mapping_at(node, "types").items() if (found := self._type(of))}
            used = self.used_columns.get(name, ())
            self.context.attempt(node["file"], lambda: fill_lookup(lookup, file, model, types, used))
        for key, value in (model.values or {}).items():
            self.context.attempt(node["values"].child(key) or node, partial(lookup.put_written, key, value))
        return lookup


@dataclass(frozen=True)
class _Inherited:
    """What a rule takes from the groups around it."""

    prefix: str = ""
    element: Path = ()
    arrays: tuple[Path, ...] = ()
    """The elements of every enclosing `each`."""
    is_revisited: bool = False
    field: Path = ()
    severity: Status = Status.FAIL
    null_fails: bool = False
    would_count: bool = True
    is_shadow: bool = False
    is_alternative: bool = False
    description: str | None = None
    tags: tuple[str, ...] = ()


class _RuleBuilder:
    """Turns the YAML of a stage's rules into the tree of rules."""

    def __init__(self, declarations: _Declarations, root: Node) -> None:
        self._declarations = declarations
        self._context = declarations.context
        self._lookup_types = {name: lookup.infer_type() for name, lookup in declarations.lookups.items()}
        self._state = StateLoader(root, self._context, self._lookup_types)
        self._names: set[str] = set()
        self._limits = ExpansionLimits()

    def rules(self, nodes: list[Node], *, is_shadow: bool) -> tuple[Rule, ...]:
        return self._members(nodes, _Inherited(is_shadow=is_shadow))

    def _members(self, nodes: list[Node], outer: _Inherited) -> tuple[Rule, ...]:
        return tuple(rule for node in nodes if not self._limits.is_exceeded and (rule := self._rule(node, outer)))

    def _rule(self, written: Node, outer: _Inherited) -> Rule | None:
        node = self._context.attempt(written, lambda: self._expanded(written))
        model = self._context.check(RuleModel, node) if node else None
        if node is None or model is None:
            return None
        kind = self._kind(node, outer)
        name = self._name(node, model, outer)
        each = (
            self._context.attempt(node["each"], lambda: self._each(str(model.each), outer))
            if model.each is not None
            else None
        )
        own = self._inherit(node, model, each, outer)
        scope = Scope(own.element, own.field, self._lookup_types, own.is_revisited, self._state.history_types)
        common: dict[str, Any] = {
            "name": name,
            "origin": node,
            "description": own.description,
            "tags": own.tags,
            "each": each,
            "element": own.element,
            "field": own.field,
            "when": self._expression(node, "when", scope),
            "severity": own.severity,
            "would_count": outer.would_count,
            "is_shadow": own.is_shadow,
            "is_outermost_shadow": own.is_shadow and not (outer.is_shadow and outer.prefix),
            "is_alternative": outer.is_alternative,
            "message": None,
        }
        if (message := model.message) is not None:
            common["message"] = self._context.attempt(node["message"], lambda: _parse_message(message, scope))
        rule: Rule
        if kind is None:
            test = self._expression(node, "test", scope)
            set_, fix = (self._write(node, key, scope) for key in ("set", "fix"))
            rule = SimpleRule(**common, test=test, null_fails=own.null_fails, set=set_, fix=fix)
        elif kind == "conforms":
            schema = self._schema(node["conforms"], own)
            rule = SchemaRule(**common, subject=parse("_value", scope), schema=schema, null_fails=own.null_fails)
        elif kind == "table":
            table = self._context.check(TableModel, node["table"]) or TableModel()
            rule = DecisionTable(**common, hit=table.hit, rows=self._rows(node["table"], table, name, scope))
        else:
            members = self._group_members(node, kind, replace(own, prefix=f"{name}/"))
            rule = RuleGroup(**common, mode=kind, members=members, fix=self._write(node, "fix", scope))
        self._check_writes(rule, own)
        return self._state.add_to(rule, scope)

    def _expanded(self, written: Node) -> Node:
        self._limits.add_rule(written)
        return expand_profile(expand(written, self._declarations.templates, self._limits), self._context)

    def _kind(self, node: Node, outer: _Inherited) -> Any:
        """A group's mode, `table`, `conforms`, or None for a simple rule. Reports the keys that do not go with it."""
        kind, *others = [key for key in node.value if key in _KEYS_NOT_FOR] or [None]
        problems = {key: f"a rule has only one of {kind} and {key}; make one a member of the other" for key in others}
        problems |= {key: f"{key} does not go with {kind}; put it on a member" for key in _KEYS_NOT_FOR.get(kind, ())}
        if kind == "table":
            problems |= {key: f"{key} does not go with a table; its rows say that" for key in _KEYS_NOT_FOR[kind]}
        if kind == "conforms":
            problems |= {
                key: f"{key} does not go with conforms; give it a rule of its own" for key in _KEYS_NOT_FOR[kind]
            }
        problems["with"] = "with holds a template's parameters; add `use`, or remove it"
        if outer.is_alternative:
            problems["fix"] = "an alternative has no fix; put it on the until_pass group, for when none is met"
        for key in problems.keys() & node.value.keys():
            self._context.report(node[key].key or node, problems[key])
        return kind

    def _name(self, node: Node, model: RuleModel, outer: _Inherited) -> str:
        name = f"{outer.prefix}{model.name}"
        if "name" not in node.value or node["name"].value is None:
            self._context.report(node, "this rule has no name; add one")
        elif model.name is not None and name in self._names:
            self._context.report(node["name"], f"an earlier rule is named {name} too; rename one")
        self._names.add(name)
        return name

    def _each(self, text: str, outer: _Inherited) -> Each:
        reject_special_names(text)
        steps, conditions = parse_filtered(text)
        if all(isinstance(step, str) for step in steps):
            raise ValueError(f"each iterates over an array; write {text}[*]")
        if isinstance(steps[-1], str) and steps[-2] is not DESCENT:
            ending = ".*, [*] or ..name" if is_open(steps) else "[*]"
            raise ValueError(f"each ends with {ending}; put the rest of the path in `field`")
        start = () if is_absolute(text) else outer.element
        filters = {
            len(start) + depth: parse(condition, Scope(start + steps[:depth], (), self._lookup_types))
            for depth, condition in conditions.items()
        }
        return Each(steps, is_absolute(text), filters)

    def _inherit(self, node: Node, model: RuleModel, each: Each | None, outer: _Inherited) -> _Inherited:
        own = replace(
            outer,
            severity=Status(model.severity or outer.severity),
            null_fails=model.on_null == "fail" if model.on_null else outer.null_fails,
            is_shadow=outer.is_shadow or model.mode == "shadow",
            description=model.description or outer.description,
            tags=tuple(dict.fromkeys((*outer.tags, *model.tags))),
        )
        if each:
            element = (() if each.from_root else outer.element) + each.steps
            is_revisited = outer.is_revisited or (each.from_root and bool(outer.arrays))
            own = replace(own, element=element, arrays=(*outer.arrays, element), is_revisited=is_revisited)
        if (text := model.field) is not None:
            field = self._context.attempt(node["field"], lambda: parse_field(text, within_each=bool(own.element)))
            own = replace(own, field=(text,) if field is None else field)
        return own

    def _group_members(self, node: Node, mode: str, own: _Inherited) -> tuple[Rule, ...]:
        if own.prefix.count("/") > _MAX_GROUP_DEPTH:
            self._context.report(node, f"groups go at most {_MAX_GROUP_DEPTH} deep")
            return ()
        if not node[mode].value:
            self._context.report(node[mode], f"{mode} needs at least one member")
        tries = mode == "until_pass"
        inner = replace(own, would_count=own.would_count and not tries, is_alternative=tries)
        return self._members(list_at(node, mode), inner)

    def _schema(self, node: Node, own: _Inherited) -> "JsonSchema | None":
        if not isinstance(node.value, str):
            self._context.report(node, "conforms takes the name of a JSON Schema's file, or the word registry")
        elif node.value != "registry":
            from rulestream.rules.json_schema.files import read_schema

            return self._context.attempt(node, lambda: read_schema(node, self._context))
        elif own.element or own.field:
            self._context.report(node, "the registry's schema is of the whole record; remove `field` and `each`")
        return None

    def _rows(self, node: Node, table: TableModel, name: str, scope: Scope) -> tuple[TableRow, ...]:
        loader = TableLoader(self._context, scope, self._declarations.types)
        rows = loader.rows(node, table, name) if isinstance(node.value, dict) else ()
        self._context.attempt(node, lambda: self._limits.add("table rows", len(rows), node))
        return rows

    def _expression(self, rule: Node, key: str, scope: Scope) -> Expression | None:
        node, is_written = rule.child(key), key in ("set", "fix")
        if node is None:
            return None
        value = node.plain()
        if isinstance(value, str):
            return self._context.attempt(node, lambda: (parse_written if is_written else parse)(value, scope))
        if isinstance(value, dict) and value.keys() == {"value"}:
            value = value["value"]
        elif isinstance(value, dict | list):
            self._context.report(
                node, f"{key} is an expression; put it in quotes, or write {{value: ...}} for a constant"
            )
        return from_constant(value, scope, is_written=is_written)

    def _write(self, rule: Node, key: str, scope: Scope) -> Write | None:
        value = self._expression(rule, key, scope)
        if value and not scope.element + scope.target and "each" not in rule.value:
            self._context.report(rule[key].key or rule, f"{key} needs a `field` to write to")
        return Write(scope.element + scope.target, value) if value else None

    def _check_writes(self, rule: Rule, own: _Inherited) -> None:
        if rule.stated_writes and own.is_revisited and any(map(is_open, own.arrays)):
            problem = "with .* or .., a member whose `each` starts at $ might write to what its group iterates over"
            self._context.report(rule.origin, f"{problem}; move the rule out of the group")
        for write in rule.stated_writes:
            for element in own.arrays:
                if write.path and write.path == element[: len(write.path)] != element:
                    problem = f"this would replace {format_field(write.path)} while a group iterates over it"
                    self._context.report(rule.origin, f"{problem}; move the rule out of the group")


def _parse_message(text: str, scope: Scope) -> Message:
    """Splits text at its `{expression}` parts. Raises ExpressionError."""
    parts: list[str | Expression] = []
    diagnostics: list[tuple[int, str]] = []
    for part in _MESSAGE_PART.finditer(text):
        if part[0] == "{":
            diagnostics.append((part.start(), "this { is never closed; write {{ for a brace"))
        elif part["expression"] is None:
            parts.append(part[0][0] if part["brace"] else part[0])
        else:
            try:
                parts.append(parse(part["expression"], scope))
            except ExpressionError as error:
                diagnostics += [(part.start("expression") + offset, message) for offset, message in error.diagnostics]
    if diagnostics:
        raise ExpressionError(*diagnostics)
    return tuple(parts)
