"""The result that a rule set attaches to a record, typed, for everything that reads one back."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from rulestream.errors import BadRecordError


class Status(StrEnum):
    SKIP = "SKIP"
    PASS = "PASS"
    WARN = "WARN"
    FAIL = "FAIL"


RANK = {status: rank for rank, status in enumerate(Status)}
VIOLATION_STATUSES = frozenset({Status.WARN, Status.FAIL})


class ResultEntry(msgspec.Struct, frozen=True, omit_defaults=True):
    """What one rule said about one place in a record. The fields are in the order that outputs have them."""

    rule: str
    path: str
    status: Status
    message: str | None = None
    error: str | None = None
    was: str | None = None
    """The overwritten value as JSON text. For a table it is an object of them, and for a sensitive value `***`."""
    row: int | None = None
    """The decision table's row that matched, from 1."""
    reason: str | None = None
    """Why the rule was skipped: `null` or `unavailable`."""
    counted: bool = True
    """False for shadow rules and the alternatives of an `until_pass`, which do not affect the record's status."""
    shadow: bool = False

    @property
    def is_violation(self) -> bool:
        return self.counted and self.status in VIOLATION_STATUSES

    @property
    def is_always_listed(self) -> bool:
        """Whether `results: violations` keeps it."""
        if self.shadow:
            return self.status in VIOLATION_STATUSES
        return self.is_violation or self.was is not None or self.reason == "unavailable"

    def as_dict(self) -> dict[str, Any]:
        """Returns the entry as an output has it in JSON."""
        return dict(msgspec.to_builtins(self))


class Result(msgspec.Struct, frozen=True):
    status: Status
    ruleset: str
    version: str
    entries: tuple[ResultEntry, ...] = msgspec.field(name="results")

    @classmethod
    def from_json(cls, data: bytes) -> "Result":
        """Parses the nested layout's JSON. Raises BadRecordError."""
        try:
            return msgspec.json.decode(data, type=cls)
        except (ValueError, RecursionError):
            raise _malformed() from None

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "Result":
        """Converts the four fields of a decoded result, in any format and layout. Raises BadRecordError."""
        try:
            # The flat layout has the entries as JSON text, and Avro has null where JSON leaves a field out.
            listed = msgspec.json.decode(fields["results"]) if type(fields["results"]) is str else fields["results"]
            entries = [{name: value for name, value in entry.items() if value is not None} for entry in listed]
            return msgspec.convert({**fields, "results": entries}, cls)
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise _malformed() from None

    def as_dict(self) -> dict[str, Any]:
        """Returns the result as the nested layout has it in JSON."""
        entries = [entry.as_dict() for entry in self.entries]
        return {"status": self.status.value, "ruleset": self.ruleset, "version": self.version, "results": entries}


def matches_name(name: str, patterns: Sequence[str]) -> bool:
    """For a rule's full name. A group's name matches its members too. With no patterns, every name matches."""
    return not patterns or any(fnmatchcase(name, each) or fnmatchcase(name, f"{each}/*") for each in patterns)


def _malformed() -> BadRecordError:
    # The decoder's own message is left out, since it may quote the record.
    return BadRecordError("its result is not in the form that rulestream writes")
