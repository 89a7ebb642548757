"""Read and write the framing of an uncompressed TFRecord file."""

from collections.abc import Iterator

from savedmodel_explorer.formats.checkpoint.table import stored_checksum

_LENGTH_BYTES = 8
_CRC_BYTES = 4


def framed(record: bytes) -> bytes:
    """Wrap a record in the length and checksums that a TFRecord file gives it."""
    length = len(record).to_bytes(_LENGTH_BYTES, "little")
    return length + stored_checksum(length) + record + stored_checksum(record)


def records(data: bytes) -> Iterator[bytes]:
    """Yield each record of a TFRecord file, verified.

    At damage it raises ValueError, whose text completes a sentence such as "Record 3 ...".
    """
    position = 0
    while position < len(data):
        length_end = position + _LENGTH_BYTES
        length = data[position:length_end]
        start = length_end + _CRC_BYTES
        if start > len(data):
            raise ValueError("is cut short")
        if stored_checksum(length) != data[length_end:start]:
            raise ValueError("is damaged, compressed, or no TFRecord")
        end = start + int.from_bytes(length, "little")
        if end + _CRC_BYTES > len(data):
            raise ValueError("is cut short")
        record = data[start:end]
        if stored_checksum(record) != data[end : end + _CRC_BYTES]:
            raise ValueError("fails its checksum")
        yield record
        position = end + _CRC_BYTES
