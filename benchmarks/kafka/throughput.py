"""Records a second, records a processor-second and peak memory, on a topic that is already full."""

import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from statistics import median

import psutil
from confluent_kafka import TopicPartition

from benchmarks.kafka.contenders import CONTENDERS
from benchmarks.report import progress, spread, table
from benchmarks.workload import orders

_COMPARED = 2000


@dataclass(frozen=True)
class Clocks:
    """In seconds: the time, and the processor time of the contender and of all that is no part of the benchmark."""

    wall: float
    contender: float
    strangers: float

    @classmethod
    def read(cls, contender, broker):
        ours = [sum(process.cpu_times()[:2]) for process in (contender, psutil.Process(), broker) if process]
        machine = psutil.cpu_times()
        return cls(time.monotonic(), ours[0], machine.user + machine.nice + machine.system - sum(ours))


@dataclass(frozen=True)
class Figures:
    rate: float
    efficiency: float
    """Records a processor-second."""
    megabytes: float
    disturbance: float
    """How many cores other processes kept busy."""


def throughput(arena, form, options):
    contenders = {name: CONTENDERS[name] for name in options.contenders}
    total = max(sum(_sizes(contender, options.records)) for contender in contenders.values())
    measured, samples = defaultdict(list), []
    with arena.topic() as topic:
        fill(arena.cluster, topic, form, total)
        for number in range(1, options.rounds + 1):
            for name, contender in contenders.items():
                with arena.running(contender, form, topic) as running:
                    measured[name].append(measure(running, arena.broker, *_sizes(contender, options.records)))
                    progress(f"{form.title}, round {number}, {contender.title}: {measured[name][-1]}")
                    if contender.annotates and number == 1:
                        samples.append(_sample(arena.cluster, running.job))
                        _compare(contender, samples[-1], samples[0])
    _report(form, measured, options.records)


def _sizes(contender, records):
    measured = int(records * contender.share)
    return int(measured * contender.warm_up), measured


def fill(cluster, topic, form, count):
    progress(f"Publishing {count:,} orders in {form.title}")
    producer = cluster.producer(compression_type="lz4", linger_ms=100, queue_buffering_max_messages=0)
    for order in orders(count):
        producer.produce(topic, form.write(order), order["order_id"])
        producer.poll(0)
    assert producer.flush(120) == 0


def measure(running, broker, warm_up, records):
    first = running.wait_until_committed(max(warm_up, 1))
    start = Clocks.read(running.process, broker)
    done = running.wait_until_committed(warm_up + records) - first
    end = Clocks.read(running.process, broker)
    seconds = end.wall - start.wall
    return Figures(
        rate=round(done / seconds),
        efficiency=round(done / (end.contender - start.contender)),
        megabytes=round(running.peak_bytes / 1e6),
        disturbance=round(max(0, end.strangers - start.strangers) / seconds, 2),
    )


def _sample(cluster, job):
    """What the first outputs of each partition mean, by key."""
    consumer, decoded = cluster.consumer(), {}
    for partition in cluster.partitions(job.output):
        consumer.assign([TopicPartition(job.output, partition, 0)])
        for message in islice(iter(lambda: consumer.poll(0.5), None), _COMPARED):
            headers = dict(message.headers())
            decoded[message.key()] = partition, message.timestamp(), headers, job.form.read(message.value())
    consumer.close()
    return decoded


def _compare(contender, sample, reference):
    shared = sample.keys() & reference.keys()
    if not shared:
        raise SystemExit(f"{contender.title} wrote none of the records that the first contender wrote")
    for key in shared:
        if sample[key] != reference[key]:
            raise SystemExit(f"{contender.title} wrote\n{sample[key]}\nin place of\n{reference[key]}")
    progress(f"{len(shared):,} outputs mean what the first contender's mean")


def _report(form, measured, records):
    first = median(figures.efficiency for figures in next(iter(measured.values())))
    rows = [
        [
            CONTENDERS[name].title,
            f"{_sizes(CONTENDERS[name], records)[1]:,}",
            spread([figures.rate for figures in rounds]),
            spread([figures.efficiency for figures in rounds]),
            f"{first / median(figures.efficiency for figures in rounds):.2f}",
            spread([figures.megabytes for figures in rounds]),
        ]
        for name, rounds in measured.items()
    ]
    header = ["", "Records", "Records a second", "Records a processor-second", "First row to this", "Peak MB"]
    table(f"Kafka to Kafka, {form.title}", header, rows)
    worst = max(figures.disturbance for rounds in measured.values() for figures in rounds)
    print(f"\nOther processes kept at most {worst:.2f} cores busy in any turn.")
