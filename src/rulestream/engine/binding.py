"""Joining a schema to the rule set that applies to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rulestream.codecs.debezium import RecordForm, form_of_schema, row_of
from rulestream.codecs.result_schemas import earlier_result, result_names
from rulestream.codecs.types import ExtensibleSchema, RecordShape, RecordType, SchemaType
from rulestream.engine.checker import Checker
from rulestream.engine.pipeline import Pipeline
from rulestream.errors import BadRecordError, SetupError
from rulestream.expr.values import EvaluationError


@dataclass(frozen=True)
class Binding:
    form: RecordForm
    row: RecordType
    """The type that rules run on, grown by the fields that they add."""
    checker: Checker | None = None


def bind(
    root: SchemaType, schema: ExtensibleSchema, pipeline: Pipeline, result_fields: Iterable[Any] | None
) -> Binding:
    """Adds to the schema. `result_fields` are in its dialect; None if the output is JSON that needs no schema."""
    if not isinstance(root, RecordType):
        return Binding(RecordForm.NOTICE if pipeline.only_ruleset is None else RecordForm.ROW, RecordType())
    form = form_of_schema(root, pipeline.options.envelope)
    row = row_of(root, form)
    ruleset = pipeline.ruleset_for(root.name, row.name if row is not root else None) if row else None
    if row is None or ruleset is None:
        return Binding(form, RecordType())
    shape = RecordShape(row)
    shape.declare(ruleset.types)
    if pipeline.on_schema:
        pipeline.on_schema(ruleset, shape, root.name)
    try:
        checker = Checker(ruleset, pipeline, shape)
        shape.add(checker.program.new_fields, schema)
    except SetupError:
        if result_fields is not None:
            raise
        checker = Checker(ruleset, pipeline, RecordShape(row, is_open=True))
    if result_fields is not None:
        _make_room_for_result(row, pipeline)
        row.result = list(map(schema.field, result_fields))
    return Binding(form, row, checker)


def not_an_object() -> BadRecordError:
    return BadRecordError("it is not an object with fields, so it has no place for a result")


def unwritable(error: Exception) -> BadRecordError:
    reason = error.describe(masked=True) if isinstance(error, EvaluationError) else type(error).__name__
    return BadRecordError(f"a value that a rule wrote cannot be encoded: {reason}")


def _make_room_for_result(row: RecordType, pipeline: Pipeline) -> None:
    parts = RecordShape(row).names((pipeline.options.result_field,))
    row.dropped.update(earlier_result(row.fields, parts, pipeline.options))
    for name in result_names(pipeline.options):
        row.added.pop(name, None)
