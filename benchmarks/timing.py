"""Processor time within this process."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass

from rulestream.expr.values import copy_of

_TURNS = 7


@dataclass
class Job:
    work: Callable
    records: list


def microseconds(jobs):
    """For each named job, what a record cost in each turn. Jobs take turns, and the first turn only warms up."""
    costs = {name: [] for name in jobs}
    for _ in range(1 + _TURNS):
        for name, job in jobs.items():
            costs[name].append(_turn(job.work, copy_of(job.records)))
    return {name: turns[1:] for name, turns in costs.items()}


def _turn(work, records):
    # The collector would walk the benchmark's own records, which the service does not hold.
    gc.collect()
    gc.freeze()
    started = time.process_time()
    for record in records:
        work(record)
    seconds = time.process_time() - started
    gc.unfreeze()
    return seconds / len(records) * 1e6
