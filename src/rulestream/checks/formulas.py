"""Expressions in a checks file: the rules' language, over a result's row or an event's message."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime

from rulestream.checks.failure import CheckError
from rulestream.config.diagnostics import Diagnostic
from rulestream.config.yaml_nodes import Node
from rulestream.errors import describe_unexpected
from rulestream.expr.checker import reads
from rulestream.expr.context import Change
from rulestream.expr.evaluator import Evaluator
from rulestream.expr.operators import truth
from rulestream.expr.parser import parse
from rulestream.expr.syntax import CHANGE, INDEXES, NOW, SPECIAL_NAMES, Expression
from rulestream.expr.values import EvaluationError, Row, UnavailableError, Value
from rulestream.formatting import did_you_mean

_UNKNOWN_HERE = {**dict.fromkeys(SPECIAL_NAMES), CHANGE: Change(None, None, None), INDEXES: ()}


@dataclass(frozen=True)
class Formula:
    expression: Expression
    node: Node

    @classmethod
    def at(cls, node: Node) -> "Formula":
        """Raises ExpressionError."""
        return cls(parse(str(node.value)), node)

    def value(self, row: Row, now: datetime, **special: Value) -> Value:
        try:
            names = {**_UNKNOWN_HERE, "_item": row, "_root": row, NOW: now, **special}
            return Evaluator().evaluate(self.expression, names)
        except EvaluationError as error:
            raise self.refusal(error) from None
        except UnavailableError:
            raise self.refusal("it reads a value that the source did not send") from None
        except Exception as error:
            raise self.refusal(describe_unexpected(error)) from None

    def holds(self, row: Row, now: datetime, **special: Value) -> bool:
        try:
            return bool(truth(self.value(row, now, **special)))
        except EvaluationError as error:
            raise self.refusal(error) from None

    def unknown_names(self, known: Collection[str]) -> Iterator[Diagnostic]:
        """A misspelt name would be null, and switch its bound off unseen."""
        for read in reads(self.expression):
            if read.location.path and (name := str(read.location.path[0])) not in known:
                mend = did_you_mean(name, known) or f"; there is {', '.join(known) or 'nothing to read here'}"
                yield self.node.diagnostic(f"there is no {name}{mend}", read.node.col_offset)

    def refusal(self, reason: object) -> CheckError:
        return CheckError(f"{self.node.source.file}:{self.node.line}: in `{self.expression.text}`: {reason}")
