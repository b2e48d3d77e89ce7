"""An alert as people read it, before any mark-up: short single lines, which each channel escapes in its own way."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC
from typing import Any, NamedTuple

import msgspec

from rulestream.alerts.alert import Alert, Example, truncate
from rulestream.expr.values import to_text
from rulestream.results.result import Status

_EXAMPLES = 5
_RULES = 10
_LONGEST_FACT = 300
_DIRECTION_MARKS = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


class Fact(NamedTuple):
    label: str
    text: str


@dataclass(frozen=True)
class ExampleOutline:
    facts: list[Fact]
    link: str | None
    link_text: str


@dataclass(frozen=True)
class Outline:
    title: str
    status: Status
    paragraphs: list[str]
    cases: list[ExampleOutline]
    link: str | None
    footer: str

    @classmethod
    def of(cls, alert: Alert) -> "Outline":
        cases = [_case(example, alert) for example in alert.examples[:_EXAMPLES]]
        paragraphs = [one_line(text, 600) for text in (alert.description, alert.summary, _by_rule(alert)) if text]
        link = None if any(case.link == alert.link for case in cases) else alert.link
        footer = one_line(f"rulestream {alert.service}, route {alert.route}", _LONGEST_FACT)
        return cls(one_line(alert.title, 150), alert.status, paragraphs, cases, link, footer)

    def as_json(self, body: Callable[["Outline"], Any], most_bytes: int) -> bytes:
        """Leaves out examples, the last first, until it fits."""
        outline = self
        while len(encoded := msgspec.json.encode(body(outline))) > most_bytes and outline.cases:
            outline = replace(outline, cases=outline.cases[:-1])
        return encoded


def one_line(text: str, length: int) -> str:
    """Spells out the characters that would break a line, or turn the text around."""
    return truncate("".join(ascii(char)[1:-1] if _is_unsafe(char) else char for char in text[: length + 1]), length)


def _is_unsafe(char: str) -> bool:
    return char in _DIRECTION_MARKS or unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp")


def _by_rule(alert: Alert) -> str | None:
    if alert.rule or (len(alert.counts) < 2 and alert.kind):
        return None
    counts = [f"{rule}: {count:,}" for rule, count in alert.counts.items()]
    rest = [f"and {len(counts) - _RULES} more"] * (len(counts) > _RULES)
    return ", ".join(counts[:_RULES] + rest)


def _case(example: Example, alert: Alert) -> ExampleOutline:
    is_own_rule = example.rule is not None and example.rule != alert.rule
    facts = {
        "Rule": f"{example.rule} ({example.status})" if is_own_rule else None,
        "Description": example.description if is_own_rule else None,
        "Message": example.message,
        "Error": example.error,
        "Path": example.path,
        "Value": example.value,
        "Mended to": example.mended,
        "Details": example.details,
        "Key": example.key,
        "Source": example.source,
        "Time": example.time and to_text(example.time.astimezone(UTC).replace(microsecond=0)),
        "Rule set" if example.ruleset else "Version": " ".join(filter(None, (example.ruleset, example.version))),
    }
    shown = [Fact(label, one_line(text, _LONGEST_FACT)) for label, text in facts.items() if text]
    return ExampleOutline(shown, example.link, "Open the finding" if example.finding else "Open the record")
