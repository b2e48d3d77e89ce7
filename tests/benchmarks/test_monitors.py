from benchmarks.monitors import in_time, simulate


def test_healthy_traffic_is_quiet_and_faults_are_found_within_15_minutes():
    findings, trials = simulate(seed=1, pipelines=3, history_weeks=4, weeks=1, trials_each=35)
    assert findings == []
    for kind in ("volume", "failures"):
        found, tried = in_time(trials, kind, least=25)
        assert found >= 0.95 * tried > 40
