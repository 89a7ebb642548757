"""Each built-in layer, and each random model, gives what Keras gave. So do the shape rules."""

from types import SimpleNamespace

import numpy as np
import pytest

import savedmodel_explorer as explorer
from savedmodel_explorer.analysis.predicting.runner import Runner
from savedmodel_explorer.formats.tensor import object_array
from savedmodel_explorer.inference.layers.normalization import _unit_normalization
from savedmodel_explorer.inference.layers.operations import operation_of
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.schema import dtypes
from support.answers import ANSWERS, assert_same, cases_in

pytestmark = pytest.mark.usefixtures("in_this_process")

CASES = [
    (archive.name, name)
    for archive in sorted(ANSWERS.glob("*keras*"))
    for name in cases_in(archive)
]


def as_tensor(array):
    return (
        object_array(array.ravel().tolist()).reshape(array.shape)
        if array.dtype.kind == "S"
        else array
    )


@pytest.mark.parametrize(("archive", "name"), CASES)
def test_a_model_gives_what_keras_gave(archive, name, unpacked):
    folder = unpacked(ANSWERS / archive) / name
    with np.load(folder / "values.npz") as stored:
        given, wanted = as_tensor(stored["in_0"]), as_tensor(stored["out_0"])
    for path in sorted(set(folder.iterdir()) - {folder / "values.npz"}, reverse=True):
        runner, seen = Runner(open_document(path), None), {}
        (got,) = runner.run({runner.call.inputs[0].key: given}, seen.__setitem__).values()
        assert_same(got, wanted)
        # Keras 3 lists RandomCrop with the shape that it has in training, and so do we.
        is_cropped = any(layer.class_name == "RandomCrop" for layer in runner.layers.values())
        for layer, arrays in () if is_cropped else seen.items():
            ruled = runner.layers[layer].outputs or () if layer in runner.layers else ()
            for known, array in zip(ruled, arrays, strict=False):
                assert dtypes.accepts(known.shape, array.shape), layer


def test_keras_3_finds_the_layers_of_its_applications(unpacked):
    path = unpacked(ANSWERS / "keras.tar.xz") / "the layers of keras.applications" / "model.keras"
    assert explorer.open(path).loaders()["keras3"]["loads"] is True


def test_logsumexp_keeps_infinities():
    logsumexp = operation_of(LayerConfig({"class_name": "Logsumexp"}))
    with np.errstate(all="ignore"):
        got = logsumexp(np.float32([[-np.inf, -np.inf], [np.inf, 1], [-np.inf, 1000]]), axis=1)
    assert got.tolist() == [-np.inf, np.inf, 1000]


@pytest.mark.parametrize(("is_keras_3", "wanted"), [(True, [1, 0.01, 0]), (False, [0.01, 1e-8, 0])])
def test_a_tiny_vector_is_normalized_as_its_keras_does(is_keras_3, wanted):
    run = SimpleNamespace(is_keras_3=is_keras_3)
    got = _unit_normalization(run, np.float32([[1e-8, 0], [1e-14, 0], [0, 0]]), axis=-1)
    np.testing.assert_allclose(got[:, 0], wanted, rtol=1e-5)
