"""Read a tensor bundle, which is PREFIX.index and its PREFIX.data-* shards."""

from collections.abc import Iterator
from pathlib import Path
from sys import intern

from google.protobuf.message import DecodeError

from savedmodel_explorer.base import jobs
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage, limits
from savedmodel_explorer.formats.checkpoint import slices, table
from savedmodel_explorer.formats.checkpoint.shard import Shard, ShardTensor, parsed_entry
from savedmodel_explorer.formats.checkpoint.shard_strings import StringTensor, VariantTensor
from savedmodel_explorer.formats.tensor import Tensor, TensorStore
from savedmodel_explorer.schema import dtypes, messages

_CLASSES: dict[str, type[ShardTensor]] = {"string": StringTensor, "variant": VariantTensor}
_BIG_ENDIAN = 1
"""The value of BundleHeaderProto.Endianness.BIG."""


def index_path(prefix: Path) -> Path:
    """Return the path of the .index file that belongs to a checkpoint's prefix."""
    return prefix.with_name(prefix.name + ".index")


class Bundle(TensorStore):
    """The tensors of a V2 checkpoint, listed by its index and read from its shards."""

    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        self.index = index_path(prefix)
        source = table.Table(self.index)
        self.stamp = source.stamp
        records, self.problem = source.records()
        self._records = {_key_of(raw): record for raw, record in jobs.each(records.items())}
        self._tensors: dict[str, Tensor] = {}
        self.header = self._read_header()
        count = self.header.num_shards
        limits.require_within(self.index, "shards", count, limits.SHARDS)
        # The names come from the header and not from a search, as older saves leave shards behind.
        self.shards = [
            Shard(prefix.with_name(f"{prefix.name}.data-{i:05}-of-{count:05}"), i)
            for i in range(count)
        ]
        self._keys = list(filter(_names_tensor, self._records))
        self._big_endian = self.header.endianness == _BIG_ENDIAN

    def _read_header(self) -> "messages.BundleHeaderProto":
        try:
            header = messages.BundleHeaderProto.FromString(self._records[""])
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
        return isinstance(key, str) and _names_tensor(key) and key in self._records

    def __getitem__(self, key: str) -> Tensor:
        if (tensor := self._tensors.get(key)) is None:
            if key not in self:
                raise KeyError(key)
            tensor = self._tensors[key] = self._describe_tensor(key)
        return tensor

    def free_memory(self) -> None:
        self._tensors = {}

    def _describe_tensor(self, key: str) -> Tensor:
        record = self._records[key]
        entry = parsed_entry(record)
        if not entry.slices:
            return self._make_shard_tensor(key, record, entry)
        shape = dtypes.stored_sizes(entry.shape)
        pieces = []
        for part in entry.slices:
            region = slices.slice_region(part, shape)
            piece = self._find_piece(key, slices.slice_key(raw_key_of(key), part))
            pieces.append((region, piece))
        dtype = dtypes.dtype_name(entry.dtype)
        return slices.SlicedTensor(key, dtype, shape, pieces, self.index, entry)

    def entry(self, raw_key: bytes) -> "messages.BundleEntryProto":
        """Parse the index record that is stored under a key."""
        return parsed_entry(self._records[_key_of(raw_key)])

    def _find_piece(self, key: str, raw_key: bytes) -> Tensor | None:
        record = self._records.get(_key_of(raw_key))
        if record is None:
            return None
        return self._make_shard_tensor(key, record, parsed_entry(record))

    def _make_shard_tensor(
        self, key: str, record: bytes, entry: "messages.BundleEntryProto"
    ) -> Tensor:
        number = entry.shard_id
        dtype = dtypes.dtype_name(entry.dtype)
        shard = self.shards[number] if 0 <= number < len(self.shards) else None
        kind = _CLASSES.get(dtype, ShardTensor)
        return kind(key, dtype, record, entry, self.index, shard, self._big_endian)


def _names_tensor(key: str) -> bool:
    # The header has the empty key, and the keys of slices start with a zero byte.
    return key != "" and key[0] != "\0"


def _key_of(raw_key: bytes) -> str:
    """Decode a key so that `raw_key_of` can restore it, even if it is not UTF-8."""
    # The model's and the checkpoint's object graphs name each key too, so interning saves memory.
    return intern(raw_key.decode(errors="surrogateescape"))


def raw_key_of(key: str) -> bytes:
    """Return the bytes under which the index stores a key, which need not be UTF-8."""
    return key.encode(errors="surrogateescape")
