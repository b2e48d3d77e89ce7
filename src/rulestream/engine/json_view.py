"""Shows `conforms` rules a record as the JSON that a schema describes."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from rulestream.codecs.base import Decoded
from rulestream.codecs.debezium import RecordForm
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.result_schemas import earlier_result_in
from rulestream.expr.paths import Place
from rulestream.expr.values import Value

if TYPE_CHECKING:
    from rulestream.rules.json_schema.schema import JsonSchema, Violation


class RecordAsJson:
    """A `JsonView`."""

    def __init__(self, record: Decoded, options: RecordOptions) -> None:
        self._record, self._options = record, options

    def as_carried(self, value: Value, place: Place) -> Value:
        if self._restore:
            value = self._restore(value, place)
        if not place and (earlier := earlier_result_in(value, self._options)):
            return {name: member for name, member in value.items() if name not in earlier}
        return value

    def registered_schema(self) -> "JsonSchema | None":
        return self._record.json_schema() if self._record.json_schema else None

    def check_row(self, schema: "JsonSchema", row: Value) -> "list[Violation]":
        if self._record.binding.form is not RecordForm.ENVELOPE:
            return schema.check(row)
        found = schema.check(self._record.document | {"after": row})
        return [each._replace(place=each.place[1:]) for each in found if each.place[:1] == ("after",)]

    @cached_property
    def _restore(self) -> Callable[[Value, Place], Value] | None:
        restorer = self._record.binding.restorer
        return restorer(self._record) if restorer else None
