"""Layers that attend from a sequence of queries to one of values."""

import math
from functools import reduce
from typing import Any, Literal

import numpy as np

from savedmodel_explorer.inference.declaring import Unsupported, Value
from savedmodel_explorer.inference.kernels.arithmetic import matmul
from savedmodel_explorer.inference.layers.core import ZEROED_SOFTMAX_FROM, masked_softmax
from savedmodel_explorer.inference.layers.table import Run, layer, per_axis

_MASKS_TAKEN_OFF_FROM = (3, 8)
_IMPLICIT_MASKS_FROM = (2, 10)


def _intersect_masks(masks: list[Value]) -> Value:
    given = [mask.astype(bool) for mask in masks if mask is not None]
    return reduce(np.logical_and, given) if given else None


def _projected(run: Run, part: str, x: Value, summed: int, use_bias: bool) -> Value:
    kernel = run.weight(f"{part}/kernel")
    rows = x.reshape(*x.shape[: x.ndim - summed], -1)
    result = matmul(rows, kernel.reshape(rows.shape[-1], -1)).reshape(
        *rows.shape[:-1], *kernel.shape[summed:]
    )
    return result + run.weight(f"{part}/bias") if use_bias else result


@layer("MultiHeadAttention GroupQueryAttention GroupedQueryAttention")
def _multi_head(
    run: Run,
    query: Value,
    value: Value,
    key: Value = None,
    query_mask: Value = None,
    value_mask: Value = None,
    key_mask: Value = None,
    attention_mask: Value = None,
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
    *,
    use_bias: bool = True,
    attention_axes: Any = None,
    dropout: float = 0.0,
    num_heads: int = 0,
    key_dim: int = 0,
    value_dim: int = 0,
    head_dim: int = 0,
    num_query_heads: int = 0,
    num_key_value_heads: int = 0,
    output_shape: Any = None,
    query_shape: Any = None,
    key_shape: Any = None,
    value_shape: Any = None,
) -> Value:
    engine = run.engine
    inner = list(range(1, query.ndim - 1))
    axes = (
        inner
        if attention_axes is None
        else sorted(n % query.ndim for n in per_axis(attention_axes, 1))
    )
    # The axes that are not attended join the batch.
    apart = [axis for axis in inner if axis not in axes]
    front = list(range(1, len(apart) + 1))
    batch = [query.shape[axis] for axis in (0, *apart)]
    positions = [query.shape[axis] for axis in axes]
    given = ((query, query_mask), (value, value_mask), (key, key_mask))
    masks = [
        engine.mask_of(x) if mask is None and engine.release >= _IMPLICIT_MASKS_FROM else mask
        for x, mask in given
    ]
    run.output_mask = masks[0] if run.is_keras_3 else run.mask
    if engine.release >= _MASKS_TAKEN_OFF_FROM and run.kind == "MultiHeadAttention":
        for x in (query, value, key):
            engine.set_mask(x, None)
    if key is None:
        key = value
    queries, keys, values = (
        _projected(
            run,
            part,
            np.moveaxis(x, apart, front).reshape(math.prod(batch), -1, x.shape[-1]),
            1,
            use_bias,
        ).swapaxes(1, 2)
        for part, x in (("query", query), ("key", key), ("value", value))
    )
    copies = queries.shape[1] // keys.shape[1]
    if copies > 1:
        keys, values = np.repeat(keys, copies, 1), np.repeat(values, copies, 1)
    scores = (queries / queries.shape[-1] ** 0.5) @ keys.swapaxes(2, 3)
    spread = [
        None if mask is None else np.expand_dims(mask, axis)
        for mask, axis in zip(masks, (-1, -2, -2), strict=True)
    ]
    mask = _intersect_masks(
        [*spread, attention_mask, np.tri(*scores.shape[2:])[None] if use_causal_mask else None]
    )
    if mask is not None and len(inner) > 1:
        raise Unsupported("a mask over several axes")
    # Keras 3 takes a faster way where it can, which gives a wholly masked row equal weights.
    zeroes = engine.release >= ZEROED_SOFTMAX_FROM and bool(dropout or return_attention_scores)
    weights = masked_softmax(
        scores, mask if mask is None or mask.ndim > 3 else np.expand_dims(mask, -3), -1, zeroes
    )
    output = _projected(run, "attention_output", (weights @ values).swapaxes(1, 2), 2, use_bias)
    output = np.moveaxis(output.reshape(*batch, *positions, *output.shape[2:]), front, apart)
    if return_attention_scores:
        return [
            output,
            weights.reshape(*batch, -1, *positions, *(key.shape[axis] for axis in axes)),
        ]
    return output


@layer("Attention AdditiveAttention")
def _single_head(
    run: Run,
    inputs: list[Value],
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
    *,
    use_scale: bool = False,
    score_mode: Literal["dot", "concat"] = "dot",
    causal: bool = False,
) -> Value:
    query, value, key = *inputs[:2], inputs[-1]
    query_mask, value_mask, *_ = (*run.masks, None, None)
    scale = run.weight("scale") if use_scale else 1
    if run.kind == "AdditiveAttention":
        scores = (scale * np.tanh(query[..., None, :] + key[..., None, :, :])).sum(-1)
    elif score_mode == "concat":
        sums = np.tanh(scale * (query[..., None, :] + key[..., None, :, :])).sum(-1)
        scores = run.weight("concat_score_weight") * sums
    else:
        scores = query @ key.swapaxes(-1, -2) * scale
    earlier = np.tri(*scores.shape[-2:]) if causal or use_causal_mask else None
    mask = _intersect_masks([None if value_mask is None else value_mask[..., None, :], earlier])
    weights = masked_softmax(scores, mask, -1, run.engine.release >= (3, 16))
    output = weights @ value
    run.output_mask = query_mask
    if query_mask is not None:
        output = output * query_mask[..., None]
    return [output, weights] if return_attention_scores else output
