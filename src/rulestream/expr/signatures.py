"""A function's signature, description, examples and body stand together; its annotations say what it takes."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from rulestream.expr.values import KINDS, EvaluationError, Kind, Value


@dataclass(frozen=True)
class FromText:
    """Annotates a parameter that is written as text and that the body gets prepared, such as a pattern."""

    prepare: Callable[[str], Any]
    is_pattern: bool = False
    must_be_constant: bool = False


@dataclass(frozen=True)
class FunctionParameter:
    name: str
    types: tuple[type, ...]
    """Empty if it takes any value."""
    from_text: FromText | None
    is_optional: bool
    is_repeated: bool

    @property
    def kinds(self) -> list[Kind]:
        return list({KINDS[type_]: None for type_ in self.types})


@dataclass(frozen=True)
class Function:
    name: str
    body: Callable[..., Value]
    parameters: tuple[FunctionParameter, ...]
    """One whose name starts with `_` is passed by the parser, not by the author."""
    returns: Kind | None
    may_return_null: bool
    takes_null: bool
    """Otherwise a null argument makes the result null, and the body is not called."""
    inline: str | None
    """Python that does the body's work, for compiled code; `{0}` is the first argument."""
    examples: tuple[str, ...]
    """Expressions that are true."""

    def __call__(self, *arguments: Value) -> Value:
        if not self.takes_null and any(argument is None for argument in arguments):
            return None
        return self.body(*(self._accepted(position, argument) for position, argument in enumerate(arguments)))

    def parameter(self, position: int) -> FunctionParameter:
        return self.parameters[min(position, len(self.parameters) - 1)]

    @property
    def signature(self) -> str:
        text = ""
        for parameter in self.parameters:
            if not parameter.name.startswith("_"):
                name = (", " if text else "") + ("..." if parameter.is_repeated else parameter.name)
                text += f"[{name}]" if parameter.is_optional and not parameter.is_repeated else name
        return f"{self.name}({text})"

    @property
    def description(self) -> str:
        return " ".join(str(self.body.__doc__).split())

    def _accepted(self, position: int, argument: Value) -> Any:
        parameter = self.parameter(position)
        if parameter.types and type(argument) not in parameter.types:
            mend = (
                "; convert it with date() or timestamp()" if type(argument) is str and date in parameter.types else ""
            )
            needed = " or ".join(kind if kind is Kind.TEXT else f"a {kind}" for kind in parameter.kinds)
            raise EvaluationError(f"{self.name}() needs {needed}, not {{}}{mend}", argument)
        return parameter.from_text.prepare(argument) if parameter.from_text else argument


def function(
    *examples: str, takes_null: bool = False, inline: str | None = None
) -> Callable[[Callable[..., Value]], Function]:
    def define(body: Callable[..., Value]) -> Function:
        signature = inspect.signature(body)
        returned = _types(signature.return_annotation)
        kinds = {KINDS[type_] for type_ in returned if type_ is not NoneType}
        return Function(
            name=body.__name__.rstrip("_"),
            body=body,
            parameters=tuple(map(_parameter, signature.parameters.values())),
            returns=kinds.pop() if len(kinds) == 1 else None,
            may_return_null=not returned or NoneType in returned,
            takes_null=takes_null,
            inline=inline,
            examples=examples,
        )

    return define


def _parameter(declared: inspect.Parameter) -> FunctionParameter:
    from_text = get_args(declared.annotation)[1] if get_origin(declared.annotation) is Annotated else None
    types = (str,) if from_text else tuple(type_ for type_ in _types(declared.annotation) if type_ is not NoneType)
    is_repeated = declared.kind is declared.VAR_POSITIONAL
    return FunctionParameter(
        declared.name, types, from_text, is_repeated or declared.default is not declared.empty, is_repeated
    )


def _types(annotation: Any) -> tuple[type, ...]:
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    types = tuple(get_origin(member) or member for member in members)
    return types if all(type_ in KINDS for type_ in types) else ()
