"""Make the NodeDefs that a rebuilt graph needs."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.formats.tensor import Array, object_array
from savedmodel_explorer.schema import dtypes, messages

_REFERENCE_OFFSET = 100
"""TensorFlow numbers the plain types below this, and the reference to each above it."""
_INVALID_CHARACTER = re.compile(r"[^A-Za-z0-9_./-]")
"""Matches a character that is replaced in a new op's name."""
_INVALID_START = re.compile(r"^[^A-Za-z0-9.]+")
"""Matches the characters with which no op's name may begin."""


@cache
def dtype_number(name: str) -> int:
    """Return TensorFlow's number for the name of a type."""
    return next(number for number in range(_REFERENCE_OFFSET) if dtypes.dtype_name(number) == name)


def set_shape(stored: "messages.TensorShapeProto", shape: Shape) -> None:
    """Overwrite a stored shape. None stands for an unknown rank, or for an unknown size."""
    stored.Clear()
    # A scalar's shape is an empty message, which must still count as present.
    stored.SetInParent()
    stored.unknown_rank = shape is None
    for size in shape or ():
        stored.dim.add(size=-1 if size is None else size)


def node(name: str, kind: str, inputs: Iterable[str] = (), **attributes: Any) -> "messages.NodeDef":
    """Make an op. Among its attributes, a string names a type, and a list holds such names."""
    made = messages.NodeDef(name=name, op=kind, input=inputs)
    for key, value in attributes.items():
        if isinstance(value, str):
            made.attr[key].type = dtype_number(value)
        elif isinstance(value, list):
            made.attr[key].list.type.extend(map(dtype_number, value))
        elif isinstance(value, bytes):
            made.attr[key].s = value
        elif key == "shape":
            set_shape(made.attr[key].shape, value)
        else:
            made.attr[key].i = value
    return made


def constant(name: str, values: Array) -> "messages.NodeDef":
    """Make a Const op that holds an array."""
    dtype = "string" if values.dtype == object else values.dtype.name
    made = node(name, "Const", dtype=dtype)
    tensor = made.attr["value"].tensor
    tensor.dtype = dtype_number(dtype)
    set_shape(tensor.tensor_shape, values.shape)
    if dtype == "string":
        tensor.string_val.extend(values.flat)
    else:
        tensor.tensor_content = values.tobytes()
    return made


def listed_constant(name: str, items: list[Any], dtype: str) -> "messages.NodeDef":
    """Make a Const op that holds a list of items, as a vector of the given type."""
    values = (
        object_array(items) if dtype == "string" else np.array(items, dtypes.numpy_dtype(dtype))
    )
    return constant(name, values)


class Names:
    """A supply of names that are valid for ops, each handed out only once."""

    def __init__(self) -> None:
        self._taken: dict[str, int] = {}
        """For each name that is taken, the last number that was added to it."""

    def claim(self, wish: str) -> str:
        """Take the valid name nearest to a wish, with a number added if that one is taken."""
        valid = _INVALID_CHARACTER.sub("_", wish)
        base = _INVALID_START.sub("", valid) or "op"
        name = base
        while name in self._taken:
            self._taken[base] += 1
            name = f"{base}_{self._taken[base]}"
        self._taken[name] = 0
        return name
