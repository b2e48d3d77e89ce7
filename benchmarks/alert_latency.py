"""The alerting sidecar on real Kafka: the time from an input record to its webhook call, and memory in a storm.

python -m benchmarks.alert_latency [--samples N] [--storm N]

It starts a broker unless RULESTREAM_TEST_KAFKA names one, and exits with 1 if a target is missed.
"""

import argparse
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support.broker import Broker
from tests.support.cluster import Cluster
from tests.support.command import Running
from tests.support.receiver import Receiver
from tests.support.shop import Shop

MOST_SECONDS = 2.0
MOST_GROWTH = 1.25


@contextmanager
def kafka(folder: Path) -> Iterator[Cluster]:
    if address := os.environ.get("RULESTREAM_TEST_KAFKA"):
        yield Cluster(address)
    else:
        with Broker(folder) as broker:
            yield Cluster(broker.bootstrap)


def shop_calling(receiver: Receiver, cluster: Cluster, folder: Path) -> Shop:
    shop = Shop(cluster, folder)
    shop.settings["alerts"] = {
        "channels": {"hook": {"type": "webhook", "url": receiver.url}},
        "routes": [{"name": "failures", "to": "hook", "digest": "1h"}],
    }
    return shop


def latencies(cluster: Cluster, folder: Path, samples: int) -> list[float]:
    """Each sample breaks a rule of its own, so each is a first violation. `run` is exactly-once."""
    with Receiver() as receiver:
        shop = shop_calling(receiver, cluster, folder)
        rules = [{"name": f"rule-{number}", "field": "n", "test": f"n != {number}"} for number in range(samples)]
        shop.rules.write_text(json.dumps({"ruleset": "orders", "stages": [{"name": "validate", "rules": rules}]}))
        shop.publish([], partitions=3)
        file, producer, pauses, found = shop.file, cluster.producer(), random.Random(1), []
        cluster.create_topic(shop.good, 3)
        with Running("run", file) as service, Running("alert", file) as sidecar:
            service.wait_until_ready()
            sidecar.wait_until_ready()
            for number in range(samples):
                # So that records come at no fixed point of the loops' polls.
                time.sleep(pauses.uniform(0, 0.2))
                started = time.monotonic()
                producer.produce(shop.raw, json.dumps({"n": number}), str(number))
                producer.flush()
                sidecar.wait_for(lambda sent=number + 1: len(receiver.calls) == sent, "the alert")
                found.append(receiver.calls[-1].time - started)
    return found


def peak_megabytes(cluster: Cluster, folder: Path, violations: int) -> float:
    """Of a sidecar that meets that many violations of one rule within a window. Needs Linux."""
    with Receiver() as receiver:
        shop = shop_calling(receiver, cluster, folder)
        shop.publish([b'{"qty":0}'] * violations, partitions=3)
        shop.run()
        with Running("alert", shop.file, "--until-idle", 1) as sidecar:
            peak, status = 0, Path(f"/proc/{sidecar.process.pid}/status")
            while sidecar.process.poll() is None:
                lines = [line for line in status.read_text().splitlines() if line.startswith("VmHWM")]
                peak = max([peak, *(int(line.split()[1]) for line in lines)])
                time.sleep(0.1)
        counts = [alert["count"] for alert in receiver.alerts]
    assert sum(counts) == violations, counts
    print(f"{violations:,} violations: messages counting {counts}, peak memory {peak / 1024:.0f} MiB")
    return peak / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--storm", type=int, default=100_000, help="and five times as many; 0 leaves this part out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, kafka(Path(name, "broker")) as cluster:
        seconds = latencies(cluster, Path(name), options.samples)
        print(
            f"input to webhook, {len(seconds)} samples: median {statistics.median(seconds):.3f} s, "
            f"slowest {max(seconds):.3f} s (target: under {MOST_SECONDS:g} s)"
        )
        growth = 1.0
        if options.storm:
            small, large = (peak_megabytes(cluster, Path(name), options.storm * times) for times in (1, 5))
            growth = large / small
            print(f"five times the violations take {growth:.2f} times the memory (target: under {MOST_GROWTH})")
    return int(max(seconds) >= MOST_SECONDS or growth >= MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
