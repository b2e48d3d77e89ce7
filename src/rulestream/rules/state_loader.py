"""Loads what rules remember between records: the section `history`, and a rule's `unique`."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from rulestream.config.yaml import LoadContext, mapping_at
from rulestream.config.yaml_nodes import Node
from rulestream.expr.checker import locate
from rulestream.expr.expression import Expression
from rulestream.expr.lookups import LookupType
from rulestream.expr.parser import parse
from rulestream.expr.paths import is_open, overlap
from rulestream.expr.syntax import HISTORY_FUNCTIONS, MESSAGE_NAMES, STATE, HistoryType, Scope, constant, history_of
from rulestream.expr.values import to_json
from rulestream.rules.model import HistoryModel, UniqueModel
from rulestream.rules.tree import Clause, History, Rule, SimpleRule, Stage, StateSpec, Unique, walk


class StateLoader:
    def __init__(self, root: Node, context: LoadContext, lookups: Mapping[str, LookupType]) -> None:
        self._context, self._scope = context, Scope(lookups=lookups)
        self._unused = {name: self._history(name, node) for name, node in mapping_at(root, "history").items()}
        self.history_types = {name: _type_of(history) for name, history in self._unused.items()}

    def add_to(self, rule: Rule, scope: Scope) -> Rule:
        """Returns the rule with its state. Call it for the rules in running order."""
        state: list[StateSpec] = [self._unused.pop(name) for name in self._histories_in(rule) if name in self._unused]
        if (node := rule.origin.child("unique")) and (unique := self._unique(rule, node, scope)):
            assert isinstance(rule, SimpleRule)
            test, earlier = (_answer(name, scope) for name in unique.answer_names)
            message = (*rule.message, " (", earlier, ")") if rule.message else (earlier,)
            return replace(rule, test=test, message=message, state=(*state, unique))
        return replace(rule, state=tuple(state)) if state else rule

    def _histories_in(self, rule: Rule) -> list[str]:
        return [name for function in HISTORY_FUNCTIONS for name in histories_in(rule, function)] if self._unused else []

    def _history(self, name: str, node: Node) -> History:
        model = self._context.check(HistoryModel, node)
        if model is None:
            return History(name=name, key=(), time=None, within=timedelta.max, keep={})
        if isinstance(model.keep, dict):
            keep = {name: self._clause("keep", each) for name, each in mapping_at(node, "keep").items()}
        else:
            # The model has no names if `keep` is invalid, which has been reported.
            fields = zip(model.keep, _listed(node.child("keep")), strict=False)
            keep = {name: self._kept_field(name, each) for name, each in fields}
        kept = {name: clause for name, clause in keep.items() if clause}
        return History(name=name, key=self._key("per", node), keep=kept, **self._timing(node, model))

    def _kept_field(self, name: str, node: Node) -> Clause | None:
        if name in MESSAGE_NAMES:  # read as a field, it would silently be null in every entry
            problem = f"a list under keep has only top-level fields; write `keep: {{{name[1:]}: {name}}}`"
            self._context.report(node, f"{problem}, with _root.{name} for a field of that name")
        return self._clause("keep", node, f"_root[{to_json(name)}]")

    def _unique(self, rule: Rule, node: Node, scope: Scope) -> Unique | None:
        if problem := _misuse(rule, node):
            self._context.report(node.key or node, problem)
            return None
        model = UniqueModel() if node.value is True else self._context.check(UniqueModel, node)
        if model is None:
            return None
        own_scope = replace(scope, histories={})
        if model.of is not None:
            key = self._key("of", node, own_scope)
        elif rule.field:
            key = (Clause("of", parse("_value", own_scope), node),)
        else:
            self._context.report(node.key or node, "say what is unique: add `field`, or `unique: {of: ...}`")
            return None
        owner = self._key("owner", node, own_scope) if model.owner is not None else ()
        return Unique(name=rule.name, key=key, owner=owner, **self._timing(node, model))

    def _key(self, key: str, node: Node, scope: Scope | None = None) -> tuple[Clause, ...]:
        if not (parts := _listed(node[key])):
            self._context.report(node[key], f"{key} needs at least one expression")
        return tuple(clause for part in parts if (clause := self._clause(key, part, scope=scope)))

    def _timing(self, node: Node, model: HistoryModel | UniqueModel) -> dict[str, Any]:
        time = self._clause("time", node["time"]) if model.time is not None else None
        return {"time": time, "within": timedelta(seconds=model.within) if model.within else None}

    def _clause(self, key: str, node: Node, text: str | None = None, scope: Scope | None = None) -> Clause | None:
        expression = self._context.attempt(node, lambda: parse(text or str(node.value), scope or self._scope))
        return Clause(key, expression, node) if expression else None


def histories_in(rule: Rule, function: str) -> list[str]:
    """The histories that the rule reads with this function."""
    nodes = (node for each in (*rule.expressions, *rule.keys) for node in ast.walk(each.tree))
    return [name for node in nodes if isinstance(node, ast.Call) and (name := history_of(node, function))]


def report_histories_begun_in_shadow(stages: Sequence[Stage], context: LoadContext) -> None:
    """A history takes its values at the first stage that uses it, and a shadow rule must not change what they are."""
    for number, stage in enumerate(stages):
        begun = [(rule, spec) for rule in walk(stage.rules) if rule.is_shadow for spec in rule.state]
        for rule, spec in begun:
            if isinstance(spec, History) and _differs_when_read_live(spec, stages[number:]):
                problem = f"this shadow rule would change what later stages find in the history {spec.name}"
                context.report(rule.origin, f"{problem}; move it to one of them, or give it a history of its own")


def _differs_when_read_live(history: History, stages: Sequence[Stage]) -> bool:
    """Whether the stages before its first enforced reader can stop a record, or write what it remembers."""
    first = next((number for number, stage in enumerate(stages) if _is_read_live(history, stage)), 0)
    reads = [read.location.path for clause in history.clauses for read in clause.expression.reads()]
    writes = [write.path for stage in stages[:first] for rule in walk(stage.rules) for write in rule.writes]
    return any(stage.stop_on for stage in stages[:first]) or any(
        is_open(write) or overlap(read[:1], write[:1]) for read in reads for write in writes
    )


def _is_read_live(history: History, stage: Stage) -> bool:
    live = [rule for rule in walk(stage.rules) if not rule.is_shadow]
    return any(history.name in histories_in(rule, function) for rule in live for function in HISTORY_FUNCTIONS)


def _misuse(rule: Rule, node: Node) -> str | None:
    if not isinstance(rule, SimpleRule):
        return "unique does not go with a group, a table or conforms; put it on a rule of its own"
    if "test" in rule.origin.value:
        return "unique takes the place of test; keep one, or move the test to `when`"
    if rule.element:
        return "unique is not allowed under `each`; within one record, compare len() of the list and of its distinct()"
    if node.value is not True and not isinstance(node.value, dict):
        return "write `unique: true`, or its options, as in `unique: {of: [device, seq]}`"
    return None


def _listed(node: Node | None) -> list[Node]:
    return [] if node is None else node.value if isinstance(node.value, list) else [node]


def _type_of(history: History) -> HistoryType:
    kept = {name: tuple(read.location for read in each.expression.reads()) for name, each in history.keep.items()}
    copied = (name for name, each in history.keep.items() if locate(each.expression.tree, each.expression.scope))
    return HistoryType(history.within is not None, kept, frozenset(copied))


def _answer(name: str, scope: Scope) -> Expression:
    """An expression that reads what the state store answered."""
    tree = ast.copy_location(ast.Subscript(ast.Name(STATE), constant(name)), constant(None))
    text = name.partition(" ")[0]
    return Expression(text, tree, scope, text)
