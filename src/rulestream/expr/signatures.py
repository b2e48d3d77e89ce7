"""How a Python function becomes a function of the language: its annotations are its signature."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from rulestream.expr.values import KINDS, EvaluationError, Kind, Value

_ARTICLES = {Kind.TEXT: "", Kind.OBJECT: "an "}


class Omitted(Enum):
    OMITTED = "omitted"


OMITTED = Omitted.OMITTED
"""Holds the place of an optional argument that a call leaves out, as `date(t, zone='UTC')` does `format`."""


@dataclass(frozen=True)
class FromText:
    """Annotates a parameter that the author passes as text and the body receives prepared, such as a pattern."""

    prepare: Callable[[str], Any]
    is_pattern: bool = False
    must_be_constant: bool = False


@dataclass(frozen=True)
class FunctionParameter:
    name: str
    types: tuple[type, ...]
    """Empty if it takes any value."""
    member_kind: Kind | None
    """For a parameter such as `list[Number]`. Only the checker reads it; the body has to check the members itself."""
    from_text: FromText | None
    is_optional: bool
    is_repeated: bool
    default: Any
    """What the body gets for OMITTED."""

    @property
    def kinds(self) -> list[Kind]:
        return list({KINDS[type_]: None for type_ in self.types})


@dataclass(frozen=True)
class Function:
    name: str
    body: Callable[..., Value]
    parameters: tuple[FunctionParameter, ...]
    """A parameter whose name starts with `_` is hidden: the parser passes it, not the author."""
    returns: Kind | None
    may_return_null: bool
    takes_null: bool
    """Otherwise a null argument makes the result null, and the body is not called."""
    inline: str | None
    """Python source that compiled code uses in place of a call to the body; `{0}` is the first argument."""
    examples: tuple[str, ...]
    """Expressions that are true."""
    needs: str | None = None
    """Replaces the list of kinds in the error for a wrong argument, whose text is part of released outputs."""
    is_plugin: bool = False
    """Such a function may do anything, so it is never called ahead of time."""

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
        if argument is OMITTED:
            return parameter.default
        if parameter.types and type(argument) not in parameter.types:
            hint = (
                "; convert it with date() or timestamp()" if type(argument) is str and date in parameter.types else ""
            )
            needed = self.needs or " or ".join(_ARTICLES.get(kind, "a ") + kind for kind in parameter.kinds)
            raise EvaluationError(f"{self.name}() needs {needed}, not {{}}{hint}", argument)
        return parameter.from_text.prepare(argument) if parameter.from_text else argument


@dataclass(frozen=True)
class Section:
    """A heading of the function reference, and the functions under it."""

    title: str
    functions: dict[str, Function] = field(default_factory=dict)

    def function(
        self, *examples: str, takes_null: bool = False, inline: str | None = None, needs: str | None = None
    ) -> Callable[[Callable[..., Value]], Function]:
        """A decorator that defines a function in this section. `Function` describes the arguments."""

        def define(body: Callable[..., Value]) -> Function:
            name, signature = body.__name__.rstrip("_"), inspect.signature(body)
            returned = _types(signature.return_annotation)
            self.functions[name] = Function(
                name=name,
                body=body,
                parameters=tuple(map(_parameter, signature.parameters.values())),
                returns=_only_kind(returned),
                may_return_null=not returned or NoneType in returned,
                takes_null=takes_null,
                inline=inline,
                examples=examples,
                needs=needs,
            )
            return self.functions[name]

        return define


def _parameter(declared: inspect.Parameter) -> FunctionParameter:
    origin, arguments = get_origin(declared.annotation), get_args(declared.annotation)
    from_text = arguments[1] if origin is Annotated else None
    is_repeated = declared.kind is declared.VAR_POSITIONAL
    return FunctionParameter(
        name=declared.name,
        types=(str,) if from_text else tuple(type_ for type_ in _types(declared.annotation) if type_ is not NoneType),
        member_kind=_only_kind(_types(arguments[0])) if origin is list else None,
        from_text=from_text,
        is_optional=is_repeated or declared.default is not declared.empty,
        is_repeated=is_repeated,
        default=declared.default,
    )


def _only_kind(types: tuple[type, ...]) -> Kind | None:
    kinds = {KINDS[type_] for type_ in types if type_ is not NoneType}
    return kinds.pop() if len(kinds) == 1 else None


def _types(annotation: Any) -> tuple[type, ...]:
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    types = tuple(get_origin(member) or member for member in members)
    return types if all(type_ in KINDS for type_ in types) else ()
