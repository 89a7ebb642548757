"""Layers that join several tensors into one."""

from functools import reduce
from typing import Any

import numpy as np

from savedmodel_explorer.inference.declaring import Value, require
from savedmodel_explorer.inference.kernels.products import einsum
from savedmodel_explorer.inference.layers.normalization import unit_length
from savedmodel_explorer.inference.layers.table import Run, layer, per_axis

_MASKS_JOINED_BY_OR_FROM = (3, 5)
"""From this release of Keras on, a step is kept if any input keeps it, and not only if all do."""
_COMBINATIONS: dict[str, np.ufunc] = {
    "Add": np.add,
    "Average": np.add,
    "Subtract": np.subtract,
    "Multiply": np.multiply,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
}


def _combined_where_unmasked(run: Run, terms: list[Value], combine: np.ufunc) -> Value:
    """Combine tensors, leaving each out at the steps that it masks.

    In a product, a step that all of them mask is zero.
    """
    masks = [np.True_ if mask is None else mask[..., None] for mask in run.masks]
    if combine is np.multiply:
        factors = (np.where(mask, x, 1) for x, mask in zip(terms, masks, strict=True))
        return np.where(reduce(np.logical_or, masks), reduce(combine, factors), 0)
    # A maximum or minimum has no neutral value, so a masked side takes the other side's value.
    result, known = terms[0], masks[0]
    for x, mask in zip(terms[1:], masks[1:], strict=True):
        filled = np.where(mask, x, result)
        result = combine(np.where(known, result, filled), filled)
        known = known | mask
    return result


def _with_rank(x: Value, rank: int) -> Value:
    """Add axes of size 1 after the batch axis, until the tensor has this rank."""
    added_axes = (1,) * (rank - x.ndim)
    return x.reshape(*x.shape[:1], *added_axes, *x.shape[1:])


@layer(" ".join(_COMBINATIONS))
def _element_wise(run: Run, inputs: list[Value]) -> Value:
    rank = max(x.ndim for x in inputs)
    combine = _COMBINATIONS[run.kind]
    terms = [_with_rank(x, rank) for x in inputs]
    masks = [mask for mask in run.masks if mask is not None]
    joins_by_or = run.engine.release >= _MASKS_JOINED_BY_OR_FROM
    if joins_by_or:
        # An input without a mask keeps every step, so then the output needs no mask.
        run.output_mask = reduce(np.logical_or, masks) if len(masks) == len(inputs) else None
    elif masks:
        run.output_mask = reduce(np.logical_and, masks)
    # Keras leaves masked steps out of only these three. Add, Average and Subtract use every step.
    if masks and joins_by_or and run.kind in ("Maximum", "Minimum", "Multiply"):
        return _combined_where_unmasked(run, terms, combine)
    result = reduce(combine, terms)
    return result / len(terms) if run.kind == "Average" else result


@layer("Concatenate")
def _concatenate(run: Run, inputs: list[Value], *, axis: int) -> Value:
    if any(mask is not None for mask in run.masks):
        spread = [
            np.broadcast_to(True if mask is None else mask[..., None], x.shape)
            for x, mask in zip(inputs, run.masks, strict=True)
        ]
        joined = np.concatenate(spread, axis)
        run.output_mask = (
            joined.any(-1) if run.engine.release >= _MASKS_JOINED_BY_OR_FROM else joined.all(-1)
        )
    return np.concatenate(inputs, axis)


@layer("Dot")
def _dot(run: Run, inputs: list[Value], *, axes: Any, normalize: bool = False) -> Value:
    require(len(inputs) == 2, "it takes two tensors")
    # In the einsum equation, z is the batch, y is summed, and each other axis has its own letter.
    spellings, operands = [], []
    for x, axis, letters in zip(inputs, per_axis(axes, 2), ("abcdefgh", "ijklmnop"), strict=True):
        own = ["z", *letters[: x.ndim - 1]]
        own[axis] = "y"
        spellings.append("".join(own))
        operands.append(unit_length(x, axis) if normalize else x)
    kept = "".join(spelling[1:].replace("y", "") for spelling in spellings)
    result = einsum(*operands, equation=f"{','.join(spellings)}->z{kept}")
    # Keras gives the product of two batches of vectors the shape (batch, 1).
    return result if kept else result[:, None]
