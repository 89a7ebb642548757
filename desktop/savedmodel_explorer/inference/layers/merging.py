"""These layers join several tensors into one."""

from functools import reduce
from typing import Any

import numpy as np

from savedmodel_explorer.inference.declaring import Unsupported, Value, require
from savedmodel_explorer.inference.kernels.arithmetic import einsum
from savedmodel_explorer.inference.layers.normalization import unit_length
from savedmodel_explorer.inference.layers.table import Run, layer, per_axis

_COMBINATIONS: dict[str, np.ufunc] = {
    "Add": np.add,
    "Average": np.add,
    "Subtract": np.subtract,
    "Multiply": np.multiply,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
}


def _has_gaps(run: Run) -> bool:
    return any(mask is not None and not mask.all() for mask in run.masks)


@layer(" ".join(_COMBINATIONS))
def _element_wise(run: Run, inputs: list[Value]) -> Value:
    """A tensor with fewer axes gains them after its batch axis."""
    rank, combine = max(x.ndim for x in inputs), _COMBINATIONS[run.kind]
    terms = [x.reshape(*x.shape[:1], *(1,) * (rank - x.ndim), *x.shape[1:]) for x in inputs]
    masks = [mask for mask in run.masks if mask is not None]
    if run.is_keras_3 and _has_gaps(run) and run.kind in ("Maximum", "Minimum", "Multiply"):
        raise Unsupported("masked steps, which releases of Keras 3 merge in different ways")
    if run.is_keras_3:
        run.output_mask = reduce(np.logical_or, masks) if len(masks) == len(inputs) else None
    elif masks:
        run.output_mask = reduce(np.logical_and, masks)
    result = reduce(combine, terms)
    return result / len(terms) if run.kind == "Average" else result


@layer("Concatenate")
def _concatenate(run: Run, inputs: list[Value], *, axis: int) -> Value:
    if any(mask is not None for mask in run.masks):
        pairs = zip(inputs, run.masks, strict=True)
        spread = [np.broadcast_to(True if m is None else m[..., None], x.shape) for x, m in pairs]
        joined = np.concatenate(spread, axis)
        run.output_mask = joined.any(-1) if run.is_keras_3 else joined.all(-1)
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
