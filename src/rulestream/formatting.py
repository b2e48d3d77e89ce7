"""Numbers, plurals and spelling suggestions in text that people read."""

import difflib
import json
import math
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from itertools import chain


def counted(count: int, noun: str, *, zero: str = "0") -> str:
    """The count and its noun, as in "1 record" or "2,500 batches"."""
    if count != 1:
        noun = f"{noun[:-1]}ies" if noun.endswith(("ry", "ly")) else f"{noun}es" if noun.endswith("ch") else f"{noun}s"
    return f"{f'{count:,}' if count else zero} {noun}"


def figure(number: float, more_digits: int = 0) -> str:
    """Four significant digits, but every digit before the point."""
    if not number or not 1e-5 <= abs(number) < 1e16:
        return f"{number:.{4 + more_digits}g}"
    text = f"{number:,.{max(0, 3 + more_digits - math.floor(math.log10(abs(number))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def fine_percent(share: float, more_digits: int = 0) -> str:
    """Three significant digits, for where 0.02% must be told from 0.06%."""
    return f"{figure(100 * share, more_digits - 1)}%"


def told_apart(numbers: Sequence[float], format_number: Callable[[float, int], str] = figure) -> list[str]:
    """Formats a value and its limits with as many more digits as it takes for those that differ to look different."""
    for more_digits in range(17):
        texts = [format_number(number, more_digits) for number in numbers]
        if len(set(texts)) >= len(set(numbers)):
            break
    return texts


def percent(share: float) -> str:
    """To one decimal place. Only exactly 0 shows as 0%, and only 1 as 100%."""
    if 0 < share < 0.001:
        return "under 0.1%"
    return f"{min(share, 0.999) * 100 if share < 1 else 100:.1f}".removesuffix(".0") + "%"


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def nearest(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate that a misspelled name most likely means."""
    by_folded = {candidate.casefold(): candidate for candidate in sorted(candidates)}
    name = name.casefold()
    # difflib counts two swapped letters as two slips, and would take `tset` for `set`.
    swaps = (name[:at] + name[at + 1] + name[at] + name[at + 2 :] for at in range(len(name) - 1))
    close = [each for each in chain([name], swaps) if each in by_folded]
    close = close or difflib.get_close_matches(name, by_folded, n=1)
    return by_folded[close[0]] if close else None


def did_you_mean(name: str, candidates: Iterable[str]) -> str:
    """A suffix for an error message, or "" if no candidate is close."""
    found = nearest(name, candidates)
    return f"; did you mean {found}?" if found else ""
