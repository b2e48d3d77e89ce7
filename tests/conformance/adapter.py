"""The one place where the corpus and the compatibility tests reach inside the package.

Kafka messages and the interpreter have no public entry short of a broker. When the engine changes, change only this.
"""

from datetime import UTC, datetime
from typing import NamedTuple

from rulestream.codecs.messages import PlainMessage
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry, RegistrySettings
from rulestream.engine.engine import Engine
from rulestream.rules.loader import load_ruleset
from tests.support.engine import in_both_engines

NOW = datetime(2024, 2, 29, 23, 30, tzinfo=UTC)


class Output(NamedTuple):
    value: bytes | None
    """None if the record is dropped or a dead letter."""
    status: str
    """The header `rulestream.status`, or DEAD for a dead letter."""
    op: str | None = None
    """The header `rulestream.op`."""


def pipeline(rules_file, options=None, registry_url=None, *, now=NOW, interpreted=False):
    """A function that does to one message what `rulestream run` does. `options` are a pipeline's settings.

    Where the native engine is installed, every message goes through both engines, which have to agree.
    """
    registry = registry_url and Registry(RegistrySettings(url=registry_url))
    engine = Engine(
        load_ruleset(rules_file), RecordOptions(**options or {}), registry, now=now, interpreted=interpreted
    )

    def process(value, key=None, headers=None):
        message = PlainMessage(value, key, headers, "in", int(NOW.timestamp() * 1000))
        [processed] = in_both_engines(engine, [message], "out")
        if processed.error:
            return Output(None, "DEAD")
        return Output(processed.value, processed.labels.status.value, processed.labels.op)

    process.native = engine.native
    return process
