"""Turn image files into the array that an input takes."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from savedmodel_explorer.analysis.calls.given import PIXEL_NAMES, Pixels
from savedmodel_explorer.analysis.calls.sample import SampleInput
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import counted, type_text
from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.tensor import Array
from savedmodel_explorer.schema import dtypes

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "TIFF")
_MODE_BY_CHANNELS: dict[int | None, str] = {1: "L", 3: "RGB", 4: "RGBA", None: "RGB"}
_ANY_RGB_BATCH = (None, None, None, 3)
"""The shape that is assumed for an input that declares no axes."""
_LONGEST_FREE_SIDE = 1024
"""Where an input takes any size, an image is shrunk to at most this many pixels a side."""
_MOST_PREVIEWS = 200
_PREVIEW_SIZE = (320, 320)
_EXIF_ORIENTATION = 0x0112
_UPRIGHT = 1
"""The EXIF orientation of an image that needs no turning."""
_IMAGENET_RGB_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_RGB_DEVIATION = (0.229, 0.224, 0.225)
_CAFFE_BGR_MEAN = (103.939, 116.779, 123.68)


class _Layout(NamedTuple):
    height: int | None
    width: int | None
    mode: str
    order: str
    """The axes of one example: HWC, CHW, HW, or F where they are flattened."""


def _layout(sample: SampleInput) -> _Layout:
    """Tell from an input's shape how it takes an image, or raise if none fits."""
    shape = sample.declared or _ANY_RGB_BATCH
    example_shape = shape[1:] if has_batch_axis(sample) else shape
    match example_shape:
        # If both ends could be the channels, the last is taken, as is usual in TensorFlow.
        case (channels, height, width) if channels in (1, 3) and width not in (1, 3, 4):
            return _Layout(height, width, _MODE_BY_CHANNELS[channels], "CHW")
        case (height, width, channels) if channels in _MODE_BY_CHANNELS:
            return _Layout(height, width, _MODE_BY_CHANNELS[channels], "HWC")
        case (height, width):
            return _Layout(height, width, "L", "HW")
        case (int(length),):
            # One axis may be a flattened square, but a very short one is a row of features.
            for channels in (1, 3):
                side = math.isqrt(length // channels)
                if channels * side**2 == length and side > 3:
                    return _Layout(side, side, _MODE_BY_CHANNELS[channels], "F")
    cause = f"The input {sample.key} is {type_text(sample.dtype, shape)}, which no image fits"
    raise wrong_call(cause, "Give it a .npy or CSV file.")


def has_batch_axis(sample: SampleInput) -> bool:
    """Say whether an image input takes a batch. Only height × width × channels takes none."""
    shape = sample.declared or ()
    return not (len(shape) == 3 and shape[2] in (1, 3, 4))


def _open_upright(path: Path, mode: str, changes: list[str]) -> Image.Image:
    """Read an image upright and in a mode of Pillow's, and add what that took to `changes`."""
    with files.opened(path) as file:
        try:
            with Image.open(file.stream, formats=_FORMATS) as stored:
                if stored.getexif().get(_EXIF_ORIENTATION, _UPRIGHT) != _UPRIGHT:
                    changes.append("turned upright")
                image = ImageOps.exif_transpose(stored)
                image.load()
        # Pillow raises SyntaxError for some damaged files, such as a broken PNG.
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            cause = "is damaged, too large, or no PNG, JPEG, BMP, GIF, WebP or TIFF image"
            raise ExplorerError("wrong-call", path, cause, "Save it again as a PNG.") from None
    if image.mode.startswith("I;16"):
        # Pillow would clip these values at 255.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        changes.append("reduced from 16 to 8 bits")
    if image.mode in ("F", "I", "LAB"):
        cause = "has floats, 32-bit integers or Lab colours as pixels, whose range is not known"
        raise ExplorerError("wrong-call", path, cause, "Give its values as a .npy file.")
    if image.has_transparency_data and mode != "RGBA":
        changes.append("stripped of its alpha")
    is_grey = Image.getmodebase(image.mode) == "L"
    wants_grey = mode == "L"
    if is_grey != wants_grey:
        changes.append("made grey" if wants_grey else "made RGB")
    return image.convert(mode)


def _scale_pixels(pixels: Array, wanted: Pixels) -> Array:
    if wanted in (Pixels.IMAGENET, Pixels.CAFFE) and pixels.shape[-1] != 3:
        raise wrong_call("ImageNet's ranges are for three colours", "Choose another pixel range.")
    match wanted:
        case Pixels.UNIT:
            return pixels / 255
        case Pixels.SIGNED:
            return pixels / 127.5 - 1
        case Pixels.IMAGENET:
            pixels = (pixels / 255 - _IMAGENET_RGB_MEAN) / _IMAGENET_RGB_DEVIATION
        case Pixels.CAFFE:
            pixels = pixels[..., ::-1] - _CAFFE_BGR_MEAN
    return pixels


def _arrange_axes(pixels: Array, order: str) -> Array:
    """Turn height × width × channels into the order of a layout."""
    match order:
        case "HWC":
            return pixels
        case "CHW":
            return pixels.transpose(2, 0, 1)
        case "HW":
            return pixels[..., 0]
    return pixels.ravel()


def read_pictures(
    paths: Sequence[Path], sample: SampleInput, wanted: Pixels
) -> tuple[Array, list[Array], str]:
    """Return an example for each image, small copies to show, and a sentence on what was done."""
    height, width, mode, order = _layout(sample)
    changes: list[str] = []
    if wanted != Pixels.BYTES and not dtypes.is_inexact(sample.dtype):
        raise wrong_call(f"The input {sample.key} is {sample.dtype}", "Send pixels of 0 to 255.")
    jobs.begin("Reading the images", len(paths))
    examples = []
    previews: list[Array] = []
    for path in paths:
        image = _open_upright(path, mode, changes)
        # Where the input leaves a size free, the first image fixes it for the whole batch.
        shrink = min(1, _LONGEST_FREE_SIDE / max(image.size))
        width = width or max(1, round(image.width * shrink))
        height = height or max(1, round(image.height * shrink))
        if image.size != (width, height):
            # Several images share one sentence, though their old sizes may differ.
            was = "" if len(paths) > 1 else f" from {image.width}×{image.height}"
            changes.append(f"resized{was} to {width}×{height} (bilinear)")
            image = image.resize((width, height), Image.Resampling.BILINEAR)
        unscaled = np.atleast_3d(np.asarray(image, np.float32))
        pixels = _scale_pixels(unscaled, wanted).astype(np.float32)
        examples.append(_arrange_axes(pixels, order))
        if len(previews) < _MOST_PREVIEWS:
            image.thumbnail(_PREVIEW_SIZE)
            previews.append(np.asarray(image.convert("RGB")))
        jobs.step(1)
    what = counted(len(paths), "image") if len(paths) > 1 else paths[0].name
    steps = list(dict.fromkeys(changes))
    if order == "F":
        steps.append("flattened")
    steps.append(f"sent as {PIXEL_NAMES[wanted]}")
    return np.stack(examples), previews, f"{what}, {', '.join(steps)}."
