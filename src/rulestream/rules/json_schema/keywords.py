"""The validator for each draft: jsonschema's own, with the keywords replaced that do not suit a stream.

Ours keep numbers exact, match patterns in linear time, count towards the work limit, and report a property at its own
path. An unavailable value satisfies every schema, and a keyword that would turn that into a violation stays silent.
"""

import re
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any, TypeAlias

from jsonschema import ValidationError, validators

from rulestream.expr.limits import spend, spend_on
from rulestream.expr.patterns import Pattern
from rulestream.expr.values import UNAVAILABLE, EvaluationError, Number, Value, holds_unreadable
from rulestream.rules.json_schema.formats import FORMATS

Errors: TypeAlias = Iterable[ValidationError]
Keyword: TypeAlias = Callable[[Any, Any, Value, dict[str, Any]], Errors | None]

NOTHING: dict[str, Any] = {"not": {}}
"""In place of the schema `false`, whose errors jsonschema gives no path."""

_KEYWORD_STEPS = 100
_MAX_DEPTH = 220  # Python's own limit on recursion may strike in Rust code, which cannot recover from it
_ESCAPE = re.compile(r"\\u([0-9A-Fa-f]{4})|\\.", re.DOTALL)


class _Progress(threading.local):
    depth = 0
    unavailable = 0
    """How often a keyword has met an unavailable value."""


progress = _Progress()


@cache
def validator_for(draft: Any) -> Any:
    """jsonschema picks a class by each subschema's `$schema`, so ours has a URI of its own."""
    own = {name: keyword for name, keyword in _OWN.items() if name in draft.VALIDATORS or name == "dependencies"}
    keywords = {name: _metered(keyword) for name, keyword in (draft.VALIDATORS | own).items()}
    for name in keywords.keys() & {"not", "contains", "unevaluatedItems", "unevaluatedProperties"}:
        keywords[name] = _only_if_certain(keywords[name])
    made = validators.extend(draft, keywords, type_checker=draft.TYPE_CHECKER.redefine("integer", _is_integer))
    uri = f"urn:rulestream:{draft.__name__.lower()}"
    made.META_SCHEMA = dict.fromkeys(("id", "$id"), uri)
    return validators.validates(uri)(made)


def dialect_of(draft: Any) -> str:
    return str(validator_for(draft).META_SCHEMA["$id"])


@lru_cache(maxsize=1024)
def pattern_of(source: str) -> Pattern:
    """Raises EvaluationError."""
    return Pattern(_ESCAPE.sub(lambda escape: rf"\x{{{escape[1]}}}" if escape[1] else escape[0], source))


def is_found(pattern: str, text: str) -> bool:
    return pattern_of(pattern).extract(text, 0) is not None


def _metered(keyword: Keyword) -> Keyword:
    def run(validator: Any, setting: Any, value: Value, schema: dict[str, Any]) -> Errors:
        if value is UNAVAILABLE:
            progress.unavailable += 1
            return ()
        if progress.depth >= _MAX_DEPTH:
            raise EvaluationError("the value is nested too deeply, or the schema's $ref goes round in a circle")
        progress.depth += 1
        try:
            errors = list(keyword(validator, setting, value, schema) or ())
        finally:
            progress.depth -= 1
        spend(_KEYWORD_STEPS * (1 + len(errors)) + (len(value) if type(value) in (dict, list) else 0))
        if errors:
            spend_on(value)  # jsonschema's own message holds all of it
        return errors

    return run


def _only_if_certain(keyword: Keyword) -> Keyword:
    def run(validator: Any, setting: Any, value: Value, schema: dict[str, Any]) -> Errors | None:
        before = progress.unavailable
        errors = keyword(validator, setting, value, schema)
        return errors if progress.unavailable == before else ()

    return run


def _error(*path: str, **more: Any) -> ValidationError:
    return ValidationError("", path=path, **more)


def _is_integer(_: object, value: Value) -> bool:
    return type(value) is int or (type(value) is Decimal and value == value.to_integral_value())


def _multiple_of(_: Any, divisor: Number, value: Value, __: Any) -> Errors:
    if type(value) in (int, Decimal) and value:
        (digits, exponent), (unit, unit_exponent) = _scaled(value), _scaled(divisor)
        shift = exponent - unit_exponent
        # No power of ten is computed that is much larger than the number's own digits.
        if shift >= 0:
            remainder = digits * pow(10, shift, unit) % unit
        else:
            remainder = digits % (unit * 10 ** min(-shift, digits.bit_length()))
        if remainder:
            yield _error()


def _scaled(number: Number) -> tuple[int, int]:
    _, digits, exponent = Decimal(number).as_tuple()
    spend(len(digits) ** 2 // 1000)
    return int(Decimal((0, digits, 0))), int(exponent)


def _comparable(value: Value) -> Hashable:
    """Equal for values that JSON Schema takes as equal: 1 and 1.0, but not 1 and true."""
    if type(value) is dict:
        return frozenset((name, _comparable(member)) for name, member in value.items())
    if type(value) is list:
        return list, *map(_comparable, value)
    if value is UNAVAILABLE:
        return object()
    return (bool, value) if type(value) is bool else value


def _enum(_: Any, choices: list[Value], value: Value, __: Any) -> Errors:
    spend(len(choices))
    spend_on(value)
    if holds_unreadable(value):
        progress.unavailable += 1
    elif value not in choices if type(value) is str else _comparable(value) not in map(_comparable, choices):
        yield _error()


def _const(validator: Any, constant: Value, value: Value, schema: Any) -> Errors:
    return _enum(validator, [constant], value, schema)


def _unique_items(_: Any, is_wanted: bool, value: Value, __: Any) -> Errors:
    if is_wanted and type(value) is list:
        spend_on(value)
        if len(set(map(_comparable, value))) < len(value):
            yield _error()


def _pattern(_: Any, pattern: str, value: Value, __: Any) -> Errors:
    if type(value) is str and not is_found(pattern, value):
        yield _error()


def _format(_: Any, name: str, value: Value, __: Any) -> Errors:
    if type(value) is str and name in FORMATS:
        spend_on(value)
        if not FORMATS[name](value):
            yield _error()


def _required(_: Any, names: list[str], value: Value, __: Any) -> Errors:
    return [_error(name) for name in names if name not in value] if type(value) is dict else ()


def _dependencies(validator: Any, dependencies: dict[str, Any], value: Value, _: Any) -> Errors:
    for name, needed in dependencies.items() if type(value) is dict else ():
        if name in value and type(needed) is list:
            missing = (other for other in needed if other not in value)
            yield from (_error(other, validator="dependentRequired", validator_value=name) for other in missing)
        elif name in value:
            yield from validator.descend(value, needed)


def _property_names(validator: Any, names: Any, value: Value, _: Any) -> Errors:
    return [_error(name) for name in value if not _fits(validator, name, names)] if type(value) is dict else ()


def _pattern_properties(validator: Any, patterns: dict[str, Any], value: Value, _: Any) -> Errors:
    for pattern, schema in patterns.items() if type(value) is dict else ():
        yield from _of_members(validator, schema, value, [name for name in value if is_found(pattern, name)])


def _additional_properties(validator: Any, others: Any, value: Value, schema: dict[str, Any]) -> Errors:
    names = [name for name in value if not _is_listed(name, schema)] if type(value) is dict else []
    return _of_members(validator, others, value, names)


def _unevaluated_properties(validator: Any, others: Any, value: Value, schema: dict[str, Any]) -> Errors:
    if type(value) is not dict:
        return ()
    rest = {key: setting for key, setting in schema.items() if key != "unevaluatedProperties"}
    evaluated = set(_evaluated(validator, rest, value))
    return _of_members(validator, others, value, [name for name in value if name not in evaluated])


def _of_members(validator: Any, schema: Any, value: Value, names: list[str]) -> Errors:
    for name in names:
        yield from [_error(name)] if schema in (False, NOTHING) else validator.descend(value[name], schema, path=name)


def _is_listed(name: str, schema: dict[str, Any]) -> bool:
    patterns = schema.get("patternProperties", ())
    return name in schema.get("properties", ()) or any(is_found(pattern, name) for pattern in patterns)


def _evaluated(validator: Any, schema: Any, value: Value, depth: int = 0) -> Iterator[str]:
    """The properties that a schema deals with. A branch that has to hold counts even if it fails."""
    if type(schema) is not dict or depth > _MAX_DEPTH // 2:
        return
    spend(_KEYWORD_STEPS + len(value))
    takes_all = "additionalProperties" in schema or "unevaluatedProperties" in schema
    yield from (name for name in value if takes_all or _is_listed(name, schema))
    branches = [each for key in ("anyOf", "oneOf") for each in schema.get(key, ()) if _fits(validator, value, each)]
    branches += schema.get("allOf", ())
    branches += [each for name, each in schema.get("dependentSchemas", {}).items() if name in value]
    if "if" in schema:
        branches += map(schema.get, ("if", "then") if _fits(validator, value, schema["if"]) else ("else",))
    for key in schema.keys() & {"$ref", "$dynamicRef", "$recursiveRef"}:
        branches.append(validator._resolver.lookup(schema[key]).contents)  # jsonschema has no public way to it
    for branch in branches:
        yield from _evaluated(validator, branch, value, depth + 1)


def _fits(validator: Any, value: Value, schema: Any) -> bool:
    return next(validator.descend(value, schema), None) is None


def _if(validator: Any, condition: Any, value: Value, schema: dict[str, Any]) -> Errors:
    before = progress.unavailable
    if not _fits(validator, value, condition):
        yield from validator.descend(value, schema.get("else", True))
    elif progress.unavailable == before:
        yield from validator.descend(value, schema.get("then", True))


def _any_of(validator: Any, branches: list[Any], value: Value, _: Any) -> Errors:
    failures = []
    for branch in branches:
        if not (errors := list(validator.descend(value, branch))):
            return ()
        failures.append(errors)
    return _of_intended_branch(failures)


def _one_of(validator: Any, branches: list[Any], value: Value, _: Any) -> Errors:
    failures, certain = [], 0
    for branch in branches:
        before = progress.unavailable
        failures.append(list(validator.descend(value, branch)))
        certain += not failures[-1] and progress.unavailable == before
    return _of_intended_branch(failures) if all(failures) else [_error()] if certain > 1 else ()


def _of_intended_branch(failures: list[list[ValidationError]]) -> Errors:
    """Where the value's type or a constant field leaves only one branch, its errors say more than "none fits"."""

    def lacks(errors: list[ValidationError], keywords: tuple[str, ...], depth: int) -> bool:
        return not any(error.validator in keywords and len(error.path) == depth for error in errors)

    left = [errors for errors in failures if lacks(errors, ("type",), 0)]
    if len(left) > 1:
        left = [errors for errors in left if lacks(errors, ("const", "enum"), 1)]
    if len(left) == 1:
        return left[0]
    if all(len(errors) == 1 and not lacks(errors, ("type",), 0) for errors in failures):
        types = [name for [error] in failures for name in listed(error.validator_value)]
        return [_error(validator="type", validator_value=types)]
    return [_error(validator="anyOf")]


def listed(setting: Any) -> list[Any]:
    return setting if type(setting) is list else [setting]


_OWN: dict[str, Keyword] = {
    "additionalProperties": _additional_properties,
    "anyOf": _any_of,
    "const": _const,
    "dependencies": _dependencies,
    "dependentRequired": _dependencies,
    "enum": _enum,
    "format": _format,
    "if": _if,
    "multipleOf": _multiple_of,
    "oneOf": _one_of,
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "propertyNames": _property_names,
    "required": _required,
    "unevaluatedProperties": _unevaluated_properties,
    "uniqueItems": _unique_items,
}
