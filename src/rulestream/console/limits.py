"""The two boxes in which a form takes a minimum and a maximum."""

import math
from collections.abc import Mapping

from rulestream.errors import SetupError
from rulestream.expr.numbers import number_from_text

LIMIT_LABELS = {"min": "At least", "max": "At most"}


def read_limits(typed: Mapping[str, str]) -> dict[str, int | float]:
    """Takes the texts under `min` and `max`, and leaves out an empty one. Raises SetupError."""
    limits: dict[str, int | float] = {}
    for end, label in LIMIT_LABELS.items():
        if text := typed.get(end, "").strip():
            # A comma is not guessed at: 1,000 is one in much of the world.
            if (number := number_from_text(text)) is None or math.isinf(float(text)):
                raise SetupError(f"{label}: {text} is not a number; write it as in 1000 or 12.5")
            limits[end] = number if isinstance(number, int) else float(number)
    if limits.get("min", -math.inf) > limits.get("max", math.inf):
        raise SetupError(f"At least ({limits['min']}) is above At most ({limits['max']}), so no value could pass")
    return limits
