"""Define what every stored tensor offers, whatever its file. NumPy is imported on first read."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from google.protobuf.message import Message

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import shape_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage, limits
from savedmodel_explorer.schema import dtypes

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]
else:
    Array = Any

Region = tuple[range, ...]
"""The indexes that are wanted on each axis."""
BLOCK_BYTES = 2**20
"""The size of one read, which stays in the processor's cache between a checksum and a scan."""
_GUESSED_STRING_BYTES = 64
"""The size that is assumed for an element whose size varies."""
_REGION_BYTES = 4 * BLOCK_BYTES
"""The size of a block that is read as a region. A larger one takes more memory and fewer reads."""


def whole_region(shape: Sequence[int]) -> Region:
    """Return the region that covers every index of a shape."""
    return tuple(range(size) for size in shape)


def region_shape(region: Region) -> tuple[int, ...]:
    """Count the indexes on each axis of a region."""
    return tuple(len(axis) for axis in region)


def as_slices(region: Region) -> tuple[slice, ...]:
    """Turn a region into a NumPy index. Its axes must all ascend."""
    return tuple(slice(axis.start, axis.stop, axis.step) for axis in region)


def flat_positions(region: Region, shape: Sequence[int]) -> Array:
    """Return the row-major position of each element of a region, in the region's shape."""
    import numpy as np

    positions = np.zeros((), np.int64)
    for axis, size in zip(region, shape, strict=True):
        positions = positions[..., None] * size + np.arange(axis.start, axis.stop, axis.step)
    return positions


def object_array(items: Sequence[object]) -> Array:
    """Make a flat array that holds the items as Python objects."""
    import numpy as np

    return np.fromiter(items, object, len(items))


def split_region(region: Region, most_elements: int) -> Iterator[Region]:
    """Yield regions of at most `most_elements` that cover `region` in row-major order."""
    if not all(region):
        return
    # Keep as many of the last axes whole as fit.
    first_whole = len(region)
    whole_elements = 1
    while first_whole > 0 and whole_elements * len(region[first_whole - 1]) <= most_elements:
        first_whole -= 1
        whole_elements *= len(region[first_whole])
    if first_whole == 0:
        yield region
        return
    # The axis before those is cut into runs, and the earlier ones are taken index by index.
    *outer_axes, cut_axis = region[:first_whole]
    whole_axes = region[first_whole:]
    run = most_elements // whole_elements
    for outer_indexes in itertools.product(*outer_axes):
        outer = [range(index, index + 1) for index in outer_indexes]
        for start in range(0, len(cut_axis), run):
            yield (*outer, cut_axis[start : start + run], *whole_axes)


@lru_cache(4096)
def _count_elements(dtype: str, shape: tuple[int, ...]) -> int | None:
    """Count the elements as if no axis were empty. An impossible type or size gives None."""
    # A reference type describes an edge of a graph; no stored value has one.
    is_impossible = dtype.startswith(("unknown_", "invalid")) or dtype.endswith("_ref")
    if is_impossible or any(size < 0 for size in shape):
        return None
    # An empty axis must not hide the vast size of another from the limit.
    return math.prod(size or 1 for size in shape)


class Tensor(ABC):
    """A stored array whose values are read on demand.

    Strings read as `bytes` objects, and variants as the names of their types.
    """

    key: str
    dtype: str
    shape: tuple[int, ...]
    nbytes: int
    """The size as stored."""
    file: Path | None = None

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def shards(self) -> list[int]:
        """The numbers of the data files that hold the values, if it is in a bundle."""
        return []

    @property
    def identity(self) -> Hashable | None:
        """A value that two tensors share if their stored checksums say that they are equal."""
        return None

    @property
    def record(self) -> Message | None:
        """The message that describes the tensor in its file."""
        return None

    def require_readable(self) -> None:
        """Raise whatever is known to be wrong without reading any values."""
        if (elements := _count_elements(self.dtype, self.shape)) is None:
            raise self.malformed(f"the impossible type {self.dtype}{shape_text(self.shape)}")
        limits.require_within(self.file, "axes in a tensor", len(self.shape), limits.TENSOR_RANK)
        limits.require_within(self.file, "elements in a tensor", elements, limits.TENSOR_ELEMENTS)

    def problem(self) -> ExplorerError | None:
        """Return the error that `require_readable` would raise, if any."""
        try:
            self.require_readable()
        except ExplorerError as error:
            return error.copy()
        return None

    def malformed(self, what: str) -> ExplorerError:
        """Build the error which says that the file gives this tensor `what`."""
        cause = f"gives {self.key} {what}" if self.file else f"{self.key} has {what}"
        return ExplorerError("index-corrupt", self.file, cause, damage.COPY_AGAIN)

    def read(self, region: Region) -> Array:
        """Read any part of the tensor, quickly, without verifying the checksum."""
        import numpy as np

        self.require_readable()
        if not all(region):
            return np.empty(region_shape(region), dtypes.numpy_dtype(self.dtype))
        values = self._read(tuple(axis if axis.step > 0 else axis[::-1] for axis in region))
        backwards = [i for i, axis in enumerate(region) if axis.step < 0]
        return np.flip(values, tuple(backwards)) if backwards else values

    @abstractmethod
    def _read(self, region: Region) -> Array:
        """Read a region that is not empty, and whose axes ascend."""

    def blocks(self) -> Iterator[Array]:
        """Yield every element in row-major order, as flat arrays, each valid until the next.

        Raises, at the latest after the last block, if the checksum fails.
        """
        self.require_readable()
        item_size = dtypes.item_size(self.dtype) or _GUESSED_STRING_BYTES
        elements_per_block = _REGION_BYTES // item_size
        for region in split_region(whole_region(self.shape), elements_per_block):
            block = self._read(region).ravel()
            jobs.step(self.nbytes * block.size // self.size)
            yield block

    def unordered_blocks(self) -> Iterator[Array]:
        """Give the same values as `blocks`, in whatever order is fastest."""
        return self.blocks()

    def array(self) -> Array:
        """Read and verify the whole tensor."""
        import numpy as np

        self.require_readable()
        whole = np.empty(self.size, dtypes.numpy_dtype(self.dtype))
        filled = 0
        for block in self.blocks():
            whole[filled : filled + block.size] = block
            filled += block.size
        return whole.reshape(self.shape)


class ArrayTensor(Tensor):
    """Values that are already in memory."""

    def __init__(self, key: str, values: Array, dtype: str = "") -> None:
        self.key = key
        self.dtype = dtype or ("string" if values.dtype == object else values.dtype.name)
        self.shape = values.shape
        self.nbytes = sum(map(len, values.flat)) if self.dtype == "string" else values.nbytes
        self._values = values

    def _read(self, region: Region) -> Array:
        # A scalar has the empty region, and indexing with () would give an item, not an array.
        return self._values[as_slices(region)] if region else self._values


class TensorStore(Mapping[str, Tensor]):
    """The tensors of one checkpoint, in key order. Each is described only when asked for."""

    problem: ExplorerError | None = None
    """The reason why some of the keys could not be listed, if any."""
    links: Sequence[str] = ()
    """The names that point at other files or places, which are never followed."""

    @property
    @abstractmethod
    def files(self) -> list[Path]:
        """The file that lists the tensors, then any that hold their values."""

    def __bool__(self) -> bool:
        """Count as true even when empty, so that `if store:` asks whether there is a store."""
        return True

    def free_memory(self) -> None:
        """Forget what can be described again."""


class ListedStore(TensorStore):
    """A store over tensors that have all been described already."""

    def __init__(self, tensors: Sequence[Tensor], files: list[Path]) -> None:
        in_order = sorted(tensors, key=lambda tensor: tensor.key)
        self._tensors = {tensor.key: tensor for tensor in in_order}
        self._files = files

    @property
    def files(self) -> list[Path]:
        return self._files

    def __getitem__(self, key: str) -> Tensor:
        return self._tensors[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)
