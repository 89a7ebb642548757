"""Kernels that decode, resize and crop images, and thin out detected boxes."""

import io
from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from savedmodel_explorer.inference.declaring import Unsupported, Value, require
from savedmodel_explorer.inference.kernels.table import KERNELS, State, ints, kernel

Taps = tuple[Value, Value]
"""For each place of the result, the places that it is made of, and their weights."""
_CUBIC_STEPS = 1024
"""TensorFlow looks its cubic weights up in a table of this size."""


def _sources(size: int, wanted: int, align_corners: bool, half_pixel: bool) -> Value:
    """Return where each place of the result lies in the input, in TensorFlow's own precision."""
    scale = np.float32((size - 1) / (wanted - 1) if align_corners and wanted > 1 else size / wanted)
    positions = np.arange(wanted, dtype=np.float32)
    return (positions + 0.5) * scale - 0.5 if half_pixel else positions * scale


def _linear(size: int, wanted: int, align_corners: bool, half_pixel: bool) -> Taps:
    sources = _sources(size, wanted, align_corners, half_pixel)
    share = sources - np.floor(sources)
    positions = np.stack([np.floor(sources), np.ceil(sources)], 1)
    return np.clip(positions, 0, size - 1), np.stack([1 - share, share], 1)


def _keys_cubic(distance: Value, a: float = -0.5) -> Value:
    inner = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    return np.where(
        distance <= 1,
        inner,
        np.where(distance < 2, a * (((distance - 5) * distance + 8) * distance - 4), 0),
    )


def _cubic(size: int, wanted: int, align_corners: bool, half_pixel: bool) -> Taps:
    sources = _sources(size, wanted, align_corners, half_pixel)
    around = np.arange(-1, 3)
    share = np.rint((sources - np.floor(sources)) * _CUBIC_STEPS) / _CUBIC_STEPS
    positions = np.floor(sources)[:, None] + around
    weights = _keys_cubic(np.abs(around - share[:, None]), -0.5 if half_pixel else -0.75)
    if half_pixel:
        weights = weights * ((positions >= 0) & (positions < size))
        weights /= weights.sum(1, keepdims=True)
    return np.clip(positions, 0, size - 1), weights


def _area(size: int, wanted: int, align_corners: bool, half_pixel: bool) -> Taps:
    scale = (size - 1) / (wanted - 1) if align_corners and wanted > 1 else size / wanted
    starts = np.arange(wanted)[:, None] * scale
    positions = np.floor(starts) + np.arange(int(scale) + 2)
    covered = np.minimum(positions + 1, starts + scale) - np.maximum(positions, starts)
    return np.minimum(positions, size - 1), np.maximum(covered, 0) / scale


def _resampled(x: Value, taps: list[Taps]) -> Value:
    x = x.astype(np.float32, copy=False)
    for axis, (positions, weights) in enumerate(taps, 1):
        shape = (-1, *(1,) * (x.ndim - 1 - axis))
        columns = zip(positions.astype(int).T, weights.astype(np.float32).T, strict=True)
        x = sum(np.take(x, position, axis) * weight.reshape(shape) for position, weight in columns)
    return x


def _axes(x: Value, size: Value) -> list[tuple[int, int]]:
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
    return _resampled(
        x, [method(*axis, align_corners, half_pixel_centers) for axis in _axes(x, size)]
    )


for _kind, _method in (("Bilinear", _linear), ("Bicubic", _cubic), ("Area", _area)):
    KERNELS[f"Resize{_kind}"] = partial(_resize, _method)


@kernel("ResizeNearestNeighbor")
def _nearest(
    x: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    for axis, (length, wanted) in enumerate(_axes(x, size), 1):
        sources = _sources(length, wanted, align_corners, False)
        if half_pixel_centers:
            sources = (np.arange(wanted, dtype=np.float32) + 0.5) * np.float32(length / wanted)
        positions = np.floor(sources + 0.5 if align_corners else sources).astype(int)
        x = np.take(x, np.minimum(positions, length - 1), axis)
    return x


def _mitchell(d: Value) -> Value:
    return np.where(
        d < 1, (7 / 6 * d - 2) * d * d + 8 / 9, ((-7 / 18 * d + 2) * d - 10 / 3) * d + 16 / 9
    )


_FILTERS: dict[str, tuple[float, Callable[[Value], Value]]] = {
    "box": (1, lambda d: (d < 0.5) + (d == 0.5) / 2),
    "triangle": (1, lambda d: 1 - d),
    "keyscubic": (2, _keys_cubic),
    "mitchellcubic": (2, _mitchell),
    "gaussian": (1.5, lambda d: np.exp(-2 * d * d)),
    "lanczos3": (3, lambda d: np.sinc(d) * np.sinc(d / 3)),
    "lanczos5": (5, lambda d: np.sinc(d) * np.sinc(d / 5)),
}
Filter = Literal[
    "box", "triangle", "keyscubic", "mitchellcubic", "gaussian", "lanczos3", "lanczos5"
]


@kernel("ScaleAndTranslate")
def _scale(
    x: Value, size: Value, scales: Value, shifts: Value, *, kernel_type: Filter, antialias: bool
) -> Value:
    radius, weigh = _FILTERS[kernel_type]
    taps = []
    for (length, wanted), scale, shift in zip(_axes(x, size), scales, shifts, strict=True):
        # A filter ends abruptly, so the rounding must be TensorFlow's own, in float32.
        inverse = np.float32(1 / float(scale))
        stretch = max(inverse, np.float32(1)) if antialias else np.float32(1)
        centers = (np.arange(0.5, wanted, dtype=np.float32) * inverse - inverse * shift)[:, None]
        positions = np.ceil(centers - radius * stretch - 0.5) + np.arange(
            int(2 * radius * stretch) + 2
        )
        distances = np.abs((positions + 0.5).astype(np.float32) - centers) * (1 / stretch)
        counts = (
            (distances < radius)
            & (positions >= 0)
            & (positions < length)
            & (centers >= 0)
            & (centers <= length)
        )
        weights = weigh(distances) * counts
        totals = weights.sum(1, keepdims=True)
        taps.append((np.clip(positions, 0, length - 1), weights / np.where(totals, totals, 1)))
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
    name: Value = {"bilinear": "triangle", "bicubic": "keyscubic"}.get(method, method)
    return _scale(
        x, size, np.divide(size, x.shape[1:3]), (0, 0), kernel_type=name, antialias=antialias
    )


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
        for length, wanted, first, last in zip(
            images.shape[1:3], ints(size), box[:2], box[2:], strict=True
        ):
            step = (last - first) * (length - 1) / (wanted - 1) if wanted > 1 else 0
            start = (first if wanted > 1 else (first + last) / 2) * (length - 1)
            sources = start + np.arange(wanted, dtype=np.float32) * step
            inside.append((sources >= 0) & (sources <= length - 1))
            if method == "nearest":
                sources = np.floor(sources + 0.5)
            share = sources % 1
            positions = np.stack([np.floor(sources), np.ceil(sources)], 1)
            taps.append((np.clip(positions, 0, length - 1), np.stack([1 - share, share], 1)))
        is_inside = (inside[0][:, None] & inside[1])[..., None]
        crop[:] = np.where(
            is_inside, _resampled(images[owner : owner + 1], taps)[0], extrapolation_value
        )
    return crops


def _overlaps(box: Value, boxes: Value) -> Value:
    """Return the intersection over the union. Each box has its lower corner first."""
    sides = np.maximum(np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2]), 0)
    shared, areas = sides.prod(1), (boxes[:, 2:] - boxes[:, :2]).prod(1)
    return np.where(shared > 0, shared / ((box[2:] - box[:2]).prod() + areas - shared), 0)


@kernel("NonMaxSuppressionV2 NonMaxSuppressionV3")
def _suppress(
    boxes: Value, scores: Value, most: Value, overlap: Value, least: Value = -np.inf
) -> Value:
    boxes = np.sort(boxes.reshape(-1, 2, 2), 1).reshape(-1, 4)
    order = np.argsort(-scores, kind="stable")
    order = order[scores[order] > least]
    kept: list[int] = []
    while len(order) and len(kept) < most:
        kept.append(order[0])
        order = order[1:][_overlaps(boxes[order[0]], boxes[order[1:]]) <= overlap]
    return np.array(kept, int)


def _suppress_softly(
    boxes: Value, scores: Value, most: Value, least: Value, softness: Value
) -> Value:
    """Lower the scores of the boxes that overlap a chosen one. Return the chosen and all scores."""
    boxes = np.sort(boxes.reshape(-1, 2, 2), 1).reshape(-1, 4)
    scores = scores.copy()
    left = np.flatnonzero(scores > least)
    kept: list[int] = []
    while len(left) and len(kept) < most:
        best = left[scores[left].argmax()]
        kept.append(best)
        left = left[left != best]
        scores[left] *= np.exp(-0.5 / softness * _overlaps(boxes[best], boxes[left]) ** 2)
        left = left[scores[left] > least]
    return np.array(kept, int), scores


@kernel("NonMaxSuppressionV5")
def _suppress_with_scores(
    boxes: Value,
    scores: Value,
    most: Value,
    overlap: Value,
    least: Value,
    softness: Value,
    *,
    pad_to_max_output_size: bool,
) -> Value:
    if softness > 0:
        kept, scores = _suppress_softly(boxes, scores, most, least, softness)
    else:
        kept = _suppress(boxes, scores, most, overlap, least)
    spare = (0, int(most) - len(kept) if pad_to_max_output_size else 0)
    return np.pad(kept, spare), np.pad(scores[kept], spare), len(kept)


@kernel("NonMaxSuppressionV4")
def _suppress_and_count(*inputs: Value, pad_to_max_output_size: bool) -> Value:
    return KERNELS["NonMaxSuppressionV5"](
        *inputs, 0, pad_to_max_output_size=pad_to_max_output_size
    )[::2]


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
            if image.mode not in ("L", "RGB", "RGBA") and not (image.mode == "P" and channels):
                raise Unsupported(f"an image of the mode {image.mode}")
            return np.atleast_3d(
                np.asarray(image.convert({1: "L", 3: "RGB", 4: "RGBA"}.get(channels, image.mode)))
            )
    except (OSError, Image.DecompressionBombError):
        raise ValueError("it was given no JPEG, PNG or BMP image") from None
