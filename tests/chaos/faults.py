"""What a chaos run does to the service. Each fault waits for proof that it has struck."""

import random
import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tests.chaos import numbered
from tests.chaos.fleet import Fleet
from tests.chaos.progress import Progress
from tests.chaos.source import Source
from tests.support.broker import Broker
from tests.support.postgres import Postgres
from tests.support.registry import Registry


@dataclass
class Stage:
    """All that a fault can reach."""

    brokers: list[Broker]
    registry: Registry
    source: Source
    fleet: Fleet
    progress: Progress
    rules: Path
    chance: random.Random
    more_rules: str = ""
    postgres: Postgres | None = None
    edition: int = 1

    def wait_for_flow(self, partitions=None):
        """Until those partitions, or all, have committed more than they had."""
        before = self.fleet.wait_for(lambda: _if_complete(self.progress.committed()), "an offset in each partition")

        def has_moved():
            now = self.progress.committed()
            return all(now[partition] > before[partition] for partition in partitions or before)

        self.fleet.wait_for(has_moved, "records to flow")

    def pick_worker(self):
        holdings = self.fleet.wait_for(self.fleet.holdings, "a worker with partitions")
        return self.chance.choice(list(holdings.items()))

    def stop_mid_batch(self, is_mid_batch=None):
        """Gives a worker that SIGSTOP caught between writing records and committing their offsets."""
        is_mid_batch = is_mid_batch or self.progress.is_mid_batch

        def attempt():
            worker, partitions = self.pick_worker()
            worker.suspend()
            # The second look rules out a commit that was already on its way.
            if any(is_mid_batch(each) and is_mid_batch(each) for each in partitions):
                return worker, partitions
            worker.resume()
            time.sleep(self.chance.uniform(0, 0.05))  # or attempts would keep step with the batches
            return None

        return self.fleet.wait_for(attempt, "a worker in the middle of a batch")


def kill_mid_batch(stage):
    stage.wait_for_flow()
    stage.fleet.kill(stage.stop_mid_batch()[0])


def kill_at_random(stage):
    """Does not wait for the fault before it to pass, so it often lands in a rebalance."""
    time.sleep(stage.chance.uniform(0, 2))
    stage.fleet.kill(stage.pick_worker()[0])


def freeze_mid_batch(stage):
    stage.wait_for_flow()
    wake_when_replaced(stage, *stage.stop_mid_batch())


def freeze_at_random(stage):
    """Mostly with records in hand and no transaction open, so that only the group's fence can stop the sleeper."""
    stage.wait_for_flow()
    worker, partitions = stage.pick_worker()
    worker.suspend()
    wake_when_replaced(stage, worker, partitions)


def add_instance(stage):
    instance = stage.fleet.add()
    stage.fleet.wait_for(lambda: instance.logged(" assigned "), "the new instance to get partitions")


def remove_instance(stage):
    """SIGTERM to the newest, which has to end with status 0."""
    instance = stage.fleet.instances[-1]
    stage.fleet.wait_for(lambda: instance.logged("using rules"), "the instance to start")
    stage.fleet.remove(instance)


def restart_broker(stage):
    stage.wait_for_flow()
    _while_one_is_down(stage, Broker.stop)


def crash_broker(stage):
    stage.wait_for_flow()
    _while_one_is_down(stage, Broker.kill)


def crash_database(stage):
    stage.wait_for_flow()
    complaints = stage.fleet.count_logged("cannot use the state")
    stage.postgres.stop()
    stage.fleet.wait_for(lambda: stage.fleet.count_logged("cannot use the state") > complaints, "workers to wait")
    stage.postgres.start()
    stage.wait_for_flow()


def add_partitions(stage):
    """With a backlog, and with keys that move to other partitions."""
    stage.wait_for_flow()
    stage.source.add_partitions(2)
    stage.progress.start_over(more_partitions=2)
    stage.wait_for_flow()


def recreate_input(stage):
    """Every instance has to stop and say why. Then the documented command lets them go on."""
    stage.wait_for_flow()
    stage.source.recreate(lambda: stage.fleet.wait_for(stage.progress.is_complete, "the old topic to be read"))
    stage.progress.start_over()
    stage.fleet.restart_after("was deleted and recreated", "offsets", "reset")
    stage.wait_for_flow()


def cut_off_registry(stage):
    """A new schema arrives meanwhile, so no cache can hide the outage."""
    stage.wait_for_flow()
    complaints = stage.fleet.count_logged(stage.registry.url)
    stage.registry.is_down = True
    stage.source.change_schema()
    stage.fleet.wait_for(lambda: stage.fleet.count_logged(stage.registry.url) > complaints + 1, "workers to wait")
    stage.registry.is_down = False


def swap_rules(stage):
    stage.wait_for_flow()
    starts = stage.fleet.count_logged("using rules")
    stage.edition += 1
    draft = stage.rules.with_suffix(".new")
    draft.write_text(numbered.RULES % stage.edition + stage.more_rules)
    draft.replace(stage.rules)
    workers = len(stage.fleet.holdings())
    stage.fleet.wait_for(lambda: stage.fleet.count_logged("using rules") >= starts + workers, "the new rules")
    stage.wait_for_flow()


def _while_one_is_down(stage, end):
    """Where there are others, records have to flow without it."""
    broker = stage.chance.choice(stage.brokers)
    end(broker)
    if len(stage.brokers) > 1:
        stage.wait_for_flow()
    broker.start()
    stage.wait_for_flow()
    stage.fleet.wait_for(stage.progress.is_replicated, "the broker to catch up")


def _release_sqlite(stage, worker):
    """A frozen process keeps SQLite's lock, and nobody can replace it until it goes on. So it gets that far first."""
    for file in stage.rules.parent.glob("*.state.db"):
        with closing(sqlite3.connect(file, timeout=1, isolation_level=None)) as database:
            while True:
                try:
                    database.execute("BEGIN IMMEDIATE")
                    break
                except sqlite3.OperationalError:
                    worker.resume()
                    time.sleep(0.01)
                    worker.suspend()


def wake_when_replaced(stage, worker, partitions):
    _release_sqlite(stage, worker)

    def is_replaced():
        others = [held for other, held in stage.fleet.holdings().items() if other != worker]
        return partitions <= set().union(*others)

    stage.fleet.wait_for(is_replaced, "others to take over from the frozen worker")
    stage.wait_for_flow(partitions)
    losses = stage.fleet.count_logged(" revoked ")
    worker.resume()
    stage.fleet.wait_for(lambda: stage.fleet.count_logged(" revoked ") > losses, "the woken worker to notice")


def _if_complete(offsets):
    return offsets if min(offsets.values()) >= 0 else None
