import os
import signal

from tests.support.shop import numbers_by_key, orders
from tests.support.waiting import wait_until


def workers_of(running):
    return [line["worker"] for line in running.logged("started worker")]


def test_workers_share_the_work_outlive_a_kill_and_report_as_one(shop, start):
    shop.settings["kafka"] |= {"session.timeout.ms": 3000, "transaction.timeout.ms": 3000}
    shop.publish([], partitions=4)
    running = start("run", shop.file, "--workers", 2).wait_until_ready()
    running.wait_for(lambda: len({line["pid"] for line in running.logged(" assigned ")}) == 2, "both to get partitions")
    shop.publish(orders(1000))
    running.wait_for(lambda: running.metric("rulestream_records_total") == 1000, "the count")
    assert running.metric("rulestream_results_total", rule="quantity", status="FAIL") == 100
    assert running.metric("rulestream_ruleset_info") == running.metric("rulestream_ready") == 1

    os.kill(workers_of(running)[0], signal.SIGKILL)
    shop.publish(orders(2000, 1000))
    running.wait_for(lambda: running.metric("rulestream_records_total") == 2000, "the count to go on")
    assert running.metric("rulestream_worker_restarts_total") == 1

    shop.publish(orders(40_000, 2000))
    os.kill(workers_of(running)[1], signal.SIGKILL)
    assert numbers_by_key(shop.outputs(at_least=40_000)) == numbers_by_key(orders(40_000))
    running.wait_until_ready()
    running.process.send_signal(signal.SIGHUP)
    running.wait_for(lambda: len(running.logged("rules are unchanged")) == 2, "both to read the rules again")
    assert running.stop() == 0


def test_until_idle_waits_for_every_workers_partitions(shop):
    shop.publish(orders(5000), partitions=4)
    shop.run("--workers", 2)
    assert numbers_by_key(shop.outputs()) == numbers_by_key(orders(5000))


def test_a_wrong_rule_set_ends_all_workers_with_one_message(shop):
    shop.rules.write_text("ruleset: orders\nstages: 5\n")
    assert shop.run("--workers", 2, status=2).count("orders.yaml:2:") == 1


def test_workers_leave_when_their_supervisor_is_killed(shop, start):
    shop.publish([])
    running = start("run", shop.file, "--workers", 2).wait_until_ready()
    running.process.kill()
    wait_until(lambda: len(running.logged("stopped")) == 2, "both workers to stop")
