"""Keeps values out of the database: every key is hashed, and the rows of sensitive state are encrypted too."""

import os
import secrets
import tempfile
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from rulestream.errors import SetupError

_NONCE_BYTES = 12


class Sealer:
    """For state without sensitive values. Its salt is in the database."""

    def __init__(self, salt: bytes) -> None:
        self._hash = blake2b(key=salt, digest_size=16)

    def digest(self, key: bytes) -> bytes:
        hashed = self._hash.copy()
        hashed.update(key)
        return hashed.digest()

    def seal(self, data: bytes) -> bytes:
        return data

    def unseal(self, data: bytes) -> bytes:
        return data


class SecretSealer(Sealer):
    """Without the secret, nobody can read a row or test a guess at its key."""

    def __init__(self, salt: bytes, secret: bytes) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCMSIV  # slow to import

        keys = blake2b(secret, key=salt).digest()
        super().__init__(keys[:32])
        # SIV, since a busy store writes more rows than random nonces are safe for in plain GCM.
        self._cipher = AESGCMSIV(keys[32:])
        self.fingerprint = self.digest(b"fingerprint")

    def seal(self, data: bytes) -> bytes:
        return (nonce := os.urandom(_NONCE_BYTES)) + self._cipher.encrypt(nonce, data, None)

    def unseal(self, data: bytes) -> bytes:
        return self._cipher.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], None)


def secret_in(file: Path, *, may_create: bool) -> bytes | None:
    """Raises SetupError."""
    try:
        if may_create and not file.exists():
            # Linked into place, so that workers that start together all get one whole secret.
            with tempfile.NamedTemporaryFile("w", dir=file.parent) as new, suppress(FileExistsError):
                new.write(secrets.token_hex(32))
                new.flush()
                os.fsync(new.fileno())
                os.link(new.name, file)
        return file.read_bytes().strip() if file.exists() else None
    except OSError as error:
        raise SetupError(f"cannot keep the state's secret in {file}: {error.strerror}; set state.secret") from None
