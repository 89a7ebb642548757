"""The figures of a difference hold at the ends of each type's range."""

import numpy as np
import pytest

from savedmodel_explorer.analysis.tensors.difference import Difference, value_difference
from savedmodel_explorer.formats.tensor import ArrayTensor


def tensors(old, new, dtype="float64"):
    return ArrayTensor("t", np.array(old, dtype)), ArrayTensor("t", np.array(new, dtype))


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_floats_of_any_size_are_measured(scale):
    figures = value_difference(*tensors([3 * scale, -4 * scale], [3 * scale, -3 * scale]))
    assert figures["norm_of_difference"] / scale == pytest.approx(1)
    assert figures["relative_difference"] == pytest.approx(1 / 5)


def test_a_gap_too_large_for_a_float_is_unknown_and_no_change_to_infinity():
    figures = value_difference(*tensors([-1e308, 0], [1e308, np.inf]))
    assert (figures["elements_changed"], figures["non_finite_changed"]) == (2, 1)
    assert figures["norm_of_difference"] is figures["relative_difference"] is None
    assert figures["max_abs_difference"] == np.finfo(float).max


@pytest.mark.parametrize(("dtype", "large"), [("int64", -(2**62)), ("uint64", 2**63)])
def test_large_integers_are_subtracted_exactly(dtype, large):
    pair = tensors([large, large + 4], [large + 3, large], dtype)
    figures = value_difference(*pair)
    assert (figures["max_abs_difference"], figures["norm_of_difference"]) == (4, 5)
    assert Difference(*pair).array().tolist() == [3, -4]
    assert Difference(*tensors(large + 1, large, dtype)).read(()) == -1
