"""The hashes of fingerprint.pb, recomputed."""

from functools import cache, lru_cache
from typing import Any

import farmhash

from savedmodel_explorer.jobs import Job
from savedmodel_explorer.schema import messages, reflection, wire

NEWEST_KNOWN_PRODUCER = 4
_SMALL_BYTES = 512


class UnknownFields(Exception):
    """The file has fields that we do not know, so its canonical form cannot be rebuilt."""


def fingerprint64(data: bytes) -> int:
    return int(farmhash.fingerprint64(data))


@cache
def _field_types(descriptor: Any) -> dict[int, tuple[Any, bool]]:
    """By number: the message type of each field, if any, and whether it is a map."""
    known = {f.number: (f.message_type, reflection.is_map(f)) for f in descriptor.fields}
    if descriptor.name == "FunctionDefLibrary":
        known[1] = (messages.FunctionDef.DESCRIPTOR, False)
    return known


def _map_key(entry: bytes) -> tuple[int, bytes]:
    key = next(wire.fields(entry), None)
    if key is None or key.number != 1:
        return 0, b""
    raw = entry[key.payload : key.end]
    if key.wire_type == wire.DELIMITED:
        return 0, raw
    if key.wire_type == wire.VARINT:
        return wire.read_varint(raw, 0)[0], b""
    return int.from_bytes(raw, "little"), b""


class _Canonical:
    """The deterministic encoding of C++: fields by number, and map entries by ascending key.

    Python's deterministic encoding orders maps differently, so the bytes are rewritten here.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        # Most of a graph is the same few attributes over and over.
        self._small = lru_cache(maxsize=2**16)(self._field)

    def _field(self, number: int, kind: Any, is_map: bool, data: bytes) -> tuple[Any, bytes]:
        order = (number, *_map_key(data)) if is_map else (number, 0, b"")
        return order, wire.delimited(number, self.encode(kind, data))

    def encode(self, descriptor: Any, data: bytes) -> bytes:
        if descriptor.name == "FunctionDef":
            data = messages.FunctionDef.FromString(data).SerializeToString()
        if len(data) > _SMALL_BYTES // 4:
            self._job.step()
        known = _field_types(descriptor)
        parts = []
        for number, wire_type, start, payload, end in wire.fields(data):
            if number not in known:
                raise UnknownFields
            kind, is_map = known[number]
            if kind is None or wire_type != wire.DELIMITED:
                parts.append(((number, 0, b""), data[start:end]))
            else:
                rewrite = self._small if end - payload < _SMALL_BYTES else self._field
                parts.append(rewrite(number, kind, is_map, data[payload:end]))
        parts.sort(key=lambda part: part[0])
        return b"".join([encoded for _, encoded in parts])


def model_checksum_matches(stored: int, model: "messages.SavedModel", raw: bytes, job: Job) -> bool:
    """Whether any recipe that a release has used gives `stored`. May raise UnknownFields."""
    if stored == fingerprint64(raw):
        return True
    canonical = _Canonical(job)
    # TensorFlow 2.11 hashed the first graph alone.
    for message in (model, *(meta.graph_def for meta in model.meta_graphs[:1])):
        encoded = canonical.encode(message.DESCRIPTOR, message.SerializeToString())
        if stored == fingerprint64(encoded):
            return True
    return False
