"""Tensors stored as several boxes, each under a key of its own."""

import math
from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from google.protobuf.message import Message

from savedmodel_explorer.formats.tensor import Array, Box, Tensor, box_shape
from savedmodel_explorer.jobs import UNWATCHED, Job
from savedmodel_explorer.schema import dtypes, messages


def _signed(value: int) -> bytes:
    length = 1
    while not -(1 << 7 * length - 1) <= value < 1 << 7 * length - 1:
        length += 1
    top_bits = ((1 << length) - 1) << 7 * length
    return ((value & (1 << 8 * length) - 1) ^ top_bits).to_bytes(length, "big")


def slice_key(name: bytes, part: "messages.TensorSliceProto") -> bytes:
    escaped = b"\0\xff".join(run.replace(b"\xff", b"\xff\0") for run in name.split(b"\0"))
    rank = len(part.extent)
    rank_bytes = rank.to_bytes((rank.bit_length() + 7) // 8, "big")
    extents = b"".join(
        _signed(extent.start) + _signed(extent.length if extent.HasField("length") else -1)
        for extent in part.extent
    )
    return b"\0" + escaped + b"\0\1" + bytes([len(rank_bytes)]) + rank_bytes + extents


def slice_box(part: "messages.TensorSliceProto", shape: Sequence[int]) -> Box:
    return tuple(
        range(e.start, e.start + e.length) if e.HasField("length") else range(size)
        for e, size in zip(part.extent, shape, strict=False)
    )


class SlicedTensor(Tensor):
    def __init__(
        self,
        key: str,
        dtype: str,
        shape: tuple[int, ...],
        pieces: list[tuple[Box, Tensor | None]],
        file: Path,
        record: Message,
    ) -> None:
        self.key, self.dtype, self.shape, self.file = key, dtype, shape, file
        self.pieces = [(box, piece) for box, piece in pieces if piece is not None]
        self.nbytes = sum(piece.nbytes for _, piece in self.pieces)
        self._record = record

    @property
    def shards(self) -> list[int]:
        return sorted({shard for _, piece in self.pieces for shard in piece.shards})

    @property
    def identity(self) -> Hashable | None:
        parts = tuple((box, piece.identity) for box, piece in self.pieces)
        return None if any(identity is None for _, identity in parts) else parts

    @property
    def record(self) -> Message:
        return self._record

    @cached_property
    def _pieces_fit(self) -> bool:
        for box, piece in self.pieces:
            if len(box) != len(self.shape) or piece.dtype != self.dtype:
                return False
            if any(a.start < 0 or a.stop > size for a, size in zip(box, self.shape, strict=True)):
                return False
            if box_shape(box) != piece.shape:
                return False
        return sum(math.prod(piece.shape) for _, piece in self.pieces) == self.size

    def require_readable(self) -> None:
        super().require_readable()
        if not self._pieces_fit:
            raise self.malformed("slices that do not make up its shape")
        for _, piece in self.pieces:
            piece.require_readable()

    def _read(self, box: Box) -> Array:
        import numpy as np

        out = np.zeros(box_shape(box), dtypes.numpy_dtype(self.dtype))
        if self.dtype == "string":
            out.fill(b"")
        for held, piece in self.pieces:
            target, local = [], []
            for wanted, axis in zip(box, held, strict=True):
                first, last = bisect_left(wanted, axis.start), bisect_left(wanted, axis.stop)
                hit = wanted[first:last]
                target.append(slice(first, last))
                local.append(range(hit.start - axis.start, hit.stop - axis.start, hit.step))
            if all(local):
                place: Any = (*target, ...)
                out[place] = piece.read(tuple(local))
        return out

    def unordered_blocks(self, job: Job = UNWATCHED) -> Iterator[Array]:
        self.require_readable()
        for _, piece in self.pieces:
            yield from piece.blocks(job)

    def blocks(self, job: Job = UNWATCHED) -> Iterator[Array]:
        if all(box_shape(box)[1:] == self.shape[1:] for box, _ in self.pieces):
            self.require_readable()
            for _, piece in sorted(self.pieces, key=lambda p: [axis.start for axis in p[0]]):
                yield from piece.blocks(job)
            return
        # Rows interleave several pieces, so their checksums take a pass of their own.
        for _ in self.unordered_blocks():
            job.step()
        yield from super().blocks(job)


def pieces_of(tensor: Tensor) -> list[Tensor]:
    """The parts that are stored one by one: a tensor's slices, or else the tensor."""
    return [piece for _, piece in tensor.pieces] if isinstance(tensor, SlicedTensor) else [tensor]
