"""Two redrives at once, during live traffic on the same keys, while workers are killed and frozen."""

import itertools
import random
import threading
from collections import Counter
from contextlib import closing, contextmanager

from tests.chaos import faults
from tests.chaos.fleet import Fleet
from tests.chaos.progress import Progress
from tests.chaos.test_chaos import QUICK
from tests.support.cluster import Record
from tests.support.shop import RULES, numbers_by_key

HELD, PARTITIONS = 24_000, 4


@contextmanager
def live_traffic(shop):
    """Changes random keys of the quarantined records. Gives the list of what it has published."""
    published, done, chance = [], threading.Event(), random.Random(1)

    def publish():
        producer = shop.kafka.producer()
        for n in itertools.count(HELD):
            # One in five is quarantined in its turn, and supersedes the older change all the same.
            published.append((f"key-{chance.randrange(HELD)}", n, -1 if n % 5 == 0 else 1))
            producer.produce(shop.raw, b'{"n":%d,"qty":%d}' % published[-1][1:], published[-1][0])
            if n % 5 == 0 and done.wait(0.01):
                break
        producer.flush(60)

    thread = threading.Thread(target=publish)
    thread.start()
    try:
        yield published
    finally:
        done.set()
        thread.join()


def _strike(stage, redrives):
    """Catches workers between writing redriven records and committing them, for as long as there are any."""

    def is_target(partition):
        return stage.progress.is_mid_redrive(partition, HELD) or all(
            each.process.poll() is not None for each in redrives
        )

    for aim in (lambda partition: stage.progress.is_mid_redrive(partition, HELD), is_target):
        worker, _ = stage.stop_mid_batch(aim)
        stage.fleet.kill(worker)
        worker.wait(60)
    faults.wake_when_replaced(stage, *stage.stop_mid_batch(is_target))


def test_nothing_is_written_twice_and_no_older_change_follows_a_newer_one(shop, start):
    shop.settings["kafka"] |= QUICK
    del shop.settings["http"]
    shop.pipeline |= {"quarantine": f"{shop.name}.held", "results": "violations"}
    shop.publish([Record({"n": n, "qty": 0}, f"key-{n}") for n in range(HELD)], PARTITIONS)
    settings = shop.file
    with closing(Progress(shop.kafka, shop.group, shop.raw, shop.good)) as progress, Fleet(settings) as fleet:
        stage = faults.Stage([], None, None, fleet, progress, shop.rules, random.Random(1))
        fleet.add(workers=2)
        fleet.wait_for(lambda: len(fleet.holdings()) == 2 and progress.is_complete(), "a full quarantine")
        shop.rules.write_text(RULES.replace("qty > 0", "qty >= 0"))
        with live_traffic(shop) as live:
            redrives = [start("redrive", settings) for _ in range(2)]
            _strike(stage, redrives)
            assert {each.wait() for each in redrives} <= {0, 1}, [each.log[-2000:] for each in redrives]
        fleet.wait_for(progress.is_complete, "the lag to reach zero")
        fleet.check_logs()

    outputs = shop.outputs()
    assert all(numbers == sorted(set(numbers)) for numbers in numbers_by_key(outputs).values())
    written = {record.json["n"] for record in outputs}
    changed = {int(key.removeprefix("key-")) for key, _, _ in live}
    assert {n for n in written if n >= HELD} == {n for _, n, qty in live if qty > 0}
    assert set(range(HELD)) - changed <= written
    # The traffic did race the redrive: it came too late for some keys, and superseded others.
    assert changed & written
    assert changed - written
    receipts = Counter(each.key for each in shop.kafka.read(f"{shop.name}.redriven") if b"/request/" not in each.key)
    assert set(receipts.values()) == {1}
    reported = [each.log.splitlines()[-1].removeprefix("orders: ").split(", ") for each in redrives]
    counts = [int(part.split()[0]) for parts in reported for part in parts if part.endswith(" written")]
    assert sum(counts) == sum(n < HELD for n in written)
