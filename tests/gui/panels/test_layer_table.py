from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from savedmodel_explorer.presentation.rows.layer_table import COST, NAME, OUTPUT, PARAMETERS
from support import FIXTURES
from support.driving import rows

SEGMENTER = FIXTURES / "networks" / "segmenter-keras3" / "model.keras"


def layers_panel(user):
    user.open(SEGMENTER)
    return user.panel("Layers")


def cells_by_name(panel):
    return {cells[NAME]: cells for cells in rows(panel.view.model())}


def type_shape(user, panel, text):
    panel.shapes.setText(text)
    user.press(panel.shapes, Qt.Key.Key_Return)


def test_an_input_shape_fixes_sizes_and_a_mistyped_one_leaves_the_table(user):
    panel = layers_panel(user)
    assert cells_by_name(panel)["down"][COST] == f"{224 * 224 * 4 * 27:,}*"
    type_shape(user, panel, "1,8,8,3")
    down = cells_by_name(panel)["down"]
    assert (down[OUTPUT], down[COST]) == ("[1,8,8,4]", f"{8 * 8 * 4 * 27:,}")
    type_shape(user, panel, "eight")
    assert "eight" in panel.notice.text() and panel.shapes.isVisible()
    assert cells_by_name(panel)["down"] == down


def test_layers_sort_by_parameters_and_are_copied(user):
    panel = layers_panel(user)
    panel.view.header().setSortIndicator(PARAMETERS, Qt.SortOrder.DescendingOrder)
    assert list(cells_by_name(panel))[:3] == ["down", "up", "middle"]
    panel.copy_csv()
    user.wait()
    assert "\ndown,Conv2D," in QApplication.clipboard().text()
