"""Read the numeric tensors in a bundle's data file."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import AbstractContextManager
from operator import attrgetter
from pathlib import Path

import google_crc32c
from google.protobuf.message import DecodeError

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage, files, sniff
from savedmodel_explorer.formats.checkpoint.table import masked
from savedmodel_explorer.formats.strided import read_region
from savedmodel_explorer.formats.tensor import BLOCK_BYTES, Array, Region, Tensor
from savedmodel_explorer.schema import dtypes, messages

_SMALL_BYTES = 2**14
"""Neighbouring tensors up to this size are read together, as a run."""
_LONGEST_RUN = 1024
"""The most tensors in one run."""
_LFS_POINTER_LIMIT = 1024
"""Every Git LFS pointer has fewer bytes than this."""


class Shard:
    """One data file of a bundle, as it was when the bundle was opened."""

    def __init__(self, path: Path, number: int) -> None:
        self.path = path
        self.number = number
        self.stamp = files.stamp_of(path)

    @once
    def _is_lfs_pointer(self) -> bool:
        if self.stamp is None or self.stamp.size >= _LFS_POINTER_LIMIT:
            return False
        return sniff.is_lfs_pointer(files.head_or_nothing(self.path, sniff.LFS_HEAD_BYTES))

    def require_bytes(self, end: int) -> None:
        """Raise unless the file exists, is no Git LFS pointer, and has `end` bytes or more."""
        if self.stamp is None:
            fix = "Copy the index again together with all of its data files."
            raise ExplorerError("shard-missing", self.path, "is missing", fix)
        if self._is_lfs_pointer:
            raise damage.lfs_error(self.path)
        if self.stamp.size < end:
            cause = f"is cut short: it has {self.stamp.size:,} bytes and needs {end:,}"
            raise ExplorerError("shard-truncated", self.path, cause, damage.COPY_AGAIN)


def parsed_entry(record: bytes) -> "messages.BundleEntryProto":
    """Parse an index record. A damaged one gives an empty entry."""
    try:
        return messages.BundleEntryProto.FromString(record)
    except DecodeError:
        # Its dtype is "invalid", which the tensor reports when it is used.
        return messages.BundleEntryProto()


class ShardTensor(Tensor):
    """A tensor in a data file. Its record stays bytes, since a parsed one is many times larger."""

    def __init__(
        self,
        key: str,
        dtype: str,
        record: bytes,
        entry: "messages.BundleEntryProto",
        index: Path,
        shard: Shard | None,
        big_endian: bool,
    ) -> None:
        self.key = key
        self.dtype = dtype
        self.shape = dtypes.stored_sizes(entry.shape)
        self.nbytes = entry.size
        self.offset = entry.offset
        # An error about a malformed record names this file, and the records are in the index.
        self.file = index
        self.checksum = entry.crc32c
        self._record = record
        self._is_readable = False
        self._shard = shard
        self._big_endian = big_endian

    @property
    def shard(self) -> Shard:
        """The data file that holds the values. Raises if the header has no such shard."""
        if self._shard is None:
            raise self.malformed(f"shard {self.record.shard_id}, which the header does not have")
        return self._shard

    @property
    def has_shard(self) -> bool:
        return self._shard is not None

    @property
    def shards(self) -> list[int]:
        return [self._shard.number if self._shard else self.record.shard_id]

    @property
    def identity(self) -> Hashable:
        return self.dtype, self.shape, self.nbytes, self.checksum, self._big_endian

    @property
    def record(self) -> "messages.BundleEntryProto":
        return parsed_entry(self._record)

    def require_readable(self) -> None:
        if self._is_readable:
            return
        super().require_readable()
        if self.offset < 0 or not self._size_fits():
            raise self.malformed(f"{self.nbytes:,} bytes, which do not fit its type and shape")
        end = self.offset + self.nbytes
        # An empty tensor needs no bytes, wherever its offset points.
        self.shard.require_bytes(end if self.nbytes else 0)
        self._is_readable = True

    def _size_fits(self) -> bool:
        width = dtypes.item_size(self.dtype)
        return width > 0 and self.nbytes == self.size * width

    def open(self) -> AbstractContextManager[files.OpenFile]:
        """Open the data file, and fail if it has changed since the bundle was opened."""
        return files.opened(self.shard.path, self.shard.stamp)

    def require_checksum(self, crc: int) -> None:
        """Raise unless the unmasked CRC-32C of the values matches the stored checksum."""
        if masked(crc) != self.checksum:
            raise self.checksum_error()

    def checksum_error(self) -> ExplorerError:
        cause = f"fails the checksum of {self.key}, so its values are wrong"
        return ExplorerError("checksum-mismatch", self.shard.path, cause, damage.COPY_AGAIN)

    def native(self, values: Array) -> Array:
        """Swap the bytes of the values if the bundle is big-endian."""
        return values.byteswap() if self._big_endian and values.itemsize > 1 else values

    def blocks(self) -> Iterator[Array]:
        import numpy as np

        self.require_readable()
        dtype = dtypes.numpy_dtype(self.dtype)
        buffer = np.empty(min(self.nbytes, BLOCK_BYTES), np.uint8)
        crc = 0
        with self.open() as file:
            for start in range(0, self.nbytes, BLOCK_BYTES):
                # The slice is the whole buffer, except for a shorter last block.
                part = buffer[: self.nbytes - start]
                file.read_into(self.offset + start, part.data)
                crc = google_crc32c.extend(crc, part.data)
                jobs.step(part.size)
                yield self.native(part.view(dtype))
        self.require_checksum(crc)

    def _read(self, region: Region) -> Array:
        with self.open() as file:
            dtype = dtypes.numpy_dtype(self.dtype)
            return self.native(read_region(file, self.offset, self.shape, dtype, region))


def _can_extend(run: list[ShardTensor], tensor: ShardTensor) -> bool:
    """Say whether a tensor can join a run, whose bytes are all read at once."""
    # A wider gap may hold a large tensor, which would be read with the run and again by itself.
    is_near = tensor.offset - run[-1].offset <= _SMALL_BYTES
    return is_near and len(run) < _LONGEST_RUN and tensor.offset - run[0].offset <= BLOCK_BYTES


def small_runs(tensors: Iterable[Tensor]) -> Iterator[list[ShardTensor]]:
    """Group the small, readable tensors of numbers that one read of a block can cover."""
    small: dict[Shard, list[ShardTensor]] = defaultdict(list)
    for tensor in jobs.each(tensors):
        # The exact type leaves out the subclasses, which hold strings and variants.
        if type(tensor) is ShardTensor and tensor.nbytes <= _SMALL_BYTES and not tensor.problem():
            small[tensor.shard].append(tensor)
    for in_shard in small.values():
        run: list[ShardTensor] = []
        for tensor in sorted(in_shard, key=attrgetter("offset")):
            if run and not _can_extend(run, tensor):
                yield run
                run = []
            run.append(tensor)
        yield run


def read_run(run: list[ShardTensor]) -> dict[str, Array] | None:
    """Read a run into one flat array for each dtype, or give None if any checksum fails."""
    import numpy as np

    first = run[0]
    start = first.offset
    # An empty tensor's offset may point anywhere, even past the end of the file.
    end = max((tensor.offset + tensor.nbytes for tensor in run if tensor.nbytes), default=start)
    with first.open() as file:
        data = file.read(start, end - start) if end > start else b""
    parts: dict[str, list[bytes]] = defaultdict(list)
    for tensor in run:
        stored = data[tensor.offset - start : tensor.offset - start + tensor.nbytes]
        if masked(google_crc32c.value(stored)) != tensor.checksum:
            return None
        parts[tensor.dtype].append(stored)
    jobs.step(sum(tensor.nbytes for tensor in run))
    return {
        dtype: first.native(np.frombuffer(b"".join(stored), dtypes.numpy_dtype(dtype)))
        for dtype, stored in parts.items()
    }
