import pytest
from PIL import Image

from savedmodel_explorer.analysis.calls.given import Pixels
from savedmodel_explorer.analysis.calls.pictures import has_batch_axis, read_pictures
from savedmodel_explorer.analysis.calls.sample import SampleInput


@pytest.mark.parametrize(
    ("declared", "is_batch", "example"),
    [
        ((28, 28, 1), False, (28, 28, 1)),
        ((28, 28, 4), False, (28, 28, 4)),
        ((None, None, 1), False, (5, 6, 1)),
        ((None, 28, 28), True, (28, 28)),
    ],
)
def test_three_axes_are_one_image_if_they_end_in_channels(declared, is_batch, example, tmp_path):
    Image.new("L", (6, 5)).save(path := tmp_path / "a.png")
    sample = SampleInput("x", "float32", tuple(size or 1 for size in declared), declared)
    (pixels,), _, _ = read_pictures([path], sample, Pixels.BYTES)
    assert (has_batch_axis(sample), pixels.shape) == (is_batch, example)
