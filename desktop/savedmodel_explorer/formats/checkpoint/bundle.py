"""A tensor bundle is PREFIX.index and its PREFIX.data-* shards."""

from collections.abc import Iterator
from pathlib import Path

from google.protobuf.message import DecodeError

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage, limits
from savedmodel_explorer.formats.checkpoint import slices, table
from savedmodel_explorer.formats.checkpoint.shard import Shard, ShardTensor
from savedmodel_explorer.formats.checkpoint.shard_strings import StringTensor, VariantTensor
from savedmodel_explorer.formats.tensor import Tensor, TensorStore
from savedmodel_explorer.schema import dtypes, messages

_CLASSES: dict[str, type[ShardTensor]] = {"string": StringTensor, "variant": VariantTensor}


def index_path(prefix: Path) -> Path:
    return prefix.with_name(prefix.name + ".index")


class Bundle(TensorStore):
    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        self.index = index_path(prefix)
        source = table.Table(self.index)
        self.stamp = source.stamp
        self._records, self.problem = source.records()
        self.header = self._read_header()
        count = self.header.num_shards
        limits.require_within(self.index, "shards", count, limits.SHARDS)
        # Named from the header, never found by pattern: older saves leave shards behind.
        self.shards = [
            Shard(prefix.with_name(f"{prefix.name}.data-{i:05}-of-{count:05}"), i)
            for i in range(count)
        ]
        # Keys need not be UTF-8. Those of slices start with a zero byte.
        self._keys = [k.decode(errors="surrogateescape") for k in self._records if k and k[0]]

    def _read_header(self) -> "messages.BundleHeaderProto":
        try:
            header = messages.BundleHeaderProto.FromString(self._records[b""])
        except (KeyError, DecodeError):
            header = messages.BundleHeaderProto()
        if header.num_shards < 1:
            cause = "has no bundle header"
            raise self.problem or ExplorerError(table.CORRUPT, self.index, cause, damage.COPY_AGAIN)
        return header

    @property
    def files(self) -> list[Path]:
        return [self.index, *(shard.path for shard in self.shards)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and key != "" and raw_key_of(key) in self._records

    def __getitem__(self, key: str) -> Tensor:
        if not key:
            raise KeyError(key)
        entry = self.entry(raw_key_of(key))
        if not entry.slices:
            return self._stored(key, entry)
        shape = tuple(dim.size for dim in entry.shape.dim)
        pieces = [
            (
                slices.slice_region(part, shape),
                self._piece(key, slices.slice_key(raw_key_of(key), part)),
            )
            for part in entry.slices
        ]
        dtype = dtypes.dtype_name(entry.dtype)
        return slices.SlicedTensor(key, dtype, shape, pieces, self.index, entry)

    def entry(self, raw_key: bytes) -> "messages.BundleEntryProto":
        try:
            return messages.BundleEntryProto.FromString(self._records[raw_key])
        except DecodeError:
            # Its dtype is "invalid", which the tensor reports when it is used.
            return messages.BundleEntryProto()

    def _piece(self, key: str, raw_key: bytes) -> Tensor | None:
        return self._stored(key, self.entry(raw_key)) if raw_key in self._records else None

    def _stored(self, key: str, entry: "messages.BundleEntryProto") -> Tensor:
        shard = self.shards[entry.shard_id] if 0 <= entry.shard_id < len(self.shards) else None
        kind = _CLASSES.get(dtypes.dtype_name(entry.dtype), ShardTensor)
        return kind(key, entry, self.index, shard, big_endian=self.header.endianness == 1)


def raw_key_of(key: str) -> bytes:
    return key.encode(errors="surrogateescape")
