"""What the compiler and the interpreter both need to say how a rule ended."""

from enum import IntEnum

from rulestream.expr.costs import steps_of
from rulestream.expr.limits import evaluation_error
from rulestream.expr.paths import Path, spell_field
from rulestream.expr.values import EvaluationError, Value, kind_of, readable
from rulestream.results.result import Status
from rulestream.rules.tree import Rule, walk

_RESULT_STEPS = 50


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
    """Raises it again if it is more than one rule's error."""
    return evaluation_error(trouble).describe(masked=masked)


def turn_steps(rule: Rule) -> int:
    """What one element of the rule's `each` counts towards the work limit. Most of it is for keeping the results."""
    members = [member for member in walk([rule]) if member.has_entry]
    parts = [part for member in members for part in member.expressions]
    return _RESULT_STEPS * len(members) + sum(steps_of(part.tree) for part in parts)


def not_passable(value: Value, path: Path, needed: str) -> EvaluationError:
    """For `each`, which cannot go on through this value. Raises UnavailableError if that is why."""
    try:
        found = f"its kind is {kind_of(readable(value))}"
    except EvaluationError:
        found = "it cannot be read"
    return EvaluationError(f"{spell_field(path) or 'the record'} has to be {needed}, but {found}")
