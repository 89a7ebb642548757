"""Recompute the hashes of fingerprint.pb.

TensorFlow hashes C++'s deterministic encoding, whose maps ascend by key. Python's encoder orders
them otherwise. Reordering changes no length, so the maps are sorted in place.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError, Message

from savedmodel_explorer.base import jobs
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.proto.farmhash import fingerprint64
from savedmodel_explorer.schema import messages, reflection, wire

NEWEST_KNOWN_PRODUCER = 4
"""The version of fingerprint.pb that TensorFlow 2.22 writes. A later one may hash otherwise."""
_SMALL_BYTES = 512
"""Only runs of bytes below this size are cached."""
_MOST_REMEMBERED = 20_000
"""The most items in each cache, which bounds its memory in a graph with few repeats."""
_BYTES_PER_STEP = 4096
_TEXT_KEY_TAG = bytes([(1 << 3) | wire.DELIMITED])
"""The tag of field 1 as a string, with which a map's entry opens if its key is text."""

_MapEntry = tuple[tuple[int, bytes], bytes]
"""The sort key of a map's entry, and the entry's bytes."""


class UnknownFields(Exception):
    """The file has fields that we do not know, so its canonical form cannot be rebuilt."""


def _message_type_of(field: Any) -> Any:
    """Return a field's message type, or None. Our schema declares library functions as bytes."""
    is_function = field.full_name.endswith("FunctionDefLibrary.function")
    return messages.FunctionDef.DESCRIPTOR if is_function else field.message_type


def _may_hold_maps(descriptor: Any) -> bool:
    """Say whether a message type has a map at any depth."""
    reached = {descriptor}
    pending = [descriptor]
    while pending:
        for field in pending.pop().fields:
            inner = _message_type_of(field)
            if inner is not None and inner not in reached:
                reached.add(inner)
                pending.append(inner)
    return any(kind.GetOptions().map_entry for kind in reached)


@cache
def _fields_to_enter(descriptor: Any) -> dict[int, tuple[Any, bool]]:
    """Find the fields that may hold maps. Give each one's type, and whether it is a map, by tag."""
    by_tag = {}
    for field in descriptor.fields:
        inner = _message_type_of(field)
        if inner and _may_hold_maps(inner):
            tag = (field.number << 3) | wire.DELIMITED
            by_tag[tag] = (inner, reflection.is_map(field))
    return by_tag


def _map_key(entry: bytes) -> tuple[int, bytes]:
    """Return the sort key of a map's entry: (number, b"") or (0, text), by the type of its key."""
    # Nearly every key is a short name, whose length is the one byte after the tag.
    if entry.startswith(_TEXT_KEY_TAG) and (length := entry[1]) < 0x80:
        return 0, entry[2 : 2 + length]
    key = next(wire.fields(entry), None)
    if key is None or key.number != 1:  # A writer may leave out a key that is 0 or empty.
        return 0, b""
    raw = entry[key.payload : key.end]
    if key.wire_type == wire.DELIMITED:
        return 0, raw
    if key.wire_type == wire.VARINT:
        number, _ = wire.read_varint(raw, 0)
        return number, b""
    return int.from_bytes(raw, "little"), b""


class _MapSorter:
    """Copy a serialized message to `out`, with the entries of each map in key order."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.out = bytearray(data)
        # Most of a graph is the same few attributes over and over, alone and in the same sets.
        self._entries: dict[tuple[Any, bytes], _MapEntry] = {}
        """The sorted form of each small map entry, by its type and its stored bytes."""
        self._endings: dict[tuple[Any, bytes], bytearray] = {}
        """Likewise for each small ending: the bytes of a message from its first map on."""
        self._next_step = 0

    def _sorted_entry(self, kind: Any, start: int, payload: int, end: int) -> _MapEntry:
        """Sort any maps inside one entry of a map, and return the entry with its sort key."""
        # A large entry gets the empty key, under which nothing is ever cached.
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
        fields_to_enter = _fields_to_enter(descriptor)
        # Each map is kept by its tag, with the position of its first entry.
        maps: dict[int, tuple[int, list[_MapEntry]]] = {}
        ending = b""
        if position > self._next_step:
            self._next_step = position + _BYTES_PER_STEP
            jobs.step()
        while position < limit:
            start = position
            # This hot loop first assumes that the tag and the varint after it take a byte each.
            tag, size = data[position], data[position + 1]
            position += 2
            wire_type = tag & 0b111
            has_varint = wire_type in (wire.VARINT, wire.DELIMITED)
            if tag > 0x7F or size > 0x7F or not has_varint:
                tag, position = wire.read_varint(data, start)
                if has_varint:
                    size, position = wire.read_varint(data, position)
                else:
                    position += 8 if wire_type == wire.FIXED64 else 4
            if wire_type != wire.DELIMITED:
                continue
            payload = position
            position += size
            if tag not in fields_to_enter:
                continue
            kind, is_map = fields_to_enter[tag]
            if not is_map:
                self.sort(kind, payload, position)
                continue
            if not maps and limit - start < _SMALL_BYTES:
                ending = data[start:limit]
                if known := self._endings.get((descriptor, ending)):
                    self.out[start:limit] = known
                    return
            _, entries = maps.setdefault(tag, (start, []))
            entries.append(self._sorted_entry(kind, start, payload, position))
        # This takes each map's entries to be adjacent, which is how protobuf writes them.
        for start, entries in maps.values():
            run = b"".join([encoded for _, encoded in sorted(entries)])
            self.out[start : start + len(run)] = run
        if ending and len(self._endings) < _MOST_REMEMBERED:
            self._endings[descriptor, ending] = self.out[limit - len(ending) : limit]


def _canonical_hash(descriptor: Any, data: bytes) -> int | None:
    """Hash a serialized message with its maps sorted, or give None if it is malformed."""
    sorter = _MapSorter(data)
    try:
        sorter.sort(descriptor, 0, len(data))
    except (ValueError, IndexError, RecursionError):
        return None
    return fingerprint64(sorter.out)


def _normalize_model(raw: bytes) -> "tuple[messages.SavedModel, bool]":
    """Parse a model and its functions without their unknown fields, and say if there were any."""

    def discard_unknown(message: Any) -> bool:
        """Drop a message's unknown fields, and say whether it had any."""
        size = message.ByteSize()
        message.DiscardUnknownFields()
        return bool(message.ByteSize() != size)

    model = messages.SavedModel.FromString(raw)
    unknown = discard_unknown(model)
    for meta in model.meta_graphs:
        library = meta.graph_def.library.function
        for position in jobs.each(range(len(library))):
            function = messages.FunctionDef.FromString(library[position])
            unknown |= discard_unknown(function)
            library[position] = function.SerializeToString()
    return model, unknown


def model_checksum_matches(stored: int, raw: bytes) -> bool:
    """Say whether the recipe of any release gives `stored`. It may raise UnknownFields."""
    whole = messages.SavedModel.DESCRIPTOR
    # Some builds of TensorFlow 2.14 hashed the file's bytes as they are.
    if stored == _canonical_hash(whole, raw) or stored == fingerprint64(raw):
        return True
    # The file may encode the same message otherwise, as with its fields in another order.
    try:
        model, unknown = _normalize_model(raw)
    except DecodeError:
        return False
    candidates: list[Message] = [model]
    if model.meta_graphs:
        # TensorFlow 2.11 hashed the first graph alone.
        candidates.append(model.meta_graphs[0].graph_def)
    for message in candidates:
        if stored == _canonical_hash(message.DESCRIPTOR, message.SerializeToString()):
            return True
    if unknown:
        raise UnknownFields
    return False


# This yields its one answer because `child_calls.Stream` runs it, while other checks go on.
def compare_checksum(question: tuple[int, Path]) -> Iterator[bool | None]:
    """Yield whether a file has the stored checksum, or None if its unknown fields hide that."""
    stored, path = question
    try:
        yield model_checksum_matches(stored, files.read_whole(path))
    except UnknownFields:
        yield None
