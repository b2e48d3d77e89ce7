"""Ids that are worked out from what they name. Marts hold them, so they must never change."""

from hashlib import blake2b

import msgspec


def id_of(*parts: str | int | bytes) -> int:
    """63 bits of a hash."""
    return int.from_bytes(blake2b(msgspec.msgpack.encode(parts), digest_size=8).digest()) >> 1
