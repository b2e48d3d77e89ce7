"""The workload in each format: how to write it, annotate it and read the output back."""

import io
import json
from contextlib import contextmanager
from decimal import Decimal
from importlib.util import find_spec

import fastavro

from benchmarks.workload import PROTO, RULESET, SCHEMA, as_avro, as_json, as_protobuf, orders
from rulestream.codecs.messages import PlainMessage
from rulestream.codecs.options import RecordOptions
from rulestream.codecs.registry import Registry, RegistrySettings
from rulestream.engine.engine import Engine
from rulestream.rules.loader import load_ruleset
from tests.support.registry import Registry as RegistryStandIn

HAS_NATIVE = find_spec("rulestream_native") is not None
_PREFIX_BYTES = 5


class Json:
    name, title = "json", "JSON"
    registry_url = output_schema = output_schema_id = None

    def write(self, order):
        return as_json(order)

    def read(self, output):
        return json.loads(output, parse_float=Decimal)

    def engine(self, ruleset=RULESET, engine="python", **options):
        return Engine(load_ruleset(ruleset), RecordOptions(engine=engine), **options)


class Avro:
    name, title = "avro", "Avro"

    def __init__(self, registry):
        self.registry_url = registry.url
        self._input_schema_id = registry.register("orders-value", SCHEMA)
        self.output_schema_id = self._derived_schema_id()
        self.output_schema = registry.schema(self.output_schema_id)
        self._parsed = fastavro.parse_schema(self.output_schema)

    def write(self, order):
        return as_avro(order, self._input_schema_id)

    def read(self, output):
        assert int.from_bytes(output[:_PREFIX_BYTES]) == self.output_schema_id
        return fastavro.schemaless_reader(io.BytesIO(output[_PREFIX_BYTES:]), self._parsed)

    def engine(self, ruleset=RULESET, engine="python", **options):
        registry = Registry(RegistrySettings(url=self.registry_url))
        return Engine(load_ruleset(ruleset), RecordOptions(engine=engine), registry, **options)

    def _derived_schema_id(self):
        [processed] = self.engine().process([PlainMessage(self.write(next(orders(1))))], "out")
        return int.from_bytes(processed.value[:_PREFIX_BYTES])


class Protobuf:
    """Only in process: the peers have no Protobuf."""

    title = "Protobuf"
    engine = Avro.engine

    def __init__(self, registry):
        self.registry_url = registry.url
        self._input_schema_id = registry.register("protobuf-orders-value", PROTO, schema_type="PROTOBUF")

    def write(self, order):
        return as_protobuf(order, self._input_schema_id)


@contextmanager
def all_formats():
    with RegistryStandIn() as registry:
        yield Avro(registry), Protobuf(registry), Json()


@contextmanager
def both_formats():
    with RegistryStandIn() as registry:
        yield Json(), Avro(registry)
