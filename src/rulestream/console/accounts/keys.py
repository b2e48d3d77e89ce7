"""Random secrets that stand for a user: sessions, API tokens and one-time login links. Only hashes are stored."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from sqlalchemy import Connection, delete, insert, or_, select

from rulestream.console.accounts.users import Role, User
from rulestream.mart.tables.console import console_keys, console_users


@dataclass(frozen=True)
class Key:
    digest: str
    label: str
    created: datetime
    expires: datetime | None


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


class Keys:
    """Of one kind, within the caller's transaction."""

    def __init__(self, connection: Connection, kind: Literal["session", "token", "link"]) -> None:
        self._connection, self._kind = connection, kind

    def issue(self, name: str, lasts: timedelta | None, label: str = "") -> str:
        """Gives the secret, which cannot be had again."""
        secret, now = new_secret(), datetime.now(UTC)
        self._connection.execute(delete(console_keys).where(console_keys.c.expires < now))
        row = {"digest": digest_of(secret), "kind": self._kind, "user_name": name, "label": label, "created": now}
        self._connection.execute(insert(console_keys).values(**row, expires=now + lasts if lasts else None))
        return secret

    def holder(self, secret: str) -> User | None:
        key = console_keys.c
        query = select(*console_users.c["name", "role"]).join_from(console_users, console_keys)
        is_valid = or_(key.expires.is_(None), key.expires > datetime.now(UTC))
        query = query.where(key.digest == digest_of(secret), key.kind == self._kind, is_valid)
        row = self._connection.execute(query).first()
        return User(row.name, Role(row.role)) if row else None

    def use_up(self, secret: str) -> User | None:
        """Of several who try at once, one gets the holder."""
        user = self.holder(secret)
        return user if user and self.revoke(user.name, digest_of(secret)) else None

    def revoke(self, name: str, digest: str) -> bool:
        ending = delete(console_keys).filter_by(kind=self._kind, user_name=name, digest=digest)
        return bool(self._connection.execute(ending).rowcount)

    def of(self, name: str) -> list[Key]:
        query = select(*console_keys.c["digest", "label", "created", "expires"])
        query = query.filter_by(kind=self._kind, user_name=name).order_by(console_keys.c.created)
        return [Key(*row) for row in self._connection.execute(query)]
