"""The long chaos run, on three brokers of its own. Needs a JDK and Maven."""

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos import faults
from tests.chaos.trial import Plan, run_trial
from tests.support.broker import three_brokers

EXPECTED = {"exactly_once": set(), "at_least_once": {"doubled"}}
"""The second shows that the judge can tell the difference."""


def shuffled_faults(seed, state):
    chosen = [faults.kill_mid_batch, faults.kill_at_random] * 10
    chosen += [faults.freeze_mid_batch, faults.freeze_at_random, faults.freeze_at_random]
    chosen += [faults.restart_broker, faults.crash_broker, faults.recreate_input, faults.add_partitions]
    chosen += [faults.cut_off_registry, faults.swap_rules, faults.add_instance, faults.remove_instance] * 2
    if state == "postgresql":
        chosen += [faults.crash_database] * 2
    random.Random(seed).shuffle(chosen)
    return [faults.add_instance, *chosen, faults.remove_instance]


def passes(guarantee, options):
    started = time.monotonic()

    def tell(words):
        print(f"{time.monotonic() - started:5.0f} s  {words}", file=sys.stderr, flush=True)

    chosen = shuffled_faults(options.seed, options.state)
    plan = Plan(guarantee, options.records, chosen, options.seed, burst=200, state=options.state)
    with tempfile.TemporaryDirectory() as folder, three_brokers(folder) as brokers:
        report = run_trial(plan, brokers, Path(folder), tell)
    tell("judged")
    print(f"{guarantee}: {report.published:,} records in, {report.aborted:,} written and aborted")
    print(f"  by edition of the rules: {report.editions}")
    for name, numbers in vars(report.verdict).items():
        print(f"  {name.replace('_', ' ')}: {len(numbers):,}", f"(first: {numbers[:5]})" if numbers else "", flush=True)
    return report.verdict.faults().keys() == EXPECTED[guarantee]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1, help="sets the order of the faults, and their victims")
    parser.add_argument("--guarantee", choices=EXPECTED, help="run only this one")
    parser.add_argument("--state", choices=("sqlite", "postgresql"), help="add `history` and `unique`, in this store")
    options = parser.parse_args()
    guarantees = [options.guarantee] if options.guarantee else EXPECTED
    if failed := [guarantee for guarantee in guarantees if not passes(guarantee, options)]:
        sys.exit(f"not as promised: {', '.join(failed)}")


if __name__ == "__main__":
    main()
