"""Read tensors inside messages: graph constants, argument defaults and V1 checkpoint slices."""

from collections.abc import Hashable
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

_VALUE_FIELDS = {
    "float32": ("float_val", "float32"),
    "float64": ("double_val", "float64"),
    "complex64": ("scomplex_val", "float32"),
    "complex128": ("dcomplex_val", "float64"),
    "int64": ("int64_val", "int64"),
    "uint32": ("uint32_val", "uint32"),
    "uint64": ("uint64_val", "uint64"),
    "bool": ("bool_val", "bool"),
}
"""For each dtype, the field of TensorProto that lists its values, and that field's own type."""


def listed_values(proto: "messages.TensorProto", dtype: str, count: int) -> Array:
    """Return the elements as stored, flat.

    Raises ValueError if they are no whole number of elements, or if tensor_content does not hold
    exactly `count`. TensorFlow pads or cuts only a list of values.
    """
    import numpy as np

    # TensorFlow ignores the content of a tensor that has no elements.
    packed = proto.tensor_content if count else b""
    if dtype == "string":
        return object_array(_unpack_strings(packed, count) if packed else proto.string_val)
    if dtype == "variant":
        return object_array([item.type_name for item in proto.variant_val])
    if dtype == "resource":
        return object_array([item.name for item in proto.resource_handle_val])
    target = dtypes.numpy_dtype(dtype)
    if packed and len(packed) != count * target.itemsize:
        raise ValueError("the content does not fill the shape")
    # Unlike the other lists of values, float8_val is raw bytes, one for each element.
    if raw := packed or proto.float8_val:
        return np.frombuffer(raw, target)
    if dtype in ("float16", "bfloat16"):
        # Each number in half_val is the bit pattern of one value.
        return np.array(proto.half_val, np.int32).astype(np.uint16).view(target)
    if dtype in _VALUE_FIELDS:
        name, stored = _VALUE_FIELDS[dtype]
        # Complex values are listed as real and imaginary parts, which the view pairs up.
        return np.array(getattr(proto, name), stored).view(target)
    return np.array(proto.int_val, np.int32).astype(target)


def _unpack_strings(packed: bytes, count: int) -> list[bytes]:
    """Split a tensor_content that holds all the lengths, and then all the bytes."""
    lengths = []
    position = 0
    for _ in range(count):
        length, position = wire.read_varint(packed, position)
        lengths.append(length)
    if position + sum(lengths) != len(packed):
        raise ValueError("the lengths do not add up to the content")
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
            raise self.malformed("values that do not fit its type and shape") from None
        if values.size:
            return values
        # TensorFlow fills a tensor that lists no values with zeros, or with empty strings.
        return object_array([b""]) if values.dtype == object else np.zeros(1, values.dtype)

    @property
    def stored_values(self) -> Array:
        """The values that the message spells out, flat.

        The last of them fills the rest of the tensor, which may be vast.
        """
        return self._values

    def _canonical_bytes(self) -> bytes:
        """Return the values' bytes, without repeats of the last value.

        A file may or may not spell those repeats out.
        """
        content = self._proto.tensor_content
        width = dtypes.item_size(self.dtype)
        # Most constants are spelled out and end in no repeat, and those need no NumPy.
        is_whole = width > 0 and len(content) == self.size * width
        if is_whole:
            last, before_last = content[-width:], content[-2 * width : -width]
            if last != before_last:
                return content
        import numpy as np

        values = self._values
        end = values.size
        if values.dtype == object:
            while end > 1 and values[end - 1] == values[end - 2]:
                end -= 1
            return repr(values[:end].tolist()).encode()
        # Each row holds the bytes of one value, so that a NaN equals itself.
        rows = np.ascontiguousarray(values).view(np.uint8).reshape(end, -1)
        if end > 1 and bytes(rows[-1]) == bytes(rows[-2]):
            differs_from_last = (rows != rows[-1]).any(axis=1)
            if differs_from_last.any():
                # The first True from the end marks where the final run of equal values stops.
                run_length = int(differs_from_last[::-1].argmax())
                end -= run_length - 1
            else:
                end = 1
        return rows[:end].tobytes()

    @once
    def identity(self) -> Hashable:
        import hashlib

        data = None
        with suppress(ExplorerError):
            self.require_readable()
            # These read only as names, which do not tell two values apart.
            if self.dtype not in ("variant", "resource"):
                data = self._canonical_bytes()
        if data is None:
            data = self._proto.SerializeToString()
        return self.dtype, self.shape, hashlib.sha256(data).digest()

    def _read(self, region: Region) -> Array:
        if self._values.size == self.size:
            whole = self._values.reshape(self.shape)
            # A scalar has the empty region, and indexing with () would give an item, not an array.
            return whole[as_slices(region)] if region else whole
        # A list shorter than the shape repeats its last value.
        values: Array = self._values.take(flat_positions(region, self.shape), mode="clip")
        return values
