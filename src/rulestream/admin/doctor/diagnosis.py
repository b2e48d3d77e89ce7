"""The result of one check, and how an exception becomes one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from rulestream.config.diagnostics import InvalidFileError
from rulestream.errors import BadRecordError, OutageError, SetupError, describe_unexpected

Status = Literal["ok", "warning", "problem"]


@dataclass(frozen=True)
class Diagnosis:
    status: Status
    subject: str
    message: str
    """For a warning or a problem, it also says how to fix it."""


def ok(subject: str, message: str) -> Diagnosis:
    return Diagnosis("ok", subject, message)


def warning(subject: str, message: str) -> Diagnosis:
    return Diagnosis("warning", subject, message)


def problem(subject: str, message: str) -> Diagnosis:
    return Diagnosis("problem", subject, message)


def guarded(subject: str, diagnoses: Iterable[Diagnosis]) -> Iterator[Diagnosis]:
    """An exception from a generator of diagnoses becomes the subject's problem, so that it hides nothing else."""
    try:
        yield from diagnoses
    except Exception as error:
        yield from problems_of(subject, error)


@contextmanager
def outage_hint(hint: str) -> Iterator[None]:
    """Appends what to check to the text of an OutageError."""
    try:
        yield
    except OutageError as error:
        raise OutageError(f"{error}; check that {hint}") from None


def problems_of(subject: str, error: BaseException) -> list[Diagnosis]:
    if isinstance(error, InvalidFileError):
        # Without the excerpts, since a line of the settings may hold a password.
        return [
            problem(subject, f"{each.file}:{each.line}:{each.column}: {each.message}") for each in error.diagnostics
        ]
    if isinstance(error, SetupError | OutageError | BadRecordError):
        return [problem(subject, " ".join(str(error).split()))]
    if isinstance(error, Exception):
        return [problem(subject, describe_unexpected(error))]
    raise error
