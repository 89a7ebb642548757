"""Read a V1 checkpoint, which has one table for each shard, with the values inside its records."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from google.protobuf.message import DecodeError

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage
from savedmodel_explorer.formats.checkpoint import slices, table
from savedmodel_explorer.formats.proto.tensor_proto import listed_values
from savedmodel_explorer.formats.tensor import (
    Array,
    ArrayTensor,
    ListedStore,
    Region,
    Tensor,
    as_slices,
)
from savedmodel_explorer.schema import dtypes, messages


def _read_record(source: table.Table, key: bytes) -> "messages.SavedTensorSlices":
    try:
        return messages.SavedTensorSlices.FromString(source.find(key) or b"")
    except DecodeError:
        cause = "holds a record that is not valid protobuf"
        raise ExplorerError(table.CORRUPT, source.path, cause, damage.COPY_AGAIN) from None


class _Piece(Tensor):
    """One slice of a tensor, whose values lie in one record."""

    def __init__(
        self, key: str, dtype: str, region: Region, source: table.Table, record_key: bytes
    ) -> None:
        self.key = key
        self.dtype = dtype
        self.file = source.path
        # Unlike len, this keeps a damaged negative length, for `require_readable` to refuse.
        self.shape = tuple(axis.stop - axis.start for axis in region)
        self.nbytes = math.prod(self.shape) * dtypes.item_size(dtype)
        self._source = source
        self._record_key = record_key

    def _load(self) -> Array:
        saved_slice = _read_record(self._source, self._record_key).data
        try:
            return listed_values(saved_slice.data, self.dtype, self.size).reshape(self.shape)
        except ValueError:
            raise self.malformed("values that do not fill its shape") from None

    def _read(self, region: Region) -> Array:
        # A scalar has the empty region, and indexing with () would give an item, not an array.
        return self._load()[as_slices(region)] if region else self._load()

    def blocks(self) -> Iterator[Array]:
        # A record can only be parsed whole, so do that once.
        self.require_readable()
        return ArrayTensor(self.key, self._load(), self.dtype).blocks()


def read_legacy_checkpoint(paths: Sequence[Path]) -> ListedStore:
    """List the tensors of a V1 checkpoint, joining their slices across its files."""
    described: dict[str, messages.SavedSliceMeta] = {}
    # No piece is None here, but `SlicedTensor` takes a list of exactly this type.
    pieces: dict[str, list[tuple[Region, Tensor | None]]] = {}
    for path in paths:
        source = table.Table(path)
        contents = _read_record(source, b"")  # The empty key holds the list of tensors.
        if not contents.HasField("meta"):
            cause = "is a TensorFlow table, but not a checkpoint"
            raise ExplorerError(table.CORRUPT, path, cause, "Open the checkpoint's own file.")
        for meta in contents.meta.tensor:
            described.setdefault(meta.name, meta)
            for part in meta.slice:
                region = slices.slice_region(part, dtypes.stored_sizes(meta.shape))
                key = slices.slice_key(meta.name.encode(), part)
                piece = _Piece(meta.name, dtypes.dtype_name(meta.type), region, source, key)
                pieces.setdefault(meta.name, []).append((region, piece))
    tensors = [
        slices.SlicedTensor(
            name,
            dtypes.dtype_name(meta.type),
            dtypes.stored_sizes(meta.shape),
            pieces.get(name, []),
            paths[0],
            meta,
        )
        for name, meta in described.items()
    ]
    return ListedStore(tensors, list(paths))
