"""Rules on records that are Python objects."""

import os
import threading
from collections.abc import Iterable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from rulestream.codecs.messages import FileRecord
from rulestream.engine.engine import Engine
from rulestream.errors import BadRecordError
from rulestream.expr.operators import same
from rulestream.expr.values import Row, Value, from_json, from_python, to_json
from rulestream.plugins import using_plugins
from rulestream.rules.loader import load_ruleset


class RuleSet:
    """Made by `load`. Threads may share one. For `history` and `unique`, it remembers the records that it was given."""

    def __init__(self, path: str | os.PathLike[str], *, plugins: Iterable[str | os.PathLike[str]] = ()) -> None:
        if isinstance(plugins, str | os.PathLike):
            raise TypeError("plugins is a list of files; put this one in [ ]")
        with using_plugins(map(Path, plugins)):
            ruleset = load_ruleset(Path(path))
        self.name: str = ruleset.name
        self.version: str = ruleset.version
        self._engine = Engine(ruleset)
        self._lock = threading.Lock()

    def apply(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """Returns a fixed copy with its `_quality`, as `rulestream validate` would write it.

        Values that no rule changed are the ones that came in. A written one is as JSON has it: a number with
        decimals is a `Decimal`, and a date is text. Raises TypeError or ValueError for what is no record.
        """
        if not isinstance(record, Mapping):
            raise TypeError(f"a record is a mapping, not {type(record).__name__}")
        try:
            annotated: dict[str, Any] = _keeping_originals(
                record, from_json(self._annotated(from_python(record, strict=True)))
            )
        except (BadRecordError, UnicodeError) as error:
            raise ValueError(f"the record cannot be checked: {error}") from None
        except RecursionError:
            raise ValueError("the record cannot be checked: it holds itself, or is nested too deeply") from None
        return annotated

    def _annotated(self, row: Row) -> bytes:
        # As JSON text where it can be, so that the rule set's `types` apply as they do to a file.
        record = FileRecord(to_json(row).encode() if _is_json(row) else row, "an earlier record")
        with self._lock:
            [processed] = self._engine.process([record])
        if processed.error:
            raise processed.error
        assert processed.value is not None, "nothing is dropped by default"
        return processed.value

    def __repr__(self) -> str:
        return f"<RuleSet {self.name} {self.version}>"


def load(path: str | os.PathLike[str], *, plugins: Iterable[str | os.PathLike[str]] = ()) -> RuleSet:
    """Reads and compiles a rule set. Raises SetupError, whose text lists every error in the file.

    `plugins` are Python files, whose functions this rule set may call.
    """
    return RuleSet(path, plugins=plugins)


def _is_json(value: Value) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_json, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | Decimal)


def _keeping_originals(given: Any, written: Value) -> Any:
    if isinstance(given, Mapping) and isinstance(written, dict):
        return {key: _keeping_originals(given[key], new) if key in given else new for key, new in written.items()}
    if isinstance(given, list | tuple) and isinstance(written, list) and len(given) == len(written):
        members = map(_keeping_originals, given, written)
        return tuple(members) if isinstance(given, tuple) else list(members)
    return given if same(from_json(to_json(from_python(given, strict=True))), written) else written
