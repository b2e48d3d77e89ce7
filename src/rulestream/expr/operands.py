"""What the emitter knows of a value in generated code, and the guards that let it skip the general path."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from rulestream.expr.source import SourceWriter
from rulestream.expr.values import KINDS, Kind


@dataclass(frozen=True)
class Operand:
    code: str
    """A variable or a constant, so it can be repeated at no cost."""
    kind: Kind | None = None
    """Its kind whenever it is not null, if that is certain."""
    nullable: bool = True
    is_constant: bool = False
    value: Any = None

    @property
    def is_boolean_or_null(self) -> bool:
        return self.kind in (Kind.BOOLEAN, Kind.NULL)


def constant_operand(source: SourceWriter, value: Any) -> Operand:
    return Operand(source.constant(value), KINDS.get(type(value)), value is None, is_constant=True, value=value)


def guard(source: SourceWriter, kind: Kind, *operands: Operand) -> list[str] | None:
    """The conditions under which all operands have this kind; None if one never does."""
    conditions = []
    for operand in operands:
        if operand.kind is None:
            types: Sequence[type] = [type_ for type_, its_kind in KINDS.items() if its_kind is kind]
            if kind is Kind.NUMBER and any(type(other.value) is Decimal for other in operands):
                types = (Decimal, int)
            tests = [f"type({operand.code}) is {source.refer(type_)}" for type_ in types]
            conditions.append(tests[0] if len(tests) == 1 else f"({' or '.join(tests)})")
        elif operand.kind is not kind:
            return None
        elif operand.nullable:
            conditions.append(f"{operand.code} is not None")
    return conditions


def guarded(fast: str, conditions: list[str] | None, general: str) -> str:
    if conditions is None:
        return general
    return f"{fast} if {' and '.join(conditions)} else {general}" if conditions else fast
