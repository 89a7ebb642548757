"""Decompress data into a buffer whose size has been checked first."""

from pathlib import Path

from savedmodel_explorer.formats import limits
from savedmodel_explorer.schema import wire

_SNAPPY_BEST_RATIO = 32
"""No valid Snappy data expands by more than this."""


def decompress(method: str, data: bytes, size: int, path: Path) -> bytes:
    """Expand data to exactly `size` bytes.

    `method` is snappy (the raw format), zstd or brotli. Raises ValueError on damage.
    """
    import mmap

    import cramjam

    limits.require_within(path, "decompressed bytes", size, limits.DECOMPRESSED_BYTES)
    if method == "snappy" and size > _SNAPPY_BEST_RATIO * len(data):
        raise ValueError("impossible Snappy length")
    # An anonymous map cannot be empty.
    if not size:
        return b""
    codec = getattr(cramjam, method)
    decompress_into = codec.decompress_raw_into if method == "snappy" else codec.decompress_into
    # Anonymous pages cost nothing until they are written, so a false size is harmless.
    with mmap.mmap(-1, size) as buffer:
        try:
            written = decompress_into(data, buffer)
        except cramjam.DecompressionError as error:
            raise ValueError(str(error)) from None
        if written != size:
            raise ValueError("wrong decompressed length")
        return buffer[:]


def unsnappy(data: bytes, path: Path) -> bytes:
    """Decompress raw Snappy data to the size that it declares."""
    size, _ = wire.read_varint(data, 0)
    return decompress("snappy", data, size, path)
