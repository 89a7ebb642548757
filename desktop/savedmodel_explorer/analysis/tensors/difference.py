"""Measure how far two tensors are apart."""

import math
import sys
from collections.abc import Iterator
from typing import Any

from savedmodel_explorer.formats.tensor import Array, Region, Tensor
from savedmodel_explorer.schema import dtypes

_PIECE = 2**15
"""Elements compared at once: few enough that the temporaries stay in the cache."""
_LEAST_SAFE_SQUARES = 1e-200
"""A smaller sum of squares may have lost terms that were too small for a float."""


def _widened(values: Array) -> Array:
    return values.astype("complex128" if values.dtype.kind == "c" else "float64")


def _subtract(old: Array, new: Array) -> Array:
    """Return new minus old as floats, which are complex if either array is."""
    import numpy as np

    with np.errstate(all="ignore"):
        if old.dtype == new.dtype and old.dtype.kind in "iu":
            # Floats cannot tell large integers apart, but the gap always fits 64 unsigned bits.
            # A negative number wraps round in the cast, and the subtraction wraps back.
            high = np.maximum(old, new).astype(np.uint64)
            low = np.minimum(old, new).astype(np.uint64)
            gap = (high - low).astype(np.float64)
            return np.where(new < old, -gap, gap)
        # The difference of two arrays without axes is a NumPy scalar, and not an array.
        return np.asarray(_widened(new) - _widened(old))


class Difference(Tensor):
    """New minus old, for two numeric tensors of one shape."""

    def __init__(self, old: Tensor, new: Tensor) -> None:
        self.old, self.new = old, new
        self.key = f"{new.key} (new minus old)"
        self.shape = new.shape
        # A difference is not stored, so the stored size of `new` stands for the work of reading it.
        self.nbytes = new.nbytes
        is_complex = "complex" in old.dtype or "complex" in new.dtype
        self.dtype = "complex128" if is_complex else "float64"

    def _read(self, region: Region) -> Array:
        return _subtract(self.old.read(region), self.new.read(region))

    def blocks(self) -> Iterator[Array]:
        for old, new in _read_in_step(self.old, self.new):
            yield _subtract(old, new)


def _is_numeric(tensor: Tensor) -> bool:
    """Say whether the elements have a fixed size, as numbers do and strings do not."""
    return dtypes.item_size(tensor.dtype) > 0


def can_subtract(old: Tensor, new: Tensor) -> bool:
    """Say whether two tensors are numeric and have the same shape."""
    return old.shape == new.shape and _is_numeric(old) and _is_numeric(new)


def _read_in_step(old: Tensor, new: Tensor) -> Iterator[tuple[Array, Array]]:
    """Yield equally long pieces of two tensors. Both are read to the end, which verifies them."""
    new_blocks = new.blocks()
    new_rest: Any = ()
    for old_rest in old.blocks():
        while len(old_rest):
            if not len(new_rest):
                new_rest = next(new_blocks)
            count = min(len(old_rest), len(new_rest), _PIECE)
            yield old_rest[:count], new_rest[:count]
            old_rest, new_rest = old_rest[count:], new_rest[count:]
    for _ in new_blocks:
        pass


def _norm(values: Array) -> float:
    """Return the Euclidean norm, even of values whose squares would overflow or vanish."""
    import numpy as np

    real = np.abs(values) if values.dtype.kind == "c" else values
    squares = np.einsum("i,i", real, real)
    if _LEAST_SAFE_SQUARES < squares < math.inf or not real.any():
        return math.sqrt(squares)
    # This never squares a value, but is many times slower.
    return float(np.hypot.reduce(real, initial=0))


def _finite_or_none(number: float) -> float | None:
    return number if math.isfinite(number) else None


def value_difference(old: Tensor, new: Tensor) -> dict[str, Any]:
    """Count the elements that differ, and for numbers measure by how much.

    Both have one shape and dtype. NaN equals NaN, and sizes go by the finite values. A norm that
    is too large for a float is None, and so is the relative difference then.
    """
    import numpy as np

    changed = non_finite = 0
    old_norm = new_norm = gap_norm = largest = 0.0
    with np.errstate(all="ignore"):
        for old_piece, new_piece in _read_in_step(old, new):
            differs = old_piece != new_piece
            if old_piece.dtype != object:
                before, after = _widened(old_piece), _widened(new_piece)
                is_integer = old_piece.dtype.kind in "iu"
                # Integers need the exact subtraction. The others reuse the widened copies.
                gap = _subtract(old_piece, new_piece) if is_integer else after - before
                if not np.isfinite(gap).all():
                    finite = np.isfinite(before) & np.isfinite(after)
                    differs &= ~(np.isnan(before) & np.isnan(after))
                    non_finite += int(np.count_nonzero(differs & ~finite))
                    before, after, gap = before[finite], after[finite], gap[finite]
                old_norm = math.hypot(old_norm, _norm(before))
                new_norm = math.hypot(new_norm, _norm(after))
                gap_norm = math.hypot(gap_norm, _norm(gap))
                largest = max(largest, float(np.abs(gap).max(initial=0)))
            changed += int(np.count_nonzero(differs))
    figures: dict[str, Any] = {"elements_changed": changed}
    if _is_numeric(old):
        larger_norm = _finite_or_none(max(old_norm, new_norm))
        relative: float | None = 0.0
        if gap_norm:
            relative = _finite_or_none(gap_norm / larger_norm) if larger_norm else None
        # The released JSON always has a number here, and JSON has none for infinity.
        figures["max_abs_difference"] = min(largest, sys.float_info.max)
        figures["norm_of_difference"] = _finite_or_none(gap_norm)
        figures["non_finite_changed"] = non_finite
        figures["relative_difference"] = relative
    return figures


def figures_text(figures: dict[str, Any], size: int) -> str:
    """Word the figures of `value_difference` for a tensor of `size` elements."""
    text = f"{figures['elements_changed']:,} of {size:,} values differ"
    if figures.get("max_abs_difference"):
        text += f", by at most {figures['max_abs_difference']:.4g}"
        if relative := figures["relative_difference"]:
            text += f" (relative {relative:.3g})"
    if count := figures.get("non_finite_changed"):
        text += f"; {count:,} of them to or from NaN or Inf"
    return text
