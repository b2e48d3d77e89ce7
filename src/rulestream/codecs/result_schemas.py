"""The result's fields, and their schema in each dialect."""

import json
from collections.abc import Callable, Collection
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from rulestream.codecs.options import RecordOptions
from rulestream.expr.values import Row
from rulestream.results.result import Status

ResultFields: TypeAlias = Callable[[RecordOptions, bool], list[dict[str, Any]]]
"""`avro_fields`, `connect_fields` or `protobuf_fields`."""


class _Part(NamedTuple):
    name: str
    type: str
    doc: str
    is_optional: bool = False
    choices: tuple[str, ...] = ()


# Avro writes an entry's parts in this order, and Protobuf numbers them by it. The docs are part of every registered
# output schema, so rewording one would register a new version under every user's subjects.
_ENTRY = (
    _Part("rule", "string", "The rule's name; group/member within a group."),
    _Part("path", "string", "The JSONPath of what the rule is about."),
    _Part("status", "string", "PASS, WARN, FAIL or SKIP.", choices=tuple(Status)),
    _Part("message", "string", "The rule's message, on WARN and FAIL.", True),
    _Part("error", "string", "Why the rule could not be worked out.", True),
    _Part("was", "string", "The JSON text of the value that the rule overwrote.", True),
    _Part("row", "int", "The row of a decision table that matched, from 1.", True),
    _Part("reason", "string", "Why a rule could not be checked: null or unavailable.", True, ("null", "unavailable")),
    _Part("counted", "boolean", "False for an alternative, which does not count towards the status.", True),
)
# Only for rule sets with shadow rules, so that the others keep their schemas and their bytes.
_SHADOW = _Part("shadow", "boolean", "True for a shadow rule, which writes nothing and is not counted.", True)
_HEAD = (
    _Part("status", "string", "The worst counted entry: PASS, WARN or FAIL.", choices=("PASS", "WARN", "FAIL")),
    _Part("ruleset", "string", "The rule set's name."),
    _Part("version", "string", "A hash of what the rule set says."),
)
PARTS = ("status", "ruleset", "version", "results")
PROTOBUF_RESULT = "RulestreamResult"
ENTRY_NUMBERS = {part.name: number for number, part in enumerate((*_ENTRY, _SHADOW), 1)}


@cache
def flat_names(result_field: str) -> tuple[str, ...]:
    return tuple(f"{result_field}_{part}" for part in PARTS)


def result_names(options: RecordOptions) -> tuple[str, ...]:
    return flat_names(options.result_field) if options.layout == "flat" else (options.result_field,)


def earlier_result(names: Collection[str], nested_parts: Collection[str], options: RecordOptions) -> list[str]:
    """The fields that make way for ours. In the other layout only a whole result does, lest a real column be lost."""
    found = [name for name in result_names(options) if name in names]
    if options.layout == "flat":
        return [*found, options.result_field] if all(part in nested_parts for part in PARTS) else found
    flat = flat_names(options.result_field)
    return [*found, *flat] if all(name in names for name in flat) else found


def earlier_result_in(row: Row, options: RecordOptions) -> list[str]:
    if options.result_field not in row and row.keys().isdisjoint(flat_names(options.result_field)):
        return []
    nested = row.get(options.result_field)
    return earlier_result(row, nested if type(nested) is dict else (), options)


def avro_fields(options: RecordOptions, with_shadow: bool = False) -> list[dict[str, Any]]:
    of = "string" if options.layout == "flat" else avro_schema(with_shadow)
    return [{"name": name, "type": ["null", of], "default": None} for name in result_names(options)]


def connect_fields(options: RecordOptions, with_shadow: bool = False) -> list[dict[str, Any]]:
    """Without docs, since every record repeats its schema."""

    def struct(name: str, parts: tuple[_Part, ...], *more: dict[str, Any]) -> dict[str, Any]:
        fields = [{"type": p.type.replace("int", "int32"), "optional": p.is_optional, "field": p.name} for p in parts]
        return {"type": "struct", "fields": [*fields, *more], "optional": False, "name": f"rulestream.{name}"}

    entries = {"type": "array", "items": struct("Entry", _entry(with_shadow)), "optional": False, "field": "results"}
    of = {"type": "string"} if options.layout == "flat" else struct("Result", _HEAD, entries)
    return [{**of, "optional": True, "field": name} for name in result_names(options)]


def protobuf_fields(options: RecordOptions, with_shadow: bool = False) -> list[dict[str, Any]]:
    of = "string" if options.layout == "flat" else PROTOBUF_RESULT
    return [{"name": name, "type": of} for name in result_names(options)]


def protobuf_messages(scope: str) -> dict[str, list[dict[str, Any]]]:
    """The fields of the result's two messages, which are nested in the message `scope`."""

    def fields(parts: tuple[_Part, ...]) -> list[dict[str, Any]]:
        types = {"int": "int32", "boolean": "bool"}
        return [{"name": p.name, "type": types.get(p.type, p.type), "is_optional": p.is_optional} for p in parts]

    entries = {"name": "results", "type": f"{scope}.RulestreamEntry", "is_repeated": True}
    return {"RulestreamEntry": fields(_entry(with_shadow=True)), PROTOBUF_RESULT: [*fields(_HEAD), entries]}


def avro_schema(with_shadow: bool = False) -> dict[str, Any]:
    def record(name: str, parts: tuple[_Part, ...], *more: dict[str, Any]) -> dict[str, Any]:
        fields = [
            {"name": part.name, "type": part.type, "doc": part.doc}
            | ({"type": ["null", part.type], "default": None} if part.is_optional else {})
            for part in parts
        ]
        return {"type": "record", "name": name, "namespace": "rulestream", "fields": [*fields, *more]}

    entries = {"type": "array", "items": record("Entry", _entry(with_shadow))}
    return record("Result", _HEAD, {"name": "results", "type": entries, "doc": "In running order."})


def json_schema() -> dict[str, Any]:
    def object_of(parts: tuple[_Part, ...], **more: Any) -> dict[str, Any]:
        properties = {
            part.name: {"type": part.type.replace("int", "integer"), "description": part.doc}
            | ({"enum": list(part.choices)} if part.choices else {})
            for part in parts
        }
        required = [part.name for part in parts if not part.is_optional]
        return {"type": "object", "properties": properties | more, "required": [*required, *more]}

    entries = {"type": "array", "description": "In running order.", "items": object_of(_entry(with_shadow=True))}
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "The result of a rule set on a record"}
    return head | object_of(_HEAD, results=entries)


def _entry(with_shadow: bool) -> tuple[_Part, ...]:
    return (*_ENTRY, _SHADOW) if with_shadow else _ENTRY


def published() -> dict[str, str]:
    """The files under schemas/, by name."""
    schemas = {"result.avsc": avro_schema(), "result.schema.json": json_schema()}
    return {name: json.dumps(schema, indent=2) + "\n" for name, schema in schemas.items()}
