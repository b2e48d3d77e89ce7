"""Derives the JSON Schema of a rule set's output from that of its input.

The schema keeps its structure and is only widened: by the result, the new fields, nulls and protected values. A
referenced schema that has to change is copied into `definitions`, and the others stay references.
"""

import ast
import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias
from urllib.parse import urldefrag

from rulestream.codecs.debezium import SIDES, RecordForm
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import StoredSchema
from rulestream.codecs.result_schemas import earlier_result, json_schema, result_names
from rulestream.errors import SetupError
from rulestream.expr.path_sets import PathSet, path_set
from rulestream.expr.paths import DESCENT, EACH, Path
from rulestream.expr.patterns import compile_pattern
from rulestream.expr.syntax import CLEAR, is_constant
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import EvaluationError, Kind, copy_of, from_json, to_json
from rulestream.rules.json_schema.references import objects_in, target_of
from rulestream.rules.plan import make_plan
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import clauses_of

Schema: TypeAlias = dict[str, Any]

_NULL = {"type": "null"}
_TYPES = {Kind.BOOLEAN: "boolean", Kind.NUMBER: "number", Kind.LIST: "array", Kind.OBJECT: "object"}
_OF_OBJECTS = ("properties", "additionalProperties", "unevaluatedProperties", "patternProperties", "propertyNames")
_OF_MEMBERS = ("additionalProperties", "unevaluatedProperties")
_OF_ELEMENTS = ("items", "prefixItems", "additionalItems", "unevaluatedItems")
_REMEDY = "use `json_schema_output: plain`"


def derive(
    source: StoredSchema, referred: Mapping[str, str], ruleset: RuleSet, form: RecordForm, options: RecordOptions
) -> StoredSchema:
    """Raises SetupError."""
    document = _Document(source.text, referred)
    is_envelope = form is RecordForm.ENVELOPE
    rows = {side: document.at([document.root], (side,)) if is_envelope else [document.root] for side in SIDES}
    for path in _cleared_fields(ruleset):
        for row in rows["after"]:
            document.widen(row, path_set([path]), keeps_text=False, seen=set())
    for path, schema in _written_fields(ruleset).items():
        document.add(rows["after"], path, schema)
    for protection in ruleset.protections:
        for row in () if protection.is_bare_key else (*rows["before"], *rows["after"]):
            document.widen(row, path_set([protection.path]), keeps_text=protection.replace is not None, seen=set())
    listed = document.names(rows["after"])
    for name in earlier_result(listed, document.names(document.at(rows["after"], (options.result_field,))), options):
        document.drop(rows["after"], name)
    result = {key: part for key, part in json_schema().items() if key not in ("$schema", "title")}
    for name in result_names(options):
        document.add(rows["after"], (name,), _or_null({"type": "string"} if options.layout == "flat" else result))
    return replace(source, text=to_json(document.root))


def form_of_json_schema(source: StoredSchema, referred: Mapping[str, str], options: RecordOptions) -> RecordForm:
    """The form that its records most likely have."""
    document = _Document(source.text, referred)
    is_envelope = options.envelope != "none" and {"op", *SIDES} <= document.names([document.root])
    return RecordForm.ENVELOPE if is_envelope else RecordForm.ROW


def reference_named(address: str, referred: Mapping[str, str]) -> str | None:
    """The registry's name for a reference is the `$ref`, or else a longer or shorter form of it."""
    plain = posixpath.normpath(address)
    alike = [name for name in referred if f"/{name}".endswith(f"/{plain}") or address.endswith(f"/{name}")]
    return address if address in referred else alike[0] if len(alike) == 1 else None


def _cleared_fields(ruleset: RuleSet) -> list[Path]:
    nodes = (
        (write.path, node) for rule in ruleset.rules for write in rule.writes for node in ast.walk(write.value.tree)
    )
    return list({path: None for path, node in nodes if isinstance(node, ast.expr) and is_constant(node, CLEAR)})


def _written_fields(ruleset: RuleSet) -> dict[Path, Schema]:
    """What each field may hold, if it is new."""
    plan = make_plan(ruleset)
    kinds: dict[Path, set[Kind]] = {}
    for clause in (clause for rule in ruleset.rules for clause in clauses_of(rule)):
        if clause.write:
            kinds.setdefault(clause.write.path, set()).update(
                plan.typing_of(clause).types[clause.expression.tree].kinds
            )
    fields = {}
    for path, found in kinds.items():
        types = {_TYPES.get(kind, "string") for kind in found - {Kind.NULL}}
        if declared := ruleset.types.get(path):
            types = {_type_of(declared)}
        # What rules read before they write it may have arrived as anything.
        fields[path] = _or_null({"type": types.pop()}) if len(types) == 1 and path not in ruleset.inputs else {}
    return fields


def _type_of(declared: DeclaredType) -> str:
    if declared.unit or declared.name in ("int", "long"):
        return "integer"
    return "string" if declared.encoding else _TYPES.get(declared.kind, "string")


def _or_null(schema: Schema) -> Schema:
    """As Confluent's converter for Kafka Connect writes an optional field."""
    return {"oneOf": [dict(_NULL), copy_of(schema)]}


class _Document:
    """A schema that is changed in place."""

    def __init__(self, text: str, referred: Mapping[str, str]) -> None:
        self.root, self._referred = _parsed(text), referred
        self._copies: dict[str, str] = {}
        """The pointer to each referenced schema that was copied in."""

    def parts(self, schemas: list[Any]) -> list[Schema]:
        """All the schemas that describe the same value as these."""
        found: dict[int, Schema] = {}
        pending = schemas[::-1]
        while pending:
            if type(schema := pending.pop()) is dict and id(schema) not in found:
                found[id(schema)] = schema
                pending += [self._target(schema)] if type(schema.get("$ref")) is str else []
                pending += _subschemas(schema, "allOf", "anyOf", "oneOf", "then", "else")
                pending += [
                    each for key in ("dependentSchemas", "dependencies") for each in schema.get(key, {}).values()
                ]
        return list(found.values())

    def names(self, schemas: list[Any]) -> set[str]:
        return {name for part in self.parts(schemas) for name in part.get("properties", ())}

    def at(self, schemas: list[Any], path: Path) -> list[Any]:
        for step in path:
            if step is DESCENT:
                found: dict[int, Schema] = {}
                while new := [part for part in self.parts(schemas) if id(part) not in found]:
                    found |= {id(part): part for part in new}
                    schemas = [inner for part in new for inner in _within(part, None)]
                schemas = list(found.values())
            elif step is EACH:
                schemas = [inner for part in self.parts(schemas) for inner in _subschemas(part, *_OF_ELEMENTS)]
            else:
                name = step if isinstance(step, str) else None
                schemas = [inner for part in self.parts(schemas) for inner in _within(part, name)]
        return schemas

    def add(self, rows: list[Any], path: Path, schema: Schema) -> None:
        """Adds the field and its parents to every object on the way that lacks them."""
        for depth, name in enumerate(path):
            if isinstance(name, str) and all(isinstance(step, str) for step in path[depth:]):
                holders = self.at(rows, path[:depth])
                new = schema if depth + 1 == len(path) else _or_null({"type": "object", "properties": {}})
                is_known = name in self.names(holders)
                objects = [part for part in self.parts(holders) if _describes_objects(part)]
                for part in objects or (holders if len(path) == 1 and not self.parts(holders)[1:] else ()):
                    _add_property(part, name, {} if is_known else new, only_if_closed=is_known)

    def drop(self, rows: list[Any], name: str) -> None:
        for part in self.parts(rows):
            part.get("properties", {}).pop(name, None)
            if name in part.get("required", ()):
                part["required"].remove(name)
                if not part["required"]:
                    del part["required"]  # draft 4 allows no empty list

    def widen(self, schema: Any, paths: PathSet, keeps_text: bool, seen: set[tuple[int, PathSet]]) -> None:
        """Allows null at these paths or, with `keeps_text`, any text where there was text."""
        for part in self.parts([schema]):
            if (id(part), paths) not in seen:
                seen.add((id(part), paths))
                for holder, key, beneath in _slots(part, paths):
                    if not beneath.is_match:
                        self.widen(holder[key], beneath, keeps_text, seen)
                    if beneath.matches_scalar:
                        holder[key] = self._protected(holder[key], keeps_text)
                    if key in _OF_ELEMENTS:
                        part.pop("uniqueItems", None)

    def _protected(self, schema: Schema, keeps_text: bool) -> Schema:
        is_simple = schema.keys().isdisjoint({"$ref", "allOf", "anyOf", "oneOf", "not", "if", "enum", "const"})
        types = _listed(schema.get("type", ()))
        if keeps_text and is_simple and set(types) <= {"string", "null"} and types:
            return {
                key: each for key, each in schema.items() if key not in ("format", "pattern", "minLength", "maxLength")
            }
        if is_simple and not (keeps_text and "string" in types):
            more = ["null", "string"] if keeps_text and "array" in types else ["null"]
            return schema | {"type": list(dict.fromkeys(types + more))} if types else {}
        added = [dict(_NULL), {"type": "string"}] if keeps_text else [dict(_NULL)]
        branches = schema["anyOf"] if schema.keys() == {"anyOf"} else [schema]
        return {"anyOf": branches + [each for each in added if each not in branches]}

    def _target(self, schema: Schema) -> Any:
        reference = schema["$ref"]
        address, fragment = urldefrag(reference)
        if address and (name := reference_named(address, self._referred)) is not None:
            pointer = self._copy_in(name)
            schema["$ref"] = f"#{fragment}" if fragment[:1] not in ("", "/") else pointer + fragment
            return self._target(schema)
        if (found := target_of(reference, self.root)) is not None:
            return found
        raise SetupError(f"no JSON Schema can be derived, since the input's $ref {reference} leads nowhere; {_REMEDY}")

    def _copy_in(self, name: str) -> str:
        if name not in self._copies:
            copy, definitions = _parsed(self._referred[name]), self.root.setdefault("definitions", {})
            key = re.sub(r"[^A-Za-z0-9_.-]", "_", name)
            while key in definitions:
                key += "_"
            pointer = self._copies[name] = f"#/definitions/{key}"
            for each in objects_in(copy):
                if type(reference := each.get("$ref")) is str and re.match("#(/|$)", reference):
                    each["$ref"] = pointer + reference[1:]
            definitions[key] = {word: each for word, each in copy.items() if word not in ("$schema", "$id", "id")}
        return self._copies[name]


def _parsed(text: str) -> Schema:
    try:
        schema = from_json(text)
    except ValueError as error:
        raise SetupError(f"no JSON Schema can be derived, since the input's is not JSON ({error}); {_REMEDY}") from None
    return schema if type(schema) is dict else {}


def _listed(setting: Any) -> list[Any]:
    return list(setting) if isinstance(setting, list | tuple) else [setting]


def _subschemas(schema: Schema, *keywords: str) -> list[Any]:
    return [each for keyword in keywords for each in _listed(schema.get(keyword, ()))]


def _describes_objects(schema: Schema) -> bool:
    return "object" in _listed(schema["type"]) if "type" in schema else not schema.keys().isdisjoint(_OF_OBJECTS)


def _within(schema: Schema, name: str | None) -> list[Any]:
    """The schemas of a field; with None, of every field and element."""
    properties, others = schema.get("properties", {}), _subschemas(schema, *_OF_MEMBERS)
    if name is None:
        return [
            *properties.values(),
            *schema.get("patternProperties", {}).values(),
            *others,
            *_subschemas(schema, *_OF_ELEMENTS),
        ]
    return [properties[name]] if name in properties else others


def _slots(schema: Schema, paths: PathSet) -> list[tuple[Any, Any, PathSet]]:
    """Where the schemas are of the fields and elements that may lead to a match."""
    listed, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
    unlisted = paths.member(None) if paths.names is not None and paths.names <= listed.keys() else paths.any_member
    slots: list[tuple[Any, Any, PathSet]] = [(listed, name, paths.member(name)) for name in listed]
    slots += [(patterns, pattern, paths.any_member) for pattern in patterns]
    slots += [(schema, key, unlisted) for key in _OF_MEMBERS if key in schema]
    for key in schema.keys() & _OF_ELEMENTS:
        holder, keys = (schema[key], range(len(schema[key]))) if type(schema[key]) is list else (schema, [key])
        slots += [(holder, each, paths.element) for each in keys]
    return [(holder, key, beneath) for holder, key, beneath in slots if beneath and type(holder[key]) is dict]


def _add_property(holder: Schema, name: str, schema: Schema, *, only_if_closed: bool) -> None:
    is_closed = any(holder.get(key) is False for key in _OF_MEMBERS)
    if name in holder.get("properties", ()) or (only_if_closed and not is_closed):
        return
    holder.setdefault("properties", {})[name] = copy_of(schema)
    if "maxProperties" in holder:
        holder["maxProperties"] += 1
    if "propertyNames" in holder:
        holder["propertyNames"] = {"anyOf": [holder["propertyNames"], {"enum": [name]}]}
    for pattern, others in holder.get("patternProperties", {}).items():
        if _may_match(pattern, name):
            holder["patternProperties"][pattern] = {"anyOf": [others, copy_of(schema)]}


def _may_match(pattern: str, name: str) -> bool:
    try:
        return compile_pattern(pattern).extract(name, 0) is not None
    except EvaluationError:
        return True
