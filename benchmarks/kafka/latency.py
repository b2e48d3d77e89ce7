"""From a record's being handed to a producer until a `read_committed` consumer has its output, at a steady rate."""

import time
from statistics import quantiles

from confluent_kafka import TopicPartition

from benchmarks.kafka.contenders import CONTENDERS
from benchmarks.report import progress, table
from benchmarks.workload import orders

RATE = 5000
_WARM_UP_SECONDS = 3
_PATIENCE_SECONDS = 30


def latency(arena, formats, options):
    rows = []
    for form in formats:
        with arena.topic() as topic, arena.running(CONTENDERS["rulestream"], form, topic) as running:
            delays = _delays(arena.cluster, running, options.seconds)
        worst = [round(max(delays[start : start + RATE])) for start in range(0, len(delays), RATE)]
        progress(f"{form.title}, the longest delay of each second, in ms: {worst}")
        percentiles = quantiles(delays, n=100)
        rows.append([form.title, f"{len(delays):,}", *(f"{ms:.0f}" for ms in (*percentiles[49::49], max(delays)))])
    table(f"Latency at {RATE:,} records a second", ["", "Records", "Median, ms", "p99, ms", "Longest, ms"], rows)


def _delays(cluster, running, seconds):
    """In milliseconds, from when each record was due, so that a late sender cannot hide a delay."""
    job, warm_up = running.job, RATE * _WARM_UP_SECONDS
    records = [(job.form.write(order), order["order_id"]) for order in orders(warm_up + RATE * seconds)]
    producer, consumer = cluster.producer(compression_type="lz4"), cluster.consumer()
    consumer.assign([TopicPartition(job.output, partition, 0) for partition in cluster.partitions(job.output)])
    producer.produce(job.input, *records[0])
    running.wait_until_committed(1)
    started, sent, delays = time.time(), 1, []
    while len(delays) < len(records):
        elapsed = time.time() - started
        if elapsed > len(records) / RATE + _PATIENCE_SECONDS:
            raise SystemExit(f"only {len(delays):,} of {len(records):,} records came out")
        while sent < min(len(records), elapsed * RATE):
            producer.produce(job.input, *records[sent], timestamp=int((started + sent / RATE) * 1000))
            sent += 1
        producer.poll(0)
        outputs = consumer.consume(1000, 0.002)
        now = time.time() * 1000
        delays += [now - output.timestamp()[1] for output in outputs]
    consumer.close()
    return delays[warm_up:]
