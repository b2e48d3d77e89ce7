import csv
import html
import io
import re
from collections import deque
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from rulestream.alerts.alert import ConsoleLinks
from rulestream.console.exports import as_text, distinct_names
from rulestream.console.pages import violations
from rulestream.console.status import StatusCache, StatusReading
from rulestream.mart.freshness import Heartbeat
from tests.console.site import Site, links, words
from tests.mart.feed import RULES, order
from tests.mart.support import mart_url  # noqa: F401

MARKUP = """"'><mark x=1>"""


def crawl(client):
    """Follows links, to three addresses of each shape."""
    waiting, seen, shapes = deque(["/"]), {"/"}, []
    while waiting:
        answer = client.get(waiting.popleft())
        assert answer.status_code == 200, answer.url
        if "html" in answer.headers["content-type"]:
            yield answer
            for address in links(answer):
                shape = address.partition("?")[0], "where=" in address, "dimension=" in address, "field=%" in address
                if address not in seen and shapes.count(shape) < 3:
                    seen.add(address)
                    shapes.append(shape)
                    waiting.append(address)


def rows_of(answer):
    return list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))


def test_every_link_leads_to_a_page_on_which_markup_in_data_is_text(tmp_path, mart_url):  # noqa: F811
    with Site(tmp_path, mart_url) as site:
        client = site.serve().fill(MARKUP).client("administrator")
        client.edit("/edit/rules/orders.yaml", f"{RULES}# {MARKUP}\n", note=MARKUP)
        tried = client.edit("/edit/rules/orders.yaml", RULES, "explain", pasted='{"channel": "</textarea><mark>"}')
        pages = [*crawl(client), tried]
    assert [str(page.url) for page in pages if "<mark" in page.text] == []
    showing = {re.sub(r"/(\d+|\w{32})\b", "", page.url.path) for page in pages if "<mark" in words(page)}
    assert showing >= {
        *("/", "/violations", "/rules/orders/quantity", "/records/orders/raw", "/findings", "/checks/runs"),
        *("/checks/history/phones", "/profiles", "/profiles/feed", "/profiles/feed/field"),
        *("/edit/rules/orders.yaml", "/history/rules/orders.yaml", "/monitors"),
    }


def test_with_nothing_set_up_every_page_says_what_is_missing(site):
    site.settings = {"mart": {"url": "sqlite:///quality.db"}}
    site.checks.unlink()
    pages = {page.url.path: words(page) for page in crawl(site.serve().client("administrator"))}
    for path in ("/violations", "/findings", "/checks", "/profiles"):
        assert f"No {path[1:]}" in pages[path]
    assert "No series yet" in pages["/monitors"]
    assert "No rule sets" in pages["/rulesets"]
    assert "settings name no database" in words(site.client("editor").get("/checks/new/pattern"))


def test_the_overview_counts_keys_by_their_latest_record(site):
    feed = site.serve().feed()
    for key, qty in (("a", 0), ("b", 0), ("a", 1), ("c", 1)):
        feed.send(order(qty=qty), key)
    shown = words(site.client("viewer").get("/"))
    assert "Invalid now 1 of 3 keys" in shown
    assert "Records checked 4 50% passed" in shown
    assert "quantity 1 of 3 keys violate it 66.66%" in shown
    assert "quantity orders 2 0" in shown


def test_an_alerts_links_show_the_rule_as_it_was_defined_and_no_sensitive_value(site):
    rules = RULES.replace("{name: note,", "{name: text, all: [{name: note,").replace("[style]}", "[style]}]}")
    feed, client, to = site.serve().feed(), site.client("viewer"), ConsoleLinks(site.url)
    feed.use(rules)
    feed.send(order(note="far too long", customer={"email": "jo at example"}), "a")
    feed.use(rules.replace("< 10", "< 11"))
    feed.send(order(note="far too long"), "b")
    record, rule = words(client.get(to.record("orders", "raw/0/0"))), words(client.get(to.rule("orders", "text/note")))
    assert ("len(note) < 10" in record, "len(note) < 11" in record, "jo at" in record) == (True, False, False)
    assert all(text in rule for text in ("len(note) < 10", "len(note) < 11", "2 violations"))
    assert "keeps only those that warned or failed" in words(client.get(to.record("orders", "raw/0/99")))


def test_after_a_rollback_the_rule_s_page_shows_the_version_in_use(site, monkeypatch):
    feed, client = site.serve().feed(), site.client("viewer")
    versions = []
    for rules in (RULES, RULES.replace("qty > 0", "qty > 5"), RULES):
        feed.use(rules)
        feed.send(order(qty=0), "a")
        versions.append(feed.version)

    def shown(*in_use):
        status = SimpleNamespace(versions={"orders": set(in_use)})
        monkeypatch.setattr(StatusCache, "read", lambda *_, **__: StatusReading({"orders": status}))
        text = words(client.get("/rules/orders/quantity")).partition("The rule ")[2]
        return re.findall(r"(In use|In the saved file|First used).*? orders (\w+).*? test: (qty > \d)", text)

    first, withdrawn = (versions[0], "qty > 0"), (versions[1], "qty > 5")
    assert shown(versions[0]) == [("In use", *first), ("First used", *withdrawn)]
    assert shown(versions[1]) == [("In use", *withdrawn), ("First used", *first)]
    assert shown() == [("In the saved file", *first), ("First used", *withdrawn)]
    feed.use(RULES.replace("qty > 0", "qty > 7"))
    assert shown(feed.version)[0] == ("In use", feed.version, "qty > 7")


def test_lists_filter_and_page_and_their_exports_hold_every_row(site):
    feed, client, now = site.serve().feed(), site.client("viewer"), datetime.now(UTC)
    feed.send(order(qty=0, country="DE"), "old", at=now - timedelta(days=3))
    feed.load(*(feed.output(order(qty=0, country="DE" if n % 2 else None), f"k{n}") for n in range(10)))
    keys, address = [], "/violations?where=country%3DDE&limit=2&status=&key="
    while address:
        page = client.get(address)
        keys += re.findall(r">(k\d|old)</span></a>", page.text)
        address = next(
            (link for link in links(page) if "after=" in link and link.count("where") == 1 and "by=" not in link), None
        )
    assert keys == ["k9", "k7", "k5", "k3", "k1"]
    assert [row["key"] for row in rows_of(client.get("/violations.csv?where=country%3DDE&limit=2"))] == keys
    assert len(rows_of(client.get("/violations.csv?where=country"))) == 5
    assert len(rows_of(client.get("/violations.csv?period=7d"))) == 11


def test_a_count_of_many_takes_the_newest_and_says_so(site, monkeypatch):
    feed, client = site.serve().feed(), site.client("viewer")
    feed.load(*(feed.output(order(qty=0, country="DE" if n < 10 else "FR")) for n in range(13)))
    monkeypatch.setattr(violations, "MAX_SCANNED", 4)
    one, two = "/violations?where=channel%3Dweb", "/violations?where=channel%3Dweb&where=country%3DDE"
    assert all(text in words(client.get(one)) for text in ("quantity orders 13 0", "FR 3 0 DE 2 0", "Count all"))
    assert "At least 2 violations" in words(client.get(two))
    assert "DE 10 0 FR 3 0" in words(client.get(f"{one}&exact=1"))
    assert "10 violations Export" in words(client.get(f"{two}&exact=1"))
    monkeypatch.setattr(violations, "_MAX_OF_A_KEY", 1)
    feed.load(*(feed.output(order(qty=0), "busy") for _ in range(3)))
    assert "At least 2 violations" in words(client.get("/violations?key=busy"))
    assert "3 violations Export" in words(client.get("/violations?key=busy&exact=1"))


def test_exports_keep_text_as_text(site):
    client = site.serve().fill("=1+1").client("viewer")
    assert {"'=1+1"} == {row["key"] for row in rows_of(client.get("/violations.csv?key=%3D1%2B1"))}
    assert "'=1+1" in [row["country"] for row in rows_of(client.get("/checks/runs/1/results.csv"))]
    assert [row["check"] for row in rows_of(client.get("/checks/runs.csv?limit=1"))] == ["customers", "phones"]
    assert [row["kind"] for row in rows_of(client.get("/findings.csv?limit=1"))] == ["profile", "check", "anomaly"]


def test_only_what_a_spreadsheet_would_alter_gets_an_apostrophe():
    altered = ["=A1", "+1", "-1", "@x", " =1", "\t1", "'a", "007", "1E5", "4111111111111111", "1-2", "1.10"]
    assert [as_text(text) for text in altered] == [f"'{text}" for text in altered]
    assert all(as_text(text) == text for text in ("", "42", "order-7", "$.qty", "0 is too few", "a=b"))


def test_a_mistyped_address_is_told_as_such(site):
    client, huge = site.serve().fill().client("editor"), 10**30
    for address in (
        *("/violations?after=x", "/violations?period=1y", "/violations?since=0001-01-01", "/violations?limit=0"),
        *(
            f"/records/orders/raw/0/{huge}",
            "/records/orders/raw/x/0",
            f"/checks/runs/{huge}",
            f"/checks/runs?after={huge}",
        ),
        *(
            "/checks/history/phones?dimension=3",
            "/checks/history/none",
            "/indicators",
            "/findings/%00",
            "/profiles/none",
            "/monitors/1",
            f"/monitors/{huge}",
        ),
        *("/profiles/feed/field?field=none", f"/profiles/feed/reference?number={huge}", "/api/v1/violations/groups"),
        *("/edit/checks/a%00.yaml", f"/edit/checks/{'a' * 300}.yaml"),
    ):
        assert client.get(address).status_code in (404, 422), address


@pytest.mark.parametrize("period", ["now", "1h", "365d"])
def test_the_api_gives_what_the_pages_show(site, period):
    client = site.serve().fill().client("viewer")
    page = client.get("/api/v1/violations", params={"rule": "quantity", "period": period, "limit": 1}).json()
    [first] = page["violations"]
    record = client.get("/api/v1/records/{pipeline}/{topic}/{partition}/{offset}".format(**first)).json()
    assert (record["key"], record["status"], bool(page["next"])) == ("second", "FAIL", True)
    groups = client.get("/api/v1/violations/groups", params={"by": "country", "rule": "quantity"}).json()["groups"]
    assert {group["value"]: group["failed"] for group in groups} == {"DE": 1, None: 1}
    assert sum(step["counts"]["failed"] for step in client.get(f"/api/v1/trend?period={period}").json()) == 2


def test_the_openapi_document_names_only_the_read_side(site):
    paths = site.serve().client("viewer").get("/api/openapi.json").json()["paths"]
    assert "/api/v1/violations" in paths
    assert all(path.startswith("/api/v1/") and list(methods) == ["get"] for path, methods in paths.items())
    assert all(methods["get"]["security"] == [{"HTTPBearer": []}] for methods in paths.values())


def test_a_record_shows_the_value_that_each_rule_saw_and_wrote(site):
    feed, client = site.serve().feed(), site.client("viewer")
    feed.use("""{ruleset: orders, stages: [{name: s, rules: [
        {name: known, field: code, test: "code == 'A'"},
        {name: trim, field: code, set: "trim(code)"},
        {name: case, field: code, set: "upper(code)"},
        {name: priced, field: price, test: price != null, fix: 0}]}]}""")
    feed.send({"code": "x "})
    shown = words(client.get("/records/orders/raw/0/0"))
    assert 'The rule saw "x "' in shown
    assert 'Changed from "x " to "x"' in shown
    assert 'Changed from "x" to "X"' in shown
    assert "The field was missing, and was set to 0" in shown
    results = client.get("/api/v1/records/orders/raw/0/0").json()["results"]
    assert [(each["seen"], each["written"], each["value"]) for each in results] == [
        ('"x "', None, '"X"'),
        ('"x "', '"x"', '"X"'),
        ('"x"', '"X"', '"X"'),
        (None, "0", "0"),
    ]


def test_a_key_shows_its_status_and_a_superseded_record_says_so(site):
    table = (
        "      - {name: fee, table: {rows: [{if: {qty: '<= 0'}, then: {note: late, fee: -5}}, {if: {qty: '> 0'}}]}}\n"
    )
    feed, client = site.serve().feed(), site.client("viewer")
    feed.use(RULES + table)
    feed.load(feed.output(order(qty=0, country=" DE"), "a"), feed.output(order(), "a"))
    shown = words(client.get("/violations?key=a+"))
    assert all(text in shown for text in ("a is now PASS", "FAIL raw/0/0 quantity", "FAIL superseded a", '" DE"'))
    assert "b never seen" in words(client.get("/rules/orders/quantity?key=b"))
    assert client.get("/api/v1/keys?key=a").json()[0]["current"]["status"] == "PASS"
    record = words(client.get("/records/orders/raw/0/0"))
    assert "has been superseded. Its key is now PASS" in record
    assert 'Changed $.note from "fine" to "late" Set $.fee to -5' in record
    assert "- {if: {qty: <= 0}, then: {note: late, fee: -5}}" in record


def test_pages_state_their_period_and_warn_when_loading_has_stopped(site):
    client, now = site.serve().fill().client("viewer"), datetime.now(UTC)
    loader = Heartbeat(site.mart, "shop.mart.orders", "orders")
    loader.beat(0, is_caught_up=True, now=now - timedelta(minutes=5))
    for address in ("/", "/violations", "/rules/orders/quantity", "/records/orders/raw/0/0", "/indicators?path=Sales"):
        assert "Loading has stopped" in words(client.get(address)), address
    loader.beat(0, is_caught_up=True, now=now)
    page = client.get("/?period=1h")
    assert re.search(rf"From \S+ \d\d:00:00 to now .* Loaded up to \S+ {now:%H:%M:%S}", words(page))
    assert ("Loading" in words(page), "of 3 keys (66.66%)" in words(page)) == (False, True)
    assert "/indicators?path=Sales+%3E+quantity" in links(page)


def test_a_list_names_the_records_behind_it_shows_more_groups_and_exports_what_it_counted(site):
    site.settings["mart"]["attributes"]["status"] = "note"
    feed, client = site.serve().feed(), site.client("viewer")
    feed.load(*(feed.output(order(qty=0, items=[{"price": 0}] * 2, channel=f"c{n:02}"), f"k{n}") for n in range(12)))
    page = client.get("/violations?status=FAIL&rules=1")
    assert "36 violations In 12 failed records" in words(page)
    assert "24 violations In 12 of 12 keys (100%)" in words(client.get("/rules/orders/price?period=now"))
    more_rules, more_groups = map(html.unescape, re.findall(r'href="([^"]*)">Show more', page.text))
    for address, row in ((more_rules, "quantity orders 12 0"), (more_groups, "c11 3 0")):
        assert (row in words(page), row in words(client.get(address))) == (False, True)

    feed.send(order(qty=0))
    rows = rows_of(client.get(next(address for address in links(page) if ".csv" in address)))
    assert [(row["status"], row["attribute.status"]) for row in rows] == [("FAIL", "fine")] * 36


def test_no_two_columns_of_an_export_have_one_name():
    assert distinct_names(["Key", "x.Key", "a"], ["key"], "x") == ["x.x.Key", "x.Key", "a"]


def test_findings_are_found_by_a_part_of_their_name(site):
    client = site.serve().fill().client("viewer")
    assert [row["name"] for row in rows_of(client.get("/findings.csv?name=PHON"))] == ["phones"]
    assert "check phones" in words(client.get("/findings?name=PHON"))
    assert "No findings match Remove the filters" in words(client.get("/findings?name=%25"))
    assert client.get("/api/v1/findings?name=phon").json() == []
