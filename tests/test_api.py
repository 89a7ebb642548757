import numpy as np
import pytest

import savedmodel_explorer
from support import MADE, TRUTH


def test_the_python_api(tmp_path):
    with savedmodel_explorer.open(MADE / "keras2-tf215") as model:
        assert (model.kind, model.tags) == ("saved_model", ["serve"])
        assert model.signatures["serving_default"]["inputs"]["image"]["shape"] == [None, 8, 8, 1]
        assert model.objects()[0]["path"] == []
        assert len(model.tensors()) == len(TRUTH["keras2-tf215"]["tensors"])
        assert [finding["code"] for finding in model.check()] == ["training-state"]
        kernel = model.tensor("layer_with_weights-0/kernel")
        model.export(tmp_path / "kernel.npy", "layer_with_weights-0/kernel")
    assert kernel.shape == (3, 3, 1, 4)
    assert np.array_equal(np.load(tmp_path / "kernel.npy"), kernel)
    with pytest.raises(savedmodel_explorer.ExplorerError, match="does not exist"):
        savedmodel_explorer.open(tmp_path / "absent")
