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
_MODES: dict[int | None, str] = {1: "L", 3: "RGB", 4: "RGBA", None: "RGB"}
_LONGEST_FREE_SIDE = 1024
_MOST_PREVIEWS = 200
_PREVIEW_SIZE = (320, 320)
_EXIF_ORIENTATION = 0x0112


class _Layout(NamedTuple):
    height: int | None
    width: int | None
    mode: str
    order: str
    """The axes of one example: HWC, CHW, HW, or F where they are flattened."""


def _layout(sample: SampleInput) -> _Layout:
    shape = sample.declared or (None, None, None, 3)
    one = shape[1:] if has_batch_axis(sample) else shape
    match one:
        case (channels, height, width) if channels in (1, 3) and width not in (1, 3, 4):
            return _Layout(height, width, _MODES[channels], "CHW")
        case (height, width, channels) if channels in _MODES:
            return _Layout(height, width, _MODES[channels], "HWC")
        case (height, width):
            return _Layout(height, width, "L", "HW")
        case (int(length),):
            for channels in (1, 3):
                side = math.isqrt(length // channels)
                if channels * side**2 == length and side > 3:
                    return _Layout(side, side, _MODES[channels], "F")
    cause = f"The input {sample.key} is {type_text(sample.dtype, shape)}, which no image fits"
    raise wrong_call(cause, "Give it a .npy or CSV file.")


def has_batch_axis(sample: SampleInput) -> bool:
    """Say whether an image input takes a batch, as all do but height × width × 3."""
    shape = sample.declared or ()
    return not (len(shape) == 3 and shape[2] == 3)


def _open_upright(path: Path, mode: str, done: dict[str, None]) -> Image.Image:
    with files.opened(path) as file:
        try:
            with Image.open(file.stream, formats=_FORMATS) as stored:
                if stored.getexif().get(_EXIF_ORIENTATION, 1) != 1:
                    done["turned upright"] = None
                image = ImageOps.exif_transpose(stored)
                image.load()
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            cause = "is damaged, too large, or no PNG, JPEG, BMP, GIF, WebP or TIFF image"
            raise ExplorerError("wrong-call", path, cause, "Save it again as a PNG.") from None
    if image.mode.startswith("I;16"):
        # Pillow would clip these values at 255.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        done["reduced from 16 to 8 bits"] = None
    if image.mode in ("F", "I", "LAB"):
        cause = "has floats, 32-bit integers or Lab colours as pixels, whose range is not known"
        raise ExplorerError("wrong-call", path, cause, "Give its values as a .npy file.")
    if image.has_transparency_data and mode != "RGBA":
        done["stripped of its alpha"] = None
    if (Image.getmodebase(image.mode) == "L") != (mode == "L"):
        done["made grey" if mode == "L" else "made RGB"] = None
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
            pixels = (pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        case Pixels.CAFFE:
            pixels = pixels[..., ::-1] - (103.939, 116.779, 123.68)
    return pixels


def read_pictures(
    paths: Sequence[Path], sample: SampleInput, wanted: Pixels
) -> tuple[Array, list[Array], str]:
    """Return an example for each image, small copies to show, and a sentence on what was done."""
    height, width, mode, order = _layout(sample)
    done: dict[str, None] = {}
    if wanted != Pixels.BYTES and not dtypes.is_inexact(sample.dtype):
        raise wrong_call(f"The input {sample.key} is {sample.dtype}", "Send pixels of 0 to 255.")
    jobs.begin("Reading the images", len(paths))
    examples = []
    previews: list[Array] = []
    for path in paths:
        image = _open_upright(path, mode, done)
        shrink = min(1, _LONGEST_FREE_SIDE / max(image.size))
        width = width or max(1, round(image.width * shrink))
        height = height or max(1, round(image.height * shrink))
        if image.size != (width, height):
            was = "" if paths[1:] else f" from {image.width}×{image.height}"
            done[f"resized{was} to {width}×{height} (bilinear)"] = None
            image = image.resize((width, height), Image.Resampling.BILINEAR)
        pixels = _scale_pixels(np.atleast_3d(np.asarray(image, np.float32)), wanted).astype(
            np.float32
        )
        arranged = {"HWC": pixels, "CHW": pixels.transpose(2, 0, 1), "HW": pixels[..., 0]}
        examples.append(arranged.get(order, pixels.ravel()))
        if len(previews) < _MOST_PREVIEWS:
            image.thumbnail(_PREVIEW_SIZE)
            previews.append(np.asarray(image.convert("RGB")))
        jobs.step(1)
    what = counted(len(paths), "image") if paths[1:] else paths[0].name
    steps = list(done)
    if order == "F":
        steps.append("flattened")
    steps.append(f"sent as {PIXEL_NAMES[wanted]}")
    return np.stack(examples), previews, f"{what}, {', '.join(steps)}."
