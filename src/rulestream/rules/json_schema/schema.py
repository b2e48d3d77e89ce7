"""A JSON Schema with all that it refers to. Every reference is resolved when it is made, so checking reads nothing."""

import json
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import quote, urldefrag, urljoin, urlsplit

import jsonschema
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from rulestream.errors import SetupError
from rulestream.expr.paths import Place, format_field
from rulestream.expr.values import KINDS, UNAVAILABLE, EvaluationError, Kind, Value, to_json, to_text
from rulestream.results.definition import content_hash
from rulestream.rules.json_schema.keywords import NOTHING, dialect_of, listed, pattern_of, validator_for
from rulestream.rules.json_schema.messages import message_of

Fetch: TypeAlias = Callable[[str, str], tuple[str, str]]
"""From a document's name and an address in it to the name and text of the document there. Raises SetupError."""

_DRAFTS: dict[str, Any] = {
    "draft-04": jsonschema.Draft4Validator,
    "draft-06": jsonschema.Draft6Validator,
    "draft-07": jsonschema.Draft7Validator,
    "draft/2019-09": jsonschema.Draft201909Validator,
    "draft/2020-12": jsonschema.Draft202012Validator,
}
_DRAFT_URI = re.compile(r"https?://json-schema\.org/(?:(.+)/)?schema#?")
_JSON_TYPES = frozenset({str, int, Decimal, bool, type(None)})
_KINDS = {"integer": Kind.NUMBER, "number": Kind.NUMBER, "boolean": Kind.BOOLEAN, "null": Kind.NULL}
_TOP = "file:///" + "-/" * 32  # deep, since `..` stops at the top


class Violation(NamedTuple):
    place: Place
    message: str


class JsonSchema:
    def __init__(self, name: str, text: str, fetch: Fetch, default_draft: str = "draft/2020-12") -> None:
        """Raises SetupError."""
        linker = _Linker(fetch)
        try:
            root = linker.link(name, text, _DRAFTS[default_draft])
        except RecursionError:
            raise SetupError(f"{name} is nested too deeply") from None
        except (ValueError, TypeError, AttributeError) as error:  # the meta-schemas let some oddities through
            raise SetupError(f"{name}: the validator cannot read its $id, $ref or dependencies: {error}") from None
        self._root = {"$ref": root.base}
        self.digest = content_hash(linker.contents)
        self.names = frozenset(linker.names)
        """Of all the properties that it mentions."""
        self._resolver = linker.registry.resolver()
        self._validator = validator_for(root.draft)(self._root, registry=linker.registry)

    def check(self, value: Value) -> list[Violation]:
        """Raises EvaluationError or WorkLimitError."""
        errors = self._validator.iter_errors(_as_json(value))
        return list(dict.fromkeys(Violation(tuple(error.path), message_of(error)) for error in errors))

    def kinds(self) -> dict[Place, Kind]:
        """Where it allows only numbers or only booleans, besides null: in the value itself and in its fields."""
        parts = list(self._parts(self._root, set()))
        found: dict[Place, list[Any]] = {(): parts}
        for name, member in (pair for part in parts for pair in part.get("properties", {}).items()):
            found.setdefault((name,), []).extend(self._parts(member, set()))
        kinds = {
            place: {kind for part in each for kind in _kinds_in(part)} - {Kind.NULL} for place, each in found.items()
        }
        return {place: each.pop() for place, each in kinds.items() if each in ({Kind.NUMBER}, {Kind.BOOLEAN})}

    def _parts(self, schema: Any, seen: set[int]) -> Iterator[dict[str, Any]]:
        """The schemas that describe the same value as this one."""
        if type(schema) is dict and id(schema) not in seen:
            seen.add(id(schema))
            yield schema
            targets = [self._resolver.lookup(schema["$ref"]).contents] if "$ref" in schema else []
            for part in targets + [each for key in ("allOf", "anyOf", "oneOf") for each in schema.get(key, ())]:
                yield from self._parts(part, seen)


def _kinds_in(schema: dict[str, Any]) -> list[Kind]:
    if "type" in schema:
        return [_KINDS.get(name, Kind.TEXT) for name in listed(schema["type"])]
    return [KINDS[type(each)] for each in ([schema["const"]] if "const" in schema else schema.get("enum", ()))]


def _as_json(value: Value) -> Value:
    if type(value) is dict:
        return {name: _as_json(member) for name, member in value.items()}
    if type(value) is list:
        return [_as_json(member) for member in value]
    return value if type(value) in _JSON_TYPES or value is UNAVAILABLE else to_text(value)


def parse_schema(name: str, text: str) -> Any:
    """With its numbers exact. Raises SetupError."""

    def reject(word: str) -> None:
        raise ValueError(f"{word} is not a JSON number")

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise ValueError(f"an object has the key {key} twice")
        return members

    try:
        return json.loads(text, parse_float=Decimal, parse_constant=reject, object_pairs_hook=without_repeats)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise SetupError(f"{name} is not valid JSON: {error}") from None


class _Scope(NamedTuple):
    document: str
    base: str
    draft: Any


class _Linker:
    """Checks the documents, makes each `$ref` absolute, and points each `$schema` at our own validator."""

    def __init__(self, fetch: Fetch) -> None:
        self._fetch = fetch
        self.registry: Registry[Any] = Registry()
        self.contents: list[str] = []
        self.names: set[str] = set()
        self._documents: dict[str, _Scope] = {}
        self._scopes: dict[int, _Scope] = {}
        """Of every subschema so far, by its identity."""
        self._references: deque[tuple[dict[str, Any], str, _Scope]] = deque()

    def link(self, name: str, text: str, draft: Any) -> _Scope:
        root = self._add(name, text, draft)
        while self._references:
            self._resolve(*self._references.popleft())
        return root

    def _add(self, name: str, text: str, draft: Any) -> _Scope:
        if name in self._documents:
            return self._documents[name]
        schema = parse_schema(name, text)
        if type(schema) not in (dict, bool):
            raise SetupError(f"{name} is not a JSON Schema, which is an object")
        self.contents.append(to_json(schema))
        schema = schema if type(schema) is dict else {} if schema else {"not": {}}
        draft = _draft_of(schema, name, draft)
        _check(schema, name, draft)
        resource, location = _resource(schema, draft), urljoin(_TOP, quote(name))
        scope = self._documents[name] = _Scope(name, urljoin(location, resource.id() or "").rstrip("#"), draft)
        if scope.base in self.registry:
            raise SetupError(f"{name} has the same $id as another schema that is used with it; change one")
        if resource.id():
            schema["id" if draft is jsonschema.Draft4Validator else "$id"] = scope.base
        schema["$schema"] = draft.META_SCHEMA["$schema"]
        self.registry = self.registry.with_resource(scope.base, resource).crawl()
        self._visit(schema, scope)
        return scope

    def _visit(self, schema: Any, scope: _Scope) -> None:
        if type(schema) is not dict or id(schema) in self._scopes or schema is NOTHING:
            return
        if "$schema" in schema:
            scope = scope._replace(draft=_draft_of(schema, scope.document, scope.draft))
            schema["$schema"] = dialect_of(scope.draft)
        resource = _resource(schema, scope.draft)
        scope = self._scopes[id(schema)] = scope._replace(base=urljoin(scope.base, resource.id() or ""))
        self.names.update(schema.get("properties", ()), schema.get("required", ()))
        for pattern in [*schema.get("patternProperties", ()), *([schema["pattern"]] if "pattern" in schema else [])]:
            try:
                pattern_of(pattern)
            except EvaluationError as error:
                raise SetupError(f"{scope.document}: {error}; RE2 has no lookaround and no backreferences") from None
        for key in ("$ref", "$dynamicRef"):
            if type(reference := schema.get(key)) is str:
                # A URL may be the $id of a file that a later reference brings in.
                (self._references.append if "://" in reference else self._references.appendleft)((schema, key, scope))
        for inner in [*(each.contents for each in resource.subresources()), *schema.get("dependencies", {}).values()]:
            self._visit(inner, scope)
        _replace_false(schema)

    def _resolve(self, schema: dict[str, Any], key: str, scope: _Scope) -> None:
        reference = schema[key]
        address, fragment = urldefrag(reference)
        uri, target = urljoin(scope.base, address), scope
        if uri not in self.registry:
            folder = scope.base.rpartition("/")[0] + "/"
            nearby = address.removeprefix(folder) if urlsplit(folder).netloc else address
            target = self._add(*self._fetch(scope.document, nearby), scope.draft)
            uri = target.base
        schema[key] = f"{uri}#{fragment}"
        try:
            found = self.registry.resolver().lookup(schema[key]).contents
        except (Unresolvable, ValueError, TypeError):
            raise SetupError(f"{scope.document}: {key} {reference} points to nothing") from None
        if id(found) not in self._scopes and found is not NOTHING:
            # It lies under a key that is no keyword, such as OpenAPI's `components`.
            target = self._scopes.get(id(self.registry.contents(uri)), target)
            _check(found, f"{target.document}#{fragment}", target.draft)
            self._visit(found, target)
        if id(found) in self._scopes:
            found["$schema"] = dialect_of(self._scopes[id(found)].draft)


def _draft_of(schema: dict[str, Any], name: str, default: Any) -> Any:
    if "$schema" not in schema:
        return default
    known = _DRAFT_URI.fullmatch(str(schema["$schema"]))
    if not known or (known[1] and known[1] not in _DRAFTS):
        raise SetupError(f"{name}: its $schema is not one of JSON Schema's drafts 4, 6, 7, 2019-09 and 2020-12")
    return _DRAFTS.get(known[1], default)


def _resource(schema: Any, draft: Any) -> Resource[Any]:
    return specification_with(draft.META_SCHEMA["$schema"]).create_resource(schema)


def _check(schema: Any, name: str, draft: Any) -> None:
    error = jsonschema.exceptions.best_match(draft(draft.META_SCHEMA).iter_errors(schema))
    if error and type(schema) is not bool:
        error = min(error.context, key=lambda each: each.validator == "type", default=error)
        raise SetupError(f"{name} is not a valid JSON Schema: {format_field(error.absolute_path)} {message_of(error)}")


def _replace_false(schema: dict[str, Any]) -> None:
    def replaced(member: Any) -> Any:
        return [replaced(each) for each in member] if type(member) is list else NOTHING if member is False else member

    for key in schema.keys() & {"items", "prefixItems"}:
        schema[key] = replaced(schema[key])
    if "properties" in schema:
        schema["properties"] = {name: replaced(member) for name, member in schema["properties"].items()}
