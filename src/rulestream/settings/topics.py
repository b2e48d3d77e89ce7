"""Topic names, patterns, and templates that hold `{topic}`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

HOLE = "{topic}"
_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")


def is_pattern(text: str) -> bool:
    return text.startswith("^")


def checked_name(text: str) -> str:
    if not _NAME.fullmatch(text) or text in (".", ".."):
        raise ValueError("a name here has 1 to 249 letters, digits, dots, underscores and hyphens")
    return text


def checked_template(text: str) -> str:
    checked_name(text.replace(HOLE, "x", 1))
    return text


def checked_input(text: str) -> str:
    if not is_pattern(text):
        try:
            return checked_name(text)
        except ValueError as error:
            raise ValueError(f"{error}; a pattern starts with ^") from None
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"this is not a valid pattern: {error}") from None
    return text


def filled(template: str, topic: str) -> str:
    return template.replace(HOLE, topic)


def filling(template: str, name: str) -> str | None:
    """The topic that, put into the template, gives `name`."""
    start, _, end = template.partition(HOLE)
    fits = name.startswith(start) and name.endswith(end) and len(name) > len(start + end)
    return name.removeprefix(start).removesuffix(end) if fits else None


@dataclass(frozen=True)
class TopicChoice:
    """Some topics by name, and any whose name is `template` filled with a topic that one of the patterns takes."""

    names: tuple[str, ...]
    patterns: tuple[str, ...] = ()
    template: str = HOLE
    excluded: tuple[str, ...] = ()
    """Names and templates that no pattern takes."""

    def among(self, existing: Iterable[str]) -> list[str]:
        return sorted(name for name in existing if name in self.names or self._takes(name))

    def _takes(self, name: str) -> bool:
        topic = filling(self.template, name)
        if topic is None or topic.startswith("__") or topic == "_schemas":
            return False
        # `ok.a.dead` fits `ok.{topic}` too, but belongs to the longer `ok.{topic}.dead`.
        rivals = [ours for ours in self.excluded if HOLE not in ours or len(ours) > len(self.template)]
        if _fits_any(topic, self.excluded) or _fits_any(name, rivals):
            return False
        return any(re.match(pattern, topic) for pattern in self.patterns)


def _fits_any(name: str, templates: Iterable[str]) -> bool:
    return any(filling(template, name) if HOLE in template else template == name for template in templates)
