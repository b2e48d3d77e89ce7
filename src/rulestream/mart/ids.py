"""Ids that are worked out from what they name. Marts hold them, so they must never change."""

from hashlib import blake2b

import msgspec

_encode = msgspec.msgpack.Encoder().encode


def id_of(*parts: str | int | bytes) -> int:
    """63 bits of a hash."""
    return int.from_bytes(blake2b(_encode(parts), digest_size=8).digest()) >> 1
