"""A rule's expressions, each with the key and the place where its author wrote it."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from rulestream.config.diagnostics import Fault
from rulestream.config.yaml_nodes import Node
from rulestream.expr.analysis import Analysis
from rulestream.expr.syntax import Expression
from rulestream.rules.reading import entries
from rulestream.rules.tree import Check, Group, Rule, Table, TableRow, Write


@dataclass(frozen=True)
class Part:
    key: str
    """`when`, `test`, `set`, `fix`, `message`, or a table's `if` or `then`."""
    expression: Expression
    origin: Node
    write: Write | None = None
    row: TableRow | None = None

    @property
    def is_condition(self) -> bool:
        return self.key in ("when", "test", "if")

    def fault(self, message: str, at: ast.expr | None = None) -> Fault:
        start = self.origin.value.find(self.expression.text) if isinstance(self.origin.value, str) else -1
        if at is None or start < 0:
            return self.origin.fault(message)
        return self.origin.fault(message, start + getattr(at, "col_offset", 0))


def parts_of(rule: Rule) -> Iterator[Part]:
    """Its own, without its members', and what it reads before what it writes."""
    origin = rule.origin
    if rule.when:
        yield Part("when", rule.when, origin["when"])
    if isinstance(rule, Check) and rule.test:
        yield Part("test", rule.test, origin["test"])
    yield from (Part("message", part, origin["message"]) for part in rule.message or () if isinstance(part, Expression))
    if isinstance(rule, Check) and rule.set:
        yield Part("set", rule.set.value, origin["set"], rule.set)
    if isinstance(rule, Check | Group) and rule.fix:
        yield Part("fix", rule.fix.value, origin["fix"], rule.fix)
    if isinstance(rule, Table):
        for row in rule.rows:
            for condition in row.conditions:
                cell = entries(row.origin, "if").get(condition.key.text)
                yield Part("if", condition.test, (cell and cell.key) or row.origin, row=row)
        for row in rule.rows:
            yield from (
                Part("then", write.value, row.origin.child("then") or row.origin, write, row) for write in row.then
            )


def nodes_of(node: ast.expr, analysis: Analysis) -> Iterator[tuple[ast.expr, Analysis]]:
    """The node and all beneath it, each with the analysis that knows its loop variables."""
    yield node, analysis
    if isinstance(node, ast.ListComp):
        for loop in node.generators:
            yield from nodes_of(loop.iter, analysis)
            analysis = analysis.inside(loop)
            for test in loop.ifs:
                yield from nodes_of(test, analysis)
        yield from nodes_of(node.elt, analysis)
        return
    for child in node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
        if isinstance(child, ast.expr):
            yield from nodes_of(child, analysis)
