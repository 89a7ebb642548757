"""Read a saved_model.cpb, which is one message split over the records of a Riegeli file."""

from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError, Message

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import compression, damage, limits
from savedmodel_explorer.schema import messages, wire

# A Riegeli file is a series of chunks, and a block header interrupts it after each block's size.
_BLOCK = 65_536
_BLOCK_HEADER = 24
_CHUNK_HEADER = 40
# These are the fields of a chunk's header.
_BODY_SIZE = slice(8, 16)
_CHUNK_TYPE = slice(24, 25)
_RECORD_COUNT = slice(25, 32)
_DECODED_SIZE = slice(32, 40)

_SIMPLE_CHUNK, _TRANSPOSED_CHUNK = b"r", b"t"
_UNCOMPRESSED = 0
_COMPRESSIONS = {ord("b"): "brotli", ord("z"): "zstd", ord("s"): "snappy"}
_MOST_DECODED_BYTES = 8 * limits.PROTOBUF_BYTES
"""Chunking lets a model outgrow one message, so this allows several, yet still bounds memory."""

_FieldPath = list[tuple[str, Any]]
"""The steps from a message to a value in it: each a field's number, an index or a map's key."""


def merge_into(message: Message, data: bytes, path: Path) -> None:
    """Put the chunks of a saved_model.cpb together in `message`. `path` is for errors."""
    try:
        records = _read_records(data, path)
        # The last record is the metadata, which says where each of the others belongs.
        last_record = records[max(records)]
        metadata = messages.SplitterChunkMetadata.FromString(last_record)
        chunks = [records[chunk.offset] for chunk in metadata.chunks]
        _Merger(chunks, path).merge(message, metadata.message)
    except (ValueError, LookupError, TypeError, AttributeError, DecodeError) as error:
        cause = f"is a damaged chunked model ({error})"
        raise ExplorerError("model-file-corrupt", path, cause, damage.COPY_AGAIN) from None


def _take(data: bytes, position: int, size: int) -> tuple[bytes, int]:
    """Read `size` bytes, skipping any block headers, and return them with the position after."""
    # This spares the loop a vast false size. The check after it counts the block headers too.
    if position + size > len(data):
        raise ValueError("it is cut short")
    parts = []
    while size:
        if position % _BLOCK == 0:
            position += _BLOCK_HEADER
        count = min(size, _BLOCK - position % _BLOCK)
        parts.append(data[position : position + count])
        position += count
        size -= count
    if position > len(data):
        raise ValueError("it is cut short")
    return b"".join(parts), position


def _read_records(data: bytes, path: Path) -> dict[int, bytes]:
    """Read the records by address: where a chunk starts, plus the record's number in it."""
    records: dict[int, bytes] = {}
    start = decoded = 0
    while start < len(data):
        header, position = _take(data, start, _CHUNK_HEADER)
        body, position = _take(data, position, int.from_bytes(header[_BODY_SIZE], "little"))
        count = int.from_bytes(header[_RECORD_COUNT], "little")
        if header[_CHUNK_TYPE] == _TRANSPOSED_CHUNK:
            cause = "uses transposed Riegeli records, which are not supported"
            raise ExplorerError("model-file-corrupt", path, cause, "Export it as saved_model.pb.")
        if header[_CHUNK_TYPE] == _SIMPLE_CHUNK:
            decoded += int.from_bytes(header[_DECODED_SIZE], "little")
            limits.require_within(path, "decompressed bytes", decoded, _MOST_DECODED_BYTES)
            if start + count > len(data):
                raise ValueError("a chunk declares too many records")
            records.update(enumerate(_split_records(body, count, path), start))
        # A chunk is padded to at least a byte for each record, so that addresses are unique.
        start = max(position, _next_possible_chunk_start(start + count))
    if not records:
        raise ValueError("it has no records")
    return records


def _next_possible_chunk_start(position: int) -> int:
    """Round a position up, since no chunk starts inside a block header or right after one."""
    in_block = position % _BLOCK
    if 0 < in_block <= _BLOCK_HEADER:
        return position - in_block + _BLOCK_HEADER + 1
    return position


def _split_records(body: bytes, count: int, path: Path) -> list[bytes]:
    """Split a chunk's body into its records.

    The body has a byte for its compression, the length of the sizes, the sizes, and the values.
    """
    length, position = wire.read_varint(body, 1)
    method = body[0]

    def decompress(buffer: bytes) -> bytes:
        if method == _UNCOMPRESSED:
            return buffer
        decoded_size, start = wire.read_varint(buffer, 0)
        return compression.decompress(_COMPRESSIONS[method], buffer[start:], decoded_size, path)

    sizes = decompress(body[position : position + length])
    values = decompress(body[position + length :])
    records = []
    position = 0
    start = 0
    for _ in range(count):
        size, position = wire.read_varint(sizes, position)
        records.append(values[start : start + size])
        start += size
    if start != len(values):
        raise ValueError("record sizes do not add up")
    return records


def _field_path(field: "messages.SplitterChunkedField") -> _FieldPath:
    """List the steps to a field. A oneof that is not set reads as its first member's default."""
    steps: _FieldPath = []
    for tag in field.field_tag:
        kind = tag.WhichOneof("kind") or "field"
        value = getattr(tag, kind)
        if kind == "map_key":
            value = getattr(value, value.WhichOneof("type") or "s")
        steps.append((kind, value))
    return steps


def _merge_order(field: "messages.SplitterChunkedField") -> tuple[_FieldPath, int]:
    """Put a parent before its children, and the chunks of one place in their stored order."""
    return _field_path(field), field.message.chunk_index


class _Merger:
    """Put the splitter's chunks back into a message, as the file's metadata directs."""

    def __init__(self, chunks: list[bytes], path: Path) -> None:
        self._chunks = chunks
        self._path = path
        self._unused = set(range(len(chunks)))

    def _take_chunk(self, index: int) -> bytes:
        # A chunk used over and over would multiply the size without limit.
        self._unused.remove(index)
        return self._chunks[index]

    def merge(self, target: Any, plan: "messages.SplitterChunkedMessage") -> None:
        if plan.HasField("chunk_index"):
            target.MergeFromString(self._take_chunk(plan.chunk_index))
        for field in sorted(plan.chunked_fields, key=_merge_order):
            self._merge_at(target, _field_path(field), field.message)

    def _merge_at(
        self, target: Any, steps: _FieldPath, plan: "messages.SplitterChunkedMessage"
    ) -> None:
        """Follow the steps down from `target`, and merge the plan's chunks in where they end."""
        if not steps:
            self.merge(target, plan)
            return
        # Each level of nesting takes up to two steps: a field, and an index or key in it.
        limits.require_within(self._path, "levels of nesting", len(steps), 2 * limits.NESTING)
        _, field_number = steps[0]
        field = target.DESCRIPTOR.fields_by_number[field_number]
        holder = getattr(target, field.name)
        if not field.is_repeated:
            if field.message_type:
                self._merge_at(holder, steps[1:], plan)
            else:
                setattr(target, field.name, self._take_scalar(holder, plan))
            return
        kind, key = steps[1]
        rest = steps[2:]
        if kind == "index" and key >= len(holder):
            # A false index could otherwise make the list grow without limit.
            limits.require_within(self._path, "list items", key - len(holder), len(self._chunks))
            for _ in range(key + 1 - len(holder)):
                if field.message_type:
                    holder.add()
                else:
                    # This placeholder suits a list of text, of bytes or of library functions.
                    holder.append(b"")
        if isinstance(holder[key], Message):
            self._merge_at(holder[key], rest, plan)
        elif field.name == "function":
            # Our schema keeps library functions as bytes.
            function = messages.FunctionDef.FromString(holder[key])
            self._merge_at(function, rest, plan)
            holder[key] = function.SerializeToString()
        else:
            holder[key] = self._take_scalar(holder[key], plan)

    def _take_scalar(self, current: object, plan: "messages.SplitterChunkedMessage") -> object:
        """Return the plan's chunk as text or as bytes, whichever the field's current value is."""
        chunk = self._take_chunk(plan.chunk_index)
        return chunk.decode() if isinstance(current, str) else chunk
