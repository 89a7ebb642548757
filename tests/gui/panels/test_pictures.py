from xml.etree import ElementTree

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from savedmodel_explorer.analysis.pictures.diagram import StepIn
from savedmodel_explorer.analysis.summary.op_counts import ops_by_type
from savedmodel_explorer.gui.widgets import painting
from support import FIXTURES, MADE
from support.driving import LEFT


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
    page = user.open(MADE / "keras2-tf215", "serving_default")
    canvas = user.panel("Graph").canvas
    click(user, canvas, painting.toggle_rect(box(canvas, "conv")).center())
    assert painting.box_rect(box(canvas, "conv")).contains(painting.box_rect(box(canvas, "Conv2D")))
    click(user, canvas, painting.line_rect(box(canvas, "Conv2D"), 0).center())
    assert (user.path, page.right.kind.title) == ("layer_with_weights-0/kernel", "Graph")
    assert (
        sum(page.inspector.summary.bars.spread.counts)
        == page.inspector.summary.bars.spread.figures.count
    )
    user.choose("back")
    assert page.right.kind.title == "Graph" and box(canvas, "Conv2D")


def test_stepping_into_a_loop_and_back_out(user):
    page = user.open(FIXTURES / "networks/recurrent-keras2/export")
    panel = user.panel("Graph")
    page.session.select(ops_by_type(page.document, "serving_default")["StatelessWhile"][0])
    user.wait()
    before = panel.canvas.picture
    panel.canvas.select(
        next(p for p in before.boxes if any(type(c.target) is StepIn for c in p.box.labels))
    )
    user.press(panel.canvas, Qt.Key.Key_Return)
    assert panel.canvas.picture != before and len(panel.trail) == 2
    user.press(panel.canvas, Qt.Key.Key_Backspace)
    assert panel.canvas.picture == before


def test_pictures_and_the_report_export(user, tmp_path):
    page = user.open(MADE / "unicode-names", "root")
    panel = user.panel("Graph")
    for name in ("graph.svg", "graph.png"):
        panel.export_to(tmp_path / name, False)
    page.tools.export_report(tmp_path / "report.html", False)
    user.wait()
    assert "hidden" in "".join(ElementTree.parse(tmp_path / "graph.svg").getroot().itertext())
    assert QImage(str(tmp_path / "graph.png")).width() > panel.canvas.picture.width
    assert "Findings" in (tmp_path / "report.html").read_text("utf-8")


def test_a_tile_of_the_treemap_selects_its_object(user):
    user.open(MADE / "serving-repo/ranker/10")
    treemap = user.panel("Sizes").treemap
    area = next(area for area, part in treemap.tiles() if part.name == "hidden/kernel")
    QTest.mouseClick(treemap, LEFT, pos=QPointF(area.center()).toPoint())
    assert user.path == "hidden/kernel" and treemap.isVisible()


def test_an_op_without_a_box_says_so(user):
    page = user.open(MADE / "debug-info")
    panel = user.panel("Graph")
    page.session.select(ops_by_type(page.document, "serving_default")["Identity"][-1])
    user.wait()
    assert any("has no box" in label.text() for label in panel.findChildren(QLabel))


def test_the_minimap_is_not_under_the_scroll_bar(user):
    user.window.resize(1200, 560)
    user.open(FIXTURES / "production/k3-custom-blocks-mixed/export")
    canvas = user.panel("Graph").canvas
    assert canvas.minimap.isVisible() and canvas.verticalScrollBar().isVisible()
    assert canvas.minimap.geometry().right() < canvas.viewport().width()
