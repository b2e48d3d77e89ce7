"""The values that the parts of an expression had, with the sensitive ones masked."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from rulestream.expr.analysis import Analysis
from rulestream.expr.interpreter import Interpreter
from rulestream.expr.paths import spell_field, value_at, with_indexes
from rulestream.expr.syntax import CLEAR, Expression, name_of
from rulestream.expr.values import MASK, UNAVAILABLE, UnavailableError, Value
from rulestream.rules.parts import nodes_of
from rulestream.rules.sensitivity import Sensitivity
from rulestream.tools.places import shown, shown_at

_MOST_VALUES = 10


@dataclass
class Term:
    """A part of an expression. Within a comprehension it has a value for each element."""

    text: str
    values: list[str] = field(default_factory=list)
    more: int = 0


class TracingInterpreter(Interpreter):
    def __init__(self) -> None:
        super().__init__()
        self.values: dict[ast.expr, list[Value]] = {}
        """What each node gave since this was last cleared, inner nodes first."""

    def _eval(self, node: ast.expr) -> Value:
        try:
            value = super()._eval(node)
        except UnavailableError:
            if not any(values[-1] is UNAVAILABLE for values in self.values.values()):
                self.values.setdefault(node, []).append(UNAVAILABLE)
            raise
        self.values.setdefault(node, []).append(value)
        return value


def spelt(value: Value) -> str:
    return shown(None if value is CLEAR else value)


def terms_of(expression: Expression, values: dict[ast.expr, list[Value]], sensitivity: Sensitivity) -> list[Term]:
    """Without the whole, constants, and the objects on the way to a field."""
    nodes = dict(nodes_of(expression.tree, Analysis(expression.scope)))
    on_the_way = {node.value for node in nodes if isinstance(node, ast.Subscript) and nodes[node].locate(node)}
    hidden = _sensitive_nodes(nodes, sensitivity)
    terms: dict[str, Term] = {}
    for node, found in values.items():
        is_whole = node is expression.tree and (not nodes[node].locate(node) or found[-1] is not UNAVAILABLE)
        terms |= {term.text: term for term in _both_rows(node, values, sensitivity)}
        if is_whole or _is_constant(node) or (node in on_the_way and found[-1] is not UNAVAILABLE):
            continue
        if text := " ".join(expression.text_of(node).split()):
            spellings = [MASK if node in hidden and value is not UNAVAILABLE else spelt(value) for value in found]
            terms.setdefault(text, Term(text, spellings[:_MOST_VALUES], max(0, len(found) - _MOST_VALUES)))
    return list(terms.values())


def _both_rows(node: ast.expr, values: dict[ast.expr, list[Value]], sensitivity: Sensitivity) -> Iterator[Term]:
    """What `changed` compared."""
    if isinstance(node, ast.Call) and name_of(node.func) == "changed":
        change, indexes, path = (values[argument][-1] for argument in node.args)
        place = with_indexes(path, indexes)
        for root, row in ((("_before",), change.before), ((), change.after)) if change.op == "update" else ():
            value = row if row is UNAVAILABLE else value_at(row, place)
            yield Term(
                spell_field((*root, *place)) + ("" if root else " as it came"), [shown_at(place, value, sensitivity)]
            )


def _is_constant(node: ast.expr) -> bool:
    if isinstance(node, ast.List):
        return all(map(_is_constant, node.elts))
    return isinstance(node, ast.Constant) or not hasattr(node, "col_offset")


def _sensitive_nodes(nodes: dict[ast.expr, Analysis], sensitivity: Sensitivity) -> set[ast.expr]:
    hidden = {
        node
        for node, analysis in nodes.items()
        if any(sensitivity.covers(read.location.path) for read in analysis.reads(node) if read.is_whole)
    }
    # A loop over what was worked out from a sensitive value hands its pieces to a variable.
    for outer in [node for node in hidden if isinstance(node, ast.ListComp)]:
        if any(loop.iter in hidden and not nodes[loop.iter].locate(loop.iter) for loop in outer.generators):
            hidden.update(node for node in ast.walk(outer) if isinstance(node, ast.expr))
    return hidden
