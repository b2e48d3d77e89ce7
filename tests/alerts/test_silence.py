from tests.alerts.support import Bench


def titles(bench):
    return [alert.title for alert in bench.alerts]


def test_a_quiet_input_is_reported_once_and_so_is_its_return():
    bench = Bench(quiet="10m").wait(599).send({"qty": 0}).wait(599)
    assert titles(bench) == []
    assert titles(bench.wait(1).wait(6000)) == ["raw has gone quiet"]
    assert titles(bench.send({}, {})) == ["raw has gone quiet", "raw has records again"]
    assert bench.alerts[0].incident == bench.alerts[1].incident


def test_a_busy_input_does_not_hide_a_quiet_one():
    bench = Bench(options={"input": ["raw", "web", "^shops"]}, quiet="1m").wait(50)
    assert titles(bench.send({}, topic="raw").send({}, topic="shops.north").wait(10)) == ["web has gone quiet"]


def test_a_reader_that_is_behind_reports_no_silence():
    assert titles(Bench(quiet="1m").wait(600, is_caught_up=False)) == []


def test_a_route_with_a_status_reports_violations_too():
    assert Bench(quiet="1m", status="FAIL").send({"qty": 0}).wait(60).events == [("first", 1), ("quiet", 0)]


def test_a_silence_from_before_a_restart_is_ended_and_not_repeated():
    [alert] = Bench(quiet="1m").wait(60).alerts
    assert titles(Bench(quiet="1m", incidents=[alert.incident]).wait(600).send({})) == ["raw has records again"]
