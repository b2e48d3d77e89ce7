"""The cost model: finds where an expression's work has to be counted, so that ordinary ones count almost nothing.

An operation takes time in proportion to its operands. A loop that reads only its own element therefore goes over the
record once, and a fixed number of steps per iteration is enough. Only a value that a loop reads again in
every iteration can multiply the work, and such a read is charged by the value's size.
"""

import ast
from typing import TypeAlias

from rulestream.expr.functions import function_of
from rulestream.expr.limits import steps_for
from rulestream.expr.syntax import HIDDEN_NAMES, Scope, name_of, operands_of, value_of

_Fresh: TypeAlias = frozenset[str] | None
"""The names whose values no other iteration of any loop sees; None outside all loops."""

_SMALL_NAMES = ("_index", *HIDDEN_NAMES)
_STEPS: dict[type[ast.AST], int] = {ast.Subscript: 1, ast.Compare: 1, ast.UnaryOp: 1, ast.BinOp: 5, ast.List: 10}
_CALL_STEPS = 25


class Costs:
    def __init__(self, tree: ast.expr, scope: Scope) -> None:
        self.repeated_reads: set[ast.expr] = set()
        self.iteration_steps: dict[ast.comprehension, int] = {}
        self.outermost: set[ast.comprehension] = set()
        self.measured: set[ast.ListComp] = set()
        """The comprehensions whose members' sizes have to be added up. For the others, counting members is enough."""
        fresh = frozenset(() if scope.is_revisited else ("_item",)) if scope.element else None
        self._visit(tree, fresh)

    def _visit(self, node: ast.expr, fresh: _Fresh, *, is_whole: bool = True) -> None:
        """`is_whole` is false where only a member or the length of the node's value is used."""
        if is_whole and fresh is not None and _is_read(node) and _root(node) not in (*fresh, *_SMALL_NAMES):
            self.repeated_reads.add(node)
        parts: list[tuple[ast.expr, bool]]
        match node:
            case ast.ListComp():
                return self._comprehension(node, fresh)
            case ast.Subscript(container, key):
                parts = [(container, False), (key, True)]
            case ast.IfExp(test, body, orelse):
                parts = [(test, True), (body, is_whole), (orelse, is_whole)]
            case ast.Compare(left, [ast.Is() | ast.IsNot()], [right]):
                parts = [(left, False), (right, False)]
            case ast.Call(ast.Name(name), arguments):
                parts = [(argument, is_whole if name == "coalesce" else name != "len") for argument in arguments]
            case _:
                parts = [(operand, True) for operand in operands_of(node)]
        for part, whole in parts:
            self._visit(part, fresh, is_whole=whole)
        return None

    def _comprehension(self, node: ast.ListComp, fresh: _Fresh) -> None:
        for loop, following in zip(node.generators, [*node.generators[1:], None], strict=True):
            self._visit(loop.iter, fresh, is_whole=False)
            if fresh is None:
                self.outermost.add(loop)
            fresh = frozenset([name_of(loop.target)] if fresh is None or _root(loop.iter) in fresh else [])
            for test in loop.ifs:
                self._visit(test, fresh)
            body = [*loop.ifs, following.iter if following else node.elt]
            self.iteration_steps[loop] = (10 if following else 2) + sum(map(steps_of, body))
        self._visit(node.elt, fresh)
        if not (_is_small(node.elt) or _root(node.elt) in (fresh or ())):
            self.measured.add(node)


def steps_of(node: ast.expr) -> int:
    """What one evaluation costs on small values, with one iteration of each loop."""
    match node:
        case ast.Constant():
            return steps_for(value_of(node))
        case ast.List(members) if all(isinstance(member, ast.Constant) for member in members):
            return 0
        case ast.Call(_, arguments):
            return (1 if function_of(node).inline else _CALL_STEPS) + sum(map(steps_of, arguments))
    return _STEPS.get(type(node), 0) + sum(map(steps_of, operands_of(node)))


def _is_read(node: ast.expr) -> bool:
    return isinstance(node, ast.Name | ast.Subscript) or (isinstance(node, ast.Call) and name_of(node.func) == "lookup")


def _root(node: ast.expr) -> str | None:
    while isinstance(node, ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _is_small(node: ast.expr) -> bool:
    """Whether it returns a truth value, a time, or a number that arithmetic has rounded."""
    if isinstance(node, ast.BinOp):
        return not isinstance(node.op, ast.Add)
    return isinstance(node, ast.Compare | ast.BoolOp | ast.UnaryOp)
