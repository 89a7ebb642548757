"""Lay the slices of a convolution's kernel, or the channels of a feature map, out as tiles."""

import math
from typing import NamedTuple

import numpy as np

from savedmodel_explorer.analysis.tensors.statistics import as_real
from savedmodel_explorer.formats.tensor import Array, Tensor

_MOST_KERNELS = 32
"""The most rows, and the most columns, of a kernel's tiles that are drawn."""
_MOST_MAPS = 256
_LONGEST_SIDE = 128
_ENLARGED_SIDE = 12
"""A small tile is enlarged to at most this many pixels a side."""


class Mosaic(NamedTuple):
    """A grid of tiles, with titles for its two directions and a note on what a tile is."""

    values: Array
    """An array with four axes: the row of tiles, the column, and then the two of a tile."""
    filled: int
    """The number of real tiles. Any after them only fill the last row."""
    across: str
    down: str
    note: str


def _kernel_tiles(tensor: Tensor) -> Mosaic:
    height, width, rows, columns = tensor.shape
    drawn_rows = min(rows, _MOST_KERNELS)
    drawn_columns = min(columns, _MOST_KERNELS)
    sizes = (min(height, _LONGEST_SIDE), min(width, _LONGEST_SIDE), drawn_rows, drawn_columns)
    values = as_real(tensor.read(tuple(map(range, sizes)))).transpose(2, 3, 0, 1)
    note = f"Each tile is one {height}×{width} filter."
    if drawn_rows < rows or drawn_columns < columns:
        note += f" The first {drawn_rows}×{drawn_columns} of {rows:,}×{columns:,} are drawn."
    # Which axis holds the input channels depends on the layer's class, which a tensor lacks.
    return Mosaic(values, drawn_rows * drawn_columns, "axis 3", "axis 2", note)


def _map_tiles(tensor: Tensor) -> Mosaic:
    _, height, width, channels = tensor.shape
    # A large map is thinned to fit, by the same step on both axes.
    step = (max(height, width) + _LONGEST_SIDE - 1) // _LONGEST_SIDE
    count = min(channels, _MOST_MAPS)
    region = (range(1), range(0, height, step), range(0, width, step), range(count))
    maps = as_real(tensor.read(region))[0].transpose(2, 0, 1)
    # The grid is about twice as wide as it is high.
    columns = min(count, math.ceil(math.sqrt(2 * count)))
    rows = math.ceil(count / columns)
    spare = np.zeros((rows * columns - count, *maps.shape[1:]))
    note = "Each tile is one channel of the first example."
    if count < channels:
        note += f" The first {count} of {channels:,} are drawn."
    values = np.concatenate([maps, spare]).reshape(-1, columns, *maps.shape[1:])
    return Mosaic(values, count, "channel", f"row of {columns} channels", note)


def has_tiles(tensor: Tensor) -> bool:
    """Say whether a tensor can be drawn as tiles, which takes four axes and some elements."""
    return len(tensor.shape) == 4 and tensor.size > 0


def mosaic_of(tensor: Tensor) -> Mosaic:
    """Lay a tensor of four axes out as tiles.

    A stored tensor is taken for a kernel, and a computed one for a batch of feature maps.
    """
    return _kernel_tiles(tensor) if tensor.file else _map_tiles(tensor)


def as_picture(mosaic: Mosaic) -> tuple[Array, Array]:
    """Join the tiles into one picture. The second array is true where that is to stay blank."""
    rows, columns, height, width = mosaic.values.shape
    # Small tiles are enlarged first, so that the gaps stay thin.
    zoom = max(1, _ENLARGED_SIDE // max(height, width))
    enlarged = mosaic.values.repeat(zoom, 2).repeat(zoom, 3)
    # Each tile has one more row and column of pixels, which are the gap to the next.
    picture = np.zeros((rows, height * zoom + 1, columns, width * zoom + 1))
    picture[:, :-1, :, :-1] = enlarged.transpose(0, 2, 1, 3)
    tile_numbers = np.arange(rows * columns).reshape(rows, 1, columns, 1)
    blank = np.ones(picture.shape, bool)
    blank[:, :-1, :, :-1] = tile_numbers >= mosaic.filled
    size = rows * picture.shape[1], -1
    return picture.reshape(size), blank.reshape(size)
