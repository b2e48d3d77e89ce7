"""What `rulestream lint` can learn about records from a schema file, a registry subject or a sample."""

import json
import pathlib
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial, reduce
from typing import Any

from rulestream.codecs.avro.schema import AvroSchema
from rulestream.codecs.debezium import form_of_schema, row_of
from rulestream.codecs.json.connect import ConnectSchema, is_connect
from rulestream.codecs.messages import Message
from rulestream.codecs.protobuf.wire import message_name
from rulestream.codecs.registry import Registry
from rulestream.codecs.types import RecordShape, RecordType, SchemaType
from rulestream.engine.reader import ParsedRecord, RecordReader
from rulestream.errors import BadRecordError, SetupError
from rulestream.expr.paths import DESCENT, EACH, MEMBERS, Path, Wildcard
from rulestream.expr.types import Shape
from rulestream.expr.values import KINDS, EvaluationError, Kind, Value
from rulestream.io.text import read_text
from rulestream.rules.json_schema.references import target_of
from rulestream.rules.lint import LintContext
from rulestream.rules.regions import places_of
from rulestream.rules.ruleset import RuleSet

_MOST_FIELDS = 1000
_IMPORT = re.compile(r"""^\s*import\s+(?:\w+\s+)?["']([^"']+)""", re.MULTILINE)


@dataclass
class ObservedShape:
    """All that stood at one path. For the whole record it is a `Shape`, and for a field a `Column`."""

    kinds: set[Kind] = field(default_factory=set)
    places: int = 0
    """The most decimals in a number."""
    within: dict[str | Wildcard, "ObservedShape"] = field(default_factory=dict)
    takes_any_name: bool = False
    nullable = True

    def add(self, value: Value) -> None:
        if (kind := KINDS.get(type(value), Kind.NULL)) is Kind.NULL:
            return
        self.kinds.add(kind)
        self.places = max(self.places, places_of(value))
        if kind is Kind.LIST:
            elements = self.within.setdefault(EACH, ObservedShape())
            for element in value:
                elements.add(element)
        for name, member in value.items() if kind is Kind.OBJECT else ():
            # So many names are data, not fields.
            self.takes_any_name = len(self.within) >= _MOST_FIELDS
            if name in self.within or not self.takes_any_name:
                self.within.setdefault(name, ObservedShape()).add(member)

    @property
    def kind(self) -> Kind | None:
        return next(iter(self.kinds)) if len(self.kinds) == 1 else None

    def fit(self, value: Value) -> Value:
        if places_of(value) > self.places:
            raise EvaluationError("{} is finer than any in the sample", value)
        return value

    def column(self, path: Path) -> "ObservedShape | None":
        if not path:
            return self
        if path[0] in (MEMBERS, DESCENT):
            found = [each.column(path[1:]) for each in self.within.values()]
            if path[0] is DESCENT:
                found = [self.column(path[1:]), *(each.column(path) for each in self.within.values())]
            if shapes := list(filter(None, found)):
                return reduce(ObservedShape._merged, shapes)
        if inner := self.within.get(path[0]):
            return inner.column(path[1:])
        return ObservedShape() if self.takes_any_name else None

    def names(self, path: Path) -> Sequence[str]:
        found = self.column(path)
        return [name for name in found.within if isinstance(name, str)] if found else []

    def _merged(self, other: "ObservedShape") -> "ObservedShape":
        """Of one level. `column` follows a path through each shape, and merges only at its end."""
        takes_any_name = self.takes_any_name or other.takes_any_name
        places = max(self.places, other.places)
        return ObservedShape(self.kinds | other.kinds, places, self.within | other.within, takes_any_name)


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


def shape_of_json_schema(source: dict[str, Any]) -> ObservedShape:
    """Of a change envelope, the row's."""
    root = ObservedShape()
    _Walk(source).add(root, source, ())
    return root.within["after"] if {"op", "before", "after"} <= root.within.keys() else root


class _Walk:
    def __init__(self, document: dict[str, Any]) -> None:
        self._target = cache(partial(target_of, document=document))
        self._parts = 0

    def add(self, seen: ObservedShape, schema: Any, references: tuple[str, ...]) -> None:
        self._parts += 1
        if not isinstance(schema, dict) or self._parts > _MOST_PARTS:
            seen.kinds.update(Kind)
            seen.takes_any_name = True
            return
        if isinstance(reference := schema.get("$ref"), str):
            target = None if reference in references else self._target(reference)
            self.add(seen, target, (*references, reference))
        branches = [branch for key in ("allOf", "anyOf", "oneOf") for branch in _listed(schema.get(key))]
        for branch in [*branches, *(schema[key] for key in ("then", "else") if key in schema)]:
            self.add(seen, branch, references)
        types = _listed(schema.get("type"))
        seen.kinds.update(_KINDS[name] for name in map(str, types) if name in _KINDS)
        seen.places = _ANY_PLACES if "number" in types else seen.places
        if "array" in types or "items" in schema:
            self.add(seen.within.setdefault(EACH, ObservedShape()), schema.get("items"), references)
        properties = schema.get("properties")
        for name, member in properties.items() if isinstance(properties, dict) else ():
            self.add(seen.within.setdefault(name, ObservedShape()), member, references)
        # JSON Schema allows other names unless it is told not to, but few who list the properties mean that.
        is_unlisted = "object" in types and not seen.within
        seen.takes_any_name |= is_unlisted or bool(schema.get("additionalProperties")) or "patternProperties" in schema


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def context_from_file(ruleset: RuleSet, file: pathlib.Path) -> LintContext:
    if file.suffix.lower() == ".proto":
        return _of_schema(ruleset, _shape_of_protobuf(read_text(file), _imports_of(file), str(file)))
    return _of_json_schema(read_text(file)) or _of_schema(ruleset, shape_of_file(file))


def context_from_subject(ruleset: RuleSet, registry: Registry, subject: str) -> LintContext:
    """The key's columns come from the `-key` subject beside it, if there is one."""
    if context := _of_json_schema(registry.latest(subject).text):
        return context
    shape, keys = shape_of_subject(registry, subject), frozenset[Path]()
    if subject.endswith("-value"):
        try:
            names = shape_of_subject(registry, subject.removesuffix("-value") + "-key").names(())
        except SetupError:
            names = []  # there is none, or the key is a single value
        keys = frozenset((name,) for name in names)
    return _of_schema(ruleset, shape, keys)


def context_from_sample(ruleset: RuleSet, sample: Iterable[Message]) -> LintContext:
    """Records that bring a schema tell more by it than by their values; the last one's counts."""
    reader, seen = RecordReader(types=ruleset.types), ObservedShape()
    last: ParsedRecord | None = None
    for message in sample:
        with suppress(BadRecordError):
            if (record := reader.read(message)).row is not None:
                seen.add(record.row)
                last = record
    if last is None:
        raise SetupError("the sample has no record that rules would run on")
    return LintContext(last.shape or seen, "schema" if last.shape else "sample", has_changes=last.op is not None)


def shape_of_file(path: pathlib.Path) -> Shape:
    """The rows' shape in an Avro schema, a Kafka Connect schema, or a record that has one. Raises SetupError."""
    try:
        source = json.loads(read_text(path))
        source = source["schema"] if is_connect(source) else source
        is_struct = isinstance(source, dict) and source.get("type") == "struct"
        root = (ConnectSchema if is_struct else AvroSchema)(source).root
    except (ValueError, BadRecordError, SetupError) as error:
        raise SetupError(f"{path}: cannot be read as an Avro or Kafka Connect schema: {error}") from None
    return _shape_of(root, str(path))


def shape_of_subject(registry: Registry, subject: str) -> Shape:
    """The rows' shape in a subject's latest schema. Raises SetupError or OutageError."""
    schema = registry.latest(subject)
    if schema.type == "PROTOBUF":
        return _shape_of_protobuf(schema.text, registry.referred(schema), subject)
    if schema.type != "AVRO":
        raise SetupError(f"{subject}: this schema is {schema.type}, and has no fields to check against")
    return _shape_of(AvroSchema.stored(schema).root, subject)


def _shape_of_protobuf(text: str, imports: Mapping[str, str], origin: str) -> Shape:
    from rulestream.codecs.protobuf.descriptors import parse_files  # these load the protobuf library
    from rulestream.codecs.protobuf.schema import ProtobufSchema, main_message

    try:
        files = parse_files(text, imports)
        if (name := message_name(text, main_message(files))) is None:
            raise SetupError("this Protobuf schema has no message")
        root = ProtobufSchema(files, name).root
    except (BadRecordError, SetupError) as error:
        raise SetupError(f"{origin}: {error}") from None
    return _shape_of(root, origin)


def _imports_of(file: pathlib.Path) -> dict[str, str]:
    """Each is looked for from the file's folder upwards, since an import is relative to a root that no file names."""
    imports: dict[str, str] = {}
    pending = _IMPORT.findall(read_text(file))
    while pending:
        places = (folder / pending[-1] for folder in file.resolve().parents)
        found, name = next(filter(pathlib.Path.is_file, places), None), pending.pop()
        if found and name not in imports:
            imports[name] = read_text(found)
            pending += _IMPORT.findall(imports[name])
    return imports


def _shape_of(root: SchemaType, origin: str) -> Shape:
    row = row_of(root, form_of_schema(root, "auto")) if isinstance(root, RecordType) else None
    if row is None:
        raise SetupError(f"{origin}: the schema describes no rows; it must be a record, a struct or a change envelope")
    return RecordShape(row)


def _of_json_schema(text: str) -> LintContext | None:
    try:
        source = json.loads(text)
        return LintContext(shape_of_json_schema(source), "JSON Schema") if is_json_schema(source) else None
    except (ValueError, RecursionError):
        return None  # the reader of the other kinds says what is wrong


def _of_schema(ruleset: RuleSet, shape: Shape, keys: frozenset[Path] = frozenset()) -> LintContext:
    assert isinstance(shape, RecordShape)
    shape.declare(ruleset.types)
    return LintContext(shape, keys=keys, has_changes=shape.record.name.endswith(".Value"))
