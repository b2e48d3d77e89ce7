"""What a JSON Schema tells lint: the names of fields, and their kinds. Whatever it does not follow may be anything."""

from typing import Any

from rulestream.expr.paths import EACH
from rulestream.expr.values import Kind
from rulestream.tools.sampling import Seen

_KINDS = {
    "object": Kind.OBJECT,
    "array": Kind.LIST,
    "string": Kind.TEXT,
    "boolean": Kind.BOOLEAN,
    "integer": Kind.NUMBER,
    "number": Kind.NUMBER,
}
_ANY_PLACES = 100
_MOST_PARTS = 100_000


def is_json_schema(source: Any) -> bool:
    return isinstance(source, dict) and ("$schema" in source or source.get("type") == "object")


def shape_of_json_schema(source: dict[str, Any]) -> Seen:
    """Of a change envelope, the row's."""
    root = Seen()
    _Walk(source).add(root, source, ())
    return root.within["after"] if {"op", "before", "after"} <= root.within.keys() else root


class _Walk:
    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._parts = 0

    def add(self, seen: Seen, schema: Any, references: tuple[str, ...]) -> None:
        self._parts += 1
        if not isinstance(schema, dict) or self._parts > _MOST_PARTS:
            seen.kinds.update(Kind)
            seen.takes_any_name = True
            return
        if isinstance(reference := schema.get("$ref"), str):
            self.add(seen, None if reference in references else self._target(reference), (*references, reference))
        branches = [branch for key in ("allOf", "anyOf", "oneOf") for branch in _listed(schema.get(key))]
        for branch in [*branches, *(schema[key] for key in ("then", "else") if key in schema)]:
            self.add(seen, branch, references)
        types = _listed(schema.get("type"))
        seen.kinds.update(_KINDS[name] for name in map(str, types) if name in _KINDS)
        seen.places = _ANY_PLACES if "number" in types else seen.places
        if "array" in types or "items" in schema:
            self.add(seen.within.setdefault(EACH, Seen()), schema.get("items"), references)
        properties = schema.get("properties")
        for name, member in properties.items() if isinstance(properties, dict) else ():
            self.add(seen.within.setdefault(name, Seen()), member, references)
        # JSON Schema allows other names unless it is told not to, but few who list the properties mean that.
        is_unlisted = "object" in types and not seen.within
        seen.takes_any_name |= is_unlisted or bool(schema.get("additionalProperties")) or "patternProperties" in schema

    def _target(self, reference: str) -> Any:
        found: Any = self._document if reference.startswith("#") else None
        for name in reference.split("/")[1:]:
            found = found.get(name) if isinstance(found, dict) else None
        return found


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
