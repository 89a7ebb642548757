import numpy as np
import pytest

from savedmodel_explorer.analysis.training import history
from savedmodel_explorer.model.opening import open_document
from support import MADE, VALUE


def test_history_follows_a_variable_through_the_checkpoints():
    points = history.history(open_document(MADE / "guide-checkpoints"), f"net/l1/bias{VALUE}")
    assert [point.checkpoint for point in points] == ["ckpt-8", "ckpt-9", "ckpt-10"]
    oldest = open_document(MADE / "guide-checkpoints/ckpt-8").tensors[f"net/l1/bias{VALUE}"]
    assert points[0].value == pytest.approx(np.linalg.norm(oldest.array()))
