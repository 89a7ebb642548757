"""Read and write the framing of an uncompressed TFRecord file."""

from collections.abc import Iterator

from savedmodel_explorer.formats.checkpoint.table import stored_checksum


def framed(record: bytes) -> bytes:
    """Wrap a record in the length and checksums that a TFRecord file gives it."""
    length = len(record).to_bytes(8, "little")
    return length + stored_checksum(length) + record + stored_checksum(record)


def records(data: bytes) -> Iterator[bytes]:
    """Yield each record of a TFRecord file, verified.

    At damage it raises ValueError, with words that go on from the record's number.
    """
    position = 0
    while position < len(data):
        length = data[position : position + 8]
        start = position + 12
        if start > len(data):
            raise ValueError("is cut short")
        if stored_checksum(length) != data[position + 8 : start]:
            raise ValueError("is damaged, compressed, or no TFRecord")
        end = start + int.from_bytes(length, "little")
        if end + 4 > len(data):
            raise ValueError("is cut short")
        record = data[start:end]
        if stored_checksum(record) != data[end : end + 4]:
            raise ValueError("fails its checksum")
        yield record
        position = end + 4
