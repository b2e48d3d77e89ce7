"""A parsed expression, what is known about it statically, and how to evaluate it outside a rule set."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from rulestream.expr.checker import FieldTypes, Read, Typing, check, find_reads
from rulestream.expr.context import NO_CONTEXT, Context
from rulestream.expr.costs import Costs
from rulestream.expr.limits import INTERPRETED_STEPS, WorkLimitError, evaluation_error, limited_to
from rulestream.expr.operators import truth
from rulestream.expr.syntax import Scope
from rulestream.expr.values import EvaluationError, Kind, Row, UnavailableError, Value


@dataclass(frozen=True, eq=False)
class Expression:
    """Made by `parser.parse`."""

    text: str
    tree: ast.expr
    scope: Scope
    canonical: str
    """The text with its spacing and quoting normalized."""

    def evaluate(self, row: Row, context: Context = NO_CONTEXT) -> Value:
        """Evaluates the expression on its own, under its own work limit. Raises only EvaluationError."""
        # Imported here, because a pipeline that runs only compiled rules need not load simpleeval.
        from rulestream.expr.evaluator import Evaluator, record_names

        try:
            with limited_to(INTERPRETED_STEPS):
                return Evaluator().evaluate(self, record_names(row, context, {}))
        except WorkLimitError:
            raise EvaluationError(f"it takes over {INTERPRETED_STEPS:,} steps; simplify it") from None
        except UnavailableError:
            raise EvaluationError("it reads a value that the source did not send") from None
        except Exception as error:
            raise evaluation_error(error) from None

    def holds(self, row: Row, context: Context = NO_CONTEXT) -> bool:
        """Evaluates it as a condition, where null counts as false. Raises only EvaluationError."""
        return bool(truth(self.evaluate(row, context)))

    @cached_property
    def typing(self) -> Typing:
        """The types that hold for any record, even one that breaks its schema. Generated code relies only on these."""
        return check(self.text, self.tree, self.scope, None)

    def check(self, fields: FieldTypes, *, is_condition: bool = False) -> Typing:
        """The types and the type errors, given the types of the fields."""
        return check(self.text, self.tree, self.scope, fields, is_condition=is_condition)

    def reads(self, node: ast.expr | None = None, expected: Kind | None = None) -> list[Read]:
        """The fields that the expression, or one node of it, reads."""
        if isinstance(self.tree, ast.Constant):
            return []  # spares the many constants of a long table a `typing` each
        return list(find_reads(node or self.tree, self.typing, expected))

    def lookup_columns(self) -> Iterator[tuple[str, str, ast.expr]]:
        """The name of each lookup whose row it takes a column of, with the column and the place."""
        loops = [node for node in ast.walk(self.tree) if isinstance(node, ast.comprehension)]
        lists = {each.target.id: each.iter for each in loops if isinstance(each.target, ast.Name)}
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Subscript):
                match lists.get(node.value.id) if isinstance(node.value, ast.Name) else node.value, node.slice:
                    case ast.Call(ast.Name("lookup"), [_, _, ast.Constant(str(name)), _]), ast.Constant(str(column)):
                        yield name, column, node

    @property
    def names(self) -> set[str]:
        return {node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name)}

    @cached_property
    def costs(self) -> Costs:
        return Costs(self.tree, self.scope)

    def text_of(self, node: ast.expr) -> str:
        return self.text[node.col_offset : node.end_col_offset]
