"""Time zones as settings name them."""

from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator


def _checked(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("name a time zone, such as Europe/Vienna") from None
    return name


TimeZoneName = Annotated[str, AfterValidator(_checked)]
