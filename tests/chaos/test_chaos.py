"""The short form of `make chaos`: each kind of fault once, with time-outs cut to seconds."""

import shutil

import pytest

from tests.chaos import faults
from tests.chaos.trial import Plan, run_trial
from tests.support.broker import Broker

pytestmark = pytest.mark.kafka

QUICK = {"session.timeout.ms": 2000, "heartbeat.interval.ms": 200, "transaction.timeout.ms": 3000}


@pytest.fixture(scope="module")
def broker(java, tmp_path_factory):
    folder = tmp_path_factory.mktemp("chaos")
    with Broker(folder) as started:
        yield started
    shutil.rmtree(folder / "data")


def test_exactly_once_loses_doubles_and_reorders_nothing(broker, tmp_path):
    every_kind = [
        faults.kill_mid_batch,
        faults.swap_rules,
        faults.freeze_at_random,
        faults.add_instance,
        faults.cut_off_registry,
        faults.kill_at_random,
        faults.add_partitions,
        faults.crash_broker,
        faults.recreate_input,
        faults.remove_instance,
    ]
    report = run_trial(Plan("exactly_once", 40_000, every_kind, instances=(2,), kafka=QUICK), [broker], tmp_path)
    assert report.verdict.faults() == {}
    assert report.editions.keys() == {1, 2}
    assert report.aborted > 0


def test_at_least_once_doubles_records_and_loses_none(broker, tmp_path):
    plan = Plan("at_least_once", 5_000, [faults.kill_mid_batch] * 2, instances=(2,), kafka=QUICK)
    assert run_trial(plan, [broker], tmp_path).verdict.faults().keys() == {"doubled"}


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_history_and_unique_give_what_one_process_would(broker, tmp_path, store, request):
    chosen = [faults.kill_mid_batch, faults.swap_rules, faults.freeze_at_random, faults.kill_at_random]
    if store == "postgresql":
        request.getfixturevalue("postgres")  # to skip where it is missing
        chosen.append(faults.crash_database)
    plan = Plan("exactly_once", 15_000, chosen, instances=(2,), kafka=QUICK, state=store)
    report = run_trial(plan, [broker], tmp_path)
    assert report.verdict.faults() == {}
    assert report.aborted > 0
