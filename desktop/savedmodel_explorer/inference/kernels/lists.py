"""Kernels that keep the lists of tensors that loops fill: TensorArray and TensorList."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.inference.declaring import Value, require
from savedmodel_explorer.inference.kernels.table import ints, kernel
from savedmodel_explorer.model.shapes import merged
from savedmodel_explorer.schema import dtypes


def _as_shape(sizes: Value) -> Shape:
    """Read a shape from a tensor, in which a scalar is an unknown rank and -1 an unknown size."""
    if sizes.ndim == 0:
        return None
    return tuple(None if size < 0 else size for size in ints(sizes))


def _first_written_shape(items: list[Any]) -> Shape:
    return next((item.shape for item in items if item is not None), None)


def _is_fully_known(shape: Shape) -> bool:
    return shape is not None and None not in shape


def _blank(shape: Any, dtype: str) -> Value:
    return np.full(shape, b"" if dtype == "string" else 0, dtypes.numpy_dtype(dtype))


def _stacked(items: list[Any], shapes: list[Shape], dtype: str) -> Value:
    """Stack the items, with zeros for those that were never written.

    The zeros have the shape of a written item, or else the first of `shapes` that is fully known.
    """
    candidates = [_first_written_shape(items), *shapes]
    shape: Any = next(filter(_is_fully_known, candidates), None)
    require(shape is not None, "the shape of an element that was never written is unknown")
    blank = _blank(shape, dtype)
    if not items:
        return np.empty((0, *blank.shape), blank.dtype)
    return np.stack([blank if item is None else item for item in items])


@dataclass
class _Storage:
    items: list[Any]
    written_in: dict[int, int] = field(default_factory=dict)
    """The version that set each item, by index. Items that version 0 already had are left out."""


@dataclass(frozen=True)
class TensorList:
    """A list of tensors that never changes.

    Versions share their storage, so filling one takes linear time.
    """

    storage: _Storage
    shape: Shape
    version: int = 0

    def __len__(self) -> int:
        return len(self.storage.items)

    def item(self, index: int) -> Any:
        """Return an element as this version sees it, or None if it was never written."""
        require(0 <= index < len(self), f"a list of {len(self)} has no element {index}")
        is_visible = self.storage.written_in.get(index, 0) <= self.version
        return self.storage.items[index] if is_visible else None

    @property
    def items(self) -> list[Any]:
        """List the elements as this version sees them, with None for the unwritten."""
        return [self.item(index) for index in range(len(self))]

    def with_item(self, index: int, value: Value) -> "TensorList":
        """Return a version with one element set, which shares the storage where it can."""
        # Each write to the shared storage adds one entry, so their count is the newest version.
        is_newest = self.version == len(self.storage.written_in)
        if self.item(index) is not None or not is_newest:
            items = self.items
            items[index] = value
            return TensorList(_Storage(items), self.shape)
        self.storage.items[index] = value
        self.storage.written_in[index] = self.version + 1
        return TensorList(self.storage, self.shape, self.version + 1)


def _rows(x: Value) -> list[Value]:
    # The ellipsis makes each element of a vector an array, and not a scalar.
    return [x[index, ...] for index in range(len(x))]


@kernel("TensorListReserve")
def _reserve(shape: Value, count: Value, *, element_dtype: str) -> Value:
    require(count >= 0, "a list's length is negative")
    return TensorList(_Storage([None] * int(count)), _as_shape(shape))


@kernel("EmptyTensorList")
def _empty_list(shape: Value, most: Value, *, element_dtype: str) -> Value:
    # `most` is the op's limit on the list's length, which is not enforced here.
    return TensorList(_Storage([]), _as_shape(shape))


@kernel("TensorListFromTensor")
def _from_tensor(x: Value, shape: Value) -> Value:
    return TensorList(_Storage(_rows(x)), x.shape[1:])


@kernel("TensorListLength")
def _length(items: TensorList) -> Value:
    return len(items)


@kernel("TensorListGetItem")
def _get(items: TensorList, index: Value, shape: Value, *, element_dtype: str) -> Value:
    item = items.item(int(index))
    if item is None:
        return _gather(items, [index], shape, element_dtype=element_dtype)[0]
    return item


@kernel("TensorListSetItem")
def _set(
    items: TensorList, index: Value, value: Value, *, resize_if_index_out_of_bounds: bool
) -> Value:
    if resize_if_index_out_of_bounds and index >= len(items):
        items = _resize(items, index + 1)
    return items.with_item(int(index), value)


@kernel("TensorListResize")
def _resize(items: TensorList, size: Value) -> Value:
    padded = items.items + [None] * int(size)
    return TensorList(_Storage(padded[: int(size)]), items.shape)


@kernel("TensorListPushBack")
def _push(items: TensorList, value: Value) -> Value:
    return TensorList(_Storage([*items.items, value]), items.shape)


@kernel("TensorListPopBack")
def _pop(items: TensorList, shape: Value, *, element_dtype: str) -> Value:
    last = len(items) - 1
    return _resize(items, last), _get(items, last, shape, element_dtype=element_dtype)


@kernel("TensorListScatterIntoExistingList")
def _set_several(items: TensorList, values: Value, indices: Value) -> Value:
    for index, value in zip(ints(indices), _rows(values), strict=True):
        items = _set(items, index, value, resize_if_index_out_of_bounds=True)
    return items


@kernel("TensorListGather")
def _gather(items: TensorList, indices: Value, shape: Value, *, element_dtype: str) -> Value:
    chosen = [items.item(index) for index in ints(indices)]
    shapes = [items.shape, _as_shape(shape), _first_written_shape(items.items)]
    return _stacked(chosen, shapes, element_dtype)


@kernel("TensorListStack")
def _stack(items: TensorList, shape: Value, *, element_dtype: str, num_elements: int) -> Value:
    require(
        num_elements in (-1, len(items)), f"it expects {num_elements} elements, not {len(items)}"
    )
    return _gather(items, range(len(items)), shape, element_dtype=element_dtype)


@kernel("TensorListConcatV2")
def _concatenate(items: TensorList, shape: Value, lengths: Value, *, element_dtype: str) -> Value:
    parts = items.items
    written = [part.shape for part in parts if part is not None]
    shapes = [known for known in (*written, items.shape, _as_shape(shape)) if known]
    row_shape: Any = next(filter(_is_fully_known, (known[1:] for known in shapes)), None)
    require(row_shape is not None, "the shape of an element that was never written is unknown")
    known_lengths = {known[0] for known in shapes} - {None}
    for index, part in enumerate(parts):
        if part is None:
            # It is as long as `lengths` says, or else as long as all the others.
            choices = [lengths[index]] if index < len(lengths) else list(known_lengths)
            require(len(choices) == 1, "the length of an element that was never written is unknown")
            parts[index] = _blank((choices[0], *row_shape), element_dtype)
    joined = np.concatenate(parts) if parts else _blank((0, *row_shape), element_dtype)
    return joined, [len(part) for part in parts]


@dataclass
class TensorArray:
    """TensorFlow 1's list of tensors, which its ops change in place."""

    items: list[Any]
    shape: Shape
    dtype: str
    grows: bool

    def read(self, indices: list[int]) -> Value:
        """Stack some elements, with zeros for those that were never written."""
        require(all(0 <= index < len(self.items) for index in indices), "an index is out of range")
        return _stacked([self.items[index] for index in indices], [self.shape], self.dtype)


_FLOW = np.float32(0)
"""An array's ops pass this scalar on, only to put themselves in order."""


@kernel("TensorArrayV3")
def _new_array(size: Value, *, dtype: str, element_shape: Shape, dynamic_size: bool) -> Value:
    return TensorArray([None] * int(size), element_shape, dtype, dynamic_size), _FLOW


@kernel("TensorArrayWriteV3")
def _write(array: TensorArray, index: Value, value: Value, flow: Value) -> Value:
    require(index >= 0 and (array.grows or index < len(array.items)), "an index is out of range")
    array.items += [None] * (int(index) + 1 - len(array.items))
    array.items[int(index)] = value
    return _FLOW


@kernel("TensorArrayScatterV3")
def _scatter(array: TensorArray, indices: Value, values: Value, flow: Value) -> Value:
    for index, value in zip(indices, _rows(values), strict=True):
        _write(array, index, value, flow)
    return _FLOW


@kernel("TensorArrayReadV3")
def _read(array: TensorArray, index: Value, flow: Value) -> Value:
    return array.read([int(index)])[0, ...]


@kernel("TensorArrayGatherV3")
def _read_several(
    array: TensorArray, indices: Value, flow: Value, *, element_shape: Shape
) -> Value:
    # TensorFlow refuses this too, even if the array knows the shape of its elements.
    require(
        indices.size or _is_fully_known(element_shape),
        "it gathers no element, and does not declare the shape of one",
    )
    # As in TensorFlow, the array keeps this shape for later reads.
    array.shape = merged(array.shape, element_shape)
    return array.read(ints(indices))


@kernel("TensorArraySizeV3")
def _size(array: TensorArray, flow: Value) -> Value:
    return len(array.items)


@kernel("TensorArrayConcatV3")
def _read_joined(array: TensorArray, flow: Value, *, element_shape_except0: Shape) -> Value:
    if not array.items:
        require(
            _is_fully_known(element_shape_except0),
            "it joins no element, and does not declare the shape of one",
        )
        return _blank((0, *(element_shape_except0 or ())), array.dtype), []
    parts = [array.read([index])[0] for index in range(len(array.items))]
    return np.concatenate(parts), [len(part) for part in parts]
