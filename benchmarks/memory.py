"""A worker's resident memory over millions of records, and while its output is stalled. Needs a JDK and Maven."""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from benchmarks.workload import RULESET, as_json, orders
from tests.support.broker import Broker
from tests.support.cluster import Cluster
from tests.support.command import Running, write_yaml
from tests.support.java import KAFKA_VERSION, LOGGING, classpath, java_command

INPUT, OUTPUT = "orders.raw", "orders.validated"
ALLOWED_GROWTH = 1.15
_TEMPLATES = 50_000
_SAMPLE_SECONDS = 0.25
_PATIENCE_SECONDS = 600
_AGE_MILLISECONDS = 3_600_000


def publish(kafka, numbers):
    """Each order has its own key and id, and one in twenty a faulty status never seen before, to fill any cache."""
    templates = [
        (as_json(order | {"order_id": "SO-@number"}), as_json(order | {"status": "CODE @number"}))
        for order in orders(min(_TEMPLATES, len(numbers)))
    ]
    producer = kafka.producer(compression_type="lz4", linger_ms=50)
    made = int(time.time() * 1000) - _AGE_MILLISECONDS
    for number, (usual, odd) in zip(numbers, itertools.cycle(templates)):
        digits = b"%09d" % number
        producer.produce(INPUT, (usual if number % 20 else odd).replace(b"@number", digits), digits, timestamp=made)
        if number % 50_000 == 0:
            producer.flush()
    producer.flush()


@contextmanager
def throttled(kafka):
    """The broker takes one byte a second from the service, and leaves its requests waiting."""
    jars = classpath(f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}", LOGGING)
    tool = java_command(jars, "kafka.admin.ConfigCommand", "--bootstrap-server", kafka.bootstrap, "--alter")
    tool += ["--entity-type", "clients", "--entity-name", "rulestream"]
    subprocess.run([*tool, "--add-config", "producer_byte_rate=1"], check=True, capture_output=True)
    yield
    subprocess.run([*tool, "--delete-config", "producer_byte_rate"], check=True, capture_output=True)


@contextmanager
def refused(kafka):
    """The output topic turns every record away as too old, so the service aborts and starts over, again and again."""

    def allow_age(milliseconds):
        entry = ConfigEntry(
            "message.timestamp.before.max.ms", str(milliseconds), incremental_operation=AlterConfigOpType.SET
        )
        change = ConfigResource("topic", OUTPUT, incremental_configs=[entry])
        kafka.admin.incremental_alter_configs([change])[change].result(30)

    allow_age(_AGE_MILLISECONDS // 2)
    yield
    allow_age(2**63 - 1)


class Watch:
    def __init__(self, service):
        self._service = service
        self._process = psutil.Process(service.process.pid)
        self.rows = []

    @property
    def records(self):
        return int(self._service.metric("rulestream_records_total"))

    def until(self, phase, is_over):
        """Notes the highest resident size until then."""
        peak = self._process.memory_info().rss
        while not is_over():
            time.sleep(_SAMPLE_SECONDS)
            peak = max(peak, self._process.memory_info().rss)
        self.rows.append(peak)
        print(f"| {phase} | {self.records:,} | {peak / 2**20:.0f} | {peak / self.rows[0]:.2f} |", flush=True)

    def until_count(self, phase, count):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        self.until(phase, lambda: self.records >= count or time.monotonic() > deadline)
        if self.records < count:
            sys.exit(f"the service did not reach {count:,} records:\n{self._service.log[-3000:]}")

    def during(self, phase, seconds):
        end = time.monotonic() + seconds
        self.until(phase, lambda: time.monotonic() > end)


def measure(kafka, watch, records, stall_seconds):
    tenth = records // 10
    print("| Phase | Records done | Peak resident MiB | Of the first |\n|---|---|---|---|")
    with ThreadPoolExecutor(1) as background:
        background.submit(publish, kafka, range(10 * tenth))
        for step in range(1, 11):
            watch.until_count(f"tenth {step}", step * tenth)
        for step, stalled in enumerate((throttled, refused), 10):
            with stalled(kafka):
                background.submit(publish, kafka, range(step * tenth, (step + 1) * tenth))
                watch.during(f"output {stalled.__name__}", stall_seconds)
            watch.until_count("backlog worked off", (step + 1) * tenth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=10_000_000)
    parser.add_argument("--stall-seconds", type=float, default=60)
    parser.add_argument("--results", choices=("all", "violations"), default="all", help="the pipeline's setting")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder, "broker"), quick_start=False) as broker:
        kafka = Cluster(broker.bootstrap)
        kafka.create_topic(INPUT, partitions=6)
        pipeline = {"name": "orders", "input": INPUT, "output": OUTPUT, "ruleset": str(RULESET)}
        pipeline["results"] = options.results
        settings = {"name": "memory", "kafka": {"bootstrap.servers": kafka.bootstrap}, "http": {"port": 0}}
        with Running("run", write_yaml(Path(folder, "settings.yaml"), settings | {"pipelines": [pipeline]})) as service:
            watch = Watch(service.wait_until_ready())
            measure(kafka, watch, options.records, options.stall_seconds)
    if max(watch.rows) > ALLOWED_GROWTH * watch.rows[0]:
        sys.exit(f"memory grew to more than {ALLOWED_GROWTH} times that of the first tenth")


if __name__ == "__main__":
    main()
