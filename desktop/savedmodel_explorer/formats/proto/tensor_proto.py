"""Graph constants, argument defaults and V1 checkpoint slices are tensors inside messages."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from pathlib import Path

from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.tensor import (
    Array,
    Region,
    Tensor,
    as_slices,
    flat_positions,
    object_array,
)
from savedmodel_explorer.schema import dtypes, messages, wire

_LISTS = {
    "float32": ("float_val", "float32"),
    "float64": ("double_val", "float64"),
    "complex64": ("scomplex_val", "float32"),
    "complex128": ("dcomplex_val", "float64"),
    "int64": ("int64_val", "int64"),
    "uint32": ("uint32_val", "uint32"),
    "uint64": ("uint64_val", "uint64"),
    "bool": ("bool_val", "bool"),
}


def listed_values(proto: "messages.TensorProto", dtype: str, count: int) -> Array:
    """Return the elements as stored, flat.

    Raises ValueError if they are no whole number of elements.
    """
    import numpy as np

    if dtype == "string":
        return object_array(_strings(proto, count))
    if dtype == "variant":
        return object_array([item.type_name for item in proto.variant_val])
    if dtype == "resource":
        return object_array([item.name for item in proto.resource_handle_val])
    target = dtypes.numpy_dtype(dtype)
    if raw := proto.tensor_content or proto.float8_val:
        return np.frombuffer(raw, target)
    if dtype in ("float16", "bfloat16"):
        return np.array(proto.half_val, np.int32).astype(np.uint16).view(target)
    if dtype in _LISTS:
        name, stored = _LISTS[dtype]
        return np.array(getattr(proto, name), stored).view(target)
    return np.array(proto.int_val, np.int32).astype(target)


def _strings(proto: "messages.TensorProto", count: int) -> Sequence[bytes]:
    if not (packed := proto.tensor_content):
        return proto.string_val
    lengths = []
    position = 0
    for _ in range(count):
        length, position = wire.read_varint(packed, position)
        lengths.append(length)
    items = []
    for length in lengths:
        items.append(packed[position : position + length])
        position += length
    return items


class ProtoTensor(Tensor):
    """A tensor whose values lie in a TensorProto message."""

    def __init__(self, key: str, proto: "messages.TensorProto", file: Path | None = None) -> None:
        self.key = key
        self.file = file
        self._proto = proto
        self.dtype = dtypes.base_dtype(dtypes.dtype_name(proto.dtype))
        self.shape = dtypes.stored_sizes(proto.tensor_shape)
        self.nbytes = proto.ByteSize()

    @once
    def _values(self) -> Array:
        import numpy as np

        try:
            values = listed_values(self._proto, self.dtype, self.size)[: self.size]
        except ValueError:
            raise self.malformed("values that do not fit its type") from None
        if values.size:
            return values
        return object_array([b""]) if values.dtype == object else np.zeros(1, values.dtype)

    @property
    def stored_values(self) -> Array:
        """The values that the message spells out, flat.

        The last of them fills the rest of the tensor, which may be vast.
        """
        return self._values

    def _canonical_bytes(self) -> bytes:
        """Repeats at the end are cut, since a file may or may not spell them out."""
        content, width = self._proto.tensor_content, dtypes.item_size(self.dtype)
        is_whole = width and len(content) == self.size * width
        if is_whole and content[-width:] != content[-2 * width : -width]:
            return content
        import numpy as np

        values = self._values
        end = self._values.size
        if values.dtype == object:
            while end > 1 and values[end - 1] == values[end - 2]:
                end -= 1
            return repr(values[:end].tolist()).encode()
        rows = np.ascontiguousarray(values).view(np.uint8).reshape(end, -1)
        if end > 1 and bytes(rows[-1]) == bytes(rows[-2]):
            unlike = (rows != rows[-1]).any(axis=1)
            end = end - int(unlike[::-1].argmax()) + 1 if unlike.any() else 1
        return rows[:end].tobytes()

    @once
    def identity(self) -> Hashable:
        import hashlib

        data = None
        with suppress(ExplorerError):
            self.require_readable()
            data = None if self.dtype in ("variant", "resource") else self._canonical_bytes()
        data = self._proto.SerializeToString() if data is None else data
        return self.dtype, self.shape, hashlib.sha256(data).digest()

    def _read(self, region: Region) -> Array:
        if self._values.size == self.size:
            whole = self._values.reshape(self.shape)
            return whole[as_slices(region)] if region else whole
        # A list shorter than the shape repeats its last value.
        values: Array = self._values.take(flat_positions(region, self.shape), mode="clip")
        return values
