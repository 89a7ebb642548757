"""Give TensorFlow's element types and shapes the names that Python users know."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.schema import messages

if TYPE_CHECKING:
    import numpy as np

_ENUM = messages.POOL.FindEnumTypeByName(f"{messages.PACKAGE}.DataType")
_RENAMED = {"float": "float32", "double": "float64", "half": "float16"}
_REF_OFFSET = 100
"""The number of a reference type, such as DT_FLOAT_REF, is that of its base type plus this."""
_NAMES_BY_SIZE = {
    2: ("int16", "bfloat16", "qint16", "quint16", "uint16", "float16"),
    4: ("float32", "int32", "qint32", "uint32"),
    8: ("float64", "complex64", "int64", "uint64"),
    16: ("complex128",),
    0: ("string", "variant", "resource", "invalid"),
}
"""The types by their bytes per element. Any other type takes one byte."""
_SIZE_OF = {name: size for size, names in _NAMES_BY_SIZE.items() for name in names}


def enum_name(number: int) -> str:
    """Return a type's name in the DataType enum, such as DT_FLOAT, or else its number."""
    value = _ENUM.values_by_number.get(number)
    return value.name if value else str(number)


@cache
def dtype_name(number: int) -> str:
    """Return the Python name of a DataType number, such as float32, or unknown_N."""
    if number not in _ENUM.values_by_number:
        return f"unknown_{number}"
    if number > _REF_OFFSET:
        return dtype_name(number - _REF_OFFSET) + "_ref"
    name = enum_name(number).removeprefix("DT_").lower()
    return _RENAMED.get(name, name)


def base_dtype(name: str) -> str:
    """Take the _ref ending of a reference type off a type's name."""
    return name.removesuffix("_ref")


@cache
def item_size(name: str) -> int:
    """Return the stored bytes per element, or 0 where that varies.

    Types below 8 bits are not packed.
    """
    return 0 if name.startswith("unknown_") else _SIZE_OF.get(name, 1)


def is_inexact(name: str) -> bool:
    """Say whether a type is floating-point or complex."""
    return name.startswith(("float", "bfloat", "complex"))


@cache
def numpy_dtype(name: str) -> "np.dtype[Any]":
    """Return the NumPy type in which a TensorFlow type is read.

    Strings and variants are Python objects; quantized types are plain integers.
    """
    import numpy as np

    if not item_size(name):
        return np.dtype(object)
    is_narrow = name.startswith(("float8", "float4")) or name.endswith(("int2", "int4"))
    if name == "bfloat16" or is_narrow:
        import ml_dtypes

        scalar: type[np.generic] = getattr(ml_dtypes, name)
        return np.dtype(scalar)
    return np.dtype(name.removeprefix("q"))


@lru_cache(4096)
def _sizes_and_shape(serialized: bytes) -> tuple[tuple[int, ...], Shape]:
    """Read a serialized shape both as its stored sizes and as a Shape.

    The cache pays, since a model has few shapes and serializing one costs less than reading it.
    """
    stored = messages.TensorShapeProto.FromString(serialized)
    sizes = tuple(dim.size for dim in stored.dim)
    if stored.unknown_rank:
        return sizes, None
    return sizes, tuple(size if size >= 0 else None for size in sizes)


def stored_sizes(shape: "messages.TensorShapeProto") -> tuple[int, ...]:
    """Return the sizes of a stored value, where a negative one is damage."""
    sizes, _ = _sizes_and_shape(shape.SerializeToString())
    return sizes


def shape_of(shape: "messages.TensorShapeProto") -> Shape:
    """Read a shape message, with None for an unknown size or an unknown rank."""
    _, parsed = _sizes_and_shape(shape.SerializeToString())
    return parsed


def accepts(wide: Shape, narrow: Shape) -> bool:
    """Say whether every tensor that fits `narrow` also fits `wide`."""
    if wide is None or narrow is None:
        return wide is None
    return len(wide) == len(narrow) and all(
        allowed is None or allowed == size for allowed, size in zip(wide, narrow, strict=True)
    )
