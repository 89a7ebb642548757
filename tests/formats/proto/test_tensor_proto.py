"""A tensor in a message reads as TensorFlow reads it, or is refused as TensorFlow refuses it."""

import numpy as np
import pytest

from savedmodel_explorer.editing.rebuilding.nodes import dtype_number
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.proto.tensor_proto import ProtoTensor
from savedmodel_explorer.schema import messages

ONE_AND_TWO = np.array([1, 2], "float32").tobytes()


def vector(dtype, size, **values):
    proto = messages.TensorProto(dtype=dtype_number(dtype), **values)
    proto.tensor_shape.dim.add(size=size)
    return ProtoTensor("c", proto)


@pytest.mark.parametrize(
    ("dtype", "size", "content"),
    [
        ("float32", 4, ONE_AND_TWO),
        ("float32", 1, ONE_AND_TWO),
        ("string", 2, b"\x05\x05ab"),
        ("string", 2, b"\x01\x01abc"),
    ],
)
def test_packed_content_must_fill_the_shape_exactly(dtype, size, content):
    with pytest.raises(ExplorerError, match="do not fit"):
        vector(dtype, size, tensor_content=content).array()


@pytest.mark.parametrize(
    ("dtype", "size", "values", "wanted"),
    [
        ("float32", 2, {"tensor_content": ONE_AND_TWO}, [1, 2]),
        ("float32", 4, {"float_val": [1, 2]}, [1, 2, 2, 2]),
        ("float32", 1, {"float_val": [1, 2]}, [1]),
        ("float8_e4m3fn", 3, {"float8_val": b"\x38"}, [1, 1, 1]),
        ("string", 2, {"tensor_content": b"\x02\x00ab"}, [b"ab", b""]),
    ],
)
def test_exact_content_and_any_list_of_values_are_read(dtype, size, values, wanted):
    assert vector(dtype, size, **values).array().tolist() == wanted


@pytest.mark.parametrize("dtype", ["float32", "string"])
def test_an_empty_tensor_ignores_its_content(dtype):
    assert vector(dtype, 0, tensor_content=ONE_AND_TWO).identity == vector(dtype, 0).identity


def test_cut_content_does_not_pass_for_a_repeated_value():
    cut = vector("float32", 4, tensor_content=ONE_AND_TWO)
    assert cut.identity != vector("float32", 4, float_val=[1, 2]).identity
