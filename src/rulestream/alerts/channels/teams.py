"""An Adaptive Card, for a Microsoft Teams webhook. All text is in text runs, which know no Markdown."""

import re
from typing import Any

from rulestream.alerts.alert import Alert
from rulestream.alerts.channels.http import HttpChannel
from rulestream.alerts.channels.outline import ExampleOutline, Outline
from rulestream.results.result import Status

# The limit is 28 KB, and Teams may count two bytes for each character.
_MOST_BYTES = 13_500
_COLOURS = {Status.FAIL: "attention", Status.WARN: "warning", Status.PASS: "good", Status.SKIP: "default"}
_FAILURE_IN_ANSWER = re.compile(r"endpoint returned HTTP error ([45][0-9][0-9])")


class TeamsChannel(HttpChannel):
    setup_hint = "check the channel's url, and that its workflow is turned on and its Teams channel still exists"
    setup_errors = re.compile(
        r"WorkflowTriggerIsNotEnabled|Workflow(Trigger)?NotFound|TriggerInputSchemaMismatch|(Invalid|Missing)ApiVersion"
        r"|Invalid webhook URL|Unknown Connector provider|Connector configuration not found",
        re.IGNORECASE,
    )

    def send(self, alert: Alert) -> None:
        answer = self.post(Outline.of(alert).as_json(_message, _MOST_BYTES))
        # The older connectors answer 200, and give the true status in words.
        if failure := _FAILURE_IN_ANSWER.search(answer):
            if failure[1] == "400":  # what they say of a channel that has been removed
                raise self.setup_error("400")
            self.judge(int(failure[1]), answer)
        if known := self.setup_errors.search(answer):
            raise self.setup_error(known[0])


def _message(outline: Outline) -> dict[str, Any]:
    body = [_line(_run(outline.title, weight="bolder", size="medium", color=_COLOURS[outline.status]))]
    body += [_line(_run(paragraph)) for paragraph in outline.paragraphs]
    body += [_container(case) for case in outline.cases]
    body.append(_line(_run(outline.footer, isSubtle=True, size="small")))
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": body,
        "actions": [_opening(outline.link, "Open the console")] if outline.link else [],
        "msteams": {"width": "Full"},
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return {"type": "message", "attachments": [attachment]}


def _container(case: ExampleOutline) -> dict[str, Any]:
    items = [_line(_run(f"{label}: ", weight="bolder"), _run(text), spacing="none") for label, text in case.facts]
    if case.link:
        items.append({"type": "ActionSet", "actions": [_opening(case.link, case.link_text)]})
    return {"type": "Container", "separator": True, "items": items}


def _line(*runs: dict[str, Any], **look: Any) -> dict[str, Any]:
    return {"type": "RichTextBlock", "inlines": runs, **look}


def _run(text: str, **look: Any) -> dict[str, Any]:
    # Even here {{DATE(...)}} would be rewritten, unless a space of no width parts the braces.
    return {"type": "TextRun", "text": re.sub(r"\{(?=\{(DATE|TIME))", "{\u200b", text), **look}


def _opening(url: str, title: str) -> dict[str, Any]:
    return {"type": "Action.OpenUrl", "title": title, "url": url}
