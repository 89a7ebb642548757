"""Write a tensor bundle as a copy of another, with some keys renamed or left out."""

import struct
from collections.abc import Mapping, Sequence
from typing import BinaryIO

from savedmodel_explorer.base import jobs
from savedmodel_explorer.formats import sniff
from savedmodel_explorer.formats.checkpoint import slices, table
from savedmodel_explorer.formats.checkpoint.bundle import Bundle, raw_key_of
from savedmodel_explorer.formats.members import Member
from savedmodel_explorer.schema import messages

_BLOCK_BYTES = 2**16
_RESTART_EVERY = 16
_FOOTER_HANDLES_BYTES = 40
"""The footer's two handles are padded to this size, before the magic number."""
_UNCOMPRESSED = b"\0"


def varint(number: int) -> bytes:
    """Encode a number that is not negative in protobuf's base-128 form."""
    groups = bytearray()
    # Each byte holds seven bits, and its top bit says that another byte follows.
    while number > 0x7F:
        groups.append((number & 0x7F) | 0x80)
        number >>= 7
    return bytes([*groups, number])


def _encode_block(records: Sequence[tuple[bytes, bytes]]) -> bytes:
    data = bytearray()
    restarts = []
    for number, (key, value) in enumerate(records):
        if number % _RESTART_EVERY == 0:
            restarts.append(len(data))
        # The zero says that the key shares no prefix with the one before.
        data += b"\0" + varint(len(key)) + varint(len(value)) + key + value
    # In LevelDB's format even an empty block has one restart point.
    restarts = restarts or [0]
    return bytes(data) + struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))


def table_bytes(records: Mapping[bytes, bytes]) -> bytes:
    """Encode records as a whole, uncompressed table file, sorted by key."""
    data = bytearray()

    def append_block(entries: Sequence[tuple[bytes, bytes]]) -> bytes:
        """Add a block of entries to the file, and return its handle."""
        block = _encode_block(entries)
        handle = varint(len(data)) + varint(len(block))
        data.extend(block + _UNCOMPRESSED + table.stored_checksum(block + _UNCOMPRESSED))
        return handle

    handles = []
    run = []
    size = 0
    ordered = sorted(records.items())
    for number, (key, value) in enumerate(ordered, 1):
        run.append((key, value))
        size += len(key) + len(value)
        if size >= _BLOCK_BYTES or number == len(ordered):
            handles.append((key, append_block(run)))
            run = []
            size = 0
    metaindex_handle = append_block([])
    index_handle = append_block(handles)
    footer = (metaindex_handle + index_handle).ljust(_FOOTER_HANDLES_BYTES, b"\0")
    return bytes(data) + footer + sniff.TABLE_MAGIC


def _write_text(text: bytes, entry: "messages.BundleEntryProto", data: BinaryIO) -> None:
    """Write a scalar string, and note its size and checksum in its entry."""
    # The checksums cover the length as four bytes, though it is stored as a varint.
    length = len(text).to_bytes(4, "little")
    length_checksum = table.stored_checksum(length)
    entry.size = data.write(varint(len(text)) + length_checksum + text)
    entry.crc32c = int.from_bytes(table.stored_checksum(length + length_checksum + text), "little")


def copy_bundle(
    source: Bundle,
    new_keys: Mapping[str, str | None],
    texts: Mapping[str, bytes],
    data: BinaryIO,
) -> bytes:
    """Stream the values into one shard, and return its index.

    A key that maps to None is left out, and `texts` replaces the values of scalar strings.
    """
    header = messages.BundleHeaderProto()
    header.CopyFrom(source.header)
    header.num_shards = 1
    records = {b"": header.SerializeToString()}

    def copy(raw_key: bytes, text: bytes | None = None) -> bytes:
        """Write one stored value, or `text` in its place, and return its new index record."""
        entry = source.entry(raw_key)
        start = data.tell()
        if text is not None:
            _write_text(text, entry, data)
        elif entry.size:  # An empty tensor has nothing to fetch from its shard.
            shard = source.shards[entry.shard_id]
            value = Member(
                shard.path, entry.size, shown=shard.path, stamp=shard.stamp, offset=entry.offset
            )
            data.writelines(value.blocks())
        entry.shard_id = 0
        entry.offset = start
        return entry.SerializeToString()

    for key in jobs.each(source):
        if (new_key := new_keys.get(key, key)) is None:
            continue
        old, new = raw_key_of(key), raw_key_of(new_key)
        entry = source.entry(old)
        for part in entry.slices:
            records[slices.slice_key(new, part)] = copy(slices.slice_key(old, part))
        # A sliced tensor's own record only lists its slices, and has no bytes to copy.
        records[new] = entry.SerializeToString() if entry.slices else copy(old, texts.get(key))
    return table_bytes(records)
