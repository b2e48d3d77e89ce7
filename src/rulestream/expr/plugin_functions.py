"""Makes a user's Python function a function of the language.

Built-in functions are trusted with the record's own objects and to return what they declare. A plug-in gets copies,
in the types that it asks for, and what it returns is checked.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from rulestream.expr.functions import FUNCTIONS
from rulestream.expr.limits import reserve, size_of, spend, spend_on
from rulestream.expr.numbers import detached, plain, whole
from rulestream.expr.signatures import OMITTED, Function, FunctionParameter
from rulestream.expr.values import KINDS, EvaluationError, Kind, Value, from_python, kind_of, require_readable
from rulestream.plugins import Plugin, describe_raised, find_plugin, misdefined, plugin_in_file, signature_of

_CALL_STEPS = 100
_KINDS = KINDS | {float: Kind.NUMBER}
_AS_NUMBER: dict[type, Callable[[Any], Any]] = {Decimal: Decimal, float: float, int: whole}
"""Of the types that an annotation allows, the first here is used."""


def find_function(name: str) -> Function | None:
    """A built-in function, or else a plug-in. Raises SetupError."""
    if name not in FUNCTIONS:
        plugin = find_plugin("function", name)
        return plugin and _adapted(name, plugin)
    if plugin := plugin_in_file("function", name):
        raise misdefined(plugin, "has the name of a built-in function; rename it")
    return FUNCTIONS[name]


@dataclass(frozen=True)
class _Annotation:
    types: tuple[type, ...] = ()
    """Empty for any value."""
    members: "_Annotation | None" = None
    """Of a list, or of an object's values."""

    @classmethod
    def parse(cls, annotation: Any) -> "_Annotation":
        """Raises TypeError for a type that no value has."""
        choices = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
        if any(choice in (Any, object, inspect.Parameter.empty) for choice in choices):
            return cls()
        types = tuple(get_origin(choice) or choice for choice in choices)
        if not _KINDS.keys() >= set(types):
            raise TypeError(inspect.formatannotation(annotation))
        inner = [cls.parse(get_args(choice)[-1]) for choice in choices if get_args(choice)]
        return cls(types, inner[0] if len(inner) == 1 else None)

    @property
    def kinds(self) -> list[Kind]:
        return [*dict.fromkeys(_KINDS[type_] for type_ in self.types if type_ is not NoneType)]

    @property
    def only_kind(self) -> Kind | None:
        return self.kinds[0] if len(self.kinds) == 1 else None

    def to_python(self, value: Value, name: str) -> Any:
        kind = kind_of(value)
        value = plain(value) if kind is Kind.NUMBER else value  # whichever engine worked it out
        if self.types and kind not in map(_KINDS.get, self.types):
            raise EvaluationError(f"{name}() needs members of the kind {' or '.join(self.kinds)}, not {{}}", value)
        if kind is Kind.NUMBER and self.types and type(value) not in self.types:
            return next(convert(value) for type_, convert in _AS_NUMBER.items() if type_ in self.types)
        if self.members and kind is Kind.LIST:
            return [self.members.to_python(member, name) for member in value]
        if self.members and kind is Kind.OBJECT:
            return {key: self.members.to_python(member, name) for key, member in value.items()}
        return detached(value)


@cache
def _adapted(name: str, plugin: Plugin) -> Function:
    signature = signature_of(plugin)
    declared = list(signature.parameters.values())
    for each in declared:
        if each.name.startswith("_") or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            raise misdefined(plugin, f"has the parameter {each}; give each a plain name, without * or a leading _")
    annotations = {each.name: _annotation(plugin, each.annotation) for each in declared}
    returns = _annotation(plugin, signature.return_annotation)

    def body(*arguments: Value) -> Value:
        spend(_CALL_STEPS)
        bound = signature.bind_partial()
        for (parameter, annotation), argument in zip(annotations.items(), arguments, strict=False):
            if argument is not OMITTED:
                spend_on(argument)
                bound.arguments[parameter] = annotation.to_python(argument, name)
        bound.apply_defaults()
        try:
            result = plugin(*bound.args, **bound.kwargs)
        except (Exception, SystemExit) as error:
            raised = f"{name}() raised {describe_raised(plugin, error)}"
            raise (
                EvaluationError(f"{raised}, with {{}}", str(error)) if str(error) else EvaluationError(raised)
            ) from None
        return _checked(result, returns, name)

    return Function(
        name=name,
        body=body,
        parameters=tuple(_parameter(each, annotations[each.name]) for each in declared),
        returns=returns.only_kind,
        may_return_null=True,
        takes_null=False,
        inline=None,
        examples=(),
        is_plugin=True,
    )


def _annotation(plugin: Plugin, annotation: Any) -> _Annotation:
    try:
        return _Annotation.parse(annotation)
    except TypeError as error:
        allowed = "str, bool, int, float, Decimal, bytes, date, time, datetime, timedelta, list, dict or Any"
        raise misdefined(plugin, f"has the annotation {error}; write {allowed}") from None


def _parameter(declared: inspect.Parameter, annotation: _Annotation) -> FunctionParameter:
    return FunctionParameter(
        name=declared.name,
        types=tuple(type_ for kind in annotation.kinds for type_ in KINDS if KINDS[type_] is kind),
        member_kind=annotation.members.only_kind if annotation.members and annotation.only_kind is Kind.LIST else None,
        from_text=None,
        is_optional=declared.default is not declared.empty,
        is_repeated=False,
        default=OMITTED,
    )


def _checked(result: object, returns: _Annotation, name: str) -> Value:
    """Compiled code relies on the declared kind."""
    try:
        value = from_python(result, strict=True)
    except TypeError as error:
        raise EvaluationError(f"{name}() returned what rules cannot use: {error}") from None
    require_readable(value)
    if value is not None and returns.kinds and kind_of(value) not in returns.kinds:
        raise EvaluationError(f"{name}() returned {{}}, but declares the kind {' or '.join(returns.kinds)}", value)
    reserve(size_of(value))
    return value
