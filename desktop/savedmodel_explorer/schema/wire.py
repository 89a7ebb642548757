"""Walk the protobuf wire format, for salvage and hashing, which a parser cannot do."""

from collections.abc import Iterator
from typing import NamedTuple

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5


class WireField(NamedTuple):
    """One field of a serialized message, with the positions of its bytes."""

    number: int
    wire_type: int
    start: int
    payload: int
    """The value starts here, after the tag and any length."""
    end: int
    """May lie past the data, when that was cut short."""


def read_varint(data: bytes, position: int) -> tuple[int, int]:
    """Return the value and the position after it. Raises ValueError where there is no varint."""
    value = 0
    for shift in range(0, 70, 7):
        if position >= len(data):
            break
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
    raise ValueError("unfinished varint")


def fields(data: bytes) -> Iterator[WireField]:
    """Yield the top-level fields of a message. Raises ValueError at the first that is none."""
    position = 0
    while position < len(data):
        tag, payload = read_varint(data, position)
        wire_type = tag & 7
        if wire_type == DELIMITED:
            length, payload = read_varint(data, payload)
            end = payload + length
        elif wire_type == VARINT:
            end = read_varint(data, payload)[1]
        elif wire_type in (FIXED64, FIXED32):
            end = payload + (8 if wire_type == FIXED64 else 4)
        else:
            raise ValueError("unknown wire type")
        if tag < 8:
            raise ValueError("field number 0")
        yield WireField(tag >> 3, wire_type, position, payload, end)
        position = end


def first_payload(data: bytes, number: int) -> bytes:
    """Find the first length-delimited field with that number, if there is one."""
    for field in fields(data):
        if field.number == number and field.wire_type == DELIMITED:
            return data[field.payload : field.end]
    return b""
