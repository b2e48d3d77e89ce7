"""Chooses the rule set for each schema or table, and compiles it for that schema."""

import logging
import re
from collections.abc import Callable, Mapping
from functools import cache, partial

from rulestream.codecs.base import Binder, Binding
from rulestream.codecs.debezium import SIDES, RecordForm, form_of_schema, row_of
from rulestream.codecs.nullability import allow_nulls
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.projection import EVERYTHING, NOTHING, Projection
from rulestream.codecs.registry import Registry
from rulestream.codecs.result_schemas import ResultFields, earlier_result, result_names
from rulestream.codecs.types import ExtensibleSchema, RecordShape, RecordType, SchemaType, declared_record, types_at
from rulestream.config.diagnostics import InvalidFileError
from rulestream.engine.executor import Executor, Tracer
from rulestream.engine.message_parts import MessageParts
from rulestream.engine.protection import ProtectingExecutor, RowProtector, projection_of
from rulestream.errors import SetupError
from rulestream.expr.context import ORIGIN
from rulestream.expr.types import Shape
from rulestream.expr.values import Row
from rulestream.rules.program import Program
from rulestream.rules.ruleset import RuleSet
from rulestream.state.trackers import trackers_of

_log = logging.getLogger(__name__)


class RuleBinder(Binder):
    """Wants only the fields that the rules read or write, unless they are traced."""

    runs_rules = True

    def __init__(
        self,
        rulesets: RuleSet | Mapping[str, RuleSet],
        options: RecordOptions,
        registry: Registry | None,
        interpreted: bool,
        tracer: Tracer | None,
        on_row: Callable[[Row], None] | None,
        on_schema: Callable[[RuleSet, Shape, str], None] | None,
    ) -> None:
        super().__init__(options, registry)
        self.interpreted, self.chooses_by_name = interpreted, isinstance(rulesets, Mapping)
        self._rulesets, self._tracer, self._on_row, self._on_schema = rulesets, tracer, on_row, on_schema
        self.parts = MessageParts(options, registry)
        distinct = {id(each): each for each in (rulesets.values() if isinstance(rulesets, Mapping) else [rulesets])}
        self.declares_types = any(ruleset.types for ruleset in distinct.values())
        self.checks_schemas = any(not rule.schema for each in distinct.values() for rule in each.schema_rules)
        for ruleset in distinct.values():
            _reject_writes_to_the_result(ruleset, options)
        self.trackers = {key: trackers_of(ruleset) for key, ruleset in distinct.items()}
        """For each rule set, by stage."""
        self._schemaless = {key: self._executor(ruleset, None) for key, ruleset in distinct.items()}
        self._schemaless_binding = cache(self._new_schemaless_binding)
        self.executor_for_tombstone = cache(self._executor_for_topic)
        """A tombstone has no schema or table, so only its topic can name its rule set."""

    def bind(
        self, root: SchemaType, schema: ExtensibleSchema, result_fields: ResultFields | None, topic: str | None = None
    ) -> Binding:
        if not isinstance(root, RecordType):
            return Binding(RecordForm.METADATA if self.chooses_by_name else RecordForm.NOT_A_RECORD)
        form = form_of_schema(root, self.options.envelope)
        row = row_of(root, form)
        ruleset = self._ruleset_for(root.name, row.name if row is not root else None, topic) if row else None
        if row is None or ruleset is None:
            return Binding(form, form.projection(NOTHING))
        shape = RecordShape(row)
        shape.declare(ruleset.types)
        if self._on_schema:
            self._on_schema(ruleset, shape, root.name)
        try:
            executor = self._executor(ruleset, shape)
            shape.add(executor.program.new_fields, schema)
        except SetupError:
            if result_fields is not None:
                raise
            executor = self._executor(ruleset, RecordShape(row, is_open=True))  # in JSON, a new field needs no type
        if result_fields is not None:
            row.dropped.update(earlier_result(row.fields, shape.names((self.options.result_field,)), self.options))
            for name in result_names(self.options):
                row.added.pop(name, None)
            row.result = list(map(schema.field, result_fields(self.options, ruleset.has_shadow_rules)))
            rows = [row] if row is root else [found for side in SIDES for found in types_at(root, [side])]
            allow_nulls(rows, ruleset.protections)
        return self._binding(form, row, executor)

    def bind_schemaless(self, form: RecordForm, *names: str | None) -> Binding:
        ruleset = None if form is RecordForm.METADATA else self._ruleset_for(*names)
        return self._schemaless_binding(form, self._schemaless.get(id(ruleset)))

    def _executor_for_topic(self, topic: str | None) -> Executor | None:
        return self._schemaless.get(id(ruleset_named(self._rulesets, topic)))

    def _new_schemaless_binding(self, form: RecordForm, executor: Executor | None) -> Binding:
        return self._binding(form, declared_record(executor.ruleset.types), executor) if executor else Binding(form)

    def _binding(self, form: RecordForm, row_type: RecordType, executor: Executor) -> Binding:
        of_row: Projection = executor.projection | EVERYTHING if self._tracer else executor.projection
        projection = form.projection(of_row, with_before=executor.reads_before)
        if ORIGIN in executor.ruleset.uses:
            projection |= form.source_projection
        binding = Binding(form, projection, row_type, executor.ruleset, executor)
        if isinstance(executor, ProtectingExecutor):
            protected = projection_of(each.path for each in executor.ruleset.protections)
            is_envelope = form is RecordForm.ENVELOPE
            binding.projection |= protected.within("before") | protected.within("after") if is_envelope else protected
            binding.protect = partial(executor.protector.protect_unchecked, form)
        return binding

    def _executor(self, ruleset: RuleSet, shape: RecordShape | None) -> Executor:
        program = Program(ruleset, shape, self.interpreted, self.options.limits.steps)
        arguments = program, self, self.parts, self._tracer, self._on_row, self.trackers[id(ruleset)]
        if not ruleset.protections:
            return Executor(*arguments)
        row_type = shape.record if shape else declared_record(ruleset.types)
        placeholder = None if self.options.envelope == "none" else self.placeholder
        return ProtectingExecutor(RowProtector(ruleset.protections, row_type, placeholder), *arguments)

    def _ruleset_for(self, *names: str | None) -> RuleSet | None:
        if (ruleset := ruleset_named(self._rulesets, *names)) is None and isinstance(self._rulesets, Mapping):
            _log.warning(
                "no rule set is named for %s, so its records pass through unchecked; `ruleset` has %s",
                " or ".join(filter(None, names)) or "records without a schema's or table's name",
                ", ".join(self._rulesets) or "none",
            )
        return ruleset


def ruleset_named(rulesets: RuleSet | Mapping[str, RuleSet], *names: str | None) -> RuleSet | None:
    """By the longest ending of a dotted name, so that `orders` serves for `shop.public.orders.Envelope`."""
    if not isinstance(rulesets, Mapping):
        return rulesets
    known = {_as_in_avro(name): ruleset for name, ruleset in rulesets.items()}
    for name in filter(None, names):
        for variant in (name, re.sub(r"\.(Envelope|Value)$", "", name)):
            parts = _as_in_avro(variant).split(".")
            for start in range(len(parts)):
                if ruleset := known.get(".".join(parts[start:])):
                    return ruleset
    return None


def _reject_writes_to_the_result(ruleset: RuleSet, options: RecordOptions) -> None:
    diagnostics = [
        rule.origin.diagnostic(
            f"a rule of {ruleset.name} writes to {name}, which the result replaces; "
            "write to another field, or rename the result with the setting result_field"
        )
        for name in result_names(options)
        for rule in ruleset.rules
        if any(write.path[0] == name for write in rule.writes)
    ]
    if diagnostics:
        raise InvalidFileError(diagnostics)


def _as_in_avro(name: str) -> str:
    """Debezium writes `_` in a schema's name for what Avro does not allow."""
    return re.sub(r"[^\w.]", "_", name)
