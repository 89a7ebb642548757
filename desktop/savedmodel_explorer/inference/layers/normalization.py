"""Layers that normalize, by stored statistics or by those of the example itself."""

from typing import Any, Literal

import numpy as np

from savedmodel_explorer.inference.declaring import Unsupported, Value
from savedmodel_explorer.inference.kernels.arithmetic import mean
from savedmodel_explorer.inference.kernels.convolution import normalized
from savedmodel_explorer.inference.layers.table import EPSILON, Run, layer, per_axis


def _axes(x: Value, axis: Any) -> tuple[int, ...]:
    return () if axis is None else tuple(sorted(one % x.ndim for one in per_axis(axis, 1)))


def _along(x: Value, axes: tuple[int, ...], values: Value) -> Value:
    """Shape a weight so that it lies along these axes of the input."""
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
    return np.reshape(values, shape) if np.size(values) > 1 else np.reshape(values, ())


def _affine(
    run: Run, x: Value, axes: tuple[int, ...], scale: bool, center: bool
) -> tuple[Value, Value]:
    gamma = _along(x, axes, run.weight("gamma")) if scale else 1
    beta = _along(x, axes, run.weight("beta")) if center else 0
    return gamma, beta


@layer("BatchNormalization SyncBatchNormalization", keeps_mask=True)
def _batch(
    run: Run,
    x: Value,
    *,
    axis: Any,
    epsilon: float,
    scale: bool = True,
    center: bool = True,
    mode: Literal[0] = 0,
    renorm: bool = False,
) -> Value:
    # Keras 1's running_std holds the variance, despite its name.
    axes = _axes(x, axis)
    middle = _along(x, axes, run.weight("moving_mean", "running_mean"))
    variance = _along(x, axes, run.weight("moving_variance", "running_std"))
    return normalized(
        run.floats(x), middle, variance, *_affine(run, x, axes, scale, center), epsilon
    )


def _standardized(x: Value, axes: tuple[int, ...], epsilon: float) -> Value:
    centered = x - mean(x, axes, True)
    centered /= np.sqrt(mean(np.square(centered), axes, True) + epsilon)
    return centered


@layer("LayerNormalization", keeps_mask=True)
def _layer(
    run: Run,
    x: Value,
    *,
    axis: Any,
    epsilon: float,
    scale: bool = True,
    center: bool = True,
    rms_scaling: bool = False,
) -> Value:
    axes = _axes(x, axis)
    if rms_scaling:
        return (
            x / np.sqrt(x.var(axes, keepdims=True) + epsilon) * _along(x, axes, run.weight("gamma"))
        )
    gamma, beta = _affine(run, x, axes, scale, center)
    return _standardized(x, axes, epsilon) * gamma + beta


@layer("GroupNormalization", keeps_mask=True)
def _group(
    run: Run,
    x: Value,
    *,
    groups: int,
    axis: int,
    epsilon: float,
    scale: bool = True,
    center: bool = True,
) -> Value:
    if run.mask is not None and not run.is_keras_3:
        raise Unsupported("a mask")
    last = np.moveaxis(x, axis, -1)
    count = last.shape[-1] if groups == -1 else groups
    grouped = _standardized(
        last.reshape(len(x), -1, count, last.shape[-1] // count), (1, 3), epsilon
    )
    gamma, beta = _affine(run, x, _axes(x, axis), scale, center)
    return np.moveaxis(grouped.reshape(last.shape), -1, axis) * gamma + beta


@layer("RMSNormalization")
def _root_mean_square(run: Run, x: Value, *, axis: Any, epsilon: float) -> Value:
    return x / np.sqrt(mean(np.square(x), _axes(x, axis), True) + epsilon) * run.weight("scale")


def unit_length(x: Value, axis: Any, epsilon: float = 1e-12) -> Value:
    """Scale to an L2 norm of 1 along some axes, or over the whole tensor for None."""
    return x / np.sqrt(np.maximum(np.square(x).sum(_axes(x, axis) or None, keepdims=True), epsilon))


@layer("UnitNormalization", keeps_mask=True)
def _unit(run: Run, x: Value, *, axis: Any) -> Value:
    return unit_length(x, axis)


@layer("Normalization")
def _adapted(
    run: Run, x: Value, *, axis: Any, mean: Any = None, variance: Any = None, invert: bool = False
) -> Value:
    if mean is None:
        mean, variance = run.weight("mean"), run.weight("variance")
    middle, variance = (
        _along(x, _axes(x, axis), np.asarray(v, np.float32)) for v in (mean, variance)
    )
    spread = np.maximum(np.sqrt(variance), EPSILON)
    run.output_mask = run.mask if run.is_keras_3 else None
    return middle + run.floats(x) * spread if invert else (run.floats(x) - middle) / spread
