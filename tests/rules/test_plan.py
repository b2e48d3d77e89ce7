import ast
import dataclasses
from decimal import Decimal
from enum import Enum
from pathlib import Path

from rulestream.codecs.avro.schema import AvroSchema
from rulestream.codecs.types import RecordShape
from rulestream.expr.lookups import Lookup
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import Kind
from rulestream.rules.plan import make_plan
from rulestream.rules.tree import clauses_of
from tests.engine.support import record
from tests.rules.support import ruleset_of

SHAPE = RecordShape(AvroSchema(record({"id": "long", "name": "string"})).root)
HEAD = "lookups: {shops: {values: {1: {city: Oslo}}}}\nsensitive: [name]\n"
RULES = """
    - {name: city, field: city, set: "lookup('shops', id).city"}
    - {name: copy, field: town, set: _item.city, test: "matches(name, '[a-z]+') and changed(id)", message: "{name}"}
    - {name: size, table: {rows: [{if: {id: "[1..2.5)"}, then: {small: true}}, {if: {id: a}, then: {name: null}}]}}
"""


def leaves(value):
    if isinstance(value, dict):
        members = [*value, *value.values()]
    elif isinstance(value, list | tuple | set | frozenset):
        members = value
    elif isinstance(value, ast.AST):
        members = vars(value).values()
    elif dataclasses.is_dataclass(value) and not isinstance(value, Lookup):
        members = [getattr(value, field.name) for field in dataclasses.fields(value)]
    else:
        return [value]
    return [leaf for member in members for leaf in leaves(member)]


def test_a_plan_holds_only_plain_data():
    found = leaves(make_plan(ruleset_of(RULES, HEAD), SHAPE))
    assert [leaf for leaf in found if not isinstance(leaf, str | int | Decimal | Enum | Path | None)] == []


def test_types_flow_from_the_schema_and_lookups_through_writes():
    plan = make_plan(ruleset_of(RULES, HEAD), SHAPE)
    text = DeclaredType("string")
    assert plan.new_fields == {("city",): text, ("town",): text, ("small",): DeclaredType("boolean")}
    copied = plan.stages[0].rules[1].set.value
    assert plan.typings[copied].types[copied.tree].kinds == (Kind.TEXT,)


def test_a_cell_is_checked_against_the_type_of_its_key():
    plan = make_plan(ruleset_of(RULES, HEAD), SHAPE)
    errors = [message for clause in clauses_of(plan.stages[0].rules[2]) for _, message in plan.typing_of(clause).errors]
    assert errors == ['values of different kinds are never equal: id is a number, and "a" is text']
