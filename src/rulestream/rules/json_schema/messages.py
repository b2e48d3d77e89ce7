"""What a violation says. It quotes the schema and never the record, so it cannot show a sensitive value."""

from typing import Any

from jsonschema import ValidationError

from rulestream.expr.values import Value, to_json
from rulestream.rules.json_schema.keywords import listed

_LONGEST_QUOTE = 200
_TYPES = {
    "null": "null",
    "boolean": "a boolean",
    "integer": "a whole number",
    "number": "a number",
    "string": "text",
    "array": "a list",
    "object": "an object",
}
_TYPE_OF = {type(None): "null", bool: "boolean", str: "string", list: "array", dict: "object"}
_UNLISTED = "is not a field of the schema"
_MESSAGES = {
    "required": "is required",
    "dependentRequired": "is required where there is {}",
    "additionalProperties": _UNLISTED,
    "unevaluatedProperties": _UNLISTED,
    "propertyNames": "has a name that the schema does not allow",
    "const": "must be {}",
    "enum": "must be one of {}",
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be more than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be a multiple of {}",
    "minLength": "must have a length of at least {}",
    "maxLength": "must have a length of at most {}",
    "minItems": "must have a length of at least {}",
    "maxItems": "must have a length of at most {}",
    "minProperties": "must have {} or more fields",
    "maxProperties": "must have {} or fewer fields",
    "pattern": "must match the pattern {}",
    "format": "must have the format {}",
    "uniqueItems": "must not repeat an element",
    "contains": "must have an element that fits `contains`",
    "minContains": "must have {} or more elements that fit `contains`",
    "maxContains": "must have {} or fewer elements that fit `contains`",
    "additionalItems": "has more elements than the schema allows",
    "unevaluatedItems": "has more elements than the schema allows",
    "anyOf": "fits none of the schema's alternatives",
    "oneOf": "fits more than one of the schema's alternatives",
}


def message_of(error: ValidationError) -> str:
    keyword, setting = str(error.validator), error.validator_value
    schema: Any = error.schema
    if keyword == "type":
        wanted = " or ".join(dict.fromkeys(_TYPES[name] for name in listed(setting)))
        return f"must be {wanted}, but is {_TYPES[_TYPE_OF.get(type(error.instance), 'number')]}"
    if keyword in ("minimum", "maximum") and schema.get(exclusive := f"exclusive{keyword.title()}") is True:
        keyword = exclusive  # as draft 4 writes it
    template = _MESSAGES.get(keyword, "is not allowed")
    return template.format(_quoted(setting, is_bare=keyword in ("pattern", "format"))) if "{}" in template else template


def _quoted(setting: Value, *, is_bare: bool) -> str:
    text: str = setting if is_bare else to_json(setting)
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…"
