"""Which checks a name on the command line stands for."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from rulestream.errors import SetupError
from rulestream.formatting import did_you_mean


def named(names: Iterable[str], checks_and_groups: list[tuple[str, str]], lack: str) -> set[str]:
    """A check answers to its own name, its entry's and its group's, and to patterns that match one of these."""
    chosen = set()
    for name in names:
        found = {
            check
            for check, group in checks_and_groups
            if any(own == name or fnmatchcase(own, name) for own in (check, check.partition(".")[0], group))
        }
        if not found:
            known = [own for pair in checks_and_groups for own in pair]
            raise SetupError(f"{lack} check or group {name}{did_you_mean(name, known)}")
        chosen |= found
    return chosen
