"""The values of `format` that are checked. jsonschema's own checks depend on which other packages are installed."""

import re
from collections.abc import Callable
from datetime import date

from rulestream.expr.functions.patterns import is_email, is_uuid
from rulestream.expr.functions.standards import is_ip

_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_TIME = re.compile(
    r"(?:[01][0-9]|2[0-3]):[0-5][0-9]:(?:[0-5][0-9]|60)(?:\.[0-9]++)?(?P<offset>[Zz]|[+-](?:[01][0-9]|2[0-3]):[0-5][0-9])?"
)
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*+:(?:[A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*+")


def _is_date(text: str) -> bool:
    try:
        return bool(_DATE.fullmatch(text) and date.fromisoformat(text))
    except ValueError:
        return False


def _is_date_time(text: str) -> bool:
    time = _TIME.fullmatch(text, 11)
    return bool(time and time["offset"] and text[10] in "Tt" and _is_date(text[:10]))


FORMATS: dict[str, Callable[[str], object]] = {
    "date": _is_date,
    "date-time": _is_date_time,
    "time": _TIME.fullmatch,  # the offset is optional, since a column of times has none
    "email": is_email.body,
    "uuid": is_uuid.body,
    "ipv4": lambda text: ":" not in text and is_ip.body(text),
    "ipv6": lambda text: ":" in text and is_ip.body(text),
    "uri": _URI.fullmatch,
}
