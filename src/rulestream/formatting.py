"""The likely mend for a misspelt name."""

import difflib
from collections.abc import Iterable


def nearest(name: str, candidates: Iterable[str]) -> str | None:
    by_folded = {candidate.casefold(): candidate for candidate in sorted(candidates)}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return by_folded[close[0]] if close else None


def did_you_mean(name: str, candidates: Iterable[str]) -> str:
    """An ending for an error's text, or nothing if no candidate is near."""
    found = nearest(name, candidates)
    return f"; did you mean {found}?" if found else ""
