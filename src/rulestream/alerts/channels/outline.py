"""An alert as people read it, before any markup: short single lines, which each channel escapes in its own way."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC
from typing import Any

import msgspec

from rulestream.alerts.alert import Alert, Example, truncate
from rulestream.expr.values import to_text
from rulestream.results.result import Status

_MAX_EXAMPLES = 5
_MAX_RULES = 10
_MAX_FACT = 300
_DIRECTION_MARKS = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


@dataclass(frozen=True)
class ExampleOutline:
    facts: dict[str, str]
    """Texts by their labels."""
    link: str | None
    link_text: str


@dataclass(frozen=True)
class Outline:
    title: str
    status: Status
    paragraphs: list[str]
    examples: list[ExampleOutline]
    links: dict[str, str]
    """The console's pages for the alert as a whole, by the link's text."""
    footer: str

    @classmethod
    def of(cls, alert: Alert) -> "Outline":
        examples = [_example_outline(example, alert) for example in alert.examples[:_MAX_EXAMPLES]]
        paragraphs = [one_line(text, 600) for text in (alert.description, alert.summary, _by_rule(alert)) if text]
        link = None if any(example.link == alert.link for example in examples) else alert.link
        links = {text: url for text, url in {"Open the console": link, "Silence": alert.silence_link}.items() if url}
        footer = one_line(f"rulestream {alert.service}, route {alert.route}", _MAX_FACT)
        return cls(one_line(alert.title, 150), alert.status, paragraphs, examples, links, footer)

    def as_json(self, body: Callable[["Outline"], Any], max_bytes: int) -> bytes:
        """Serializes `body(outline)`, dropping examples from the end until it fits."""
        outline = self
        while len(encoded := msgspec.json.encode(body(outline))) > max_bytes and outline.examples:
            outline = replace(outline, examples=outline.examples[:-1])
        return encoded


def one_line(text: str, length: int) -> str:
    """Escapes the characters that would break a line or reverse the text's direction."""
    return truncate("".join(ascii(char)[1:-1] if _is_unsafe(char) else char for char in text[: length + 1]), length)


def _is_unsafe(char: str) -> bool:
    return char in _DIRECTION_MARKS or unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp")


def _by_rule(alert: Alert) -> str | None:
    if alert.rule or (len(alert.counts) < 2 and alert.kind):
        return None
    counts = [f"{rule}: {count:,}" for rule, count in alert.counts.items()]
    if len(counts) > _MAX_RULES:
        counts[_MAX_RULES:] = [f"and {len(counts) - _MAX_RULES} more"]
    return ", ".join(counts)


def _example_outline(example: Example, alert: Alert) -> ExampleOutline:
    is_own_rule = example.rule is not None and example.rule != alert.rule
    facts = {
        "Rule": f"{example.rule} ({example.status})" if is_own_rule else None,
        "Description": example.description if is_own_rule else None,
        "Message": example.message,
        "Error": example.error,
        "Path": example.path,
        "Value": example.value,
        "Changed to": example.fixed,
        "Details": example.details,
        "Key": example.key,
        "Source": example.source,
        "Time": example.time and to_text(example.time.astimezone(UTC).replace(microsecond=0)),
        "Rule set" if example.ruleset else "Version": " ".join(filter(None, (example.ruleset, example.version))),
    }
    shown = {label: one_line(text, _MAX_FACT) for label, text in facts.items() if text}
    return ExampleOutline(shown, example.link, "Open the finding" if example.finding else "Open the record")
