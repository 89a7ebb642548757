import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QLabel

from savedmodel_explorer.analysis.checks import data
from savedmodel_explorer.base.jobs import Cancelled
from savedmodel_explorer.presentation.rows import layer_tree
from support import FAULTY, MADE, VALUE
from support.building import copy_of, deep_checkpoint, editing, wide_checkpoint
from support.driving import rows


def test_a_model_opens_on_its_overview(user):
    page = user.open(MADE / "keras2-tf215")
    text = page.right.panel().browser.toPlainText()
    assert all(part in text for part in ("serving_default", "float32[?,8,8,1]", "Conv2D", "Health"))
    assert "491 parameters" in user.window.status.label.text()


def test_clicking_a_variable_shows_its_values_and_back_returns(user):
    page = user.open(MADE / "guide-checkpoints")
    tree = user.stored_tree().view
    user.click(tree, "kernel")
    assert (user.path, page.right.kind.title) == ("net/l1/kernel", "Values")
    assert [name for name, _ in page.toolbar.breadcrumbs.steps][-3:] == ["net", "l1", "kernel"]
    user.click(tree, "optimizer")
    user.choose("back")
    assert tree.currentIndex().data() == "kernel"
    user.choose("forward")
    assert user.path == "optimizer"


def test_the_panel_that_the_user_picked_returns(user):
    page = user.open(MADE / "keras2-tf215", "layer_with_weights-0/bias")
    user.panel("Graph")
    user.select("layer_with_weights-0/kernel")
    assert page.right.kind.title == "Graph"


def test_a_link_in_the_inspector_jumps(user):
    user.open(MADE / "guide-checkpoints", "net/l1/kernel")
    user.click(user.page.inspector.view, "as kernel", column=1)
    assert user.path == "net/l1"


def test_a_cycle_ends_in_a_link_and_expand_all_returns(user):
    user.open(MADE / "cycles-and-sharing")
    panel = user.stored_tree()
    user.choose("expand_all")
    assert panel.model.rows_built < 500
    user.click(panel.view, "itself")
    user.press(panel.view, Qt.Key.Key_Return)
    assert panel.view.currentIndex().data() == "root"


def test_search_reveals_a_variable_under_a_wide_parent(user, tmp_path):
    page = user.open(wide_checkpoint(tmp_path / "wide", 20_000))
    user.search("layer_19999")
    user.press(page.toolbar.search, Qt.Key.Key_Escape)
    panel = user.stored_tree()
    assert (user.path, panel.view.currentIndex().data()) == ("layers/layer_19999", "layer_19999")
    assert panel.model.rows_built < 1000


def test_a_deep_object_is_shown_below_a_nearby_ancestor(user, tmp_path):
    user.open(deep_checkpoint(tmp_path / "deep", 5000), "#5000")
    panel = user.stored_tree()
    assert panel.model.item(panel.view.currentIndex()).node == 5000 and panel.model.rows_built < 50
    user.select("root")
    assert panel.view.currentIndex().data() == "root"


def test_search_finds_ops_inside_functions(user):
    user.open(MADE / "debug-info")
    user.search("relu")
    assert user.path.startswith("Relu in __inference_serve")


def test_the_signature_panel_marks_frozen_and_differing_arguments(user):
    user.open(MADE / "keras2-tf215", "__call__")
    text = user.panel("Signature").browser.toPlainText()
    assert "def __call__(inputs, training=False, mask=None)" in text
    assert "training=True,  # frozen, differs" in text


def test_copying_a_path_and_an_expression(user):
    user.open(MADE / "guide-checkpoints", "net/l1/bias")
    user.choose("copy_path")
    assert QApplication.clipboard().text() == "net/l1/bias"
    user.choose("copy_python")
    assert QApplication.clipboard().text() == "checkpoint.net.l1.bias"


def test_an_asset_previews_as_text(user):
    page = user.open(MADE / "text-lookup")
    user.click(user.panel("Files").view, "assets/")
    assert page.inspector.preview.toPlainText() == page.session.ref.path.read_text()


def test_switching_checkpoints_keeps_the_selection(user):
    page = user.open(MADE / "guide-checkpoints", "net/l1/bias")
    before = list(rows(page.right.panel().view.table.model()))
    page.toolbar.versions.activated.emit(0)
    user.wait()
    assert (user.window.tab.title, user.path) == ("ckpt-8", "net/l1/bias")
    assert list(rows(user.page.right.panel().view.table.model())) != before


def test_picking_another_meta_graph(user):
    page = user.open(MADE / "tf1-two-graphs")
    page.toolbar.versions.activated.emit(1 - page.toolbar.versions.currentIndex())
    user.wait()
    assert next(rows(user.panel("Signatures").view.model()))[0] == "loss"
    user.choose("reload")
    assert user.page.document.tags == ["train"]


def test_a_finding_opens_by_itself_marks_the_tree_and_links(user):
    page = user.open(FAULTY / "checksum-mismatch")
    assert user.window.status.buttons[0].text() == "1 error" and page.problems.view.isVisible()
    assert {page.document.tree.path(node) for node in page.session.marks} == {
        "hidden",
        "hidden/kernel",
    }
    assert page.problems.view.model().headerData(1, Qt.Orientation.Horizontal) == "Severity"
    user.press(page.problems.view, Qt.Key.Key_Return)
    assert user.path == f"hidden/kernel{VALUE}"


def test_picking_a_runtime_checks_again(user):
    page = user.open(MADE / "debug-info")
    page.problems.set_runtime("1.15")
    user.wait()
    assert next(rows(page.problems.view.model()))[0] == "Runtime too old"


def test_markup_from_a_file_stays_text(user, tmp_path):
    name = "<img src=x><b>&amp"
    model = copy_of("debug-info", tmp_path)
    with editing(model) as meta:
        meta.object_graph_def.nodes[0].children[0].local_name = name
        meta.signature_def[name].CopyFrom(meta.signature_def["serving_default"])
    page = user.open(model, name)
    labels = [label for label in page.findChildren(QLabel) if name in label.text()]
    assert labels and {label.textFormat() for label in labels} == {Qt.TextFormat.PlainText}
    tooltip = user.stored_tree().view.currentIndex().data(Qt.ItemDataRole.ToolTipRole)
    assert "&lt;img" in tooltip and "<img" not in tooltip
    assert name in user.panel("Overview").browser.toPlainText()


def test_clicking_an_op_type_lists_its_ops(user):
    user.open(MADE / "debug-info")
    view = user.panel("Ops").view
    user.click(view, "MatMul")
    assert view.isExpanded(view.currentIndex())


def test_a_cancelled_check_is_no_pass(user, monkeypatch):
    def cancelled(*_):
        raise Cancelled

    monkeypatch.setattr(data, "_look_at", cancelled)
    page = user.open(MADE / "debug-info")
    assert page.badges[0].text == "Not checked"
    assert "Health: unknown. Cancelled" in page.right.panel().browser.toPlainText()


@pytest.mark.parametrize("name", ["classifier.keras", "classifier.h5"])
def test_a_keras_file_says_what_to_send(name, user):
    page = user.open(MADE / "keras3-files" / name)
    assert "float32[?,8,8,1]" in page.right.panel().browser.toPlainText()


def test_check_again_brings_back_the_layers_that_failed(user, monkeypatch):
    def cancelled(*_):
        raise Cancelled

    with monkeypatch.context() as patch:
        patch.setattr(layer_tree, "layer_tree", cancelled)
        tree = user.open(MADE / "keras2-tf215").left.panel()
    assert not tree.toggles[0].isEnabled()
    user.choose("check")
    assert tree.toggles[0].isEnabled() and tree.view is tree.layers
