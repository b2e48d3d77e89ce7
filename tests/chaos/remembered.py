"""Rules with state for a chaos run, and a plain model of them. No `per` is the Kafka key, so workers share them."""

from collections import Counter, defaultdict

CARDS = 389
WINDOW_MINUTES = 5 * CARDS
COPIES = 3

RULES = f"""\
  - name: remember
    rules:
      - {{name: link, field: after_n, set: "previous('arrival').n"}}
      - {{name: no-gap, test: "n == previous('card').n + {CARDS}", severity: WARN}}
      - {{name: rate, test: "len(recent('card')) < 4", severity: WARN}}
      - {{name: once, unique: {{of: "n // {COPIES}"}}, severity: WARN}}
history:
  card:
    per: n % {CARDS}
    keep: [n]
    within: {WINDOW_MINUTES}m
    time: "timestamp('2020-01-01T00:00:00Z') + minutes(n)"
  arrival: {{per: n % {CARDS}, keep: [n]}}
"""


class Model:
    """Each output names the record that arrived before it, from which the order of arrival follows."""

    def __init__(self):
        self._statuses = {}
        self._following = defaultdict(list)

    def hear(self, row):
        number = row["n"]
        if number not in self._statuses:
            self._following[number % CARDS, row.get("after_n")].append(number)
        statuses = {entry["rule"]: entry["status"] for entry in row["_quality"]["results"]}
        # Under at_least_once a record comes twice, and must say the same both times.
        if self._statuses.setdefault(number, statuses) != statuses:
            self._statuses[number] = defaultdict(str)

    def wrong(self):
        """The numbers of the records whose results are not those of one process that took them in that order."""
        right = {number for card in range(CARDS) for number in self._right_for(card)}
        passes = Counter(number // COPIES for number, statuses in self._statuses.items() if statuses["once"] == "PASS")
        return sorted(number for number in self._statuses if number not in right or passes[number // COPIES] != 1)

    def _right_for(self, card):
        earlier = []
        while len(following := self._following[card, earlier[-1] if earlier else None]) == 1:
            [number] = following
            start = number - WINDOW_MINUTES
            has_previous = earlier and earlier[-1] > start
            no_gap = "SKIP" if not has_previous else "PASS" if number == earlier[-1] + CARDS else "WARN"
            rate = "PASS" if sum(start < each <= number for each in earlier) < 4 else "WARN"
            if (self._statuses[number]["no-gap"], self._statuses[number]["rate"]) == (no_gap, rate):
                yield number
            earlier.append(number)
