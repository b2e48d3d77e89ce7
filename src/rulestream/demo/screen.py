"""What the demo shows."""

from collections import Counter, defaultdict

from rich.console import Console
from rich.status import Status
from rich.table import Table
from rich.text import Text

from rulestream.demo.traffic import ProcessedOrder
from rulestream.expr.values import Row, to_json

_COLOURS = {"PASS": "green", "WARN": "yellow", "FAIL": "red", "SKIP": "dim"}


class Screen:
    def __init__(self) -> None:
        self.console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
        self._records: Counter[str] = Counter()
        self._rules: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._shown: set[str] = set()
        self._status = self.console.status("")

    def say(self, heading: str, text: str = "") -> None:
        self.console.print(Text.assemble("\n", (heading, "bold"), f" {text}".rstrip()))

    def status(self, text: str) -> Status:
        """A last line that stays below the rest, and keeps count once records come."""
        self._status.update(text)
        return self._status

    def show_alert(self, alert: Row) -> None:
        self.console.print(Text.assemble("\n", ("Alert ", "bold"), (alert["title"], _COLOURS.get(alert["status"], ""))))
        for example in alert["examples"][:1]:
            self.console.print(f"  {example.get('message') or alert['summary']}")

    def add(self, order: ProcessedOrder) -> None:
        self._records[order.quality["status"]] += 1
        self._status.update(f"{self._totals()}; Ctrl-C ends the demo")
        counted = [entry for entry in order.quality["results"] if entry.get("counted", True)]
        for entry in counted:
            self._rules[entry["rule"]][entry["status"]] += 1
            self._rules[entry["rule"]]["fixed"] += "was" in entry
        notable = [entry for entry in counted if "was" in entry or entry["status"] in ("WARN", "FAIL")]
        if notable and notable[0]["rule"] not in self._shown:
            self._shown.add(notable[0]["rule"])
            self._show_example(order, notable)

    def _totals(self) -> str:
        flags = ", ".join(f"{self._records[status]:,} {status}" for status in ("PASS", "WARN", "FAIL"))
        return f"{self._records.total():,} records: {flags}"

    def show_table(self) -> None:
        columns = [*_COLOURS, "fixed"]
        table = Table("rule", box=None, header_style="bold")
        for column in columns:
            table.add_column(column, justify="right", style=_COLOURS.get(column, ""))
        for rule, counts in self._rules.items():
            table.add_row(rule, *(f"{counts[column]:,}" if counts[column] else "-" for column in columns))
        self.say("Results by rule", f"({self._totals()})")
        self.console.print(table)

    def _show_example(self, order: ProcessedOrder, notable: list[Row]) -> None:
        status = order.quality["status"]
        self.console.print(Text.assemble("\n", (f"Order {order.after['id']} ", "bold"), (status, _COLOURS[status])))
        self.console.print(Text.assemble(("  before ", "dim"), to_json(order.before)))
        self.console.print(Text.assemble(("  after  ", "dim"), _with_changes_marked(order.before, order.after)))
        for entry in notable:
            details = [entry.get("message"), entry.get("error"), f"was {entry['was']}" if "was" in entry else None]
            text = f" {entry['rule']} at {entry['path']}: {'; '.join(filter(None, details))}"
            self.console.print(Text.assemble("  ", (entry["status"], _COLOURS[entry["status"]]), text))


def _with_changes_marked(before: Row, after: Row) -> Text:
    members = [
        Text(f"{to_json(name)}:{to_json(value)}", "" if before.get(name) == value else "bold cyan")
        for name, value in after.items()
    ]
    return Text.assemble("{", Text(",").join(members), "}")
