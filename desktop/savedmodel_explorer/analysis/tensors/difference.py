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
        self.dtype = "complex128" if "complex" in old.dtype + new.dtype else "float64"

    def _read(self, region: Region) -> Array:
        import numpy as np

        with np.errstate(all="ignore"):
            return np.asarray(_widened(self.new.read(region)) - _widened(self.old.read(region)))

    def blocks(self) -> Iterator[Array]:
        import numpy as np

        for old, new in _read_in_step(self.old, self.new):
            with np.errstate(all="ignore"):
                block = _widened(new) - _widened(old)
            yield block


def can_subtract(old: Tensor, new: Tensor) -> bool:
    """Say whether two tensors are numeric and have the same shape."""
    return old.shape == new.shape and all(dtypes.item_size(t.dtype) for t in (old, new))


def _read_in_step(old: Tensor, new: Tensor) -> Iterator[tuple[Array, Array]]:
    """Equally long pieces of both. Both are read to the end, which verifies them."""
    theirs = new.blocks()
    pending: Any = ()
    for block in old.blocks():
        while len(block):
            if not len(pending):
                pending = next(theirs)
            count = min(len(block), len(pending), _PIECE)
            yield block[:count], pending[:count]
            block, pending = block[count:], pending[count:]
    for _ in theirs:
        pass


def _integer_gap(old: Array, new: Array) -> int:
    """Floats cannot tell large integers apart, but the gap always fits 64 unsigned bits."""
    import numpy as np

    high, low = (pick(old, new).astype(np.uint64) for pick in (np.maximum, np.minimum))
    return int((high - low).max(initial=0))


def value_difference(old: Tensor, new: Tensor) -> dict[str, Any]:
    """Count the elements that differ, and for numbers measure by how much.

    Both have one shape and dtype. NaN equals NaN, and sizes go by the finite values.
    """
    import numpy as np

    changed = non_finite = 0
    squares = np.zeros(3)
    largest: float = 0.0
    with np.errstate(all="ignore"):
        for a, b in _read_in_step(old, new):
            differs = a != b
            if a.dtype != object:
                x, y = _widened(a), _widened(b)
                gap = y - x
                finite = np.isfinite(gap)
                if not finite.all():
                    differs &= ~(np.isnan(x) & np.isnan(y))
                    non_finite += int(np.count_nonzero(differs & ~finite))
                    x, y, gap = x[finite], y[finite], gap[finite]
                parts = [np.abs(v) if v.dtype.kind == "c" else v for v in (x, y, gap)]
                squares += [np.einsum("i,i", part, part) for part in parts]
                is_integer = a.dtype.kind in "iu"
                step = _integer_gap(a, b) if is_integer else float(np.abs(gap).max(initial=0))
                largest = max(largest, step)
            changed += int(np.count_nonzero(differs))
        figures: dict[str, Any] = {"elements_changed": changed}
        if dtypes.item_size(old.dtype):
            relative = math.sqrt(squares[2] / max(squares[:2])) if squares[2] else 0.0
            figures["max_abs_difference"] = float(largest)
            norm = math.sqrt(squares[2])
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
