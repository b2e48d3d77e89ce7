import pickle

from tests.alerts.support import Bench

GOOD, FAILED = {"qty": 1}, {"qty": 0}


def test_the_first_goes_at_once_and_the_rest_once_a_window():
    bench = Bench(digest="5m").send(*[FAILED] * 10)
    assert bench.wait(299).events == [("first", 1)]
    assert bench.wait(1).events == [("first", 1), ("digest", 9)]
    assert [each.source for each in bench.alerts[1].examples] == ["raw/0/1", "raw/0/2", "raw/0/3"]
    assert bench.alerts[1].title == "FAIL quantity in orders: 9 more"
    assert len(bench.send(FAILED).wait(299).events) == 2
    assert bench.wait(1).events[2:] == [("digest", 1)]
    assert len({alert.id for alert in bench.alerts}) == 3
    assert len({alert.incident for alert in bench.alerts}) == 1


def test_after_a_calm_window_a_violation_goes_at_once_again():
    assert Bench().send(FAILED).wait(300).send(FAILED).events == [("first", 1), ("first", 1)]


def test_a_window_in_which_nothing_could_be_read_was_not_calm():
    assert Bench().send(FAILED).wait(300, is_caught_up=False).send(FAILED).events == [("first", 1)]


def test_one_rule_s_storm_does_not_delay_another_s_first():
    bench = Bench().send(FAILED, FAILED, {"items": [{"price": -1}]})
    assert [alert.rule for alert in bench.alerts] == ["quantity", "price/positive"]


def test_the_position_is_held_at_the_first_violation_that_is_not_reported():
    bench = Bench().send(GOOD, FAILED)
    assert (bench.parcels[0].held, bench.held) == ({("good", 0): 1}, None)
    assert bench.send(GOOD, FAILED, FAILED).held == 3
    assert (bench.flush().parcels[1].held, bench.held) == ({("good", 0): 3}, None)


def test_what_a_digest_keeps_does_not_grow_with_its_count():
    def size():
        return len(pickle.dumps([window.tally for window in bench.paces[0]._windows.values()]))

    bench = Bench().send(*[FAILED] * 10)
    before = size()
    bench.send(*[FAILED] * 1000)
    assert size() < before + 20


def test_a_digest_that_counts_more_after_a_crash_has_another_id():
    ids = [Bench().send(*[FAILED] * count).flush().alerts[1].id for count in (5, 5, 6)]
    assert ids[0] == ids[1] != ids[2]


def test_a_workflow_gets_one_call_a_record_with_an_id_that_survives_a_restart():
    records = [GOOD, {"qty": 0, "items": [{"price": -1}]}, GOOD]
    alerts, again = (Bench(digest="none", status=["PASS", "FAIL"]).send(*records).alerts for _ in range(2))
    assert [(alert.event, alert.status, alert.count) for alert in alerts] == [
        ("record", "PASS", 1),
        ("record", "FAIL", 2),
        ("record", "PASS", 1),
    ]
    assert alerts[1].counts == {"quantity": 1, "price/positive": 1}
    assert [alert.id for alert in alerts] == [alert.id for alert in again]
    assert len({alert.id for alert in alerts}) == 3


def test_an_output_that_was_written_twice_has_one_id_and_a_redriven_one_another():
    bench = Bench(digest="none", status="PASS")
    for version in ("old", "old", "new"):
        bench.show(b"{}", status="PASS", source="raw/0/7", version=version)
    assert bench.alerts[0].id == bench.alerts[1].id != bench.alerts[2].id
