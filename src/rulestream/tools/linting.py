"""What lint can learn about records from a schema's file, a registry's subject or a sample."""

import json
import pathlib
from collections.abc import Iterable, Iterator

from rulestream.codecs.registry import Registry
from rulestream.codecs.shapes import RecordShape
from rulestream.engine.reader import shape_of_file, shape_of_subject
from rulestream.errors import SetupError
from rulestream.expr.paths import Path
from rulestream.expr.shapes import Shape
from rulestream.io.text import read_text
from rulestream.rules.lint import Knowledge
from rulestream.rules.ruleset import RuleSet
from rulestream.tools.json_schemas import is_json_schema, shape_of_json_schema
from rulestream.tools.records import Raw, Record, Workbench
from rulestream.tools.sampling import Seen


def knowledge_of_file(ruleset: RuleSet, file: pathlib.Path) -> Knowledge:
    return _of_json_schema(read_text(file)) or _of_schema(ruleset, shape_of_file(file))


def knowledge_of_subject(ruleset: RuleSet, registry: Registry, subject: str) -> Knowledge:
    """The key's columns come from the `-key` subject beside it, if there is one."""
    if knowledge := _of_json_schema(registry.latest(subject).text):
        return knowledge
    shape, keys = shape_of_subject(registry, subject), frozenset[Path]()
    if subject.endswith("-value"):
        try:
            names = shape_of_subject(registry, subject.removesuffix("-value") + "-key").names(())
        except SetupError:
            names = []  # there is none, or the key is a single value
        keys = frozenset((name,) for name in names)
    return _of_schema(ruleset, shape, keys)


def knowledge_of_sample(bench: Workbench, raws: Iterable[Raw]) -> Knowledge:
    """Records that bring a schema tell more by it than by their values; the last one's counts."""
    last: list[Record] = []

    def with_rows() -> Iterator[Record]:
        for record in bench.records(raws):
            if record.row is not None:
                last[:] = [record]
                yield record

    seen = Seen.of(with_rows())
    if not last:
        raise SetupError("the sample has no record that rules would run on")
    has_changes = last[0].context.op is not None
    return Knowledge(last[0].shape or seen, "schema" if last[0].shape else "sample", has_changes=has_changes)


def _of_json_schema(text: str) -> Knowledge | None:
    try:
        source = json.loads(text)
        return Knowledge(shape_of_json_schema(source), "JSON Schema") if is_json_schema(source) else None
    except (ValueError, RecursionError):
        return None  # the reader of the other kinds says what is wrong


def _of_schema(ruleset: RuleSet, shape: Shape, keys: frozenset[Path] = frozenset()) -> Knowledge:
    assert isinstance(shape, RecordShape)
    shape.declare(ruleset.types)
    return Knowledge(shape, keys=keys, has_changes=shape.record.name.endswith(".Value"))
