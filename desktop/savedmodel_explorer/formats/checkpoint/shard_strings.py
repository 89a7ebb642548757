"""Read string and variant tensors, whose elements vary in length."""

from collections.abc import Iterator
from itertools import pairwise

import google_crc32c

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.formats import files, limits
from savedmodel_explorer.formats.checkpoint.shard import ShardTensor
from savedmodel_explorer.formats.tensor import (
    BLOCK_BYTES,
    Array,
    Region,
    as_slices,
    flat_positions,
    object_array,
    region_shape,
)
from savedmodel_explorer.schema import wire

_CRC_BYTES = 4
_BLOCK_ELEMENTS = 2**16
_VARIANT_HEAD_BYTES = 1024
"""How much of a variant element is read to find its length and the name of its type."""
_TYPE_NAME_FIELD = 1
_TYPE_NAME_TAG = (_TYPE_NAME_FIELD << 3) | wire.DELIMITED
"""The byte that opens a serialized VariantTensorDataProto which has a type name."""


def _length_bytes(length: int) -> bytes:
    """Encode a length at the fixed width that the checksum covers. The file has a varint."""
    return length.to_bytes(4 if length < 2**32 else 8, "little")


class StringTensor(ShardTensor):
    """A tensor of byte strings, stored as all the lengths, a checksum, and then the bytes.

    The tensor's checksum covers the lengths too, so a length that does not fit is a checksum error.
    """

    def _size_fits(self) -> bool:
        # Each element's length takes at least one byte.
        return self.nbytes >= self.size + _CRC_BYTES

    def scalar(self) -> bytes:
        """Read and verify the only element. Needs no NumPy, so that opening a model does not."""
        self.require_readable()
        if self.size != 1:
            raise self.malformed("a shape other than that of a scalar")
        limits.require_within(self.shard.path, "bytes", self.nbytes, limits.PROTOBUF_BYTES)
        with self.open() as file:
            stored = file.read(self.offset, self.nbytes)
        try:
            length, position = wire.read_varint(stored, 0)
        except ValueError:
            raise self.checksum_error() from None
        if position + _CRC_BYTES + length != len(stored):
            raise self.checksum_error()
        crc = google_crc32c.value(_length_bytes(length))
        self.require_checksum(google_crc32c.extend(crc, memoryview(stored)[position:]))
        return stored[position + _CRC_BYTES :]

    @once
    def _bounds(self) -> Array:
        """The elements' bounds, cached for reading by region.

        `blocks` does not use this cache, or a check would hold the bounds of every tensor.
        """
        return self._read_bounds()

    def _read_bounds(self) -> Array:
        """Give where in the file each element starts, and where the last one ends."""
        import numpy as np

        bounds = np.zeros(self.size + 1, np.int64)
        filled = 0
        position = 0
        with self.open() as file:
            while filled < self.size:
                count = min(self.size - filled, _BLOCK_ELEMENTS)
                most = min(count * wire.LONGEST_VARINT, self.nbytes - position)
                lengths, used = self._parse_lengths(file.read(self.offset + position, most), count)
                bounds[filled + 1 : filled + 1 + count] = lengths
                filled += count
                position += used
        # Adding up the first element's start and the lengths after it gives every bound.
        bounds[0] = self.offset + position + _CRC_BYTES
        np.cumsum(bounds, out=bounds)
        if bounds[-1] != self.offset + self.nbytes:
            raise self.checksum_error()
        return bounds

    def _parse_lengths(self, data: bytes, count: int) -> tuple[list[int], int]:
        """Read `count` varints, and return them with the number of bytes that they took."""
        # A byte below 128, which is what isascii tests, is a whole varint.
        if len(data) >= count and data[:count].isascii():
            return list(data[:count]), count
        lengths = []
        position = 0
        try:
            for _ in range(count):
                length, position = wire.read_varint(data, position)
                lengths.append(length)
        except ValueError:
            raise self.checksum_error() from None
        # A damaged length could overflow the int64 array of bounds.
        if max(lengths) > self.nbytes:
            raise self.checksum_error()
        return lengths, position

    def _read(self, region: Region) -> Array:
        positions = flat_positions(region, self.shape).ravel()
        starts = self._bounds[positions].tolist()
        ends = self._bounds[positions + 1].tolist()
        spans = zip(starts, ends, strict=True)
        with self.open() as file:
            items = [file.read(start, end - start) for start, end in spans]
        return object_array(items).reshape(region_shape(region))

    def _crc_before_payloads(self, file: files.OpenFile, bounds: Array) -> int:
        """Compute the checksum of what precedes the strings: the lengths and their own checksum."""
        import numpy as np

        lengths = np.diff(bounds)
        if lengths.size and lengths.max() >= 2**32:
            crc = google_crc32c.value(b"".join(map(_length_bytes, lengths.tolist())))
        else:
            crc = google_crc32c.value(lengths.astype("<u4").tobytes())
        stored = file.read(int(bounds[0]) - _CRC_BYTES, _CRC_BYTES)
        return int(google_crc32c.extend(crc, stored))

    def blocks(self) -> Iterator[Array]:
        self.require_readable()
        bounds = self._read_bounds()
        first = 0
        with self.open() as file:
            crc = self._crc_before_payloads(file, bounds)
            while first < self.size:
                # A block takes the elements that fit in BLOCK_BYTES, but at least one.
                fitting = int(bounds.searchsorted(bounds[first] + BLOCK_BYTES)) - 1
                last = min(max(fitting, first + 1), first + _BLOCK_ELEMENTS, self.size)
                cuts = (bounds[first : last + 1] - bounds[first]).tolist()
                data = file.read(int(bounds[first]), cuts[-1])
                crc = google_crc32c.extend(crc, data)
                jobs.step(len(data))
                yield object_array([data[start:end] for start, end in pairwise(cuts)])
                first = last
        self.require_checksum(crc)


class VariantTensor(ShardTensor):
    """A tensor of TensorFlow's opaque variant values.

    Only the type of each element is read: its content is private to that type.
    """

    def _size_fits(self) -> bool:
        # Each element has a length of at least one byte, and a checksum of its own.
        return self.nbytes >= self.size * (1 + _CRC_BYTES)

    def _type_names(self) -> Array:
        """Read each element's type name, and verify the checksum.

        An element is stored as a varint length, a VariantTensorDataProto and a checksum.
        """
        names = []
        crc = 0
        position, end = self.offset, self.offset + self.nbytes
        with self.open() as file:
            try:
                for _ in range(self.size):
                    head = file.read(position, min(end - position, _VARIANT_HEAD_BYTES))
                    length, used = wire.read_varint(head, 0)
                    start = position + used
                    position = start + length + _CRC_BYTES
                    if position > end:
                        raise ValueError("an element runs past the tensor")
                    name = b""
                    if head[used] == _TYPE_NAME_TAG:
                        name = wire.first_payload(head[used : used + length], _TYPE_NAME_FIELD)
                    names.append(name.decode(errors="replace") or "(empty)")
                    # The checksum covers the length as eight bytes, though the file has a varint.
                    crc = google_crc32c.extend(crc, length.to_bytes(8, "little"))
                    for offset in range(start, position, BLOCK_BYTES):
                        part = file.read(offset, min(BLOCK_BYTES, position - offset))
                        crc = google_crc32c.extend(crc, part)
                        jobs.step(len(part))
            except ValueError:
                raise self.checksum_error() from None
        self.require_checksum(crc)
        return object_array(names)

    def _read(self, region: Region) -> Array:
        names = self._type_names().reshape(self.shape)
        # A scalar has an empty region, and that index would give a str instead of an array.
        return names[as_slices(region)] if region else names

    def blocks(self) -> Iterator[Array]:
        self.require_readable()
        yield self._type_names()
