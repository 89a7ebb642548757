"""A saved_model.cpb is one message, split over the records of a Riegeli file."""

from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError, Message

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import compression, damage, limits
from savedmodel_explorer.schema import messages, wire

_BLOCK = 65_536
_BLOCK_HEADER = 24
_CHUNK_HEADER = 40
_COMPRESSIONS = {ord("b"): "brotli", ord("z"): "zstd", ord("s"): "snappy"}


def merge_into(message: Message, data: bytes, path: Path) -> None:
    """Put the chunks of a saved_model.cpb together in `message`. `path` is for errors."""
    try:
        records = _read_records(data, path)
        metadata = messages.SplitterChunkMetadata.FromString(records[max(records)])
        chunks = [records[chunk.offset] for chunk in metadata.chunks]
        _Merger(chunks, path).merge(message, metadata.message)
    except (ValueError, LookupError, TypeError, AttributeError, DecodeError) as error:
        cause = f"is a damaged chunked model ({error})"
        raise ExplorerError("model-file-corrupt", path, cause, damage.COPY_AGAIN) from None


def _take(data: bytes, position: int, size: int) -> tuple[bytes, int]:
    """Read across the block headers that interrupt the file at fixed places."""
    if position + size > len(data):
        raise ValueError("it is cut short")
    parts = []
    while size:
        if position % _BLOCK == 0:
            position += _BLOCK_HEADER
        count = min(size, _BLOCK - position % _BLOCK)
        parts.append(data[position : position + count])
        position, size = position + count, size - count
    if position > len(data):
        raise ValueError("it is cut short")
    return b"".join(parts), position


def _read_records(data: bytes, path: Path) -> dict[int, bytes]:
    """Read the records by address: where a chunk starts, plus the record's number in it."""
    records: dict[int, bytes] = {}
    start = decoded = 0
    while start < len(data):
        header, position = _take(data, start, _CHUNK_HEADER)
        body, position = _take(data, position, int.from_bytes(header[8:16], "little"))
        count = int.from_bytes(header[25:32], "little")
        if header[24:25] == b"t":
            cause = "uses transposed Riegeli records, which are not supported"
            raise ExplorerError("model-file-corrupt", path, cause, "Export it as saved_model.pb.")
        if header[24:25] == b"r":
            decoded += int.from_bytes(header[32:40], "little")
            limits.require_within(path, "decompressed bytes", decoded, 8 * limits.PROTOBUF_BYTES)
            if start + count > len(data):
                raise ValueError("a chunk declares too many records")
            records.update(enumerate(_split_records(body, count, path), start))
        padded = start + count
        if 0 < padded % _BLOCK <= _BLOCK_HEADER:
            padded += _BLOCK_HEADER + 1 - padded % _BLOCK
        start = max(position, padded)
    if not records:
        raise ValueError("it has no records")
    return records


def _split_records(body: bytes, count: int, path: Path) -> list[bytes]:
    def unpack(buffer: bytes) -> bytes:
        if not body[0]:
            return buffer
        size, start = wire.read_varint(buffer, 0)
        return compression.decompress(_COMPRESSIONS[body[0]], buffer[start:], size, path)

    length, position = wire.read_varint(body, 1)
    sizes, values = unpack(body[position : position + length]), unpack(body[position + length :])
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


def _steps(field: "messages.SplitterChunkedField") -> list[tuple[str, Any]]:
    steps: list[tuple[str, Any]] = []
    for tag in field.field_tag:
        kind = tag.WhichOneof("kind") or "field"
        value = getattr(tag, kind)
        if kind == "map_key":
            value = getattr(value, value.WhichOneof("type") or "s")
        steps.append((kind, value))
    return steps


class _Merger:
    def __init__(self, chunks: list[bytes], path: Path) -> None:
        self._chunks = chunks
        self._path = path
        self._unused = set(range(len(chunks)))

    def _chunk(self, index: int) -> bytes:
        # A chunk used over and over would multiply the size without limit.
        self._unused.remove(index)
        return self._chunks[index]

    def merge(self, target: Any, plan: "messages.SplitterChunkedMessage") -> None:
        if plan.HasField("chunk_index"):
            target.MergeFromString(self._chunk(plan.chunk_index))
        for field in sorted(plan.chunked_fields, key=lambda f: (_steps(f), f.message.chunk_index)):
            self._apply(target, _steps(field), field.message)

    def _apply(
        self, target: Any, steps: list[tuple[str, Any]], plan: "messages.SplitterChunkedMessage"
    ) -> None:
        if not steps:
            self.merge(target, plan)
            return
        limits.require_within(self._path, "levels of nesting", len(steps), 2 * limits.NESTING)
        field = target.DESCRIPTOR.fields_by_number[steps[0][1]]
        holder = getattr(target, field.name)
        rest = steps[1:]
        if not field.is_repeated:
            if field.message_type:
                self._apply(holder, rest, plan)
            else:
                setattr(target, field.name, self._scalar(holder, plan))
            return
        (kind, key), rest = rest[0], rest[1:]
        if kind == "index" and key >= len(holder):
            limits.require_within(self._path, "list items", key - len(holder), len(self._chunks))
            for _ in range(key + 1 - len(holder)):
                if field.message_type:
                    holder.add()
                else:
                    holder.append(b"")
        if isinstance(holder[key], Message):
            self._apply(holder[key], rest, plan)
        elif field.name == "function":
            # Our schema keeps library functions as bytes.
            function = messages.FunctionDef.FromString(holder[key])
            self._apply(function, rest, plan)
            holder[key] = function.SerializeToString()
        else:
            holder[key] = self._scalar(holder[key], plan)

    def _scalar(self, current: object, plan: "messages.SplitterChunkedMessage") -> object:
        chunk = self._chunk(plan.chunk_index)
        return chunk.decode() if isinstance(current, str) else chunk
