import re

import httpx

from tests.support.command import Running

ALERTS = ["Alert FAIL quantity/present", "Alert FAIL check missing-emails", "Alert WARN profile orders"]


def test_the_demo_shows_every_service_at_work_until_it_is_stopped():
    with Running("demo") as demo, httpx.Client(follow_redirects=True, trust_env=False, timeout=30) as browser:
        demo.wait_for(lambda: all(alert in demo.log for alert in ALERTS), "an alert of each kind", seconds=120)
        link = re.search(r"Console: (\S+)", demo.log)[1]
        overview = browser.get(link).url
        demo.wait_for(lambda: "total-adds-up" in browser.get(overview).text, "violations in the console")
        assert demo.stop() == 0
        shown = demo.log

    assert re.search(r'before .*"qty":null.*\n  after .*"qty":0', shown)
    assert re.search(r"FAIL paid-once at \$.payment: duplicate of \S+/\d+/\d+", shown)
    assert "WARN card-rate at $.card: it has paid for 3 other orders" in shown
    totals = re.search(r"\((\d+) records: (\d+) PASS, (\d+) WARN, (\d+) FAIL\)", re.sub(r"(?<=\d),(?=\d)", "", shown))
    records, *by_flag = map(int, totals.groups())
    assert records == sum(by_flag)
    assert re.search(rf"status-case +{records:,} ", shown)
