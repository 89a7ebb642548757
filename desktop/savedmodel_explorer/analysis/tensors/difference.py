"""Measure how far two tensors are apart."""

import math
from collections.abc import Iterator
from typing import Any

from savedmodel_explorer.formats.tensor import Array, Region, Tensor
from savedmodel_explorer.schema import dtypes

_PIECE = 2**15
"""Elements compared at once: few enough that the temporaries stay in the cache."""


def _widened(values: Array) -> Array:
    return values.astype("complex128" if values.dtype.kind == "c" else "float64")


class Difference(Tensor):
    """New minus old, for two numeric tensors of one shape."""

    def __init__(self, old: Tensor, new: Tensor) -> None:
        self.old, self.new = old, new
        self.key = f"{new.key} (new minus old)"
        self.shape, self.nbytes = new.shape, new.nbytes
        is_complex = "complex" in old.dtype or "complex" in new.dtype
        self.dtype = "complex128" if is_complex else "float64"

    def _read(self, region: Region) -> Array:
        import numpy as np

        with np.errstate(all="ignore"):
            # The difference of two arrays without axes is a NumPy scalar, and not an array.
            return np.asarray(_widened(self.new.read(region)) - _widened(self.old.read(region)))

    def blocks(self) -> Iterator[Array]:
        import numpy as np

        for old, new in _read_in_step(self.old, self.new):
            with np.errstate(all="ignore"):
                block = _widened(new) - _widened(old)
            yield block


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


def _integer_gap(old: Array, new: Array) -> int:
    """Return the largest difference between two arrays of integers, exactly.

    Floats cannot tell large integers apart, but the gap always fits 64 unsigned bits.
    """
    import numpy as np

    # A negative number wraps round in the cast, and the subtraction wraps back.
    high = np.maximum(old, new).astype(np.uint64)
    low = np.minimum(old, new).astype(np.uint64)
    return int((high - low).max(initial=0))


def _sum_of_squares(values: Array) -> Any:
    import numpy as np

    real = np.abs(values) if values.dtype.kind == "c" else values
    return np.einsum("i,i", real, real)


def value_difference(old: Tensor, new: Tensor) -> dict[str, Any]:
    """Count the elements that differ, and for numbers measure by how much.

    Both have one shape and dtype. NaN equals NaN, and sizes go by the finite values.
    """
    import numpy as np

    changed = non_finite = 0
    # NumPy's floats give infinity for a division by zero, where Python's would raise.
    old_squares = new_squares = gap_squares = np.float64(0)
    largest: float = 0.0
    with np.errstate(all="ignore"):
        for old_piece, new_piece in _read_in_step(old, new):
            differs = old_piece != new_piece
            if old_piece.dtype != object:
                before, after = _widened(old_piece), _widened(new_piece)
                gap = after - before
                finite = np.isfinite(gap)
                if not finite.all():
                    differs &= ~(np.isnan(before) & np.isnan(after))
                    non_finite += int(np.count_nonzero(differs & ~finite))
                    before, after, gap = before[finite], after[finite], gap[finite]
                old_squares += _sum_of_squares(before)
                new_squares += _sum_of_squares(after)
                gap_squares += _sum_of_squares(gap)
                if old_piece.dtype.kind in "iu":
                    largest = max(largest, _integer_gap(old_piece, new_piece))
                else:
                    largest = max(largest, float(np.abs(gap).max(initial=0)))
            changed += int(np.count_nonzero(differs))
        figures: dict[str, Any] = {"elements_changed": changed}
        if _is_numeric(old):
            larger_squares = max(old_squares, new_squares)
            relative = math.sqrt(gap_squares / larger_squares) if gap_squares else 0.0
            figures["max_abs_difference"] = float(largest)
            norm = math.sqrt(gap_squares)
            figures["norm_of_difference"] = norm if math.isfinite(norm) else None
            figures["non_finite_changed"] = non_finite
            figures["relative_difference"] = relative if math.isfinite(relative) else None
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
