"""Conversions between logical types and their physical types: decimals, bit strings and constrained text."""

import decimal
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from decimal import Decimal

import msgspec

from rulestream.expr.numbers import number_from_text, whole
from rulestream.expr.values import EvaluationError, Kind, Number, UnreadableValue, Value, kind_of, to_json


class Conversion(ABC):
    kind: Kind
    """What rules see."""
    physical_kind: Kind
    """What is on the wire."""
    always_encodes = False
    """Whether the physical type is sure to hold whatever passes `fit`."""

    @abstractmethod
    def decode(self, physical: Value) -> Value:
        """Never raises: returns an `UnreadableValue` for what rules cannot be shown."""

    @abstractmethod
    def encode(self, value: Value) -> Value:
        """Takes what `fit` returned. Raises EvaluationError rather than lose anything."""

    def fit(self, value: Value) -> Value:
        if kind_of(value) is not self.kind:
            raise wrong_kind(value, self.kind)
        return value


UNROUNDED = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
_multiply, _from_bytes = UNROUNDED.multiply, int.from_bytes  # looking these up costs as much as calling them
_LONGEST_BYTES = 2**16  # holds PostgreSQL's longest numeric; converting takes time in the square of the length
_LONGEST_DIGITS = 150_000
_NOT_FINITE = frozenset({"nan", "infinity", "-infinity", "positive_infinity", "negative_infinity"})


def wrong_kind(value: Value, kind: Kind) -> EvaluationError:
    return EvaluationError(f"{{}} does not fit a {kind} field{' that is required' if value is None else ''}", value)


class ScaledDecimal(Conversion):
    """An unscaled integer in big-endian two's complement, with the scale in the schema."""

    kind, physical_kind = Kind.NUMBER, Kind.BYTES

    def __init__(self, scale: int, precision: int | None = None, size: int | None = None) -> None:
        self.scale, self.precision, self.size = scale, precision or _LONGEST_DIGITS, size
        self._unit, self._units_in_one = UNROUNDED.scaleb(1, -scale), UNROUNDED.scaleb(1, scale)
        self.always_encodes = size is None

    def decode(self, physical: bytes) -> Value:
        if 0 < len(physical) <= _LONGEST_BYTES:
            return _multiply(_from_bytes(physical, signed=True), self._unit)
        return UnreadableValue(f"a decimal of {len(physical)} bytes", "cannot be read")

    def fit(self, value: Value) -> Value:
        return _multiply(self._unscaled(super().fit(value)), self._unit)

    def encode(self, value: Number) -> bytes:
        unscaled = self._unscaled(value)
        size = (~unscaled if unscaled < 0 else unscaled).bit_length() // 8 + 1
        return unscaled.to_bytes(max(size, self.size) if self.size else size, signed=True)

    def _unscaled(self, value: Number) -> int:
        unscaled = _multiply(value, self._units_in_one)
        if unscaled.adjusted() >= self.precision and unscaled:
            raise EvaluationError("{} has more digits than the field's precision", value)
        if unscaled != (digits := int(unscaled)):
            raise EvaluationError(f"{{}} has more places than the field; write round(..., {self.scale})", value)
        return digits


class NegativeScale(ScaledDecimal):
    """PostgreSQL's numeric(5,-2). Debezium reads the scale's 11 bits without their sign, and so sends 2046 places."""

    SCALES = range(2**11 - 1000, 2**11)

    def __init__(self, scale: int, precision: int) -> None:
        super().__init__(scale)
        self._column = ScaledDecimal(scale - 2**11, precision)

    def decode(self, physical: bytes) -> Value:
        number = super().decode(physical)
        return int(number) if type(number) is Decimal and number == int(number) else number

    def fit(self, value: Value) -> Value:
        return int(self._column.fit(value))


class VariableDecimal(Conversion):
    """Debezium's struct of a scale and an unscaled integer."""

    kind, physical_kind = Kind.NUMBER, Kind.OBJECT

    def decode(self, physical: dict[str, Value]) -> Value:
        scale, unscaled = physical.get("scale"), physical.get("value")
        if type(scale) is not int or type(unscaled) is not bytes or abs(scale) > _LONGEST_DIGITS:
            return UnreadableValue("a decimal without a usable scale and value", "cannot be read")
        return ScaledDecimal(scale).decode(unscaled)

    def encode(self, value: Number) -> dict[str, Value]:
        scale = min(max(0, -int(Decimal(value).as_tuple().exponent)), _LONGEST_DIGITS)
        return {"scale": scale, "value": ScaledDecimal(scale).encode(value)}


class DecimalText(Conversion):
    kind, physical_kind = Kind.NUMBER, Kind.TEXT

    def decode(self, physical: str) -> Value:
        number = number_from_text(physical)
        return not_finite(physical) if number is None else number

    def encode(self, value: Number) -> str:
        return to_json(value)


class Bits(Conversion):
    """Little-endian, and seen as a whole number."""

    kind, physical_kind = Kind.NUMBER, Kind.BYTES

    def __init__(self, length: int) -> None:
        self._length = length

    def decode(self, physical: bytes) -> Value:
        if len(physical) > _LONGEST_BYTES:
            return UnreadableValue(f"a string of {len(physical) * 8} bits", "is too long to be a number")
        return int.from_bytes(physical, "little")

    def fit(self, value: Value) -> Value:
        return whole(super().fit(value))

    def encode(self, value: int) -> bytes:
        if value < 0 or value.bit_length() > self._length:
            raise EvaluationError(f"{{}} does not fit a field of {self._length} bits", value)
        bits = self._length if self._length <= _LONGEST_BYTES else value.bit_length()  # VARBIT states no real length
        return value.to_bytes((bits + 7) // 8, "little")


def not_finite(text: Value) -> Value:
    """An `UnreadableValue` for the texts that stand for NaN and the infinities; any other value as it is."""
    return (
        UnreadableValue(text, "is not a finite number") if type(text) is str and text.lower() in _NOT_FINITE else text
    )


_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")


class CheckedText(Conversion):
    kind = physical_kind = Kind.TEXT

    def __init__(self, description: str, accepts: Callable[[str], object]) -> None:
        self._description, self._accepts = description, accepts

    def decode(self, physical: str) -> str:
        return physical

    def encode(self, value: str) -> str:
        if not self._accepts(value):
            raise EvaluationError(f"{{}} is not {self._description}", value)
        return value


class UuidBytes(Conversion):
    kind, physical_kind = Kind.TEXT, Kind.BYTES

    def decode(self, physical: bytes) -> str:
        return str(uuid.UUID(bytes=physical))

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
