from tests.alerts.support import Bench

GOOD, FAILED = {"qty": 1}, {"qty": 0}
THREE_A_MINUTE = {"count": 3, "window": "1m"}


def test_a_count_is_reported_when_reached_and_again_when_over():
    bench = Bench(threshold=THREE_A_MINUTE)
    assert bench.send(FAILED, GOOD, FAILED).wait(30).events == []
    assert bench.send(FAILED).wait(0).events == [("threshold", 3)]
    assert bench.alerts[0].summary == "3 of 4 records (75%) matched in the last 1m. The threshold is 3."
    assert bench.send(FAILED).wait(62).events == [("threshold", 3), ("resolved", 1)]
    assert bench.alerts[0].incident == bench.alerts[1].incident


def test_violations_spread_wider_than_the_window_say_nothing_and_hold_nothing():
    bench = Bench(threshold=THREE_A_MINUTE)
    for _ in range(10):
        bench.send(FAILED).wait(35)
    assert (bench.events, bench.held) == ([], 9)
    assert bench.wait(35).held is None


def test_a_share_needs_enough_records_and_leaves_out_tombstones():
    bench = Bench(threshold={"share": "50%", "min_records": 6})
    assert bench.send(GOOD, FAILED, FAILED).wait(1).events == []
    assert bench.held == 0
    assert bench.send(*[GOOD] * 4, FAILED, FAILED).wait(1).events == []
    assert bench.show(None, status="SKIP").send(FAILED).wait(1).events == [("threshold", 5)]
    assert bench.held is None


def test_a_lasting_breach_is_one_digest_a_window_and_the_counts_add_up():
    bench = Bench(threshold=THREE_A_MINUTE, digest="2m")
    for _ in range(30):
        bench.send(FAILED, FAILED).wait(10)
    bench.wait(70)
    assert [event for event, _ in bench.events] == ["threshold", "digest", "digest", "resolved"]
    assert sum(count for _, count in bench.events) == 60


def test_a_share_that_hovers_at_the_threshold_makes_no_storm():
    bench = Bench(threshold={"share": 0.5, "min_records": 1, "window": "1m"})
    for _ in range(29):
        bench.send(FAILED).wait(1).send(GOOD, GOOD).wait(1).send(FAILED)
    assert bench.events == [("threshold", 1)]


def test_a_reader_that_is_behind_does_not_say_that_it_is_over():
    bench = Bench(threshold=THREE_A_MINUTE).send(*[FAILED] * 3).wait(600, is_caught_up=False)
    assert bench.events == [("threshold", 3)]


def test_a_breach_from_before_a_restart_is_ended_and_not_repeated():
    [alert] = Bench(threshold=THREE_A_MINUTE).send(*[FAILED] * 3).wait(0).alerts
    bench = Bench(threshold=THREE_A_MINUTE, incidents=[alert.incident]).send(*[FAILED] * 3)
    assert bench.wait(30).events == []
    assert bench.wait(40).events == [("resolved", 3)]
