import pytest

from savedmodel_explorer.gui.adapters import lazy_tree
from support import FAULTY, MADE
from support.building import wide_checkpoint
from support.driving import rows


@pytest.mark.parametrize(
    "path",
    [MADE / "cycles-and-sharing", MADE / "guide-checkpoints", FAULTY / "dangling-node-id"],
    ids=lambda path: path.name,
)
def test_the_object_model(path, user, qtmodeltester):
    user.open(path)
    model = user.stored_tree().model
    qtmodeltester.check(model, force_py=True)
    user.choose("show_raw")
    assert len(list(rows(model))) >= len(user.page.document.objects)


def test_buckets_within_buckets(user, qtmodeltester, tmp_path, monkeypatch):
    monkeypatch.setattr(lazy_tree, "MOST_ROWS", 100)
    user.open(wide_checkpoint(tmp_path / "wide", 10_050), "layers/layer_9950")
    panel = user.stored_tree()
    index = panel.view.currentIndex()
    assert [index.data(), index.parent().parent().data()] == ["layer_9950", "0 – 9,999"]
    user.open(wide_checkpoint(tmp_path / "narrow", 250))
    qtmodeltester.check(user.stored_tree().model, force_py=True)


def test_the_outline_model(user, qtmodeltester):
    user.open(MADE / "every-field", "root")
    model = user.page.inspector.view.model()
    assert model.rowCount()
    qtmodeltester.check(model, force_py=True)


def test_the_tensor_model_sorts_and_filters(user, qtmodeltester):
    user.open(MADE / "keras2-tf215")
    panel = user.panel("Tensors")
    qtmodeltester.check(panel.model, force_py=True)
    panel.filter.setText("kernel float32")
    panel.model.sort(3)
    assert [row[2] for row in rows(panel.model)] == 3 * ["[3,3,1,4]"] + 3 * ["[144,3]"], (
        "each kernel has two slots"
    )
    assert all(row[5] for row in rows(panel.model)), "the statistics are filled in"


def test_the_grid_model(user, qtmodeltester):
    user.open(MADE / "guide-checkpoints", "net/l1/kernel")
    model = user.panel("Values").view.table.model()
    qtmodeltester.check(model, force_py=True)
    assert (model.rowCount(), model.columnCount()) == (3, 4)
