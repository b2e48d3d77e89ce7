"""Processor time within this process."""

import gc
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from rulestream.codecs.messages import PlainMessage
from rulestream.expr.values import copy_of

_ROUNDS = 7


@dataclass
class Job:
    work: Callable
    """Takes all the records, and yields for each."""
    records: list


def engine_job(engine, values):
    return Job(lambda batch: engine.process(batch, "out"), list(map(PlainMessage, values)))


def function_job(function, records):
    return Job(partial(map, function), records)


def microseconds(jobs):
    """For each named job, what a record cost in each round. Jobs alternate, and the first round only warms up."""
    costs = {name: [] for name in jobs}
    for _ in range(1 + _ROUNDS):
        for name, job in jobs.items():
            costs[name].append(_round(job.work, copy_of(job.records)))
    return {name: rounds[1:] for name, rounds in costs.items()}


def _round(work, records):
    # The collector would walk the benchmark's own records, which the service does not hold.
    gc.collect()
    gc.freeze()
    started = time.process_time()
    deque(work(records), 0)
    seconds = time.process_time() - started
    gc.unfreeze()
    return seconds / len(records) * 1e6
