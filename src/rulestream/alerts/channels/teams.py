"""The Microsoft Teams channel: an Adaptive Card. All text is in text runs, which do not interpret Markdown."""

import re
from typing import Any, Literal

from rulestream.alerts.alert import Alert
from rulestream.alerts.channels.http import HttpChannel, HttpChannelSettings
from rulestream.alerts.channels.outline import ExampleOutline, Outline
from rulestream.results.result import Status

# The limit is 28 KB, and Teams may count two bytes for each character.
_MAX_BYTES = 13_500
_COLOURS = {Status.FAIL: "attention", Status.WARN: "warning", Status.PASS: "good", Status.SKIP: "default"}
_FAILURE_IN_BODY = re.compile(r"endpoint returned HTTP error ([45][0-9][0-9])")


class TeamsSettings(HttpChannelSettings):
    type: Literal["teams"]

    def open(self) -> "TeamsChannel":
        return TeamsChannel(self)


class TeamsChannel(HttpChannel):
    setup_hint = "check the channel's url, and that its workflow is turned on and its Teams channel still exists"
    setup_errors = re.compile(
        r"WorkflowTriggerIsNotEnabled|Workflow(Trigger)?NotFound|TriggerInputSchemaMismatch|(Invalid|Missing)ApiVersion"
        r"|Invalid webhook URL|Unknown Connector provider|Connector configuration not found",
        re.IGNORECASE,
    )

    def send(self, alert: Alert) -> None:
        response = self.post(Outline.of(alert).as_json(_message, _MAX_BYTES))
        # The older connectors respond with 200, and put the real status in the body.
        if failure := _FAILURE_IN_BODY.search(response):
            if failure[1] == "400":  # what they say of a channel that has been removed
                raise self.setup_error("400")
            self.raise_for_status(int(failure[1]), response)
        if known := self.setup_errors.search(response):
            raise self.setup_error(known[0])


def _message(outline: Outline) -> dict[str, Any]:
    body = [_line(_run(outline.title, weight="bolder", size="medium", color=_COLOURS[outline.status]))]
    body += [_line(_run(paragraph)) for paragraph in outline.paragraphs]
    body += [_container(example) for example in outline.examples]
    body.append(_line(_run(outline.footer, isSubtle=True, size="small")))
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": body,
        "actions": [_open_url(url, text) for text, url in outline.links.items()],
        "msteams": {"width": "Full"},
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return {"type": "message", "attachments": [attachment]}


def _container(example: ExampleOutline) -> dict[str, Any]:
    items = [
        _line(_run(f"{label}: ", weight="bolder"), _run(text), spacing="none") for label, text in example.facts.items()
    ]
    if example.link:
        items.append({"type": "ActionSet", "actions": [_open_url(example.link, example.link_text)]})
    return {"type": "Container", "separator": True, "items": items}


def _line(*runs: dict[str, Any], **style: Any) -> dict[str, Any]:
    return {"type": "RichTextBlock", "inlines": runs, **style}


def _run(text: str, **style: Any) -> dict[str, Any]:
    # Even here {{DATE(...)}} would be rewritten, unless a zero-width space separates the braces.
    return {"type": "TextRun", "text": re.sub(r"\{(?=\{(DATE|TIME))", "{\u200b", text), **style}


def _open_url(url: str, title: str) -> dict[str, Any]:
    return {"type": "Action.OpenUrl", "title": title, "url": url}
