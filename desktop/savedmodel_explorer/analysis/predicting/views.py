"""Tell what kind of thing an answer is, so that it can be shown as that."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from savedmodel_explorer.analysis.predicting.prediction import Prediction
from savedmodel_explorer.analysis.tensors.statistics import as_real
from savedmodel_explorer.formats.tensor import Array
from savedmodel_explorer.schema import dtypes

_LEAST_SIDE = 8
"""The least height and width of an output that is shown as a picture."""
_LEAST_STEPS = 8
"""The least length of an output that is shown as curves."""
_MOST_CURVES = 8
_MOST_CLASSES_IN_CAPTION = 6
_CLASS_COLOURS = np.array(
    [
        (32, 34, 40),
        (53, 132, 228),
        (230, 97, 0),
        (46, 194, 126),
        (224, 27, 36),
        (145, 65, 172),
        (246, 211, 45),
        (99, 210, 220),
        (220, 138, 221),
        (152, 106, 68),
    ],
    np.uint8,
)


class Form(Enum):
    """The way in which an output is shown."""

    CLASSES = auto()
    PICTURE = auto()
    CURVES = auto()
    TABLE = auto()


class Shown(NamedTuple):
    """One example of an output, prepared for the form that suits it."""

    form: Form
    values: Array | None = None
    """A picture has RGB bytes, and curves have a column each."""
    caption: str = ""


def rgb_picture(values: Array) -> tuple[Array, str]:
    """Turn values of one or three channels into bytes, and say which range they span."""
    finite = np.nan_to_num(as_real(values), nan=0, posinf=0, neginf=0)
    low, high = finite.min(), finite.max()
    if low >= 0 and high <= 1:
        low, high = 0, 1
    span = (high - low) or 1
    levels = (finite - low) * 255 / span
    picture = np.broadcast_to(levels, (*values.shape[:2], 3)).astype(np.uint8)
    return np.ascontiguousarray(picture), f"Dark is {low:.3g}, and bright is {high:.3g}."


def _class_picture(classes: Array, caption: str) -> Shown:
    """Colour each pixel by its class, and add the shares of the largest classes to the caption."""
    numbers, counts = np.unique(classes, return_counts=True)
    largest = np.argsort(-counts)[:_MOST_CLASSES_IN_CAPTION]
    shares = ", ".join(
        f"class {numbers[index]}: {counts[index] / classes.size:.0%}" for index in largest
    )
    colours = _CLASS_COLOURS[classes.astype(np.int64) % len(_CLASS_COLOURS)]
    return Shown(Form.PICTURE, colours, f"{caption} ({shares}).")


def shown_as(prediction: Prediction, key: str, example: int) -> Shown:
    """Pick the form for one example of an output."""
    tensor = prediction.outputs[key]
    if prediction.classes and prediction.classes.output == key:
        return Shown(Form.CLASSES)
    # An item size of 0 marks values that are not numbers, such as strings.
    if not dtypes.item_size(tensor.dtype) or len(tensor.shape) < 2 or not tensor.size:
        return Shown(Form.TABLE)
    # The example may have been chosen from another output, which has more rows.
    index = min(example, tensor.shape[0] - 1)
    region = (range(index, index + 1), *map(range, tensor.shape[1:]))
    values = tensor.read(region)[0]
    is_integer = values.dtype.kind in "iub"
    is_wide = min(values.shape[:2]) >= _LEAST_SIDE
    is_one_plane = values.ndim == 2 or (values.ndim == 3 and values.shape[2] == 1)
    if is_wide and is_integer and is_one_plane:
        return _class_picture(values.reshape(values.shape[:2]), "Each colour is a class")
    if is_wide and values.ndim == 3:
        channels = values.shape[2]
        are_probabilities = channels > 1 and np.allclose(as_real(values).sum(-1), 1, atol=1e-2)
        if channels in (1, 3) and not are_probabilities:
            return Shown(Form.PICTURE, *rgb_picture(values))
        return _class_picture(values.argmax(-1), "Each colour is the channel that is largest there")
    is_series = len(values) >= _LEAST_STEPS and values.ndim < 3 and not is_integer
    if is_series and values.size <= len(values) * _MOST_CURVES:
        return Shown(Form.CURVES, as_real(values).reshape(len(values), -1))
    return Shown(Form.TABLE)
