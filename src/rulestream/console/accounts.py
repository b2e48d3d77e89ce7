"""Users and their roles, passwords, sessions and API tokens, all stored in the mart.

A change that is not allowed raises SetupError, with a message for the person who asked for it.
"""

import hashlib
import re
import secrets
import threading
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import cache
from typing import Literal

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError
from sqlalchemy import Connection, delete, func, insert, or_, select, update

from rulestream.errors import SetupError
from rulestream.mart.database import Mart, insert_into, lock
from rulestream.mart.tables import console_attempts, console_keys, console_users

MIN_PASSWORD_LENGTH = 12

_HASHER = PasswordHasher()
# Each hash takes 64 MiB.
_HASHING = threading.BoundedSemaphore(2)
_NAME = re.compile(r"\w[\w.@+-]{0,99}")

_ATTEMPT_WINDOW = timedelta(minutes=15)
# A name alone has the loosest limit, so that someone at one other address cannot lock its owner out.
_ATTEMPT_LIMITS = {("name_digest", "address"): 5, ("address",): 30, ("name_digest",): 50}


class UserRole(StrEnum):
    VIEWER = "viewer"
    EDITOR = "editor"
    ADMINISTRATOR = "administrator"


@dataclass(frozen=True)
class User:
    name: str
    role: UserRole

    @property
    def may_edit(self) -> bool:
        return self.role is not UserRole.VIEWER

    @property
    def is_administrator(self) -> bool:
        return self.role is UserRole.ADMINISTRATOR


def normalize_name(name: str) -> str:
    """Names are compared without regard to case or surrounding spaces."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def hash_password(password: str) -> str:
    if len(password) < MIN_PASSWORD_LENGTH:
        raise SetupError(f"a password needs at least {MIN_PASSWORD_LENGTH} characters")
    with _HASHING:
        return _HASHER.hash(_as_bytes(password))


def verify_password(password: str, password_hash: str | None) -> bool:
    """Takes as long without a hash, so that timing does not reveal which names exist."""
    try:
        with _HASHING:
            return _HASHER.verify(password_hash or _decoy(), _as_bytes(password))
    except (VerificationError, InvalidHashError):
        return False


class Users:
    """The table of users, within the caller's transaction."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def all(self) -> list[User]:
        query = select(*console_users.c["name", "role"]).order_by(console_users.c.name)
        return [User(name, UserRole(role)) for name, role in self._connection.execute(query)]

    def password_hash(self, name: str) -> str | None:
        found: str | None = self._connection.scalar(select(console_users.c.password_hash).filter_by(name=name))
        return found

    def add(self, user: User, password_hash: str | None) -> None:
        if not _NAME.fullmatch(user.name):
            raise SetupError("a name has up to 100 letters, digits and the signs . _ @ + -, and no spaces")
        row = {"name": user.name, "role": user.role, "password_hash": password_hash, "created": datetime.now(UTC)}
        adding = insert_into(self._connection, console_users).values(row).on_conflict_do_nothing()
        if self._connection.scalar(adding.returning(console_users.c.name)) is None:
            raise SetupError(f"there is a user {user.name} already")

    def set_role(self, name: str, role: UserRole) -> None:
        self._change(name, role=role)

    def set_password(self, name: str, password_hash: str) -> None:
        """Also lifts any lockout, and revokes the sessions and tokens that whoever knew the old one may have made."""
        self._change(name, password_hash=password_hash)
        self._connection.execute(delete(console_keys).filter_by(user_name=name))
        self._connection.execute(delete(console_attempts).filter_by(name_digest=digest_of(name)))

    def remove(self, name: str) -> None:
        if not self._connection.execute(delete(console_users).filter_by(name=name)).rowcount:
            raise SetupError(f"there is no user {name}")

    def _change(self, name: str, **values: str) -> None:
        if not self._connection.execute(update(console_users).filter_by(name=name).values(values)).rowcount:
            raise SetupError(f"there is no user {name}")


def _as_bytes(password: str) -> bytes:
    """Keyboards differ in how they compose an accent."""
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")


@cache
def _decoy() -> str:
    return _HASHER.hash(secrets.token_bytes())


@dataclass(frozen=True)
class Credential:
    digest: str
    label: str
    created: datetime
    expires: datetime | None


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


class Credentials:
    """Random secrets of one kind that identify a user, within the caller's transaction. Only hashes are stored."""

    def __init__(self, connection: Connection, kind: Literal["session", "token", "link"]) -> None:
        self._connection, self._kind = connection, kind

    def issue(self, name: str, lifetime: timedelta | None, label: str = "") -> str:
        """Returns the new secret, which cannot be retrieved again."""
        secret, now = new_secret(), datetime.now(UTC)
        self._connection.execute(delete(console_keys).where(console_keys.c.expires < now))
        row = {"digest": digest_of(secret), "kind": self._kind, "user_name": name, "label": label, "created": now}
        self._connection.execute(insert(console_keys).values(**row, expires=now + lifetime if lifetime else None))
        return secret

    def user_of(self, secret: str) -> User | None:
        key = console_keys.c
        query = select(*console_users.c["name", "role"]).join_from(console_users, console_keys)
        is_valid = or_(key.expires.is_(None), key.expires > datetime.now(UTC))
        query = query.where(key.digest == digest_of(secret), key.kind == self._kind, is_valid)
        row = self._connection.execute(query).first()
        return User(row.name, UserRole(row.role)) if row else None

    def redeem(self, secret: str) -> User | None:
        """Redeems a one-time secret. Of several concurrent calls, only one returns its user."""
        user = self.user_of(secret)
        return user if user and self.revoke(user.name, digest_of(secret)) else None

    def revoke(self, name: str, digest: str) -> bool:
        ending = delete(console_keys).filter_by(kind=self._kind, user_name=name, digest=digest)
        return bool(self._connection.execute(ending).rowcount)

    def of(self, name: str) -> list[Credential]:
        query = select(*console_keys.c["digest", "label", "created", "expires"])
        query = query.filter_by(kind=self._kind, user_name=name).order_by(console_keys.c.created)
        return [Credential(*row) for row in self._connection.execute(query)]


class TooManyAttemptsError(Exception):
    pass


def authenticate(mart: Mart, name: str, password: str, address: str) -> bool:
    """Checks a password, subject to rate limits. Raises TooManyAttemptsError.

    Failures are counted in the mart, so the limits hold across restarts and consoles. An attempt counts as failed until
    it has succeeded, so that concurrent attempts gain nothing.
    """
    who, now = {"name_digest": digest_of(name), "address": address}, datetime.now(UTC)
    with mart.writing() as connection:
        lock(connection, "login attempts")
        connection.execute(delete(console_attempts).where(console_attempts.c.time < now - _ATTEMPT_WINDOW))
        for columns, limit in _ATTEMPT_LIMITS.items():
            count = select(func.count()).select_from(console_attempts).filter_by(**{key: who[key] for key in columns})
            if connection.execute(count).scalar_one() >= limit:
                minutes = _ATTEMPT_WINDOW.seconds // 60
                raise TooManyAttemptsError(f"Too many wrong passwords. Try again in {minutes} minutes.")
        connection.execute(insert(console_attempts).values(**who, time=now))
        password_hash = Users(connection).password_hash(name)
    if not verify_password(password, password_hash):
        return False
    with mart.writing() as connection:
        connection.execute(delete(console_attempts).filter_by(**who))
    return True
