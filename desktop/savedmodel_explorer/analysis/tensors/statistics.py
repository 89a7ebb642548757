"""Gather figures about a tensor's values, block by block."""

import hashlib
import math
from dataclasses import dataclass

import numpy as np

from savedmodel_explorer.formats.tensor import Array, Tensor
from savedmodel_explorer.schema import dtypes

_HALF_TYPES = ("float16", "bfloat16")
_ONES = np.ones(8192)
"""A dot product with these ones sums a piece of a block.

A piece of this length stays in the cache, and BLAS starts no threads for it.
"""
_SAFE_TO_SQUARE_ABOVE, _SAFE_TO_SQUARE_BELOW = 1e-100, 1e100
"""Between these magnitudes, a sum of squares neither vanishes nor overflows in float64."""
_HISTOGRAM_BINS = 64
_LEAST_RELATIVE_WIDTH, _LEAST_WIDTH = 1e-12, 1e-300
"""A range that is narrower than either is too narrow to divide into bins."""
_LONE_BIN_RELATIVE_MARGIN = 1e-6
"""Such a range gets one bin, which is widened on each side by this share of its value."""


@dataclass
class Statistics:
    """Counts and moments of a tensor's values.

    All but the counts describe the finite values; complex ones by their magnitude.
    """

    count: int = 0
    zeros: int = 0
    nan: int = 0
    inf: int = 0
    min: int | float | None = None
    max: int | float | None = None
    mean: float | None = None
    std: float | None = None
    first_nan: int | None = None
    """The position of the first NaN, in row-major order."""
    first_inf: int | None = None

    @property
    def norm(self) -> float:
        """Return the L2 norm of the finite values."""
        finite = self.count - self.nan - self.inf
        return math.hypot(self.mean or 0.0, self.std or 0.0) * math.sqrt(finite)


def as_real(values: Array) -> Array:
    """Convert to float64, which holds every smaller type exactly.

    A complex number becomes its magnitude.
    """
    with np.errstate(all="ignore"):
        if values.dtype.kind == "c":
            magnitude: Array = np.abs(values.astype(np.complex128))
            # The magnitude of inf+nan*j is infinite, which would hide the NaN.
            return np.where(np.isnan(values), np.nan, magnitude)
        return values.astype(np.float64)


def finite_range(block: Array) -> tuple[float, float] | None:
    """Give bounds on the values of an inexact block, or None if any is NaN or Inf.

    For complex numbers, they are on the magnitudes. For half-width floats, they take in zero.
    """
    if not block.size:
        return 0.0, 0.0
    # The size is tested first, since NumPy is slow to give a type's name.
    if block.itemsize == 2 and block.dtype.name in _HALF_TYPES:
        # NumPy is slow on half-width floats, whose bits sort as their magnitudes do.
        # A negative value has the largest bits if they are unsigned, and a positive one if signed.
        ends = [block.view(bits).max(keepdims=True).view(block.dtype) for bits in ("u2", "i2")]
        values = as_real(np.concatenate(ends))
        low, high = float(values.min(initial=0)), float(values.max(initial=0))
    else:
        values = block if block.dtype in (np.float32, np.float64) else as_real(block)
        low, high = float(values.min()), float(values.max())
    return (low, high) if math.isfinite(low) and math.isfinite(high) else None


def _mean_and_mean_square(block: Array) -> tuple[float, float]:
    total = squares = 0.0
    for start in range(0, block.size, _ONES.size):
        piece = block[start : start + _ONES.size].astype(np.float64)
        total += piece.dot(_ONES[: piece.size])
        squares += piece.dot(piece)
    return float(total) / block.size, float(squares) / block.size


class Accumulator:
    """Statistics that are built up from the blocks of a tensor, in order."""

    def __init__(self) -> None:
        self.result = Statistics()
        self._finite_count = 0

    def add(self, block: Array) -> None:
        """Merge the next block of numbers into `result`."""
        if block.dtype == np.float32 and block.size:
            bounds = finite_range(block)
            if bounds is not None:
                low, high = bounds
                self._add_finite_float32(block, low, high)
                return
        result = self.result
        values = as_real(block)
        result.zeros += values.size - int(np.count_nonzero(values))
        finite = np.isfinite(values)
        if not finite.all():
            nan, inf = np.flatnonzero(np.isnan(values)), np.flatnonzero(np.isinf(values))
            if nan.size and result.first_nan is None:
                result.first_nan = result.count + int(nan[0])
            if inf.size and result.first_inf is None:
                result.first_inf = result.count + int(inf[0])
            result.nan += nan.size
            result.inf += inf.size
            values = values[finite]
        result.count += block.size
        if values.size:
            # Large integers are rounded in float64, so their extremes come from the block itself.
            exact = block if block.dtype.kind in "iu" else values
            low, high = exact.min().item(), exact.max().item()
            result.min = low if result.min is None else min(result.min, low)
            result.max = high if result.max is None else max(result.max, high)
            self._add_moments(values, max(abs(low), abs(high)))

    def _add_finite_float32(self, block: Array, low: float, high: float) -> None:
        """Merge a block of finite float32 in fewer passes. Nearly all weights are of this kind."""
        result = self.result
        result.count += block.size
        if low <= 0 <= high:
            result.zeros += int(np.count_nonzero(block == 0))
        result.min = low if result.min is None else min(result.min, low)
        result.max = high if result.max is None else max(result.max, high)
        mean, square = _mean_and_mean_square(block)
        # The difference of two nearly equal squares would lose its digits.
        if mean * mean > square / 2:
            self._add_moments(block.astype(np.float64), max(abs(low), abs(high)))
        else:
            self._merge(block.size, mean, math.sqrt(square - mean * mean))

    def _add_moments(self, values: Array, largest: float) -> None:
        """Merge the mean and deviation of finite float64 values, which are overwritten.

        `largest` is their largest magnitude. Extreme values are divided by it first.
        """
        scale = 1.0
        is_safe_to_square = _SAFE_TO_SQUARE_ABOVE < largest < _SAFE_TO_SQUARE_BELOW
        if largest and not is_safe_to_square:
            scale = largest
            values /= scale
        mean = float(values.mean())
        values -= mean
        # This is a dot product, but np.dot would start BLAS's threads for a whole block.
        sum_of_squares = float(np.einsum("i,i", values, values))
        std = math.sqrt(sum_of_squares / values.size) * scale
        self._merge(values.size, mean * scale, std)

    def _merge(self, count: int, mean: float, std: float) -> None:
        """Merge the mean and deviation of `count` more values, by Chan's pairwise update.

        It works on deviations rather than their squares, which could overflow.
        """
        result = self.result
        total = self._finite_count + count
        old_share, new_share = self._finite_count / total, count / total
        old_mean, old_std = result.mean or 0.0, result.std or 0.0
        # The means are halved so that their difference cannot overflow.
        between = (mean / 2 - old_mean / 2) * (2 * math.sqrt(old_share * new_share))
        result.std = math.hypot(old_std * math.sqrt(old_share), std * math.sqrt(new_share), between)
        # Weighing two equal means could round the result away from both.
        result.mean = mean if mean == old_mean else old_mean * old_share + mean * new_share
        self._finite_count = total


def statistics(tensor: Tensor) -> Statistics:
    """Read a whole tensor, and return its counts, range, mean and standard deviation.

    The checksum is verified too. Strings and variants get only a count.
    """
    accumulator = Accumulator()
    for block in tensor.blocks():
        if dtypes.item_size(tensor.dtype):
            accumulator.add(block)
        else:
            accumulator.result.count += block.size
    return accumulator.result


def histogram(tensor: Tensor, known: Statistics) -> tuple[Array, Array]:
    """Give the counts of the finite values, and the edges of their bins."""
    low, high = float(known.min or 0), float(known.max or 0)
    bins = _HISTOGRAM_BINS
    if not dtypes.is_inexact(tensor.dtype) and high - low < bins:
        # Each integer gets a bin of its own.
        bins = int(high - low) + 1
        low, high = low - 0.5, high + 0.5
    # All values are halved, so that the width of the widest range is still finite.
    low, high = low / 2, high / 2
    if high - low <= max(abs(low) * _LEAST_RELATIVE_WIDTH, _LEAST_WIDTH):
        # A lone bin at zero runs from -0.5 to 0.5, once its edges are doubled again.
        margin = 0.25 if low == 0 else max(abs(low) * _LONE_BIN_RELATIVE_MARGIN, _LEAST_WIDTH)
        low, high = low - margin, high + margin
        bins = 1
    counts = np.zeros(bins, np.int64)
    for block in tensor.unordered_blocks():
        positions = as_real(block).ravel()
        if known.nan or known.inf:
            positions = positions[np.isfinite(positions)]
        # Working in place saves a copy of the block at each step.
        positions *= 0.5
        positions -= low
        positions *= bins / (high - low)
        counts += np.bincount(positions.astype(np.intp).clip(0, bins - 1), minlength=bins)
    # An outer edge may overflow when it is doubled again, and then becomes the largest float.
    with np.errstate(over="ignore"):
        return counts, np.nan_to_num(np.linspace(low, high, bins + 1) * 2)


def sha256(tensor: Tensor) -> str | None:
    """Hash the little-endian, row-major bytes, with each string's length in front of it.

    Variants and resources get no hash, but are still read, which verifies them.
    """
    digest = hashlib.sha256()
    for block in tensor.blocks():
        if tensor.dtype == "string":
            digest.update(b"".join(len(item).to_bytes(8, "little") + item for item in block))
        elif dtypes.item_size(tensor.dtype):
            digest.update(np.ascontiguousarray(block).view(np.uint8).data)
    return digest.hexdigest() if tensor.dtype not in ("variant", "resource") else None
