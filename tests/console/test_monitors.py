import re
from datetime import UTC, datetime, timedelta

import pytest

from rulestream.alerts.alert import ConsoleLinks
from rulestream.monitors.series import Series
from rulestream.monitors.store import JudgedPoint, store_points
from tests.console.site import Site, links, words
from tests.monitors.support import CountHistory

VOLUME = f"/monitors/{Series('volume', 'orders').id}"


@pytest.fixture(scope="module")
def incident(tmp_path_factory):
    """The finding of a halved volume and a failing rule, which another rule joins a period later."""
    with Site(tmp_path_factory.mktemp("site")) as site:
        history = CountHistory(site.serve().mart, ("orders", "refunds"))
        history.judge()
        [finding] = history.add(records=500, price=0.3, only=["orders"]).judge()
        history.add(records=500, price=0.3, quantity=0.4, only=["orders"]).judge()
        yield site, site.client("viewer"), finding


def unusual(page):
    return re.findall(r'<circle class="fail"[^>]*><title>\S+ \S+ ([^<]*)', page.text)


def follow(client, page, label):
    [address] = re.findall(f'href="([^"]*)">{label}<', page.text)
    return client.get(address.replace("&amp;", "&"))


def test_an_alerts_link_shows_each_series_with_its_band_and_marks(incident):
    site, client, finding = incident
    page = client.get(ConsoleLinks(site.url).finding(finding.id))
    assert page.text.count('<path class="band"') == 3
    assert [text.partition(",")[0] for text in unusual(page)] == ["500", "500", "30%", "30%", "40%"]
    series = client.get(next(address for address in links(page) if address.startswith(VOLUME)))
    assert "500 in 5 minutes, where 694 to 1,414 was expected" in words(series)
    assert f"/findings/{finding.id}" in links(series)


def test_the_list_puts_unusual_series_first_and_is_filtered(incident, monkeypatch):
    _, client, _ = incident
    shown = words(client.get("/monitors"))
    assert re.findall(r"in (\w+) (\w*usual)", shown) == [("orders", "unusual")] * 3 + [("refunds", "usual")] * 3
    assert "Records in orders unusual 500 (expected 694 to 1,414)" in shown
    assert "in orders" not in words(client.get("/monitors?name=REF"))
    assert "Violations of" not in words(client.get("/monitors?kind=volume"))
    monkeypatch.setattr("rulestream.console.pages.monitors._PAGE", 4)
    assert words(follow(client, client.get("/monitors"), "Next")).count("in refunds") == 2


def test_paging_through_a_series_skips_no_point(incident):
    _, client, _ = incident

    def times(page):
        return re.findall(r"<circle[^>]*><title>(\S+ \S+):", page.text)

    latest = client.get(VOLUME)
    older = follow(client, latest, "Older")
    both = times(older) + times(latest)
    assert (len(times(latest)), both) == (288, times(client.get(f"{VOLUME}?span=7d"))[-len(both) :])
    assert times(follow(client, older, "Newer")) == times(latest)
    assert "No points at this time" in words(client.get(f"{VOLUME}?at=1970-01-01"))


def test_a_daily_series_is_shown_over_months(site):
    series, today = Series("check", "rows"), datetime.now(UTC)
    points = [JudgedPoint(series.id, today - timedelta(days=ago), 5, None, None, False) for ago in range(15)]
    with site.serve().mart.writing() as connection:
        store_points(connection, [series], points)
    page = site.client("viewer").get(f"/monitors/{series.id}")
    assert (page.text.count("<circle"), "learning" in words(page)) == (15, True)
