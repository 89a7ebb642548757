import shutil
from xml.etree import ElementTree

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel, QMenu

from savedmodel_explorer.analysis.calls import run
from savedmodel_explorer.analysis.op_counts import ops_by_type
from savedmodel_explorer.analysis.pictures.diagram import StepIn
from savedmodel_explorer.gui.run_dialog import RunDialog
from savedmodel_explorer.gui.widgets import painting
from support import FAULTY, MADE
from support.building import SHARD, copy_of, flip_byte
from support.driving import LEFT, rows


def box(canvas, title):
    return next(placed for placed in canvas.picture.boxes if placed.box.title == title)


def click(user, canvas, point):
    canvas.centerOn(point)
    QTest.mouseClick(canvas.viewport(), LEFT, pos=canvas.mapFromScene(point))
    user.wait()


def test_selection_follows_the_picture_both_ways(user):
    user.open(MADE / "guide-checkpoints")
    canvas = user.panel("Graph").canvas
    click(user, canvas, painting.box_rect(box(canvas, "step")).center())
    assert user.page.left.panel().view.currentIndex().data() == "step"
    user.select("net/l1/bias")
    assert canvas.placed(canvas.selected).box.title == "bias"


def test_a_scope_opens_in_place_and_a_variable_links_to_its_values(user):
    page = user.open(MADE / "keras2-tf215")
    canvas = user.panel("Graph").canvas
    click(user, canvas, painting.toggle_rect(box(canvas, "conv")).center())
    assert painting.box_rect(box(canvas, "conv")).contains(painting.box_rect(box(canvas, "Conv2D")))
    click(user, canvas, painting.line_rect(box(canvas, "Conv2D"), 0).center())
    assert (user.path, page.right.kind.title) == ("layer_with_weights-0/kernel", "Values")
    user.choose("back")
    assert page.right.kind.title == "Graph" and box(canvas, "Conv2D")


def test_stepping_into_a_call_and_back_out(user):
    user.open(MADE / "debug-info")
    panel = user.panel("Graph")
    panel.choice.activated.emit(panel.choice.findText("Ops of top-level graph"))
    user.wait()
    before = panel.canvas.picture
    panel.canvas.select(
        next(p for p in before.boxes if any(type(c.target) is StepIn for c in p.box.chips))
    )
    user.press(panel.canvas, Qt.Key.Key_Return)
    assert box(panel.canvas, "Relu") and len(panel.trail) == 2
    user.press(panel.canvas, Qt.Key.Key_Backspace)
    assert panel.canvas.picture == before


def test_pictures_and_the_report_export(user, tmp_path):
    page = user.open(MADE / "unicode-names", "root")
    panel = user.panel("Graph")
    for name in ("graph.svg", "graph.png"):
        panel.export_to(tmp_path / name, False)
    page.export_report(tmp_path / "report.html", False)
    user.wait()
    assert "signatures" in "".join(ElementTree.parse(tmp_path / "graph.svg").getroot().itertext())
    assert QImage(str(tmp_path / "graph.png")).width() > panel.canvas.picture.width
    assert "Findings" in (tmp_path / "report.html").read_text("utf-8")


def test_a_tile_of_the_treemap_selects_its_object(user):
    user.open(MADE / "serving-repo/ranker/10")
    treemap = user.panel("Sizes").treemap
    area = next(area for area, part in treemap.tiles() if part.name == "hidden/kernel")
    QTest.mouseClick(treemap, LEFT, pos=QPointF(area.center()).toPoint())
    assert user.path == "hidden/kernel" and treemap.isVisible()


def test_a_repository_leads_to_the_breaking_change(user):
    page = user.open(MADE / "serving-repo")
    served = next(row for row in rows(page.view.model()) if row[0] == "10")
    assert served[1] == "served" and served[-1].startswith("breaks clients")
    page.compare_current()
    user.wait()
    assert ["breaking", "float32[?,128] → float32[?,256]"] in [
        r[1:] for r in rows(user.page.view.model())
    ]


def pair_with_the_other_tab(user, name):
    menu = user.window.findChild(QMenu, name)
    menu.aboutToShow.emit()
    menu.actions()[0].trigger()
    user.wait()
    return user.page


def test_comparing_two_tabs_shows_the_difference_of_a_tensor(user):
    new, old = (user.open(MADE / f"serving-repo/ranker/{n}").document for n in (2, 1))
    page = pair_with_the_other_tab(user, "compare")
    page.tabs.setCurrentWidget(page.difference)
    user.wait()
    shown = page.difference.table.cells.grid.tensor
    key = shown.new.key
    assert (
        shown.array() == new.tensors[key].array().astype(float) - old.tensors[key].array()
    ).all()
    assert page.difference.plot.isVisible()


def test_explaining_a_restore(user):
    for name in ("wrapped", "saved"):
        user.open(MADE / "restore-pairs" / name)
    page = pair_with_the_other_tab(user, "restore")
    assert "tf.train.Checkpoint(program.model)" in page.details.toPlainText()


def test_a_request_is_shown_with_its_features(user):
    user.open(MADE / "example-input")
    panel = user.panel("Request")
    assert panel.code.toPlainText().startswith("curl")
    assert ["size", "float32[3]", "required"] in rows(panel.features.model())


def test_run_asks_first_and_names_the_risk(user, tmp_path):
    page = user.open(FAULTY / "file-io-op")
    user.choose("run")
    dialog = page.findChild(RunDialog)
    assert "WriteFile" in dialog.risks.text() and not dialog.outcome.text()
    field = dialog.fields["features"]
    assert field.visibleRegion().boundingRect().height() == field.height() > 10
    dialog.python.setText(str(tmp_path / "python"))
    dialog.start.click()
    user.wait()
    assert "pip install tensorflow-cpu" in dialog.failure.toPlainText()
    dialog.close()


def test_run_refuses_a_model_that_changed_after_its_risks_were_shown(user, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "find_python", lambda *_: "never started")
    page = user.open(model := copy_of("debug-info", tmp_path))
    user.choose("run")
    shutil.copy(FAULTY / "file-io-op" / "saved_model.pb", model)
    dialog = page.findChild(RunDialog)
    dialog.start.click()
    user.wait()
    assert "changed after it was opened" in dialog.outcome.text()
    dialog.close()


@pytest.mark.parametrize(("menu", "role"), [("compare", "Old"), ("restore", "Checkpoint")])
def test_a_verdict_names_the_side_whose_weights_are_damaged(menu, role, user, tmp_path):
    user.open(MADE / "debug-info")
    flip_byte((damaged := copy_of("debug-info", tmp_path)) / SHARD, 3)
    user.open(damaged)
    header = pair_with_the_other_tab(user, menu).header
    assert header.tone == "warning" and "weights are damaged" in header.title.text()
    assert header.damage.text().startswith(f"{role}: ") and "checksum" in header.damage.text()


def test_an_earlier_checkpoint_is_the_old_side(user):
    for name in ("ckpt-8", "ckpt-10"):
        user.open(MADE / "guide-checkpoints" / name)
    assert pair_with_the_other_tab(user, "compare").result.old.location.title == "ckpt-8"


def test_an_op_without_a_box_says_so(user):
    page = user.open(MADE / "debug-info")
    panel = user.panel("Graph")
    page.session.select(ops_by_type(page.document, "serving_default")["Identity"][-1])
    user.wait()
    assert any("has no box" in label.text() for label in panel.findChildren(QLabel))
