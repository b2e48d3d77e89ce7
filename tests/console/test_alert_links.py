"""Every link of every kind of alert, as each channel writes it, opens the page about that alert."""

import html
import re

from rulestream.mart.findings import store_finding
from tests.alerts.support import email_to, finding
from tests.console.site import field, words
from tests.support.cluster import Record
from tests.support.receiver import Receiver
from tests.support.smtp import MailServer
from tests.support.waiting import wait_until

CONSOLE = "https://dq.example.com"
EVENTS = {"first", "record", "threshold", "quiet", "silence_ended"}


def paths_in(texts):
    return {html.unescape(path) for text in texts for path in re.findall(f'{CONSOLE}(/[^\\s"|]*)', text)}


def test_every_link_in_every_alert_leads_to_its_page(site, shop, start):
    mail, hook, slack, teams, pager = map(site.enter_context, (MailServer(), *(Receiver() for _ in range(4))))
    channels = {
        "mail": email_to(mail),
        "hook": {"type": "webhook", "url": hook.url},
        "slack": {"type": "slack", "url": slack.url},
        "teams": {"type": "teams", "url": teams.url},
        "pager": {"type": "pagerduty", "url": pager.url, "routing_key": "k" * 32},
    }
    routes = [
        {"name": "failures", "to": list(channels)},
        {"name": "passes", "to": "hook", "status": "PASS", "digest": "none"},
        {"name": "surge", "to": "hook", "threshold": {"count": 1}},
        {"name": "no-data", "to": "hook", "quiet": "1s"},
    ]
    shop.settings["alerts"] = {"console": CONSOLE, "channels": channels, "routes": routes}
    shop.rules.write_text(shop.rules.read_text() + "      - {name: price, field: price, test: price > 0}\n")
    shop.publish([Record(row, "k") for row in ({"qty": 0}, b"{", {"qty": 1}, {"price": 0})])
    shop.run()
    found = finding(name="ledger & stock")
    shop.kafka.publish(shop.kafka.create_topic(f"{shop.name}.findings"), [found.encode(), b"unreadable"])
    client = site.use(shop).serve().client("editor")
    with site.mart.writing() as connection:
        store_finding(connection, found)
    client.submit("/silences", rule="price", reason="Known")
    alerter = start("alert", shop.file)
    wait_until(lambda: "editor 1 Known" in words(client.settled("/silences")), "the silence to count")
    client.submit("/silences/end", id=field(client.settled("/silences"), "id"))
    alerter.wait_for(lambda: {alert["event"] for alert in hook.alerts} >= EVENTS, "each kind of alert")
    alerter.wait_for(lambda: len(mail.mails) == len(slack.calls) == len(teams.calls) == 5, "mail and chat")
    assert alerter.stop() == 0

    record = f"/records/orders/{shop.raw}/0"
    of_failures = {
        "/rules/orders/quantity": "quantity",
        f"{record}/0": "Written to the output FAIL",
        "/silences?pipeline=orders&rule=quantity": "New silence",
        "/pipelines/orders?kind=dead_letter": "1 record waiting",
        f"{record}/1": "Waiting for a redrive dead letter",
        "/silences?pipeline=orders": "New silence",
        f"/findings/{found.id}": "3 rows differ",
        "/silences?rule=ledger%20%26%20stock": "New silence",
        "/silences?rule=unreadable": "New silence",
        "/silences": "Ended",
    }
    expected = of_failures | {f"{record}/2": "Written to the output PASS", "/pipelines/orders": "State stopped"}

    def posted(receiver):
        return paths_in(call.body.decode() for call in receiver.calls)

    assert posted(hook) == set(expected)
    assert paths_in(each.text for each in mail.mails) == paths_in(each.html for each in mail.mails) == set(of_failures)
    assert posted(slack) == posted(teams) == posted(pager) | {"/silences"} == set(of_failures)
    for path, text in expected.items():
        page = client.settled(path)
        assert (page.status_code, text in words(page)) == (200, True), path
    assert field(client.get("/silences?rule=ledger%20%26%20stock"), "rule") == found.name
