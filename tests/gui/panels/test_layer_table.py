import json

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from savedmodel_explorer.base.jobs import Cancelled
from savedmodel_explorer.presentation.rows.layer_table import (
    COST,
    NAME,
    OUTPUT,
    PARAMETERS,
    SETTINGS,
    SHARE,
)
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


def cancel(*_):
    raise Cancelled


def test_an_input_shape_fixes_sizes_and_a_failure_leaves_the_table(user, monkeypatch):
    panel = layers_panel(user)
    assert cells_by_name(panel)["down"][COST] == f"{224 * 224 * 4 * 27:,}*"
    with monkeypatch.context() as patch:
        patch.setattr("savedmodel_explorer.gui.panels.layers.summarize", cancel)
        type_shape(user, panel, "1,8,8,3")
    type_shape(user, panel, "1,8,8,3")  # The same text is tried again.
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


def test_a_column_is_hidden_only_if_the_last_row_lacks_it_too(user, tmp_path):
    layers = [{"class_name": f"Custom{n}", "config": {"name": f"c{n}"}} for n in range(201)]
    layers.append({"class_name": "Dropout", "config": {"name": "last", "rate": 0.1}})
    config = {"class_name": "Sequential", "config": {"name": "m", "layers": layers}}
    (tmp_path / "m.json").write_text(json.dumps(config | {"keras_version": "3.5.0"}))
    user.open(tmp_path / "m.json")
    view = user.panel("Layers").view
    assert view.isColumnHidden(SHARE) and not view.isColumnHidden(SETTINGS)
