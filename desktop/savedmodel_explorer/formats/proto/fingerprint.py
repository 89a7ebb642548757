"""Recompute the hashes of fingerprint.pb.

TensorFlow hashes C++'s deterministic encoding, whose maps ascend by key. Python's encoder orders
them otherwise. Reordering changes no length, so the maps are sorted in place.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from savedmodel_explorer.base import jobs
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.proto.farmhash import fingerprint64
from savedmodel_explorer.schema import messages, reflection, wire

NEWEST_KNOWN_PRODUCER = 4
_SMALL_BYTES = 512
_TEXT_KEY_TAG = bytes([1 << 3 | wire.DELIMITED])
_MOST_REMEMBERED = 20_000


class UnknownFields(Exception):
    """The file has fields that we do not know, so its canonical form cannot be rebuilt."""


def _type_of(field: Any) -> Any:
    is_function = field.full_name.endswith("FunctionDefLibrary.function")
    return messages.FunctionDef.DESCRIPTOR if is_function else field.message_type


def _may_hold_maps(descriptor: Any) -> bool:
    reached = [descriptor]
    for kind in reached:
        reached += {_type_of(field) for field in kind.fields} - {None, *reached}
    return any(kind.GetOptions().map_entry for kind in reached)


@cache
def _fields_to_enter(descriptor: Any) -> dict[int, tuple[Any, bool]]:
    """Map each tag to its message type, and to whether the field is itself a map."""
    return {
        field.number << 3 | wire.DELIMITED: (_type_of(field), reflection.is_map(field))
        for field in descriptor.fields
        if _type_of(field) and _may_hold_maps(_type_of(field))
    }


def _map_key(entry: bytes) -> tuple[int, bytes]:
    # Nearly every key is a short name.
    if entry[:1] == _TEXT_KEY_TAG and entry[1] < 0x80:
        return 0, entry[2 : 2 + entry[1]]
    key = next(wire.fields(entry), None)
    if key is None or key.number != 1:
        return 0, b""
    raw = entry[key.payload : key.end]
    if key.wire_type == wire.DELIMITED:
        return 0, raw
    if key.wire_type == wire.VARINT:
        return wire.read_varint(raw, 0)[0], b""
    return int.from_bytes(raw, "little"), b""


class _MapSorter:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.out = bytearray(data)
        # Most of a graph is the same few attributes over and over, alone and in the same sets.
        self._entries: dict[tuple[Any, bytes], tuple[Any, bytes]] = {}
        self._endings: dict[tuple[Any, bytes], bytearray] = {}
        self._next_step = 0

    def _entry(self, kind: Any, start: int, payload: int, end: int) -> tuple[Any, bytes]:
        raw = self.data[start:end] if end - start < _SMALL_BYTES else b""
        if not (entry := self._entries.get((kind, raw))):
            self.sort(kind, payload, end)
            entry = _map_key(self.data[payload:end]), bytes(self.out[start:end])
            if raw and len(self._entries) < _MOST_REMEMBERED:
                self._entries[kind, raw] = entry
        return entry

    def sort(self, descriptor: Any, position: int, limit: int) -> None:
        """Sort the maps of the message that lies between two positions, at any depth."""
        data = self.data
        entered = _fields_to_enter(descriptor)
        maps: dict[int, tuple[int, list[tuple[Any, bytes]]]] = {}
        ending = b""
        if position > self._next_step:
            self._next_step = position + 4096
            jobs.step()
        while position < limit:
            start = position
            tag, size = data[position], data[position + 1]
            position += 2
            if (tag | size) > 0x7F or tag & 7 not in (wire.VARINT, wire.DELIMITED):
                tag, position = wire.read_varint(data, start)
                if tag & 7 in (wire.VARINT, wire.DELIMITED):
                    size, position = wire.read_varint(data, position)
                else:
                    position += 8 if tag & 7 == 1 else 4
            if tag & 7 != wire.DELIMITED:
                continue
            payload, position = position, position + size
            if not (inner := entered.get(tag)):
                continue
            kind, is_map = inner
            if not is_map:
                self.sort(kind, payload, position)
                continue
            if not maps and limit - start < _SMALL_BYTES:
                ending = data[start:limit]
                if known := self._endings.get((descriptor, ending)):
                    self.out[start:limit] = known
                    return
            maps.setdefault(tag, (start, []))[1].append(self._entry(kind, start, payload, position))
        for start, entries in maps.values():
            run = b"".join([encoded for _, encoded in sorted(entries)])
            self.out[start : start + len(run)] = run
        if ending and len(self._endings) < _MOST_REMEMBERED:
            self._endings[descriptor, ending] = self.out[limit - len(ending) : limit]


def _canonical_hash(descriptor: Any, data: bytes) -> int | None:
    sorter = _MapSorter(data)
    try:
        sorter.sort(descriptor, 0, len(data))
    except (ValueError, IndexError, RecursionError):
        return None
    return fingerprint64(sorter.out)


def _normalize_model(raw: bytes) -> "tuple[messages.SavedModel, bool]":
    """Give it as a parser would write it again, and say whether it has unknown fields."""

    def has_unknown(message: Any) -> bool:
        size = message.ByteSize()
        message.DiscardUnknownFields()
        return bool(message.ByteSize() != size)

    model = messages.SavedModel.FromString(raw)
    unknown = has_unknown(model)
    for library in (meta.graph_def.library.function for meta in model.meta_graphs):
        for position in jobs.each(range(len(library))):
            function = messages.FunctionDef.FromString(library[position])
            unknown |= has_unknown(function)
            library[position] = function.SerializeToString()
    return model, unknown


def model_checksum_matches(stored: int, raw: bytes) -> bool:
    """Say whether the recipe of any release gives `stored`. It may raise UnknownFields."""
    whole = messages.SavedModel.DESCRIPTOR
    if stored == _canonical_hash(whole, raw) or stored == fingerprint64(raw):
        return True
    try:
        model, unknown = _normalize_model(raw)
    except DecodeError:
        return False
    # TensorFlow 2.11 hashed the first graph alone.
    for message in (model, *(meta.graph_def for meta in model.meta_graphs[:1])):
        if stored == _canonical_hash(message.DESCRIPTOR, message.SerializeToString()):
            return True
    if unknown:
        raise UnknownFields
    return False


def compare_checksum(question: tuple[int, Path]) -> Iterator[bool | None]:
    """Yield whether a file has the stored checksum, or None if its unknown fields hide that."""
    stored, path = question
    try:
        yield model_checksum_matches(stored, files.read_whole(path))
    except UnknownFields:
        yield None
