"""The one writer of generated Python. Text from a user's file reaches it only as a constant or a comment."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class SourceWriter:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._depth = 0
        self._statements = 0
        self._counts: Counter[str] = Counter()
        self._globals: dict[str, Any] = {}
        self._names: dict[int, str] = {}

    def line(self, code: str) -> None:
        self._lines.append("    " * self._depth + code)
        self._statements += 1

    def comment(self, text: str) -> None:
        self._lines += ["", "    " * self._depth + "# " + "".join(c if c.isprintable() else " " for c in text)]

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.line(f"{header}:")
        self._depth += 1
        statements = self._statements
        yield
        if self._statements == statements:
            self.line("pass")
        self._depth -= 1

    def variable(self, hint: str = "v") -> str:
        """A new name. It ends in a number, so it is no keyword and hides no built-in."""
        stem = re.sub(r"[^A-Za-z]+", "_", hint).strip("_")[:30] or "v"
        self._counts[stem] += 1
        return f"{stem}_{self._counts[stem]}"

    def refer(self, value: Any, hint: str | None = None) -> str:
        """The name by which generated code reaches an object."""
        if id(value) not in self._names:
            own_name = getattr(value, "__name__", "")
            is_free = hint is None and own_name.isidentifier() and own_name not in self._globals
            name = own_name if is_free else self.variable(hint or own_name or type(value).__name__.lower())
            self._names[id(value)], self._globals[name] = name, value
        return self._names[id(value)]

    def constant(self, value: Any) -> str:
        if value is None or type(value) in (bool, str) or (type(value) is int and abs(value) < 2**63):
            return repr(value)
        return self.refer(value)

    @property
    def text(self) -> str:
        return "\n".join(self._lines) + "\n"

    def function(self, name: str, filename: str) -> Any:
        namespace = dict(self._globals)
        exec(compile(self.text, filename, "exec"), namespace)
        return namespace[name]
