"""Users, their roles and their passwords. Changes raise SetupError, in words for the person who asked."""

import re
import secrets
import threading
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError
from sqlalchemy import Connection, delete, select, update

from rulestream.errors import SetupError
from rulestream.mart.database import insert_into
from rulestream.mart.tables.console import console_keys, console_users

SHORTEST_PASSWORD = 12

_HASHER = PasswordHasher()
# Each hash takes 64 MiB.
_HASHING = threading.BoundedSemaphore(2)
_NAME = re.compile(r"\w[\w.@+-]{0,99}")


class Role(StrEnum):
    VIEWER = "viewer"
    EDITOR = "editor"
    ADMINISTRATOR = "administrator"


@dataclass(frozen=True)
class User:
    name: str
    role: Role

    @property
    def may_edit(self) -> bool:
        return self.role is not Role.VIEWER

    @property
    def is_administrator(self) -> bool:
        return self.role is Role.ADMINISTRATOR


def plain_name(name: str) -> str:
    """Letter case and the spaces around a name do not tell users apart."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def hash_of(password: str) -> str:
    if len(password) < SHORTEST_PASSWORD:
        raise SetupError(f"a password needs at least {SHORTEST_PASSWORD} characters")
    with _HASHING:
        return _HASHER.hash(_as_bytes(password))


def matches(password: str, password_hash: str | None) -> bool:
    """Takes as long without a hash, so that the time does not tell which names exist."""
    try:
        with _HASHING:
            return _HASHER.verify(password_hash or _decoy(), _as_bytes(password))
    except (VerificationError, InvalidHashError):
        return False


class Users:
    """Within the caller's transaction."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def all(self) -> list[User]:
        query = select(*console_users.c["name", "role"]).order_by(console_users.c.name)
        return [User(name, Role(role)) for name, role in self._connection.execute(query)]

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

    def set_role(self, name: str, role: Role) -> None:
        self._change(name, role=role)

    def set_password(self, name: str, password_hash: str) -> None:
        """Ends the user's sessions and tokens, since whoever knew the old password may have made some."""
        self._change(name, password_hash=password_hash)
        self._connection.execute(delete(console_keys).filter_by(user_name=name))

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
