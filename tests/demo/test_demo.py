import re

from tests.support.command import Running


def test_the_demo_runs_until_it_is_stopped_and_accounts_for_every_order():
    with Running("demo") as demo:
        demo.wait_for(lambda: "was null" in demo.log, "a mended order")
        assert demo.stop() == 0
        shown = demo.log
    assert re.search(r'before .*"qty":null.*\n  after .*"qty":0', shown)
    records, passed, warned, failed = map(
        int, re.findall(r"\d+", re.search(r"\(\d.* FAIL\)", shown)[0].replace(",", ""))
    )
    assert records == passed + warned + failed
    assert re.search(rf"status-case +{records:,} ", shown)
