"""From a record's being handed to a producer until a `read_committed` consumer has its output, at a steady rate."""

import time
from itertools import product
from statistics import quantiles

from confluent_kafka import TopicPartition

from benchmarks.formats import HAS_NATIVE
from benchmarks.kafka.contenders import CONTENDERS
from benchmarks.report import progress, table
from benchmarks.workload import orders

_RATES = {"rulestream": 20_000, "python": 5000} if HAS_NATIVE else {"python": 5000}
_WARM_UP_SECONDS = 3
_PATIENCE_SECONDS = 30


def latency(arena, formats, options):
    rows = []
    for (name, rate), form in product(_RATES.items(), formats):
        with arena.topic() as topic, arena.running(CONTENDERS[name], form, topic) as running:
            delays = _delays(arena.cluster, running, rate, options.seconds)
        worst = [round(max(delays[start : start + rate])) for start in range(0, len(delays), rate)]
        progress(f"{form.title}, the longest delay of each second, in ms: {worst}")
        percentiles = quantiles(delays, n=100)
        figures = (f"{ms:.0f}" for ms in (*percentiles[49::49], max(delays)))
        rows.append([f"{CONTENDERS[name].title}, {form.title}", f"{rate:,}", *figures])
    table("Latency", ["", "Records a second", "Median, ms", "p99, ms", "Longest, ms"], rows)


def _delays(cluster, running, rate, seconds):
    """In milliseconds, from when each record was due, so that a late sender cannot hide a delay."""
    job, warm_up = running.job, rate * _WARM_UP_SECONDS
    records = [(job.form.write(order), order["order_id"]) for order in orders(warm_up + rate * seconds)]
    producer, consumer = cluster.producer(compression_type="lz4"), cluster.consumer()
    consumer.assign([TopicPartition(job.output, partition, 0) for partition in cluster.partitions(job.output)])
    producer.produce(job.input, *records[0])
    running.wait_until_committed(1)
    started, sent, delays = time.time(), 1, []
    while len(delays) < len(records):
        elapsed = time.time() - started
        if elapsed > len(records) / rate + _PATIENCE_SECONDS:
            raise SystemExit(f"only {len(delays):,} of {len(records):,} records came out")
        while sent < min(len(records), elapsed * rate):
            producer.produce(job.input, *records[sent], timestamp=int((started + sent / rate) * 1000))
            sent += 1
        producer.poll(0)
        outputs = consumer.consume(1000, 0.002)
        now = time.time() * 1000
        delays += [now - output.timestamp()[1] for output in outputs]
    consumer.close()
    return delays[warm_up:]
