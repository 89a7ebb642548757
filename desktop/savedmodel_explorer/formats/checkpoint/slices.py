"""Join a tensor that is stored as several regions, each under a key of its own."""

import math
from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

from google.protobuf.message import Message

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.formats.tensor import Array, Region, Tensor, region_shape
from savedmodel_explorer.schema import dtypes, messages


def _encode_signed(value: int) -> bytes:
    """Encode a number as TensorFlow's OrderedCode does, so that the bytes sort as numbers do.

    Each byte gives seven bits to the value. The leading bits, one per byte, tell the length.
    """
    magnitude = value if value >= 0 else -value - 1
    value_bits = magnitude.bit_length() + 1  # One more bit holds the sign.
    length = math.ceil(value_bits / 7)
    twos_complement = value % (1 << (8 * length))
    length_bits = ((1 << length) - 1) << (7 * length)
    # The leading bits become ones for a positive number, and zeros for a negative one.
    return (twos_complement ^ length_bits).to_bytes(length, "big")


def slice_key(name: bytes, part: "messages.TensorSliceProto") -> bytes:
    """Encode the table key under which one slice of a tensor is stored.

    The key is TensorFlow's OrderedCode of a zero, the name, the rank, and each axis's start and
    length, which is -1 for a whole axis. The bytes 00 01 end the name, so inside it 00 and FF are
    escaped.
    """
    escaped = b"\0\xff".join(run.replace(b"\xff", b"\xff\0") for run in name.split(b"\0"))
    rank = len(part.extent)
    rank_bytes = rank.to_bytes(math.ceil(rank.bit_length() / 8), "big")
    extents = b"".join(
        _encode_signed(extent.start)
        + _encode_signed(extent.length if extent.HasField("length") else -1)
        for extent in part.extent
    )
    return b"\0" + escaped + b"\0\1" + bytes([len(rank_bytes)]) + rank_bytes + extents


def slice_region(part: "messages.TensorSliceProto", shape: Sequence[int]) -> Region:
    """Return the indexes that a slice covers. An extent without a length is the whole axis."""
    axes = []
    # The ranks differ only in a damaged file, which should still be listed.
    for extent, size in zip(part.extent, shape, strict=False):
        if extent.HasField("length"):
            axes.append(range(extent.start, extent.start + extent.length))
        else:
            axes.append(range(size))
    return tuple(axes)


def _corner(placed_piece: tuple[Region, Tensor]) -> list[int]:
    """Return a piece's first index on each axis."""
    region, _ = placed_piece
    return [axis.start for axis in region]


def _any_overlap(regions: list[Region]) -> bool:
    """Say whether two regions share an element."""
    # An empty range is false, so this drops the regions that have no elements.
    regions = [region for region in regions if all(region)]
    if len(regions) < 2:
        return False
    # A sweep along the axis that is cut most often compares each region with few others.
    axes = range(len(regions[0]))
    swept = max(axes, key=lambda axis: len({r[axis].start for r in regions}), default=None)
    # Regions without axes each cover the one element of a scalar.
    if swept is None:
        return True
    open_regions: list[Region] = []
    for region in jobs.each(sorted(regions, key=lambda region: region[swept].start)):
        open_regions = [other for other in open_regions if other[swept].stop > region[swept].start]
        for other in open_regions:
            if all(
                a.start < b.stop and b.start < a.stop for a, b in zip(region, other, strict=True)
            ):
                return True
        open_regions.append(region)
    return False


class SlicedTensor(Tensor):
    """A tensor that is put together from separately stored regions."""

    def __init__(
        self,
        key: str,
        dtype: str,
        shape: tuple[int, ...],
        pieces: list[tuple[Region, Tensor | None]],
        file: Path,
        record: Message,
    ) -> None:
        self.key = key
        self.dtype = dtype
        self.shape = shape
        self.file = file
        # None is a slice that the index lacks. `_pieces_fit` notices the gap that it leaves.
        self.pieces = [(region, piece) for region, piece in pieces if piece is not None]
        self.nbytes = sum(piece.nbytes for _, piece in self.pieces)
        self._record = record

    @property
    def shards(self) -> list[int]:
        return sorted({shard for _, piece in self.pieces for shard in piece.shards})

    @property
    def identity(self) -> Hashable | None:
        parts = tuple((region, piece.identity) for region, piece in self.pieces)
        return None if any(identity is None for _, identity in parts) else parts

    @property
    def record(self) -> Message:
        return self._record

    @once
    def _pieces_fit(self) -> bool:
        for region, piece in self.pieces:
            if len(region) != len(self.shape) or piece.dtype != self.dtype:
                return False
            for axis, size in zip(region, self.shape, strict=True):
                if axis.start < 0 or axis.stop > size:
                    return False
            if region_shape(region) != piece.shape:
                return False
        held = sum(math.prod(piece.shape) for _, piece in self.pieces)
        return held == self.size and not _any_overlap([region for region, _ in self.pieces])

    def require_readable(self) -> None:
        super().require_readable()
        if not self._pieces_fit:
            raise self.malformed("slices that do not make up its shape")
        for _, piece in self.pieces:
            piece.require_readable()

    def _read(self, region: Region) -> Array:
        import numpy as np

        out = np.zeros(region_shape(region), dtypes.numpy_dtype(self.dtype))
        if self.dtype == "string":
            out.fill(b"")
        for held, piece in self.pieces:
            # Find the indexes that are both wanted and held, counted in `out` and in the piece.
            in_out = []
            in_piece = []
            for wanted, axis in zip(region, held, strict=True):
                first, last = bisect_left(wanted, axis.start), bisect_left(wanted, axis.stop)
                both = wanted[first:last]
                in_out.append(slice(first, last))
                in_piece.append(range(both.start - axis.start, both.stop - axis.start, both.step))
            if all(in_piece):
                # Without the ellipsis, a scalar string would be stored as an array in `out`.
                index: Any = (*in_out, ...)
                out[index] = piece.read(tuple(in_piece))
        return out

    def unordered_blocks(self) -> Iterator[Array]:
        self.require_readable()
        for _, piece in self.pieces:
            yield from piece.blocks()

    def blocks(self) -> Iterator[Array]:
        row_shape = self.shape[1:]
        hold_whole_rows = all(region_shape(region)[1:] == row_shape for region, _ in self.pieces)
        if hold_whole_rows:
            self.require_readable()
            for _, piece in sorted(self.pieces, key=_corner):
                yield from piece.blocks()
            return
        # Rows interleave several pieces, so their checksums take a pass of their own.
        for _ in self.unordered_blocks():
            jobs.step()
        yield from super().blocks()


def pieces_of(tensor: Tensor) -> list[Tensor]:
    """List the parts that are stored one by one: a tensor's slices, or else the tensor."""
    return [piece for _, piece in tensor.pieces] if isinstance(tensor, SlicedTensor) else [tensor]
