"""Each stored value gets the role that it has for TensorFlow and Keras."""

import numpy as np
import pytest

from savedmodel_explorer.editing.rebuilding.nodes import dtype_number
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.weights import Role, inventory
from savedmodel_explorer.schema import dtypes, messages
from support import building
from support.building import write_checkpoint


def roles(prefix):
    return [value.role for value in inventory(open_document(prefix)).values]


def one_variable(prefix, path, name):
    """Write a checkpoint in which the edges of a path lead to a variable of that name."""
    graph = messages.TrackableObjectGraph()
    for child, edge in enumerate(path.split("/"), start=1):
        graph.nodes.add().children.add(local_name=edge, node_id=child)
    graph.nodes.add().attributes.add(name="VARIABLE_VALUE", checkpoint_key="v", full_name=name)
    arrays = {"v": np.zeros((2, 3), np.float32), GRAPH_KEY: graph.SerializeToString()}
    return write_checkpoint(prefix, arrays)


@pytest.mark.parametrize(
    ("path", "name", "role"),
    [
        ("layer-1/keras_api/states/0", "lstm/Variable", Role.STATE),
        ("layer-1/keras_api/states/0/1", "rnn/Variable", Role.STATE),
        ("_operations/1/states/0", "lstm/rnn_state", Role.STATE),
        ("_operations/1/states/0/1", "rnn/rnn_state", Role.STATE),
        ("_all_variables/3", "lstm/rnn_state", Role.STATE),
        ("layer-1/states/0", "own/Variable", Role.WEIGHT),
        ("layer-1/start", "own/rnn_state", Role.WEIGHT),
        ("_all_variables/3", "rnn_state/kernel", Role.WEIGHT),
    ],
)
def test_the_state_of_a_stateful_rnn_is_no_weight(path, name, role, tmp_path):
    assert roles(one_variable(tmp_path / "c", path, name)) == [role]


@pytest.mark.parametrize(
    "dtype",
    [
        *("float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"),
        *("complex64", "complex128", "int8", "int16", "int32", "int64", "uint16", "uint64"),
    ],
)
def test_equal_matrices_are_copies_unless_they_are_all_ones(dtype, tmp_path, monkeypatch):
    eye = np.eye(8).astype(dtypes.numpy_dtype(dtype))
    ones = np.ones_like(eye)
    monkeypatch.setitem(building._DTYPES, dtype, dtype_number(dtype))
    prefix = write_checkpoint(tmp_path / "c", {"a": ones, "b": ones, "c": eye, "d": eye})
    assert roles(prefix) == [Role.WEIGHT, Role.WEIGHT, Role.WEIGHT, Role.DUPLICATE]
