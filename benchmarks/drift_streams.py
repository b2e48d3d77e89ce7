"""A seeded stream of 20 fields, and the faults that the drift benchmark puts into it."""

import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np

WINDOW = 1000
MEASURES = (
    "normal", "uniform", "lognormal", "exponential", "pareto", "student", "clusters", "count",
    "ar_05", "ar_08", "ar_09", "seasonal",
)  # fmt: skip
CATEGORIES = ("status", "country", "sticky")
OTHERS = ("constant", "note", "id", "uuid", "time")
FIELDS = MEASURES + CATEGORIES + OTHERS

_START = datetime(2024, 1, 1, tzinfo=UTC)
_COUNTRIES = [first + second for first in "ABCDEFGH" for second in "VWXYZ"]
_WORDS = ["late", "left at the door", "call first", "fragile", "gift", "no bell", "second floor"]


class Stream:
    """Gives one window after another, as columns."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._position = 0
        self._levels = {phi: self._random.normal() for phi in (0.5, 0.8, 0.9)}
        self._state = "idle"

    def window(self) -> dict[str, list]:
        random, n = self._random, WINDOW
        steps = np.arange(self._position, self._position + n)
        self._position += n
        zipf = 1 / np.arange(1, len(_COUNTRIES) + 1) ** 1.7
        notes = [" ".join(_WORDS[word] for word in words) for words in random.integers(len(_WORDS), size=(n, 3))]
        columns = {
            "normal": random.normal(100, 15, n),
            "uniform": random.uniform(0, 50, n),
            "lognormal": random.lognormal(3, 1, n),
            "exponential": random.exponential(20, n),
            "pareto": 10 * (1 + random.pareto(2.5, n)),
            "student": random.standard_t(3, n),
            "clusters": random.normal(20, 2, n) + 30 * random.integers(2, size=n),
            "count": random.poisson(4, n),
            "ar_05": 5 * self._autoregressive(0.5),
            "ar_08": np.exp(2 + 0.4 * self._autoregressive(0.8)),
            "ar_09": 70 + 4 * self._autoregressive(0.9),
            "seasonal": 20 + 5 * np.sin(2 * np.pi * steps / 288) + random.normal(0, 1.5, n),
            "status": random.choice(["paid", "open", "void", "disputed"], n, p=[0.7, 0.25, 0.049, 0.001]),
            "country": random.choice(_COUNTRIES, n, p=zipf / zipf.sum()),
            "sticky": [self._next_state(chance) for chance in random.random(n)],
            "constant": ["v2"] * n,
            "note": [note if chance < 0.7 else None for note, chance in zip(notes, random.random(n), strict=True)],
            "id": steps + 1,
            "uuid": [str(uuid.UUID(bytes=random.bytes(16))) for _ in range(n)],
            "time": [(_START + timedelta(seconds=step)).isoformat() for step in steps.tolist()],
        }
        return {name: each.tolist() if isinstance(each, np.ndarray) else each for name, each in columns.items()}

    def _autoregressive(self, phi: float) -> np.ndarray:
        levels = []
        for shock in (self._random.normal(size=WINDOW) * (1 - phi**2) ** 0.5).tolist():
            self._levels[phi] = phi * self._levels[phi] + shock
            levels.append(self._levels[phi])
        return np.array(levels)

    def _next_state(self, chance: float) -> str:
        if chance < 0.3:
            self._state = ("idle", "busy", "off")[int(chance * 10)]
        return self._state


def rows_of(columns: dict[str, list]) -> list[dict]:
    """With numbers as a JSON reader would give them."""
    exact = [
        [Decimal(f"{value:.3f}") if type(value) is float else value for value in each] for each in columns.values()
    ]
    return [dict(zip(columns, values, strict=True)) for values in zip(*exact, strict=True)]


Fault = Callable[[list, float, np.random.Generator], list]
"""From a field's values and its standard deviation."""


def _some(replacement: object) -> Fault:
    return lambda values, _, random: [replacement if random.random() < 0.05 else value for value in values]


FAULTS: dict[str, tuple[tuple[str, ...], Fault]] = {
    "nulls rise from 0 to 5%": (tuple(name for name in FIELDS if name != "note"), _some(None)),
    "a unit change (x 2.54)": (MEASURES, lambda values, *_: [value * 2.54 for value in values]),
    "a unit change (/ 1000)": (MEASURES, lambda values, *_: [value / 1000 for value in values]),
    "a type change (numbers in quotes)": ((*MEASURES, "id"), lambda values, *_: [str(value) for value in values]),
    "a new category (5%)": ((*CATEGORIES, "constant"), _some("new")),
    "a stuck sensor": (MEASURES, lambda values, *_: values[:1] * len(values)),
    "a shift of one standard deviation": (MEASURES, lambda values, stddev, _: [value + stddev for value in values]),
}
