"""The placeholder that Debezium sends for a column whose value it does not have, in each form that it takes."""

import base64
import hashlib
import uuid
from collections.abc import Iterable
from decimal import Decimal

from rulestream.codecs.meanings.times import Counted
from rulestream.errors import SetupError
from rulestream.expr.values import UNAVAILABLE, Kind, Row, Value, to_json

_COUNTS = [(Kind.DATE, "days"), (Kind.DURATION, "us")] + [
    (kind, unit) for kind in (Kind.TIME, Kind.TIMESTAMP) for unit in ("ms", "us")
]


class Placeholder:
    def __init__(self, setting: str) -> None:
        try:
            self.data = bytes.fromhex(setting[4:]) if setting.startswith("hex:") else setting.encode()
        except ValueError:
            raise SetupError(
                "unavailable_placeholder: `hex:` must be followed by pairs of hexadecimal digits"
            ) from None
        self.text = text = self.data.decode(errors="replace")
        encoded = (base64.b64encode(self.data), base64.urlsafe_b64encode(self.data))
        as_uuid = uuid.UUID(bytes=hashlib.md5(self.data, usedforsecurity=False).digest(), version=3)
        self._texts = {text, self.data.hex(), str(as_uuid), to_json({text: text}), *(form.decode() for form in encoded)}
        numbers = [byte - 256 * (byte > 127) for byte in self.data]
        self._arrays = [numbers] + [list(map(Counted(*count).decode, numbers)) for count in _COUNTS]
        self._digits = Decimal(int.from_bytes(self.data, signed=True)).as_tuple().digits

    def hide(self, row: Row, names: Iterable[str] | None = None) -> Row:
        """Puts UNAVAILABLE wherever one of these columns holds the placeholder, and gives what they held."""
        hidden = {name: row[name] for name in (row if names is None else names) if self._is_in(row.get(name))}
        for name in hidden:
            row[name] = UNAVAILABLE
        return hidden

    def _is_in(self, value: Value) -> bool:
        kind = type(value)
        if kind is str:
            return value in self._texts
        if kind is Decimal:
            return bool(value.adjusted() > 30 and value.as_tuple().digits == self._digits)
        if kind is list:
            return self._is_in(value[0]) if len(value) == 1 else value in self._arrays
        if kind is dict:
            return len(value) == 1 and value.get(self.text) == self.text
        return kind is bytes and value == self.data
