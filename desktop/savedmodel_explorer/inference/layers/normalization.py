"""Layers that normalize, by stored statistics or by those of the example itself."""

from typing import Any, Literal

import numpy as np

from savedmodel_explorer.inference.declaring import Unsupported, Value
from savedmodel_explorer.inference.kernels.arithmetic import mean
from savedmodel_explorer.inference.kernels.convolution import normalized
from savedmodel_explorer.inference.layers.table import EPSILON, Run, layer, per_axis


def _axes(x: Value, axis: Any) -> tuple[int, ...]:
    """Turn a setting of one axis, several or None into sorted axes that count from the front."""
    if axis is None:
        return ()
    return tuple(sorted(one % x.ndim for one in per_axis(axis, 1)))


def _shaped_along(x: Value, axes: tuple[int, ...], values: Value) -> Value:
    """Shape a weight so that it lies along these axes of the input. One value serves them all."""
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
    return np.reshape(values, shape) if np.size(values) > 1 else np.reshape(values, ())


def _gamma_and_beta(
    run: Run, x: Value, axes: tuple[int, ...], scale: bool, center: bool
) -> tuple[Value, Value]:
    gamma = _shaped_along(x, axes, run.weight("gamma")) if scale else 1
    beta = _shaped_along(x, axes, run.weight("beta")) if center else 0
    return gamma, beta


@layer("BatchNormalization SyncBatchNormalization", keeps_mask=True)
def _batch_normalization(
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
    # `renorm` is accepted and not used, since it changes only training.
    # `mode` is from Keras 1, where only mode 0 predicts with the stored statistics.
    axes = _axes(x, axis)
    middle = _shaped_along(x, axes, run.weight("moving_mean", "running_mean"))
    # Keras 1's running_std holds the variance, despite its name.
    variance = _shaped_along(x, axes, run.weight("moving_variance", "running_std"))
    floats = run.floats(x)
    gamma, beta = _gamma_and_beta(run, x, axes, scale, center)
    return normalized(floats, middle, variance, gamma, beta, epsilon)


def _standardized(x: Value, axes: tuple[int, ...], epsilon: float) -> Value:
    centered = x - mean(x, axes, keepdims=True)
    centered /= np.sqrt(mean(np.square(centered), axes, keepdims=True) + epsilon)
    return centered


@layer("LayerNormalization", keeps_mask=True)
def _layer_normalization(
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
        # Despite the name of the setting, Keras uses the variance here, and not the mean square.
        scaled = x / np.sqrt(x.var(axes, keepdims=True) + epsilon)
        return scaled * _shaped_along(x, axes, run.weight("gamma"))
    gamma, beta = _gamma_and_beta(run, x, axes, scale, center)
    return _standardized(x, axes, epsilon) * gamma + beta


@layer("GroupNormalization", keeps_mask=True)
def _group_normalization(
    run: Run,
    x: Value,
    *,
    groups: int,
    axis: int,
    epsilon: float,
    scale: bool = True,
    center: bool = True,
) -> Value:
    # Keras 2 leaves masked values out of the statistics. Keras 3 only hands the mask on.
    if run.mask is not None and not run.is_keras_3:
        raise Unsupported("a mask")
    channels_last = np.moveaxis(x, axis, -1)
    channels = channels_last.shape[-1]
    group_count = channels if groups == -1 else groups
    # The axes are now the example, the position, the group, and the channel within the group.
    grouped = channels_last.reshape(len(x), -1, group_count, channels // group_count)
    standardized = _standardized(grouped, (1, 3), epsilon)
    gamma, beta = _gamma_and_beta(run, x, _axes(x, axis), scale, center)
    return np.moveaxis(standardized.reshape(channels_last.shape), -1, axis) * gamma + beta


@layer("RMSNormalization")
def _root_mean_square(run: Run, x: Value, *, axis: Any, epsilon: float) -> Value:
    mean_square = mean(np.square(x), _axes(x, axis), keepdims=True)
    # Keras broadcasts this weight as it is stored, and does not lay it along `axis`.
    return x / np.sqrt(mean_square + epsilon) * run.weight("scale")


def unit_length(x: Value, axis: Any, epsilon: float = 1e-12) -> Value:
    """Scale to an L2 norm of 1 along some axes, or over the whole tensor for None.

    `epsilon` is a floor for the squared norm, and its default is that of tf.math.l2_normalize.
    """
    squared_norm = np.square(x).sum(_axes(x, axis) or None, keepdims=True)
    return x / np.sqrt(np.maximum(squared_norm, epsilon))


@layer("UnitNormalization", keeps_mask=True)
def _unit_normalization(run: Run, x: Value, *, axis: Any) -> Value:
    # Keras 3 keeps the norm above 1e-12, and Keras 2 the squared norm.
    return unit_length(x, axis, 1e-24 if run.is_keras_3 else 1e-12)


@layer("Normalization")
def _normalization(
    run: Run, x: Value, *, axis: Any, mean: Any = None, variance: Any = None, invert: bool = False
) -> Value:
    if mean is None:
        mean, variance = run.weight("mean"), run.weight("variance")
    axes = _axes(x, axis)
    middle = _shaped_along(x, axes, run.as_weight(np.asarray(mean, np.float32)))
    variance = _shaped_along(x, axes, run.as_weight(np.asarray(variance, np.float32)))
    spread = np.maximum(np.sqrt(variance), EPSILON)
    # Keras 3 hands the mask on, and Keras 2 drops it.
    run.output_mask = run.mask if run.is_keras_3 else None
    if invert:
        return middle + run.floats(x) * spread
    return (run.floats(x) - middle) / spread
