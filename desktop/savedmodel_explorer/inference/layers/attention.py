"""Layers that attend from a sequence of queries to one of values."""

import math
from functools import reduce
from typing import Any, Literal

import numpy as np

from savedmodel_explorer.inference.declaring import Unsupported, Value
from savedmodel_explorer.inference.kernels.products import matmul
from savedmodel_explorer.inference.layers.core import ZEROED_SOFTMAX_FROM, masked_softmax
from savedmodel_explorer.inference.layers.table import Run, layer, per_axis

_IMPLICIT_MASKS_FROM = (2, 10)
"""From this release on, multi-head attention obeys its inputs' masks, and hands the query's on."""
_MASKS_TAKEN_OFF_FROM = (3, 8)
"""From this release on, MultiHeadAttention removes those masks, so no later layer sees them."""
_ZEROED_SINGLE_HEAD_FROM = (3, 16)
"""From this release on, single-head attention gives a wholly masked row weights of zero."""


def _intersect_masks(masks: list[Value]) -> Value:
    given = [mask.astype(bool) for mask in masks if mask is not None]
    return reduce(np.logical_and, given) if given else None


def _project(run: Run, part: str, x: Value, summed_axes: int, use_bias: bool) -> Value:
    """Apply one of the layer's dense parts, whose kernel takes the last `summed_axes` of `x`."""
    kernel = run.weight(f"{part}/kernel")
    rows = x.reshape(*x.shape[: x.ndim - summed_axes], -1)
    product = matmul(rows, kernel.reshape(rows.shape[-1], -1))
    result = product.reshape(*rows.shape[:-1], *kernel.shape[summed_axes:])
    return result + run.weight(f"{part}/bias") if use_bias else result


def _own_or_given_mask(run: Run, x: Value, given: Value) -> Value:
    if given is None and run.engine.release >= _IMPLICIT_MASKS_FROM:
        return run.engine.mask_of(x)
    return given


def _expand_mask(mask: Value, axis: int) -> Value:
    return None if mask is None else np.expand_dims(mask, axis)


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
    inner_axes = list(range(1, query.ndim - 1))
    if attention_axes is None:
        attended_axes = inner_axes
    else:
        attended_axes = sorted(axis % query.ndim for axis in per_axis(attention_axes, rank=1))
    # The axes that are not attended move to the front, and join the batch.
    other_axes = [axis for axis in inner_axes if axis not in attended_axes]
    front_axes = list(range(1, len(other_axes) + 1))
    batch_sizes = [query.shape[axis] for axis in (0, *other_axes)]
    query_sizes = [query.shape[axis] for axis in attended_axes]

    query_mask = _own_or_given_mask(run, query, query_mask)
    value_mask = _own_or_given_mask(run, value, value_mask)
    key_mask = _own_or_given_mask(run, key, key_mask)
    if engine.release >= _IMPLICIT_MASKS_FROM:
        # Keras 2 takes no `query_mask`, and hands on the first input's mask as any layer does.
        run.output_mask = query_mask if run.is_keras_3 else run.mask
    if engine.release >= _MASKS_TAKEN_OFF_FROM and run.kind == "MultiHeadAttention":
        for x in (query, value, key):
            engine.set_mask(x, None)
    if key is None:
        key = value

    def split_into_heads(part: str, x: Value) -> Value:
        """Project an input to the axes (batch, head, position, feature)."""
        moved = np.moveaxis(x, other_axes, front_axes)
        sequences = moved.reshape(math.prod(batch_sizes), -1, x.shape[-1])
        return _project(run, part, sequences, summed_axes=1, use_bias=use_bias).swapaxes(1, 2)

    queries = split_into_heads("query", query)
    keys = split_into_heads("key", key)
    values = split_into_heads("value", value)
    # In grouped attention, several heads of queries share one head of keys and values.
    copies = queries.shape[1] // keys.shape[1]
    if copies > 1:
        keys, values = np.repeat(keys, copies, 1), np.repeat(values, copies, 1)
    scores = (queries / queries.shape[-1] ** 0.5) @ keys.swapaxes(2, 3)

    causal_mask = np.tri(*scores.shape[2:])[None] if use_causal_mask else None
    mask = _intersect_masks(
        [
            _expand_mask(query_mask, -1),
            _expand_mask(value_mask, -2),
            _expand_mask(key_mask, -2),
            attention_mask,
            causal_mask,
        ]
    )
    if mask is not None and len(inner_axes) > 1:
        raise Unsupported("a mask over several axes")
    if mask is not None and mask.ndim <= 3:
        # The mask has no axis for the heads yet.
        mask = np.expand_dims(mask, -3)
    # Without dropout or scores to return, Keras 3 takes a faster way, which gives a wholly masked
    # row equal weights.
    zeroes = engine.release >= ZEROED_SOFTMAX_FROM and bool(dropout or return_attention_scores)
    weights = masked_softmax(scores, mask, -1, zeroes)

    attended = (weights @ values).swapaxes(1, 2)
    output = _project(run, "attention_output", attended, summed_axes=2, use_bias=use_bias)
    output = output.reshape(*batch_sizes, *query_sizes, *output.shape[2:])
    output = np.moveaxis(output, front_axes, other_axes)
    if return_attention_scores:
        key_sizes = [key.shape[axis] for axis in attended_axes]
        return [output, weights.reshape(*batch_sizes, -1, *query_sizes, *key_sizes)]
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
    # The inputs are the query, the value and perhaps a key. Without a key, the value serves as one.
    query, value, key = *inputs[:2], inputs[-1]
    query_mask = run.mask
    value_mask = run.masks[1] if len(run.masks) > 1 else None
    scale = run.weight("scale") if use_scale else 1
    if run.kind == "AdditiveAttention":
        scores = (scale * np.tanh(query[..., None, :] + key[..., None, :, :])).sum(-1)
    elif score_mode == "concat":
        sums = np.tanh(scale * (query[..., None, :] + key[..., None, :, :])).sum(-1)
        scores = run.weight("concat_score_weight") * sums
    else:
        scores = query @ key.swapaxes(-1, -2) * scale
    causal_mask = np.tri(*scores.shape[-2:]) if causal or use_causal_mask else None
    mask = _intersect_masks([None if value_mask is None else value_mask[..., None, :], causal_mask])
    weights = masked_softmax(
        scores, mask, -1, zeroes=run.engine.release >= _ZEROED_SINGLE_HEAD_FROM
    )
    output = weights @ value
    run.output_mask = query_mask
    if query_mask is not None:
        output = output * query_mask[..., None]
    return [output, weights] if return_attention_scores else output
