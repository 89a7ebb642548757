"""Slice a tensor of any rank, and lay it out as a grid."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from savedmodel_explorer.analysis.tensors.cells import element_text
from savedmodel_explorer.base.text import counted, printable, shorten
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.formats.tensor import (
    Array,
    Region,
    Tensor,
    as_slices,
    region_shape,
    whole_region,
)

_SLICE_HELP = "Write it as in NumPy, such as 0, :, 10:20."


def _parse_slice(text: str) -> slice:
    """Parse a slice such as "10:20" or "::2". More than two colons raise TypeError."""
    numbers = [int(number) if number.strip() else None for number in text.split(":")]
    return slice(*numbers)


def parse_slices(text: str, shape: tuple[int, ...]) -> Region:
    """Parse NumPy-style indexes, such as "0, :, 10:20", into a region of a shape."""
    parts = [part.strip() for part in text.strip().strip("[]").split(",")]
    # An empty text, or a trailing comma, leaves an empty last part.
    if not parts[-1]:
        parts = parts[:-1]
    if "..." in parts:
        position = parts.index("...")
        named_axes = len(parts) - 1
        parts[position : position + 1] = [":"] * (len(shape) - named_axes)
    if len(parts) > len(shape):
        raise wrong_call(f"The tensor has {counted(len(shape), 'axis', 'axes')}", _SLICE_HELP)
    region = list(whole_region(shape))
    for axis, part in enumerate(parts):
        try:
            if ":" in part:
                region[axis] = region[axis][_parse_slice(part)]
            else:
                index = region[axis][int(part)]
                region[axis] = range(index, index + 1)
        except IndexError:
            cause = f"Index {part} is outside axis {axis}"
            raise wrong_call(cause, f"That axis has {counted(shape[axis], 'element')}.") from None
        except (ValueError, TypeError):
            raise wrong_call(f"{part!r} is not an index or a slice", _SLICE_HELP) from None
    return tuple(region)


def slice_parts(region: Region, shape: tuple[int, ...]) -> list[str]:
    """Write each axis of a region so that `parse_slices` reads it back."""

    def part(axis: range, size: int) -> str:
        if axis == range(size):
            return ":"
        if not axis:
            return "0:0"
        if len(axis) == 1:
            return str(axis[0])
        # A range that runs down through 0 stops below zero, which a slice would count from the end.
        stop = "" if axis.stop < 0 else axis.stop
        return f"{axis.start}:{stop}:{axis.step}".removesuffix(":1")

    return list(map(part, region, shape))


@dataclass(frozen=True)
class Grid:
    """A region of a tensor with one axis across; the others count up, row by row, downwards."""

    tensor: Tensor
    region: Region
    column_axis: int | None

    @property
    def row_axes(self) -> list[int]:
        """List the axes that run downwards, which are all but the column axis."""
        return [axis for axis in range(len(self.region)) if axis != self.column_axis]

    @property
    def rows(self) -> int:
        return math.prod([len(self.region[axis]) for axis in self.row_axes])

    @property
    def columns(self) -> int:
        return 1 if self.column_axis is None else len(self.region[self.column_axis])

    @property
    def axis_titles(self) -> tuple[str, str]:
        """Name what runs across, and what runs down."""
        down = [str(axis) for axis in self.row_axes if len(self.region[axis]) > 1]
        across = "one column" if self.column_axis is None else f"axis {self.column_axis}"
        if not down:
            return across, "one row"
        noun = "axes" if len(down) > 1 else "axis"
        return across, f"{noun} {' × '.join(down)}"

    @property
    def shown(self) -> Tensor:
        """Return the grid's region as a tensor of its own."""
        is_whole = self.region == whole_region(self.tensor.shape)
        return self.tensor if is_whole else Cut(self.tensor, self.region)

    def index_at(self, row: int, column: int) -> tuple[int, ...]:
        """Return the index in the tensor of the element in a cell."""
        index = [0] * len(self.region)
        for axis in reversed(self.row_axes):
            row, position = divmod(row, len(self.region[axis]))
            index[axis] = self.region[axis][position]
        if self.column_axis is not None:
            index[self.column_axis] = self.region[self.column_axis][column]
        return tuple(index)

    def cell_of(self, index: tuple[int, ...]) -> tuple[int, int]:
        """Return the row and column that show the element at an index."""
        row = 0
        for axis in self.row_axes:
            row = row * len(self.region[axis]) + self.region[axis].index(index[axis])
        if self.column_axis is None:
            return row, 0
        return row, self.region[self.column_axis].index(index[self.column_axis])

    def read(self, rows: range, columns: range) -> Array:
        """Read some cells as a two-dimensional array. Both ranges ascend, and may skip."""
        import numpy as np

        parts = []
        done = 0
        while done < len(rows):
            region = [range(index, index + 1) for index in self.index_at(rows[done], 0)]
            count = 1
            if self.row_axes:
                # One read takes all the wanted rows that lie along the innermost row axis.
                inner = self.region[self.row_axes[-1]]
                first = rows[done] % len(inner)
                rows_left = len(rows) - done
                run = inner[first :: rows.step][:rows_left]
                region[self.row_axes[-1]] = run
                count = len(run)
            if self.column_axis is not None:
                wanted = slice(columns.start, columns.stop, columns.step)
                region[self.column_axis] = self.region[self.column_axis][wanted]
            values = self.tensor.read(tuple(region))
            if self.column_axis is not None:
                values = np.moveaxis(values, self.column_axis, -1)
            parts.append(values.reshape(count, len(columns)))
            done += count
        return np.concatenate(parts)

    def sample(self, most: int = 512) -> tuple[Array, int, int]:
        """Read evenly spaced rows and columns for a picture, and give the step of each."""
        row_step = (self.rows + most - 1) // most
        column_step = (self.columns + most - 1) // most
        values = self.read(range(0, self.rows, row_step), range(0, self.columns, column_step))
        return values, row_step, column_step


class _Part(Tensor):
    """A region of a tensor, which is read without being verified."""

    def __init__(self, whole: Tensor, region: Region) -> None:
        self._whole, self._region = whole, region
        self.key, self.dtype, self.shape = whole.key, whole.dtype, region_shape(region)
        self.nbytes = whole.nbytes * self.size // max(1, whole.size)

    def _read(self, region: Region) -> Array:
        cuts = zip(self._region, as_slices(region), strict=True)
        return self._whole.read(tuple(axis[cut] for axis, cut in cuts))


class Cut(Tensor):
    """Part of a tensor. Streaming it first verifies the whole, which alone has a checksum."""

    def __init__(self, whole: Tensor, region: Region) -> None:
        self._whole, self._part = whole, _Part(whole, region)
        self.key, self.dtype, self.shape = whole.key, whole.dtype, self._part.shape
        # This is the total of an export's progress. `blocks` reads the whole, then the part.
        self.nbytes = whole.nbytes + self._part.nbytes

    def _read(self, region: Region) -> Array:
        return self._part.read(region)

    def blocks(self) -> Iterator[Array]:
        for _ in self._whole.unordered_blocks():
            pass
        yield from self._part.blocks()


def default_grid(tensor: Tensor) -> Grid:
    """Lay out a whole tensor with its last axis across, or a vector as one column."""
    rank = len(tensor.shape)
    return Grid(tensor, whole_region(tensor.shape), rank - 1 if rank > 1 else None)


def preview_text(tensor: Tensor, rows: int = 12, columns: int = 8) -> str:
    """Format the top left corner of a tensor's values for a terminal."""
    grid = default_grid(tensor)
    if not grid.rows or not grid.columns:
        return "(no elements)"
    rows, columns = (min(rows, grid.rows), min(columns, grid.columns))
    corner = grid.read(range(rows), range(columns))
    cells = [[shorten(printable(element_text(value)), 60) for value in row] for row in corner]
    width = max(len(cell) for row in cells for cell in row)
    more_columns = "  …" if columns < grid.columns else ""
    lines = ["  ".join(cell.rjust(width) for cell in row) + more_columns for row in cells]
    if rows < grid.rows:
        lines.append("…")
    return "\n".join(lines)


def json_values(tensor: Tensor) -> Any:
    """Return a tensor's values as nested lists, with text for what JSON has no number for."""

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return [plain(item) for item in value]
        fits_json = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
        return value if fits_json else element_text(value)

    return plain(tensor.array().tolist())
