"""Trying a password. Failures are counted in the mart, so the limit holds over restarts and several consoles."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, func, insert, select

from rulestream.console.accounts.keys import digest_of
from rulestream.console.accounts.users import Users, matches
from rulestream.mart.database import Mart, lock
from rulestream.mart.tables.console import console_attempts

WINDOW = timedelta(minutes=15)
# A name alone has the loosest limit, so that someone at one other address cannot lock its owner out.
_LIMITS = {("name_digest", "address"): 5, ("address",): 30, ("name_digest",): 50}


class TooManyAttemptsError(Exception):
    pass


def is_right_password(mart: Mart, name: str, password: str, address: str) -> bool:
    """An attempt counts as failed until it has succeeded, so that many at once gain nothing."""
    who, now = {"name_digest": digest_of(name), "address": address}, datetime.now(UTC)
    with mart.writing() as connection:
        lock(connection, "login attempts")
        connection.execute(delete(console_attempts).where(console_attempts.c.time < now - WINDOW))
        for columns, limit in _LIMITS.items():
            count = select(func.count()).select_from(console_attempts).filter_by(**{key: who[key] for key in columns})
            if connection.execute(count).scalar_one() >= limit:
                raise TooManyAttemptsError(f"Too many wrong passwords. Try again in {WINDOW.seconds // 60} minutes.")
        connection.execute(insert(console_attempts).values(**who, time=now))
        password_hash = Users(connection).password_hash(name)
    if not matches(password, password_hash):
        return False
    with mart.writing() as connection:
        connection.execute(delete(console_attempts).filter_by(**who))
    return True
