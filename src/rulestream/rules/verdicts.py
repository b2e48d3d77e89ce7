"""What the compiler and the interpreter both need to say how a rule ended."""

from enum import IntEnum

from rulestream.language.paths import Path, spell_field
from rulestream.language.values import EvaluationError, Value, kind_of, readable
from rulestream.rules.outcome import Status

TROUBLE = (EvaluationError, ArithmeticError, RecursionError)
"""Whatever makes a rule one that cannot be worked out."""


class Trial(IntEnum):
    """How an alternative fared. Of several entries, the highest counts."""

    SKIPPED = 0
    NULL = 1
    MET = 2
    UNAVAILABLE = 3
    UNMET = 4
    ERROR = 5


ENDS_TRYING = (Trial.MET, Trial.UNAVAILABLE, Trial.ERROR)
"""After an unavailable value nobody can tell which alternative is the right one, so none is tried."""


def trial_of(status: Status) -> Trial:
    return Trial.MET if status is Status.PASS else Trial.UNMET


def describe(trouble: Exception, masked: bool) -> str:
    if isinstance(trouble, EvaluationError):
        return trouble.describe(masked=masked)
    return "a value is nested too deeply" if isinstance(trouble, RecursionError) else "a result is out of range"


def not_passable(value: Value, path: Path, needed: str) -> EvaluationError:
    """For `each`, which cannot go on through this value. Raises UnavailableError if that is why."""
    try:
        found = f"its kind is {kind_of(readable(value))}"
    except EvaluationError:
        found = "it cannot be read"
    return EvaluationError(f"{spell_field(path) or 'the record'} has to be {needed}, but {found}")
