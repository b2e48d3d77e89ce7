"""Functions that check text against a public standard.

Their libraries are imported on first use, so that rule sets without them start no later.
"""

import ipaddress
import re
from functools import cache
from typing import TYPE_CHECKING, Annotated, TypeAlias

from rulestream.expr.limits import spend
from rulestream.expr.signatures import FromText, Section
from rulestream.expr.values import EvaluationError

if TYPE_CHECKING:
    from phonenumbers import PhoneNumber

STANDARDS = Section("Standards")

_PHONE_STEPS = 500
_PARSING_STEPS = 100
_MAX_CODE_LENGTH = 100
"""No phone number, VAT number or IP address is longer, however it is spaced."""
_EXTENSION = re.compile(r"(?i)(?:x|ext[.=]?) ?[0-9]+$")
_URL = re.compile(r"(?i)(?:https?|ftp)://(?!/)[^\s\\]+")


def _checked_region(code: str) -> str:
    from phonenumbers import SUPPORTED_REGIONS

    if code not in SUPPORTED_REGIONS:
        raise EvaluationError("{} names no region with phone numbers; write a country like 'DE'", code)
    return code


_Region: TypeAlias = Annotated[str | None, FromText(_checked_region)]


@STANDARDS.function("is_phone('+49 30 901820') and is_phone('030 901820', 'DE')", "not is_phone('030 901820')")
def is_phone(s: str, region: _Region = None) -> bool:
    """Whether it is a number that its country's numbering plan allows. One without `+` needs the region that it is
    dialled from. It may have punctuation and an extension, but no words."""
    return _phone_number(s, region) is not None


@STANDARDS.function("format_phone('030 901820', 'DE') == '+4930901820'")
def format_phone(s: str, region: _Region = None) -> str:
    """The number in E.164, which has no extension. It is an error unless `is_phone` is true."""
    from phonenumbers import PhoneNumberFormat, format_number

    if (number := _phone_number(s, region)) is None:
        raise EvaluationError("{} is not a phone number", s)
    return format_number(number, PhoneNumberFormat.E164)


def _phone_number(text: str, region: str | None) -> "PhoneNumber | None":
    from phonenumbers import NumberParseException, is_valid_number, parse

    spend(_PHONE_STEPS)
    # The library would skip some words, and dial others on the keypad: `030 901820 now` would end in 669.
    if len(text) > _MAX_CODE_LENGTH or any(map(str.isalpha, _EXTENSION.sub("", text.rstrip()))):
        return None
    try:
        number = parse(text, region)
    except NumberParseException:
        return None
    return number if is_valid_number(number) else None


@STANDARDS.function("is_vat('DE 136 695 976')", "not is_vat('DE136695977')")
def is_vat(s: str) -> bool:
    """Whether it has the form and check digits of a VAT number, after its country's prefix. Case and the usual
    separators are ignored. No register is asked."""
    from stdnum import vatin

    spend(2 * _PARSING_STEPS)
    return len(s) <= _MAX_CODE_LENGTH and vatin.is_valid(s)


@STANDARDS.function("is_luhn('4111 1111 1111 1111')", "not is_luhn('4111 1111 1111 1112')")
def is_luhn(s: str) -> bool:
    """Whether its digits pass the Luhn check, as a payment card's do. Spaces and hyphens are ignored."""
    from stdnum import luhn

    spend(3 * len(s))
    return luhn.is_valid(s.replace(" ", "").replace("-", ""))


@STANDARDS.function("is_country('DE')", "not is_country('de') and not is_country('UK')")
def is_country(s: str) -> bool:
    """Whether it is a country's two-letter code in ISO 3166-1, in upper case."""
    return s in _countries()


@STANDARDS.function("is_currency('EUR')", "not is_currency('DEM')")
def is_currency(s: str) -> bool:
    """Whether it is a current three-letter code in ISO 4217, in upper case."""
    return s in _currencies()


@cache
def _countries() -> frozenset[str]:
    from pycountry import countries

    return frozenset(country.alpha_2 for country in countries)


@cache
def _currencies() -> frozenset[str]:
    from pycountry import currencies

    return frozenset(currency.alpha_3 for currency in currencies)


@STANDARDS.function("is_url('https://example.com/a?b=1')", "not is_url('example.com')")
def is_url(s: str) -> bool:
    """Whether it is an `http`, `https` or `ftp` address with a valid host and port, and no white space."""
    from pydantic import AnyUrl

    spend(_PARSING_STEPS + len(s))
    # The parser repairs what browsers repair, such as a missing slash.
    if not (_URL.fullmatch(s) and s.isprintable()):
        return False
    try:
        AnyUrl(s)
    except ValueError:
        return False
    return True


@STANDARDS.function("is_ip('192.0.2.1') and is_ip('2001:db8::1')", "not is_ip('192.0.2.0/24')")
def is_ip(s: str) -> bool:
    """Whether it is an IPv4 or IPv6 address."""
    spend(_PARSING_STEPS)
    try:
        return len(s) <= _MAX_CODE_LENGTH and ipaddress.ip_address(s) is not None
    except ValueError:
        return False
