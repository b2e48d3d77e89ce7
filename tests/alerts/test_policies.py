import pickle

from tests.alerts.support import Harness

GOOD, FAILED = {"qty": 1}, {"qty": 0}
THREE_A_MINUTE = {"count": 3, "window": "1m"}


def test_the_first_goes_at_once_and_the_rest_once_a_window():
    harness = Harness(digest="5m").send(*[FAILED] * 10)
    assert harness.wait(299).events == [("first", 1)]
    assert harness.wait(1).events == [("first", 1), ("digest", 9)]
    assert [each.source for each in harness.alerts[1].examples] == ["raw/0/1", "raw/0/2", "raw/0/3"]
    assert harness.alerts[1].title == "FAIL quantity in orders: 9 more"
    assert len(harness.send(FAILED).wait(299).events) == 2
    assert harness.wait(1).events[2:] == [("digest", 1)]
    assert len({alert.id for alert in harness.alerts}) == 3
    assert len({alert.incident for alert in harness.alerts}) == 1


def test_after_a_calm_window_a_violation_goes_at_once_again():
    assert Harness().send(FAILED).wait(300).send(FAILED).events == [("first", 1), ("first", 1)]


def test_a_window_in_which_nothing_could_be_read_was_not_calm():
    assert Harness().send(FAILED).wait(300, is_caught_up=False).send(FAILED).events == [("first", 1)]


def test_one_rule_s_storm_does_not_delay_another_s_first():
    harness = Harness().send(FAILED, FAILED, {"items": [{"price": -1}]})
    assert [alert.rule for alert in harness.alerts] == ["quantity", "price/positive"]


def test_the_position_is_held_at_the_first_violation_that_is_not_reported():
    harness = Harness().send(GOOD, FAILED)
    assert (harness.pending[0].held, harness.held) == ({("good", 0): 1}, None)
    assert harness.send(GOOD, FAILED, FAILED).held == 3
    assert (harness.flush().pending[1].held, harness.held) == ({("good", 0): 3}, None)


def test_what_a_digest_keeps_does_not_grow_with_its_count():
    def size():
        return len(pickle.dumps([window.group for window in harness.policies[0]._windows.values()]))

    harness = Harness().send(*[FAILED] * 10)
    before = size()
    harness.send(*[FAILED] * 1000)
    assert size() < before + 20


def test_a_digest_that_counts_more_after_a_crash_has_another_id():
    ids = [Harness().send(*[FAILED] * count).flush().alerts[1].id for count in (5, 5, 6)]
    assert ids[0] == ids[1] != ids[2]


def test_a_workflow_gets_one_call_a_record_with_an_id_that_survives_a_restart():
    records = [GOOD, {"qty": 0, "items": [{"price": -1}]}, GOOD]
    alerts, again = (Harness(digest="none", status=["PASS", "FAIL"]).send(*records).alerts for _ in range(2))
    assert [(alert.event, alert.status, alert.count) for alert in alerts] == [
        ("record", "PASS", 1),
        ("record", "FAIL", 2),
        ("record", "PASS", 1),
    ]
    assert alerts[1].counts == {"quantity": 1, "price/positive": 1}
    assert [alert.id for alert in alerts] == [alert.id for alert in again]
    assert len({alert.id for alert in alerts}) == 3


def test_an_output_that_was_written_twice_has_one_id_and_a_redriven_one_another():
    harness = Harness(digest="none", status="PASS")
    for version in ("old", "old", "new"):
        harness.show(b"{}", status="PASS", source="raw/0/7", version=version)
    assert harness.alerts[0].id == harness.alerts[1].id != harness.alerts[2].id


def test_a_count_is_reported_when_reached_and_again_when_over():
    harness = Harness(threshold=THREE_A_MINUTE)
    assert harness.send(FAILED, GOOD, FAILED).wait(30).events == []
    assert harness.send(FAILED).wait(0).events == [("threshold", 3)]
    assert harness.alerts[0].summary == "3 of 4 records (75%) matched in the last 1m. The threshold is 3."
    assert harness.send(FAILED).wait(62).events == [("threshold", 3), ("resolved", 1)]
    assert harness.alerts[0].incident == harness.alerts[1].incident


def test_violations_spread_wider_than_the_window_say_nothing_and_hold_nothing():
    harness = Harness(threshold=THREE_A_MINUTE)
    for _ in range(10):
        harness.send(FAILED).wait(35)
    assert (harness.events, harness.held) == ([], 9)
    assert harness.wait(35).held is None


def test_a_share_needs_enough_records_and_leaves_out_tombstones():
    harness = Harness(threshold={"share": "50%", "min_records": 6})
    assert harness.send(GOOD, FAILED, FAILED).wait(1).events == []
    assert harness.held == 0
    assert harness.send(*[GOOD] * 4, FAILED, FAILED).wait(1).events == []
    assert harness.show(None, status="SKIP").send(FAILED).wait(1).events == [("threshold", 5)]
    assert harness.held is None


def test_a_lasting_breach_is_one_digest_a_window_and_the_counts_add_up():
    harness = Harness(threshold=THREE_A_MINUTE, digest="2m")
    for _ in range(30):
        harness.send(FAILED, FAILED).wait(10)
    harness.wait(70)
    assert [event for event, _ in harness.events] == ["threshold", "digest", "digest", "resolved"]
    assert sum(count for _, count in harness.events) == 60


def test_a_share_that_hovers_at_the_threshold_makes_no_storm():
    harness = Harness(threshold={"share": 0.5, "min_records": 1, "window": "1m"})
    for _ in range(29):
        harness.send(FAILED).wait(1).send(GOOD, GOOD).wait(1).send(FAILED)
    assert harness.events == [("threshold", 1)]


def test_a_reader_that_is_behind_does_not_say_that_it_is_over():
    harness = Harness(threshold=THREE_A_MINUTE).send(*[FAILED] * 3).wait(600, is_caught_up=False)
    assert harness.events == [("threshold", 3)]


def test_a_breach_from_before_a_restart_is_ended_and_not_repeated():
    [alert] = Harness(threshold=THREE_A_MINUTE).send(*[FAILED] * 3).wait(0).alerts
    harness = Harness(threshold=THREE_A_MINUTE, incidents=[alert.incident]).send(*[FAILED] * 3)
    assert harness.wait(30).events == []
    assert harness.wait(40).events == [("resolved", 3)]


def titles(harness):
    return [alert.title for alert in harness.alerts]


def test_a_quiet_input_is_reported_once_and_so_is_its_return():
    harness = Harness(quiet="10m").wait(599).send({"qty": 0}).wait(599)
    assert titles(harness) == []
    assert titles(harness.wait(1).wait(6000)) == ["raw has gone quiet"]
    assert titles(harness.send({}, {})) == ["raw has gone quiet", "raw has records again"]
    assert harness.alerts[0].incident == harness.alerts[1].incident


def test_a_busy_input_does_not_hide_a_quiet_one():
    harness = Harness(options={"input": ["raw", "web", "^shops"]}, quiet="1m").wait(50)
    assert titles(harness.send({}, topic="raw").send({}, topic="shops.north").wait(10)) == ["web has gone quiet"]


def test_a_reader_that_is_behind_sends_no_no_data_alert():
    assert titles(Harness(quiet="1m").wait(600, is_caught_up=False)) == []


def test_a_route_with_a_status_reports_violations_too():
    assert Harness(quiet="1m", status="FAIL").send({"qty": 0}).wait(60).events == [("first", 1), ("quiet", 0)]


def test_a_no_data_alert_from_before_a_restart_is_ended_and_not_repeated():
    [alert] = Harness(quiet="1m").wait(60).alerts
    assert titles(Harness(quiet="1m", incidents=[alert.incident]).wait(600).send({})) == ["raw has records again"]
