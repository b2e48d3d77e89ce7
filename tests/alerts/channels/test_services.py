"""Slack, Microsoft Teams and PagerDuty, held against the fields and limits that they document."""

import json
import re
from datetime import datetime

import msgspec
import pytest

from rulestream.alerts.channels.base import AlertRejectedError
from rulestream.errors import OutageError
from tests.alerts.support import CONSOLE, Harness, alert_about, send

MARK_UP = "<!channel> <https://example.com|here> [here](https://example.com) *bold* {{DATE(2024-01-01T00:00:00Z)}}"


def huge(filler):
    text, alert = filler * 5000, alert_about()
    texts = dict.fromkeys(("rule", "description", "message", "error", "path", "value", "fixed", "key"), text)
    examples = [msgspec.structs.replace(alert.examples[0], **texts)] * 50
    return msgspec.structs.replace(alert, title=text, description=text, summary=text, examples=examples)


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for member in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects_in(member)


def texts_of(value, *kinds):
    return [each["text"] for each in objects_in(value) if each.get("type") in kinds]


@pytest.fixture
def posted(receiver):
    def post(alert, kind, **settings):
        send(alert, type=kind, url=receiver.url, **settings)
        return receiver.calls[-1].json

    return post


@pytest.mark.parametrize("filler", ["x", "&", "🙂", "\x00"])
def test_slack_s_limits_hold_for_any_text(posted, filler):
    message = posted(huge(filler), "slack")
    blocks = message["blocks"]
    assert message["text"]
    assert len(blocks) <= 50
    assert len(json.dumps(blocks, ensure_ascii=False)) < 13_000
    assert (blocks[0]["type"], blocks[0]["text"]["type"]) == ("header", "plain_text")
    assert len(blocks[0]["text"]["text"]) <= 150
    assert all(1 <= len(text) <= 3000 for text in texts_of(blocks, "plain_text", "mrkdwn"))
    assert all(1 <= len(block["elements"]) <= 10 for block in blocks if block["type"] == "context")
    assert not any(re.search("&(?!amp;)", text) for text in texts_of(blocks, "plain_text"))


def test_a_record_s_text_is_no_mark_up_in_slack(posted):
    message = posted(alert_about({"note": MARK_UP}), "slack")
    assert "it says &lt;!channel&gt; &lt;https://example.com|here&gt;" in "".join(texts_of(message, "plain_text"))
    assert texts_of(message, "mrkdwn") == [
        f"<{CONSOLE}/records/orders/raw/0/0|Open the record>",
        f"<{CONSOLE}/rules/orders/note|Open the console>",
        f"<{CONSOLE}/silences?pipeline=orders&amp;rule=note|Silence>",
    ]


@pytest.mark.parametrize("filler", ["x", "🙂", "\x00"])
def test_a_teams_card_stays_under_28_kb_even_at_two_bytes_a_character(posted, receiver, filler):
    message = posted(huge(filler), "teams")
    [attachment] = message["attachments"]
    assert (message["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    assert (attachment["content"]["type"], attachment["content"]["version"]) == ("AdaptiveCard", "1.2")
    assert len(receiver.calls[0].body.decode().encode("utf-16")) < 28_000


def test_a_record_s_text_is_no_mark_up_in_teams(posted):
    message = posted(alert_about({"note": MARK_UP}), "teams")
    assert not {each.get("type") for each in objects_in(message)} & {"TextBlock", "FactSet"}
    text = "".join(texts_of(message, "TextRun"))
    assert "[here](https://example.com) *bold*" in text
    assert "{{DATE" not in text
    assert all(each["url"].startswith(CONSOLE) for each in objects_in(message) if "url" in each)


@pytest.mark.parametrize(("status", "kind"), [(429, OutageError), (413, AlertRejectedError)])
def test_a_failure_that_teams_answers_with_200_is_a_failure(posted, receiver, status, kind):
    receiver.script.append((200, {}, f"Microsoft Teams endpoint returned HTTP error {status} with ContextId 1"))
    with pytest.raises(kind):
        posted(alert_about(), "teams")


def test_a_pagerduty_event_has_the_required_fields_within_their_limits(posted, receiver):
    event = posted(huge("🙂"), "pagerduty", routing_key="k" * 32)
    assert (event["routing_key"], event["event_action"]) == ("k" * 32, "trigger")
    assert (event["payload"]["source"], event["payload"]["severity"]) == ("shop", "error")
    assert 0 < len(event["payload"]["summary"]) <= 1024
    assert 0 < len(event["dedup_key"]) <= 255
    assert datetime.fromisoformat(event["payload"]["timestamp"]).tzinfo
    assert all(link.keys() == {"href", "text"} for link in event["links"])
    assert len(receiver.calls[0].body) < 512_000


def test_the_end_of_a_silence_pages_nobody(receiver):
    [ended] = Harness().silence(60).send({"qty": 0}).wait(61).alerts
    send(ended, type="pagerduty", url=receiver.url, routing_key="k" * 32)
    assert (ended.event, receiver.calls) == ("silence_ended", [])


def test_the_end_of_a_breach_resolves_its_pagerduty_incident(posted):
    alerts = Harness(threshold={"count": 1}).send({"qty": 0}).wait(1000).alerts
    events = [posted(alert, "pagerduty", routing_key="k" * 32) for alert in alerts]
    assert [event["event_action"] for event in events] == ["trigger", "resolve"]
    assert events[0]["dedup_key"] == events[1]["dedup_key"]
