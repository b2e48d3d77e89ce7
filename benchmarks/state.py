"""`python -m benchmarks.state [rate | memory]`: what `history` and `unique` cost. docs/state.md has the method."""

import argparse
import sys
import tempfile
import time
from collections import deque
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import psutil

from benchmarks.formats import Json
from benchmarks.kafka.arena import arena_for
from benchmarks.kafka.contenders import Contender, rulestream_command
from benchmarks.kafka.throughput import fill, measure
from benchmarks.report import progress, spread, table
from benchmarks.workload import RULESET
from rulestream.codecs.messages import PlainMessage
from rulestream.engine.engine import Engine
from rulestream.rules.loader import load_ruleset
from rulestream.state import expiry
from rulestream.state.database import DatabaseStore
from rulestream.state.settings import StateSettings
from tests.support.cluster import unique
from tests.support.postgres import Postgres, find_programs

LEAST_SHARE = 1 / 3
ALLOWED_GROWTH = 1.15
_STORES = ("SQLite", "PostgreSQL")
_STAGE = """\
  - name: remember
    rules:
      - {name: once, field: order_id, unique: true}
      - {name: hourly, test: "sum(r.total for r in recent('by-customer')) + total < 100000", severity: WARN}
history:
  by-customer: {per: customer.id, keep: [total], within: 1h}
"""


@contextmanager
def new_store_urls(folder):
    """Yields a function that makes an empty store. PostgreSQL has its usual settings for durability and memory."""
    with Postgres(find_programs(), {"fsync": "on", "shared_buffers": "128MB", "wal_level": "replica"}) as server:
        yield lambda store: f"sqlite:///{folder / unique()}.db" if store == "SQLite" else server.create_database().url


def rate(options):
    form, warm_up = Json(), options.records // 10
    rates = {name: [] for name in ("No state", *options.stores)}
    with arena_for(options) as arena, arena.topic() as topic, new_store_urls(arena.folder) as new_url:
        (rules := arena.folder / "with-state.yaml").write_text(RULESET.read_text() + _STAGE)
        fill(arena.cluster, topic, form, warm_up + options.records)
        for _ in range(options.rounds):
            for name, found in rates.items():
                more = {"ruleset": rules, "state": {"url": new_url(name)}} if name in _STORES else {}
                with arena.running(
                    Contender(name, partial(rulestream_command, engine="python", **more)), form, topic
                ) as running:
                    figures = measure(running, arena.broker, warm_up, options.records)
                progress(f"{name}: {figures}")
                found.append(figures.rate)
    shares = {name: median(found) / median(rates["No state"]) for name, found in rates.items()}
    rows = [[name, spread(found), f"{shares[name]:.2f}"] for name, found in rates.items()]
    table("Kafka to Kafka, with a history and a unique rule", ["", "Records a second", "Of the first"], rows)
    return min(shares.values()) >= LEAST_SHARE


def memory(options):
    rows, is_flat = [], True
    with tempfile.TemporaryDirectory() as name, new_store_urls(Path(name)) as new_url:
        (rules := Path(name, "rules.yaml")).write_text(f"ruleset: keys\nstages:\n{_STAGE}")
        for store in options.stores:
            with get_context("spawn").Pool(1) as fresh:
                steps = fresh.apply(_grow, (rules, new_url(store), options.keys))
            rows += [[store, f"{keys:,}", f"{size / 1e6:.0f}", f"{rate:,.0f}"] for keys, size, rate in steps]
            is_flat &= max(size for _, size, _ in steps) <= ALLOWED_GROWTH * steps[0][1]
    table("Memory as state grows", ["Store", "Keys", "Resident MB", "Records a second"], rows)
    return is_flat


def _grow(rules, url, keys):
    """After each tenth: the keys in the store, this process's memory, and that tenth's rate. A record adds two keys."""
    store = DatabaseStore(StateSettings(url=url), "bench")
    engine, tenth, steps = Engine(load_ruleset(rules), state=store), keys // 20, []
    store.open(store.create(), engine.trackers)
    value = b'{"order_id":"SO-%d","customer":{"id":%d},"total":12.50}'
    for start in range(0, 10 * tenth, tenth):
        started = time.monotonic()
        batch = (PlainMessage(value % (n, n), None, None, "in", 0, 0, n) for n in range(start, start + tenth))
        deque(engine.process(batch), 0)
        stored = sum(size for _, _, size in expiry.sizes(store))
        steps.append((stored, psutil.Process().memory_info().rss, tenth / (time.monotonic() - started)))
        progress(f"{store.connection.name}: {steps[-1]}")
    return steps


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.state", description="Exits 1 if a target is missed.")
    parser.add_argument("part", nargs="?", choices=("rate", "memory"), help="both unless given")
    parser.add_argument("--records", type=int, default=200_000, help="measured in each round of rate")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keys", type=int, default=10_000_000, help="for memory")
    parser.add_argument("--stores", nargs="+", choices=_STORES, default=_STORES)
    parser.set_defaults(kafka=None, heap=None)
    options = parser.parse_args()
    parts = [part for part in (rate, memory) if options.part in (None, part.__name__)]
    if missed := [part.__name__ for part in parts if not part(options)]:
        sys.exit(f"missed the target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
