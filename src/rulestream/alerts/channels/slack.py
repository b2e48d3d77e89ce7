"""The Slack channel: Block Kit for an incoming webhook. Only our own links are markup; the rest is `plain_text`."""

import html
import re
from typing import Any, Literal
from urllib.parse import quote

from rulestream.alerts.alert import Alert
from rulestream.alerts.channels.http import HttpChannel, HttpChannelSettings
from rulestream.alerts.channels.outline import Outline

_HEADER_LENGTH = 150
_SECTION_LENGTH = 3000
# Slack documents no total, but is known to reject blocks of more than about 13,000 characters.
_MAX_BYTES = 12_000
_API_FAILURE = re.compile(r'"ok"\s*:\s*false')


class SlackSettings(HttpChannelSettings):
    type: Literal["slack"]

    def open(self) -> "SlackChannel":
        return SlackChannel(self)


class SlackChannel(HttpChannel):
    setup_hint = "check that the channel's url is an active incoming webhook, and its Slack channel not archived"
    setup_errors = re.compile(
        r"\b(channel_is_archived|(channel|user)_not_found|action_prohibited|posting_to_general_channel_denied"
        r"|invalid_token|no_(service|service_id|team|active_hooks)|team_disabled)\b"
    )

    def send(self, alert: Alert) -> None:
        # An address of the Web API, given in place of a webhook's, fails with the status 200.
        if _API_FAILURE.search(self.post(Outline.of(alert).as_json(_message, _MAX_BYTES))):
            raise self.setup_error("ok: false")


def _message(outline: Outline) -> dict[str, Any]:
    blocks: list[dict[str, Any]] = [{"type": "header", "text": _plain(outline.title, _HEADER_LENGTH)}]
    if outline.paragraphs:
        blocks.append({"type": "section", "text": _plain("\n".join(outline.paragraphs))})
    for example in outline.examples:
        facts = "\n".join(f"{label}: {text}" for label, text in example.facts.items())
        blocks += [{"type": "divider"}, {"type": "section", "text": _plain(facts)}]
        if links := _link(example.link, example.link_text):
            blocks.append({"type": "context", "elements": links})
    links = [element for text, url in outline.links.items() for element in _link(url, text)]
    blocks.append({"type": "context", "elements": [_plain(outline.footer), *links]})
    return {"text": _plain(outline.title)["text"], "mrkdwn": False, "unfurl_links": False, "blocks": blocks}


def _plain(text: str, length: int = _SECTION_LENGTH) -> dict[str, Any]:
    escaped = html.escape(text, quote=False)
    if len(escaped) > length:
        escaped = re.sub(r"&[a-z]*$", "", escaped[: length - 1]) + "…"
    return {"type": "plain_text", "text": escaped, "emoji": False}


def _link(url: str | None, label: str) -> list[dict[str, Any]]:
    text = f"<{html.escape(quote(url or '', safe='%/:?=&#[]@'), quote=False)}|{label}>"
    return [{"type": "mrkdwn", "text": text, "verbatim": True}] if url and len(text) <= _SECTION_LENGTH else []
