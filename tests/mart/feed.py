"""A pipeline and its loader without a broker: real rules and a real mart, with lists for topics."""

import json
import time
from collections import Counter
from dataclasses import dataclass

from sqlalchemy import text

from rulestream.codecs.messages import PlainMessage
from rulestream.codecs.registry import Registry
from rulestream.mart.database import write_lock
from rulestream.mart.load.batch import OutputBatch
from rulestream.mart.load.parser import OutputParser, VersionCache
from rulestream.mart.settings import MartSettings
from rulestream.results.definition import RuleSetDefinition
from rulestream.rules.loader import load_ruleset
from rulestream.settings.model import PipelineSettings
from tests.support.engine import OneAtATime

UNAVAILABLE = "__debezium_unavailable_value"
RULES = """\
ruleset: orders
sensitive: [customer.email]
stages:
  - name: standardise
    rules:
      - {name: channel-case, field: channel, set: lower(channel)}
  - name: validate
    rules:
      - {name: quantity, field: qty, test: qty > 0, message: "{qty} is too few", description: Something was ordered.}
      - {name: note, field: note, test: len(note) < 10, severity: WARN, tags: [style]}
      - {name: price, each: "items[*]", field: price, test: price > 0}
      - {name: email, field: customer.email, test: is_email(_value), message: "{_value} is no address"}
"""
SHADOW_RULES = f"""\
{RULES}  - name: next
    mode: shadow
    rules:
      - {{name: few, field: qty, test: 0 < qty < 10, fix: 1, message: "not {{qty}}"}}
      - {{name: size, severity: WARN, until_pass: [{{name: one, test: qty == 1}}, {{name: two, test: qty == 2}}]}}
"""


def order(**fields):
    return {"channel": "web", "qty": 1, "note": "fine", "items": [{"price": 1}]} | fields


def change(op, after=None):
    return {"before": None, "after": after, "source": {"connector": "postgresql", "table": "orders"}, "op": op}


@dataclass
class Output:
    """Answers as the Kafka client's message does."""

    data: bytes | None
    key_bytes: bytes | None
    milliseconds: int
    labels: dict
    is_quarantined: bool = False

    def value(self):
        return self.data

    def key(self):
        return self.key_bytes

    def timestamp(self):
        return 1, self.milliseconds

    def headers(self):
        return list(self.labels.items())

    def topic(self):
        return "good"

    def partition(self):
        return 0

    def offset(self):
        return 0


class Feed:
    def __init__(self, mart, folder, rules=RULES, settings=None, registry=None, **pipeline):
        self.mart = mart
        self.published = {}
        self._folder = folder
        self._offsets = Counter()
        self._clock = int(time.time() * 1000) - 60_000
        self._registry = registry and Registry(registry)
        pipeline = {"name": "orders", "input": "raw", "output": "good", "ruleset": "orders.yaml"} | pipeline
        self._pipeline = PipelineSettings(**pipeline)
        settings = MartSettings(**{"attributes": {"channel": "channel"}} | (settings or {}))
        versions = VersionCache(mart, self, self._pipeline, self._registry)
        self._parser = OutputParser(self._pipeline, settings, versions, self._registry)
        self.use(rules)

    def use(self, rules, **options):
        (path := self._folder / "orders.yaml").write_text(rules)
        ruleset = load_ruleset(path)
        self.version = ruleset.version
        self.published[ruleset.version] = ruleset.definition()
        self._processor = OneAtATime(ruleset, self._pipeline.model_copy(update=options), self._registry)

    def get(self, version):
        """Stands in for the rule-set store."""
        return RuleSetDefinition.from_content(self.published.get(version))

    def output(self, value, key=None, at=None, partition=0):
        """What `run` writes for the next record of the input."""
        self._clock += 1
        key = json.dumps(key) if isinstance(key, dict) else key
        key = key.encode() if isinstance(key, str) else key
        output = Output(None, key, int(at.timestamp() * 1000) if at else self._clock, {})
        labels = {"status": "SKIP", "source": f"raw/{partition}/{self._offsets[partition]}"}
        self._offsets[partition] += 1
        if value is not None:
            data = json.dumps(value).encode() if isinstance(value, dict) else value
            message = PlainMessage(data, key, None, "raw", output.milliseconds)
            output.data, _, said = self._processor.process(data, message, "good")
            labels |= {"status": said.status.value, "version": said.version, "op": said.op}
        output.labels = {f"rulestream.{name}": label.encode() for name, label in labels.items() if label}
        output.is_quarantined = bool(self._pipeline.quarantine) and labels["status"] == "FAIL"
        return output

    def load(self, *outputs):
        """As one batch."""
        parsed = [self._parser.parse(each, each.labels, each.is_quarantined) for each in outputs]
        batch = OutputBatch(self._pipeline, parsed)
        with write_lock(self.mart) as connection:
            batch.store(connection)

    def send(self, *arguments, **options):
        self.load(self.output(*arguments, **options))

    def ask(self, query, *arguments, **options):
        return self.mart.read(query, *arguments, **options)

    def sql(self, query):
        return rows(self.mart, query)


def rows(mart, query):
    with mart.reading() as connection:
        return [tuple(row) for row in connection.execute(text(query))]
