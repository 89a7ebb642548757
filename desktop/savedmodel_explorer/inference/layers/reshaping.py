"""Layers that rearrange, pad, crop and repeat."""

from typing import Any

import numpy as np

from savedmodel_explorer.inference.declaring import Value, require
from savedmodel_explorer.inference.kernels import images
from savedmodel_explorer.inference.kernels.convolution import with_channels_last
from savedmodel_explorer.inference.kernels.shaping import pad, reshape
from savedmodel_explorer.inference.layers.table import DataFormat, Run, layer, per_axis


@layer("Reshape")
def _reshape(run: Run, x: Value, *, target_shape: list[int]) -> Value:
    return reshape(x, [len(x), *target_shape])


@layer("Flatten")
def _flatten(run: Run, x: Value, *, data_format: DataFormat = None) -> Value:
    if data_format == "channels_first" and x.ndim > 1:
        x = np.moveaxis(x, 1, -1)
    return x.reshape(len(x), -1)


@layer("Permute")
def _permute(run: Run, x: Value, *, dims: list[int]) -> Value:
    return x.transpose(0, *dims)


@layer("RepeatVector")
def _repeat(run: Run, x: Value, *, n: int) -> Value:
    return np.repeat(x[:, None], n, 1)


def _widths(x: Value, given: Any, data_format: Any) -> list[list[int]]:
    """Give the widths before and after every axis, from a layer's padding or cropping.

    A layer with one spatial axis stores its pair bare, and not in a list of pairs.
    """
    by_axis = [given] if x.ndim == 3 else per_axis(given, x.ndim - 2)
    pairs = [per_axis(pair, 2) for pair in by_axis]
    return [[0, 0], [0, 0], *pairs] if data_format == "channels_first" else [[0, 0], *pairs, [0, 0]]


@layer("ZeroPadding#D")
def _zero_padding(run: Run, x: Value, *, padding: Any, data_format: DataFormat = None) -> Value:
    return pad(x, _widths(x, padding, data_format))


@layer("Cropping#D")
def _cropping(run: Run, x: Value, *, cropping: Any, data_format: DataFormat = None) -> Value:
    axes = zip(x.shape, _widths(x, cropping, data_format), strict=True)
    result = x[tuple(slice(before, max(0, size - after)) for size, (before, after) in axes)]
    require(result.size or not x.size, "it crops the whole input away")
    return result


@layer("UpSampling#D")
def _upsampling(
    run: Run,
    x: Value,
    *,
    size: Any,
    data_format: DataFormat = None,
    interpolation: images.Method = "nearest",
) -> Value:
    def enlarge(values: Value) -> Value:
        factors = per_axis(size, x.ndim - 2)
        if interpolation != "nearest":
            return images.resize(values, np.multiply(values.shape[1:3], factors), interpolation)
        for axis, factor in enumerate(factors, 1):
            values = np.repeat(values, factor, axis)
        return values

    return with_channels_last(enlarge, x, data_format == "channels_first")
