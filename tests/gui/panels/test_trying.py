"""A person drops a file on the Try panel or types into it, and sees the answer and each layer."""

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtTest import QTest

from savedmodel_explorer.analysis.predicting.prediction import Prediction
from savedmodel_explorer.base.bundled import EXAMPLE
from savedmodel_explorer.base.jobs import Cancelled
from savedmodel_explorer.gui.loading import comparison_request
from savedmodel_explorer.gui.widgets.values_view import TILES
from savedmodel_explorer.model.refs import InPanel, SignatureRef
from support import FIXTURES

PREDICTIONS = FIXTURES / "predictions"


def drop(user, panel, path):
    (data := QMimeData()).setUrls([QUrl.fromLocalFile(path)])
    buttons, keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    panel.dropEvent(QDropEvent(QPointF(9, 9), Qt.DropAction.CopyAction, data, buttons, keys))
    user.wait()


def type_into(user, panel, key, text):
    QTest.keyClicks(panel.inputs.fields[key], text)
    user.press(panel.inputs.fields[key], Qt.Key.Key_Return)


def test_the_example_answers_in_two_clicks(user):
    user.choose("example")
    assert "try it" in user.page.right.panel().browser.toPlainText()
    user.page.right.panel().browser.followed.emit(InPanel(SignatureRef("serving_default"), "Try"))
    user.wait()
    panel = user.page.right.panel()
    assert panel.results.answer.bars.scores[0].label == "star"
    assert "sent as 0 to 255" in panel.outcome.toPlainText() and panel.outcome.height() > 10


def test_a_dropped_folder_is_a_batch_that_exports(user, tmp_path, in_this_process):
    user.open(PREDICTIONS / "pictures" / "model.keras")
    drop(user, panel := user.panel("Try"), PREDICTIONS / "pictures")
    assert panel.results.answer.example.itemText(1) == "fits.png: red over blue"
    panel.results.export_to(tmp_path / "answers.csv", False)
    user.wait()
    assert len((tmp_path / "answers.csv").read_text().splitlines()) == 6


def test_a_typed_sentence(user, in_this_process):
    user.open(PREDICTIONS / "sentences" / "export")
    type_into(user, panel := user.panel("Try"), "text", "The soup was lovely")
    assert panel.results.answer.bars.scores[0].label == "cross"
    panel._present(Prediction({}, ["A note."] * 5, input_notes=5), "")
    assert "The inputs have 1 more note." in panel.outcome.toPlainText()


def test_a_click_on_a_layer_shows_its_feature_maps(user, in_this_process):
    page = user.open(EXAMPLE)
    user.panel("Try").results.colour.click()
    user.wait()
    graph = page.right.panel()
    graph.canvas.select(next(b for b in graph.canvas.picture.boxes if b.box.subtitle == "edges"))
    user.wait()
    assert len(set(graph.canvas.emphasis.heats.values())) > 5
    assert graph.activation.modes.currentIndex() == TILES
    assert graph.activation.title.text() == "edges   float32[1,16,16,24]"


def test_the_first_nan_is_marked_with_its_weight(user, in_this_process):
    page = user.open(PREDICTIONS / "nan-weight" / "export")
    type_into(user, panel := user.panel("Try"), "x", "[[1, 2, 3, 4]]")
    assert (
        "middle gives NaN, since its weight middle/kernel holds NaN" in panel.outcome.toPlainText()
    )
    panel.results.colour.click()
    user.wait()
    assert (
        "error",
        "first NaN, from middle/kernel",
    ) in page.right.panel().canvas.emphasis.flags.values()


def test_two_models_are_compared_on_this_input(user, in_this_process):
    user.open(PREDICTIONS / "compared" / "retrained-export")
    user.open(PREDICTIONS / "compared" / "model.keras")
    (panel := user.panel("Try")).other.setCurrentIndex(1)
    type_into(user, panel, "x", "[[1, 2, 3, 4]]")
    assert "first differ at middle" in panel.results.comparison.toPlainText()


def test_what_cannot_be_computed_offers_tensorflow_with_its_risks(user, in_this_process):
    user.open(PREDICTIONS / "python-op" / "export")
    (panel := user.panel("Try")).start.click()
    user.panel("Overview")  # The failure arrives while another panel is in front.
    user.panel("Try")
    assert "EagerPyFunc" in panel.outcome.toPlainText()
    panel.outcome.anchorClicked.emit(QUrl("link:0"))
    user.wait()
    assert panel.start.text() == "Run" and "PyFunc" in panel.tensorflow.risks.text()


def test_a_comparison_leads_to_both_models_on_one_input(user, in_this_process):
    ranker = FIXTURES / "made" / "serving-repo" / "ranker"
    user.window.open_request(comparison_request(ranker / "1", ranker / "2"))
    user.wait()
    user.page.try_both.click()
    user.wait()
    type_into(user, panel := user.page.right.panel(), "features", "np.ones((1, 128))")
    assert "first differ at hidden" in panel.results.comparison.toPlainText()


def test_feature_maps_follow_the_selection_and_the_input(user, in_this_process):
    page = user.open(EXAMPLE)
    user.panel("Try").results.colour.click()
    user.wait()
    graph = page.right.panel()
    graph.canvas.select(next(b for b in graph.canvas.picture.boxes if b.box.subtitle == "stem"))
    user.wait()
    user.click(page.left.panel().view, "scale")
    assert graph.activation.title.text().startswith("scale")
    (panel := user.panel("Try")).inputs.fields["image"].clear()
    type_into(user, panel, "image", "np.zeros((2, 32, 32, 3))")
    assert graph.activation.title.text() == "scale   float32[2,32,32,3]"


def test_the_keyboard_starts_at_the_sentence_and_reaches_predict(user, qtbot):
    user.open(FIXTURES / "production" / "bert" / "saved_model")
    panel = user.panel("Try")
    assert user.window.focusWidget() is panel.inputs.fields["input_ids"]
    qtbot.waitUntil(user.window.isActiveWindow)
    while panel.isAncestorOf(focused := user.window.focusWidget()) and focused is not panel.start:
        QTest.keyClick(focused, Qt.Key.Key_Tab)
    assert focused is panel.start


def test_a_model_that_is_chosen_from_a_comparison_is_scanned_before_a_run(user, in_this_process):
    risky = user.open(PREDICTIONS / "python-op" / "export").document
    page = user.open(PREDICTIONS / "compared" / "retrained-export")
    (panel := user.panel("Try")).engine.setCurrentIndex(1)
    panel.engine.activated.emit(1)
    user.wait()
    assert "PyFunc" not in panel.tensorflow.risks.text()
    page.try_against(risky)
    user.wait()
    assert "PyFunc" in panel.tensorflow.risks.text()


def test_a_second_click_on_a_layer_retries_after_a_cancel(user, in_this_process, monkeypatch):
    def cancel(*_):
        raise Cancelled

    user.open(PREDICTIONS / "compared" / "model.keras")
    type_into(user, panel := user.panel("Try"), "x", "[[1, 2, 3, 4]]")
    results = panel.results
    results.setCurrentIndex(2)
    with monkeypatch.context() as patch:
        patch.setattr("savedmodel_explorer.gui.trying.activation.predict", cancel)
        user.click(results.layers, "middle")
    assert "Cancelled" in results.activation.notice.text()
    user.click(results.layers, "middle")
    assert results.activation.title.text().startswith("middle")


def test_a_pretrained_folder_says_why_it_cannot_be_tried(user):
    user.open(FIXTURES / "production/bert/hub")
    panel = user.panel("Try")
    assert "in the code of its library" in panel.notice.text() and not panel.start.isVisible()
