"""Kernels that decode, resize and crop images."""

import io
from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from savedmodel_explorer.inference.declaring import Unsupported, Value, require
from savedmodel_explorer.inference.kernels.table import KERNELS, State, ints, kernel

Taps = tuple[Value, Value]
"""For each index along one axis of the result, the input indices that it mixes, and the weights."""
_CUBIC_STEPS = 1024
"""TensorFlow looks its cubic weights up in a table of this size."""
_PILLOW_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
"""Pillow's mode for each number of channels."""


def _input_step(size: int, wanted: int, align_corners: bool) -> float:
    """Return how far one pixel of the result reaches in the input."""
    if align_corners and wanted > 1:
        return (size - 1) / (wanted - 1)
    return size / wanted


def _sources(size: int, wanted: int, align_corners: bool, half_pixel: bool) -> Value:
    """Return where each pixel of the result lies in the input, in TensorFlow's own precision."""
    scale = np.float32(_input_step(size, wanted, align_corners))
    positions = np.arange(wanted, dtype=np.float32)
    return (positions + 0.5) * scale - 0.5 if half_pixel else positions * scale


def _linear_taps(size: int, wanted: int, align_corners: bool, half_pixel: bool) -> Taps:
    sources = _sources(size, wanted, align_corners, half_pixel)
    share = sources - np.floor(sources)
    positions = np.stack([np.floor(sources), np.ceil(sources)], 1)
    return np.clip(positions, 0, size - 1), np.stack([1 - share, share], 1)


def _keys_cubic(distance: Value, a: float = -0.5) -> Value:
    """Weigh distances by Keys's cubic filter, whose one parameter is known as `a`."""
    inner = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    outer = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.where(distance <= 1, inner, np.where(distance < 2, outer, 0))


def _cubic_taps(size: int, wanted: int, align_corners: bool, half_pixel: bool) -> Taps:
    sources = _sources(size, wanted, align_corners, half_pixel)
    around = np.arange(-1, 3)
    share = np.rint((sources - np.floor(sources)) * _CUBIC_STEPS) / _CUBIC_STEPS
    positions = np.floor(sources)[:, None] + around
    # TensorFlow changes the filter, and its handling of the border, with half_pixel_centers.
    weights = _keys_cubic(np.abs(around - share[:, None]), a=-0.5 if half_pixel else -0.75)
    if half_pixel:
        is_inside = (positions >= 0) & (positions < size)
        weights = weights * is_inside
        weights /= weights.sum(1, keepdims=True)
    return np.clip(positions, 0, size - 1), weights


def _area_taps(size: int, wanted: int, align_corners: bool, half_pixel: bool) -> Taps:
    """Weigh each input pixel by how much of it is covered. `half_pixel` has no effect here."""
    scale = _input_step(size, wanted, align_corners)
    starts = np.arange(wanted)[:, None] * scale
    # A pixel of the result may also cover a part of one more input pixel at each end.
    tap_count = int(scale) + 2
    positions = np.floor(starts) + np.arange(tap_count)
    covered = np.minimum(positions + 1, starts + scale) - np.maximum(positions, starts)
    return np.minimum(positions, size - 1), np.maximum(covered, 0) / scale


def _resampled(x: Value, taps: list[Taps]) -> Value:
    """Apply one set of taps to the height of a batch of images, and one to the width."""
    x = x.astype(np.float32, copy=False)
    for axis, (positions, weights) in enumerate(taps, 1):
        # This shape broadcasts a vector of weights over the axes that follow this one.
        shape = (-1, *(1,) * (x.ndim - 1 - axis))
        columns = zip(positions.astype(int).T, weights.astype(np.float32).T, strict=True)
        x = sum(np.take(x, position, axis) * weight.reshape(shape) for position, weight in columns)
    return x


def _lengths_by_axis(x: Value, size: Value) -> list[tuple[int, int]]:
    """Return the present and the wanted length, for the height and then for the width."""
    require(x.ndim == 4 and min(ints(size)) > 0, "it takes a batch of images, and a size above 0")
    return list(zip(x.shape[1:3], ints(size), strict=True))


def _resize(
    method: Callable[..., Taps],
    x: Value,
    size: Value,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Value:
    taps = [
        method(length, wanted, align_corners, half_pixel_centers)
        for length, wanted in _lengths_by_axis(x, size)
    ]
    return _resampled(x, taps)


KERNELS["ResizeBilinear"] = partial(_resize, _linear_taps)
KERNELS["ResizeBicubic"] = partial(_resize, _cubic_taps)
KERNELS["ResizeArea"] = partial(_resize, _area_taps)


@kernel("ResizeNearestNeighbor")
def _nearest(
    x: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    for axis, (length, wanted) in enumerate(_lengths_by_axis(x, size), 1):
        if half_pixel_centers:
            # Unlike the other methods, this one does not take the half pixel off again.
            sources = (np.arange(wanted, dtype=np.float32) + 0.5) * np.float32(length / wanted)
        else:
            sources = _sources(length, wanted, align_corners, half_pixel=False)
        positions = np.floor(sources + 0.5 if align_corners else sources).astype(int)
        x = np.take(x, np.minimum(positions, length - 1), axis)
    return x


def _mitchell_cubic(distance: Value) -> Value:
    """Weigh distances by the Mitchell-Netravali filter, with B = C = 1/3."""
    inner = (7 / 6 * distance - 2) * distance * distance + 8 / 9
    outer = ((-7 / 18 * distance + 2) * distance - 10 / 3) * distance + 16 / 9
    return np.where(distance < 1, inner, outer)


def _box(distance: Value) -> Value:
    """Give full weight within half a pixel, and half weight at exactly that distance."""
    return np.select([distance < 0.5, distance == 0.5], [1.0, 0.5], 0.0)


_FILTERS: dict[str, tuple[float, Callable[[Value], Value]]] = {
    "box": (1, _box),
    "triangle": (1, lambda distance: 1 - distance),
    "keyscubic": (2, _keys_cubic),
    "mitchellcubic": (2, _mitchell_cubic),
    "gaussian": (1.5, lambda distance: np.exp(-2 * distance * distance)),
    "lanczos3": (3, lambda distance: np.sinc(distance) * np.sinc(distance / 3)),
    "lanczos5": (5, lambda distance: np.sinc(distance) * np.sinc(distance / 5)),
}
"""Each filter's radius, and the function that weighs the distances within it."""
Filter = Literal[
    "box", "triangle", "keyscubic", "mitchellcubic", "gaussian", "lanczos3", "lanczos5"
]


@kernel("ScaleAndTranslate")
def _scale(
    x: Value, size: Value, scales: Value, shifts: Value, *, kernel_type: Filter, antialias: bool
) -> Value:
    radius, weigh = _FILTERS[kernel_type]
    taps = []
    lengths = _lengths_by_axis(x, size)
    for (length, wanted), scale, shift in zip(lengths, scales, shifts, strict=True):
        # A filter ends abruptly, so the rounding must be TensorFlow's own, in float32.
        inverse = np.float32(1 / float(scale))
        stretch = max(inverse, np.float32(1)) if antialias else np.float32(1)
        centers = (np.arange(0.5, wanted, dtype=np.float32) * inverse - inverse * shift)[:, None]
        first_positions = np.ceil(centers - radius * stretch - 0.5)
        # These are enough taps wherever the filter starts. Those past its radius get no weight.
        tap_count = int(2 * radius * stretch) + 2
        positions = first_positions + np.arange(tap_count)
        distances = np.abs((positions + 0.5).astype(np.float32) - centers) * (1 / stretch)
        is_tap_inside = (positions >= 0) & (positions < length)
        is_center_inside = (centers >= 0) & (centers <= length)
        weights = weigh(distances) * ((distances < radius) & is_tap_inside & is_center_inside)
        totals = weights.sum(1, keepdims=True)
        # A pixel whose center lies outside the image has no weights, and stays 0.
        weights = weights / np.where(totals != 0, totals, 1)
        taps.append((np.clip(positions, 0, length - 1), weights))
    return _resampled(x, taps)


Method = Literal[
    "bilinear", "nearest", "bicubic", "area", "lanczos3", "lanczos5", "gaussian", "mitchellcubic"
]


def resize(x: Value, size: Value, method: str, antialias: bool = False) -> Value:
    """Resize a batch of images as tf.image.resize does, which Keras's layers call."""
    if method == "nearest":
        return _nearest(x, size, half_pixel_centers=True)
    if method == "area" or (method in ("bilinear", "bicubic") and not antialias):
        return KERNELS[f"Resize{method.title()}"](x, size, half_pixel_centers=True)
    # The name is typed as Value because mypy cannot tell that it is a Filter.
    name: Value = {"bilinear": "triangle", "bicubic": "keyscubic"}.get(method, method)
    scales = np.divide(size, x.shape[1:3])
    return _scale(x, size, scales, shifts=(0, 0), kernel_type=name, antialias=antialias)


def _crop_sources(length: int, wanted: int, first: Value, last: Value) -> Value:
    """Return where each pixel of a crop lies along one axis. The box's ends run from 0 to 1."""
    if wanted > 1:
        start = first * (length - 1)
        step = (last - first) * (length - 1) / (wanted - 1)
    else:
        start = (first + last) / 2 * (length - 1)
        step = 0
    return start + np.arange(wanted, dtype=np.float32) * step


@kernel("CropAndResize")
def _crop_and_resize(
    images: Value,
    boxes: Value,
    owners: Value,
    size: Value,
    *,
    method: Literal["bilinear", "nearest"],
    extrapolation_value: float,
) -> Value:
    crops = np.empty((len(boxes), *ints(size), images.shape[3]), np.float32)
    for crop, box, owner in zip(crops, boxes, ints(owners), strict=True):
        require(0 <= owner < len(images), "a box belongs to no image")
        taps, inside = [], []
        axes = zip(images.shape[1:3], ints(size), box[:2], box[2:], strict=True)
        for length, wanted, first, last in axes:
            sources = _crop_sources(length, wanted, first, last)
            inside.append((sources >= 0) & (sources <= length - 1))
            if method == "nearest":
                sources = np.floor(sources + 0.5)
            share = sources % 1
            positions = np.stack([np.floor(sources), np.ceil(sources)], 1)
            taps.append((np.clip(positions, 0, length - 1), np.stack([1 - share, share], 1)))
        rows_inside, columns_inside = inside
        is_inside = (rows_inside[:, None] & columns_inside)[..., None]
        (resized,) = _resampled(images[owner : owner + 1], taps)
        crop[:] = np.where(is_inside, resized, extrapolation_value)
    return crops


@kernel("DecodeJpeg DecodePng DecodeImage DecodeBmp")
def _decode(
    data: Value,
    *,
    channels: Literal[0, 1, 3, 4],
    state: State,
    dtype: Literal["uint8"] = "uint8",
    expand_animations: bool = False,
    dct_method: str = "",
) -> Value:
    from PIL import Image

    try:
        with Image.open(io.BytesIO(data.item()), formats=("JPEG", "PNG", "BMP")) as image:
            if image.format == "JPEG":
                note = "Its JPEG is decoded by Pillow, so a pixel may be a few levels off."
                state.notes[note] = None
            # A `channels` of 0 keeps the file's mode, which for a palette would give its indices.
            is_convertible_palette = image.mode == "P" and channels != 0
            if image.mode not in _PILLOW_MODES.values() and not is_convertible_palette:
                raise Unsupported(f"an image of the mode {image.mode}")
            converted = image.convert(_PILLOW_MODES.get(channels, image.mode))
            return np.atleast_3d(np.asarray(converted))
    except (OSError, Image.DecompressionBombError):
        raise ValueError("it was given no JPEG, PNG or BMP image") from None
