"""Our keywords against jsonschema's own, on random schemas where the two must agree."""

import json
import random

import pytest
from jsonschema.validators import validator_for

from rulestream.expr.values import UNAVAILABLE
from rulestream.rules.json_schema.schema import JsonSchema

NAMES = ["a", "b", "ab"]
SCALARS = [None, True, 0, 1, 2, 6, "", "a", "ba"]


def value(chance, depth=2):
    match chance.randrange(4) if depth else 0:
        case 0:
            return chance.choice(SCALARS)
        case 1:
            return [value(chance, depth - 1) for _ in range(chance.randrange(3))]
    return {name: value(chance, depth - 1) for name in chance.sample(NAMES, chance.randrange(4))}


def schema(chance, depth, may_refer=True):
    def inner():
        return schema(chance, depth - 1, may_refer) if depth and chance.random() < 0.85 else chance.random() < 0.6

    keywords = {
        "type": lambda: chance.sample(["null", "integer", "string", "array", "object"], 3),
        "enum": lambda: chance.sample([*SCALARS, {}, [1]], 6),
        "multipleOf": lambda: chance.choice([2, 3]),
        "pattern": lambda: "^a",
        "uniqueItems": lambda: True,
        "required": lambda: [chance.choice(NAMES)],
        "dependentRequired": lambda: {"a": ["b"]},
        "dependentSchemas": lambda: {"b": inner()},
        "properties": lambda: {name: inner() for name in chance.sample(NAMES, 2)},
        "patternProperties": lambda: {"b$": inner()},
        **dict.fromkeys(["allOf", "anyOf", "oneOf"], lambda: [inner(), inner()]),
        **dict.fromkeys(["additionalProperties", "unevaluatedProperties", "propertyNames", "items"], inner),
        **dict.fromkeys(["not", "if", "then", "else", "contains"], inner),
        **({"$ref": lambda: "#/$defs/shared"} if may_refer else {}),
    }
    return {name: keywords[name]() for name in chance.sample(list(keywords), chance.randint(1, 4))}


@pytest.mark.parametrize(
    "draft", ["http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"]
)
def test_verdicts_agree_and_an_unavailable_column_adds_no_violation(draft):
    chance = random.Random(draft)
    for _ in range(150):
        source = schema(chance, 2) | {"$schema": draft, "$defs": {"shared": schema(chance, 1, may_refer=False)}}
        ours, stock = JsonSchema("s.json", json.dumps(source), None), validator_for(source)(source)
        for each in (value(chance) for _ in range(10)):
            is_valid = not ours.check(each)
            assert is_valid == stock.is_valid(each), (source, each)
            for name in each if is_valid and type(each) is dict else ():
                assert not ours.check(each | {name: UNAVAILABLE}), (source, each, name)
