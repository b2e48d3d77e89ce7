"""The result that a rule set attaches to a record."""

from enum import StrEnum


class Status(StrEnum):
    SKIP = "SKIP"
    PASS = "PASS"
    WARN = "WARN"
    FAIL = "FAIL"


RANK = {status: rank for rank, status in enumerate(Status)}
