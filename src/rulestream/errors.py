"""The three kinds of failure: one dead-letters a record, one retries, and one stops."""

import traceback
from pathlib import Path
from typing import TypeVar

Failure = TypeVar("Failure", bound=Exception)

_PACKAGE = Path(__file__).parent


class BadRecordError(Exception):
    """This record cannot be read or written: dead-letter it and go on. The text holds no record values."""


class OutageError(Exception):
    """Something that we depend on is down, or rejects us for now: report it, wait and retry."""


class SetupError(Exception):
    """The user has to fix the command, a file or the settings: stop. The text names the place and the remedy."""


def describe_unexpected(error: Exception) -> str:
    """The exception's type and the last line of ours that it came from, without its text, which may hold values."""
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        path = Path(frame.f_code.co_filename)
        if path.is_relative_to(_PACKAGE):
            place = f" at {path.relative_to(_PACKAGE).as_posix()}:{line}"
    return f"unexpected {type(error).__name__}{place}; please report this"


def as_bad_record(error: Exception) -> BadRecordError:
    """What an exception from the work on one record means for that record. Raises those that are not its own."""
    if isinstance(error, OutageError | SetupError):
        raise error
    return error if isinstance(error, BadRecordError) else BadRecordError(describe_unexpected(error))


def detached(error: Failure) -> Failure:
    """Returns the error without its traceback, whose frames may hold a whole batch and its producer.

    An exception that is being handled when the Kafka client raises one of its own is never freed.
    """
    error.__context__ = error.__cause__ = None
    return error.with_traceback(None)
