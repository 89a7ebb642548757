"""Walk the protobuf wire format, for salvage and hashing, which a parser cannot do."""

from collections.abc import Iterator
from typing import NamedTuple

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5
"""The wire types. A field's tag has one in its low three bits, and the field's number above."""
LONGEST_VARINT = 10
"""The most bytes that a varint takes."""
_VARINT_SHIFTS = range(0, 7 * LONGEST_VARINT, 7)


class WireField(NamedTuple):
    """One field of a serialized message, with the positions of its bytes."""

    number: int
    wire_type: int
    start: int
    payload: int
    """The value starts here, after the tag and any length."""
    end: int
    """The field ends here, which is past the data if that was cut short."""


def read_varint(data: bytes, position: int) -> tuple[int, int]:
    """Return the value and the position after it. Raises ValueError where there is no varint."""
    value = 0
    # Each byte holds seven bits of the value, and its top bit says that another byte follows.
    for shift in _VARINT_SHIFTS:
        if position >= len(data):
            break
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
    raise ValueError("unfinished varint")


def fields(data: bytes) -> Iterator[WireField]:
    """Yield the top-level fields of a message. Raises ValueError at the first malformed one."""
    position = 0
    while position < len(data):
        tag, payload = read_varint(data, position)
        number, wire_type = tag >> 3, tag & 0b111
        if wire_type == DELIMITED:
            length, payload = read_varint(data, payload)
            end = payload + length
        elif wire_type == VARINT:
            _, end = read_varint(data, payload)
        elif wire_type in (FIXED64, FIXED32):
            end = payload + (8 if wire_type == FIXED64 else 4)
        else:
            raise ValueError("unknown wire type")
        if number == 0:
            raise ValueError("field number 0")
        yield WireField(number, wire_type, position, payload, end)
        position = end


def first_payload(data: bytes, number: int) -> bytes:
    """Return the value of the first length-delimited field with that number, or no bytes."""
    for field in fields(data):
        if field.number == number and field.wire_type == DELIMITED:
            return data[field.payload : field.end]
    return b""
