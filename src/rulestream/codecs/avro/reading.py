"""What generated readers call for all but the commonest cases."""

import struct

from rulestream.errors import BadRecordError

ONE_BYTE = [(byte >> 1) ^ -(byte & 1) if byte < 128 else None for byte in range(256)]
"""The number that a byte stands for by itself, if it does."""
ONE_BYTE_SIZES = [number if number is not None and number >= 0 else None for number in ONE_BYTE]
FAULTS = (IndexError, ValueError, struct.error, OverflowError)

_EMPTY_ITEMS = 4096  # nulls take no bytes, so a block may hold more items than the datum has bytes


def read_long(data: bytes, position: int) -> tuple[int, int]:
    number = shift = 0
    while (byte := data[position]) > 127:
        number |= (byte & 127) << shift
        position += 1
        shift += 7
        if shift > 63:
            raise ValueError("a number runs past 64 bits")
    number |= byte << shift
    return (number >> 1) ^ -(number & 1), position + 1


def read_size(data: bytes, position: int) -> tuple[int, int]:
    size, position = read_long(data, position)
    if size < 0:
        raise ValueError("a length or an index is negative")
    return size, position


def read_count(data: bytes, position: int) -> tuple[int, int]:
    """The number of items in a block. A negative count is followed by the block's size."""
    count, position = read_long(data, position)
    if count < 0:
        count, position = -count, read_size(data, position)[1]
    if not 0 < count <= max(len(data), _EMPTY_ITEMS):
        raise ValueError("an array or a map claims more items than it can hold")
    return count, position


def unreadable(fault: Exception) -> BadRecordError:
    if isinstance(fault, UnicodeError):
        reason = "a string is not UTF-8"
    else:
        reason = str(fault) if type(fault) is ValueError else "it ends too soon, or an index is out of range"
    return BadRecordError(f"it does not match its Avro schema: {reason}")


def wrong_length(data: bytes, end: int) -> BadRecordError:
    """For a datum that does not end where its bytes do."""
    return unreadable(ValueError(f"{len(data) - end} bytes are left over" if end < len(data) else "it ends too soon"))


def branch_of(data: bytes, position: int, branches: int) -> tuple[int, int]:
    """For a union at the top of a schema: which branch the datum takes, and where that starts."""
    try:
        index, position = read_size(data, position)
        return range(branches)[index], position
    except FAULTS as fault:
        raise unreadable(fault) from None
