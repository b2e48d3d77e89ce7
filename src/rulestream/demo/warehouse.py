"""The downstream database that the demo's SQL checks look at."""

import sqlite3
from pathlib import Path

from rulestream.expr.values import Row

_FIRST_LOAD = 200
_LOAD = 3000


class Warehouse:
    def __init__(self, file: Path) -> None:
        self._database = sqlite3.connect(file, timeout=30)
        self._database.execute("CREATE TABLE orders (id integer, status text, channel text, email text, total real)")
        self._waiting: list[Row] = []
        self._load_size = _FIRST_LOAD

    def add(self, order: Row) -> bool:
        """Says whether this order completed a load."""
        self._waiting.append(order)
        if len(self._waiting) < self._load_size:
            return False
        rows = [(o["id"], o["status"], o.get("channel_name"), o["email"], float(o["total"])) for o in self._waiting]
        with self._database:
            self._database.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?)", rows)
        self._waiting, self._load_size = [], _LOAD
        return True

    def close(self) -> None:
        self._database.close()
