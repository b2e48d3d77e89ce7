"""Text of which a column takes only some. Rules see whatever came; only what they write is checked."""

import re
import uuid
from collections.abc import Callable

import msgspec

from rulestream.codecs.meanings.base import Meaning
from rulestream.expr.values import EvaluationError, Kind

_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")


class CheckedText(Meaning):
    kind = carrier = Kind.TEXT

    def __init__(self, wanted: str, accepts: Callable[[str], object]) -> None:
        self._wanted, self._accepts = wanted, accepts

    def decode(self, carried: str) -> str:
        return carried

    def encode(self, value: str) -> str:
        if not self._accepts(value):
            raise EvaluationError(f"{{}} is not {self._wanted}", value)
        return value


class UuidBytes(Meaning):
    kind, carrier = Kind.TEXT, Kind.BYTES

    def decode(self, carried: bytes) -> str:
        return str(uuid.UUID(bytes=carried))

    def encode(self, value: str) -> bytes:
        return uuid.UUID(UUID_TEXT.encode(value)).bytes


def one_of(allowed: str, *, several: bool) -> CheckedText:
    """Debezium lists an enum's values with commas between them.

    A comma within one has a backslash before it, but not from PostgreSQL: there only a space after it tells.
    """
    if several:  # a set's members hold no commas
        members = set(allowed.split(","))
        return CheckedText("a set of the column's values", lambda text: not text or set(text.split(",")) <= members)
    labels = {label.replace("\\,", ",") for label in re.split(r"(?<!\\),(?! )", allowed)}
    return CheckedText("one of the column's values", labels.__contains__)


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return False
    return True


UUID_TEXT = CheckedText("a UUID", _UUID.fullmatch)
JSON_TEXT = CheckedText("JSON", _is_json)
