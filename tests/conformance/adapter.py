"""The one place where the corpus and the compatibility tests reach inside the package.

Kafka messages and the interpreter have no public entry short of a broker. When the engine changes, change only this.
"""

from datetime import UTC, datetime
from typing import NamedTuple

from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry, RegistrySettings
from rulestream.engine.processor import Processor
from rulestream.engine.records import PlainMessage
from rulestream.errors import BadRecordError
from rulestream.rules.loader import load_ruleset

NOW = datetime(2024, 2, 29, 23, 30, tzinfo=UTC)


class Output(NamedTuple):
    value: bytes | None
    """None if the record is dropped or a dead letter."""
    status: str
    """The header `rulestream.status`, or DEAD for a dead letter."""
    op: str | None = None
    """The header `rulestream.op`."""


def pipeline(rules_file, options=None, registry_url=None, *, now=NOW, interpreted=False):
    """A function that does to one message what `rulestream run` does. `options` are a pipeline's settings."""
    registry = registry_url and Registry(RegistrySettings(url=registry_url))
    processor = Processor(
        load_ruleset(rules_file), RecordOptions(**options or {}), registry, now=now, interpreted=interpreted
    )

    def process(value, key=None, headers=None):
        message = PlainMessage(key, headers, "in", int(NOW.timestamp() * 1000))
        try:
            output, _, labels = processor.process(value, message, "out")
        except BadRecordError:
            return Output(None, "DEAD")
        return Output(output, labels.status.value, labels.op)

    return process
