import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox

from savedmodel_explorer.analysis.training.history import Reading
from savedmodel_explorer.gui.widgets import values_view
from savedmodel_explorer.model.refs import TensorRef
from savedmodel_explorer.presentation.blocks.vocabulary import InRow
from support import FAULTY, MADE
from support.building import flip_byte, write_checkpoint
from support.driving import rows


@pytest.fixture
def showing(user, tmp_path):
    def show(array, damage=False):
        (tmp_path / "model").mkdir()
        prefix = write_checkpoint(tmp_path / "model" / "c", {"w": array})
        if damage:
            flip_byte(tmp_path / "model" / "c.data-00000-of-00001", -1)
        return user.open(prefix, "w").right.panel().view

    return show


def test_slicing_turning_and_copying(showing, user):
    view = showing(np.arange(24, dtype="int32").reshape(2, 3, 4))
    view.slices.setText("1, :2, ::3")
    view.axis.setCurrentIndex(2)
    user.press(view.slices, Qt.Key.Key_Return)
    view.table.selectAll()
    view.table.copy()
    user.wait()
    assert QApplication.clipboard().text() == "12\t16\n15\t19"


def test_a_click_jumps_to_a_nan_on_a_later_page(showing, user):
    array = np.ones(1_500_000, "float32")
    array[1_234_567] = np.nan
    view = showing(array)
    assert 'href="1234567"' in view.figures.text()
    view.figures.linkActivated.emit("1234567")
    user.wait()
    assert (view.page.value(), view.table.currentIndex().data()) == (2, "nan")
    assert view.figures.toolTip().startswith("Click a count")
    view.figures.show_figures(None, "Reading…")
    assert view.figures.toolTip() == ""


@pytest.mark.parametrize("size", [8, 2**21])
def test_values_that_fail_their_checksum_are_not_shown(size, showing):
    view = showing(np.ones(size), damage=True)
    assert "checksum" in view.notice.text() and view.table.model().rowCount() == 0


def test_a_late_answer_is_dropped(user):
    page = user.open(MADE / "sliced-tf1")
    *_, first, second = page.document.tensors.values()
    for tensor in (second, first, second):
        page.session.select(TensorRef(tensor.key))
    user.wait()
    assert page.right.panel().view.table.cells.grid.tensor.key == second.key


@pytest.mark.parametrize("path", [MADE / "all-dtypes", FAULTY / "non-finite-weights"], ids=str)
def test_every_tensor_shows_in_every_view(path, user):
    page = user.open(path)
    for key, tensor in page.document.tensors.items():
        page.session.select(TensorRef(key))
        user.wait()
        view = page.right.panel().view
        for mode in (values_view.HEATMAP, values_view.HISTOGRAM, values_view.GRID):
            view.modes.setCurrentIndex(mode)
            user.wait()
            user.window.grab()
        assert sum(map(len, rows(view.table.model()))) == tensor.size


def test_history_plots_each_checkpoint(user):
    view = user.open(MADE / "guide-checkpoints", "step").right.panel().view
    view.modes.setCurrentIndex(values_view.HISTORY)
    user.wait()
    steps = view.plot._plot.listDataItems()[0].yData
    assert len(steps) == 3 and steps[0] < steps[1] < steps[2]


def test_export_asks_before_replacing_a_file_whose_suffix_it_added(showing, user, tmp_path):
    view = showing(np.arange(3.0))
    (tmp_path / "out.npy").write_text("mine")
    user.choose("export_values")
    dialog = view.findChild(QFileDialog)
    dialog.fileSelected.emit(str(tmp_path / "out"))
    dialog.close()
    user.wait()
    assert (tmp_path / "out.npy").read_text() == "mine"
    next(b for b in view.findChild(QMessageBox).buttons() if b.text() == "Replace").click()
    user.wait()
    assert np.load(tmp_path / "out.npy").tolist() == [0, 1, 2]


def test_export_writes_the_slice_that_is_shown(showing, user, tmp_path):
    view = showing(array := np.arange(12.0).reshape(3, 4))
    view.slices.setText("::-2, 1:3")
    user.press(view.slices, Qt.Key.Key_Return)
    view.export_to(tmp_path / "cut.npy", False)
    user.wait()
    assert np.load(tmp_path / "cut.npy").tolist() == array[::-2, 1:3].tolist()


def test_a_curve_leaves_out_inf_and_keeps_a_huge_value(qtbot):
    from savedmodel_explorer.gui.widgets.plots import Plot

    def drawn():
        (curve,) = plot._plot.listDataItems()
        return curve.yData[np.isfinite(curve.yData)].tolist()

    qtbot.addWidget(plot := Plot())
    values = [1, np.inf, 3, -np.inf, 1e300]
    plot.show_curves(np.array(values).reshape(-1, 1), "y")
    assert drawn() == [1, 3, 1e150]
    plot.show_history([Reading("ckpt", value) for value in values], scalar=True)
    assert drawn() == [1, 3, 1e150]


def test_the_row_of_a_link_is_not_kept_for_the_next_tensor(user, tmp_path):
    prefix = write_checkpoint(tmp_path / "c", {"sound": np.arange(5), "torn": np.arange(5)})
    flip_byte(tmp_path / "c.data-00000-of-00001", -1)
    page = user.open(prefix)
    page.session.followed.emit(InRow(TensorRef("torn"), 3))
    user.wait()
    user.select("sound")
    table = page.right.panel().view.table
    assert not table.currentIndex().isValid()
    page.session.followed.emit(InRow(TensorRef("sound"), 3))
    user.wait()
    assert table.currentIndex().data() == "3"
