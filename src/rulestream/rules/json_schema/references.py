"""Follows a `$ref` within one document, without the validator, which is slow to load and wants a valid schema."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urldefrag


def target_of(reference: str, document: Any) -> Any:
    """By a JSON Pointer, an anchor or an `$id`. None if the document has no such schema."""
    address, fragment = urldefrag(reference)
    if fragment[:1] not in ("", "/"):
        return _identified(f"#{fragment}", document)
    found = _identified(address, document) if address else document
    for step in pointer_steps(unquote(fragment)):
        members = {str(index): each for index, each in enumerate(found)} if type(found) is list else found
        found = members.get(step) if type(members) is dict else None
    return found


def pointer_steps(pointer: str) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def objects_in(value: Any) -> Iterator[dict[str, Any]]:
    if type(value) is dict:
        yield value
    for member in value.values() if type(value) is dict else value if type(value) is list else ():
        yield from objects_in(member)


def _identified(name: str, document: Any) -> Any:
    def is_meant(each: dict[str, Any]) -> bool:
        own = str(each.get("$id", each.get("id"))).removesuffix("#")
        return name in (own, f"#{each.get('$anchor')}") or own.endswith(f"/{name}")

    return next(filter(is_meant, objects_in(document)), None)
