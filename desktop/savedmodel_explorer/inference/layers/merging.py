"""Layers that join several tensors into one."""

from functools import reduce
from typing import Any

import numpy as np

from savedmodel_explorer.inference.declaring import Value, require
from savedmodel_explorer.inference.kernels.arithmetic import einsum
from savedmodel_explorer.inference.layers.normalization import unit_length
from savedmodel_explorer.inference.layers.table import Run, layer, per_axis

_MASKS_JOINED_BY_OR_FROM = (3, 5)
_COMBINATIONS: dict[str, np.ufunc] = {
    "Add": np.add,
    "Average": np.add,
    "Subtract": np.subtract,
    "Multiply": np.multiply,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
}


def _combined_where_unmasked(run: Run, terms: list[Value], combine: np.ufunc) -> Value:
    """A masked step of one tensor takes no part. One that all mask is zero in a product."""
    masks = [np.True_ if mask is None else mask[..., None] for mask in run.masks]
    if combine is np.multiply:
        factors = (np.where(mask, x, 1) for x, mask in zip(terms, masks, strict=True))
        return np.where(reduce(np.logical_or, masks), reduce(combine, factors), 0)
    result, known = terms[0], masks[0]
    for x, mask in zip(terms[1:], masks[1:], strict=True):
        filled = np.where(mask, x, result)
        result = combine(np.where(known, result, filled), filled)
        known = known | mask
    return result


@layer(" ".join(_COMBINATIONS))
def _element_wise(run: Run, inputs: list[Value]) -> Value:
    """A tensor with fewer axes gains them after its batch axis."""
    rank = max(x.ndim for x in inputs)
    combine = _COMBINATIONS[run.kind]
    terms = [x.reshape(*x.shape[:1], *(1,) * (rank - x.ndim), *x.shape[1:]) for x in inputs]
    masks = [mask for mask in run.masks if mask is not None]
    skips_masked = run.engine.release >= _MASKS_JOINED_BY_OR_FROM
    if skips_masked:
        run.output_mask = reduce(np.logical_or, masks) if len(masks) == len(inputs) else None
    elif masks:
        run.output_mask = reduce(np.logical_and, masks)
    if masks and skips_masked and run.kind in ("Maximum", "Minimum", "Multiply"):
        return _combined_where_unmasked(run, terms, combine)
    result = reduce(combine, terms)
    return result / len(terms) if run.kind == "Average" else result


@layer("Concatenate")
def _concatenate(run: Run, inputs: list[Value], *, axis: int) -> Value:
    if any(mask is not None for mask in run.masks):
        pairs = zip(inputs, run.masks, strict=True)
        spread = [np.broadcast_to(True if m is None else m[..., None], x.shape) for x, m in pairs]
        joined = np.concatenate(spread, axis)
        run.output_mask = (
            joined.any(-1) if run.engine.release >= _MASKS_JOINED_BY_OR_FROM else joined.all(-1)
        )
    return np.concatenate(inputs, axis)


@layer("Dot")
def _dot(run: Run, inputs: list[Value], *, axes: Any, normalize: bool = False) -> Value:
    require(len(inputs) == 2, "it takes two tensors")
    spellings, operands = [], []
    for x, axis, letters in zip(inputs, per_axis(axes, 2), ("abcdefgh", "ijklmnop"), strict=True):
        own = ["z", *letters[: x.ndim - 1]]
        own[axis] = "y"
        spellings.append("".join(own))
        operands.append(unit_length(x, axis) if normalize else x)
    kept = "".join(spelling[1:].replace("y", "") for spelling in spellings)
    result = einsum(*operands, equation=f"{','.join(spellings)}->z{kept}")
    return result if kept else result[:, None]
