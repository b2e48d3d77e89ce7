"""Column types that behave alike in SQLite and PostgreSQL."""

import re
from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import BigInteger, DateTime, Dialect, Integer, Text, TypeDecorator

Id = BigInteger().with_variant(Integer(), "sqlite")
"""For an auto-incrementing primary key, which in SQLite must be INTEGER."""

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_ENCODER = msgspec.json.Encoder(decimal_format="number")


def storable(text: str) -> str:
    """Replaces NUL, which PostgreSQL rejects, and unpaired surrogates, which both databases reject."""
    return text if text.isprintable() else _UNSTORABLE.sub("\ufffd", text)


class SafeText(TypeDecorator[str]):
    """Text from any source, with the characters that cannot be stored replaced."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and storable(value)


class UtcDateTime(TypeDecorator[datetime]):
    """Takes a time with any zone, and returns it in UTC."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value and value.tzinfo is None:
            raise ValueError("a time in the mart needs a zone")
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class JsonText(TypeDecorator[Any]):
    """Stored as text, so that the order of keys and every digit survive. Fractions come back as floats."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else _ENCODER.encode(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return value and msgspec.json.decode(value)
