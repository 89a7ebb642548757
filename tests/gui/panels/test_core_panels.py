"""The tree, the inspector and the other views show each thing once, by one name."""

import re

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.base.bundled import EXAMPLE
from savedmodel_explorer.gui import loading
from savedmodel_explorer.gui.widgets.values_view import HEATMAP, HISTOGRAM, TILES
from savedmodel_explorer.presentation.tone import Tone
from support import FAULTY, FIXTURES, MADE, ask
from support.driving import rows

NETWORKS = FIXTURES / "networks"


def overview(page):
    return page.right.built["Overview"].browser.toPlainText()


def test_an_export_opens_on_its_layers_with_the_stored_graph_one_toggle_away(user):
    path = NETWORKS / "segmenter-keras3" / "export"
    tree = user.open(path).left.panel()
    top = [tree.view.model().index(n, 0).data() for n in range(1, tree.view.model().rowCount())]
    assert top == [layer["name"] for layer in ask("summary", path)["layers"]]
    tree.toggles[1].click()
    user.wait()
    assert "variables" in [row[0] for row in rows(tree.view.model())]


def test_a_layer_has_one_name_everywhere(user):
    page = user.open(EXAMPLE)
    user.search("stem")
    assert page.results.hits[0].name == page.inspector.title.text() == "stem"
    assert [name for name, _ in page.toolbar.breadcrumbs.steps[1:]] == ["stem"]
    user.search("stem/kernel")
    assert [name for name, _ in page.toolbar.breadcrumbs.steps[1:]] == ["stem", "kernel"]


def test_the_inspector_filters_explains_and_sums_up(user):
    inspector = user.open(EXAMPLE).inspector
    assert ["input image", "float32[?,32,32,3]"] in [
        row[:2] for row in rows(inspector.view.model())
    ]
    user.select("stem/kernel")
    assert inspector.summary.isVisible() and inspector.summary.bars.spread.figures.count == 324
    QTest.keyClicks(inspector.filter, "trainable")
    user.wait()
    user.click(inspector.view, "variable (7).trainable")
    assert len(inspector.meaning.text().splitlines()) == 2


def test_traces_stand_side_by_side_with_the_call_that_picks_each(user):
    page = user.open(EXAMPLE, "__call__")
    text = page.right.panel().browser.toPlainText()
    assert "Traces side by side" in text
    assert (
        "model.__call__(inputs=tf.zeros([1, 32, 32, 3], tf.float32), training=True, mask=None)"
        in text
    )
    user.select(re.search(r"__inference_\w+", text)[0])
    text = page.right.panel().browser.toPlainText()
    assert "unknown_" not in text and "stem/kernel\nfloat32[3,3,3,12]" in text


@pytest.mark.parametrize("mode", [HEATMAP, HISTOGRAM, TILES])
def test_a_change_of_theme_leaves_the_axes_their_figures(user, mode):
    user.open(EXAMPLE, "edges/kernel")
    (view := user.panel("Values").view).modes.setCurrentIndex(mode)
    user.wait()
    user.window.change_settings(theme="dark")
    user.wait()
    assert [axis.autoSIPrefixScale for axis in view.plot._axes()] == [1, 1, 1]
    assert all(axis.labelText for axis in view.plot._axes()[1:])


def test_sliders_pick_an_index_and_plots_take_a_log_scale(user):
    user.open(EXAMPLE, "edges/kernel")
    view = user.panel("Values").view
    for slider in view.sliders.sliders[:2]:
        user.press(slider, Qt.Key.Key_Right)
    assert (view.slices.text(), view.table.model().rowCount()) == ("0, 0, :, :", 12)
    view.modes.setCurrentIndex(HEATMAP)
    view.logarithmic.click()
    user.wait()
    assert view.plot._scale.levels()[1] < 0


def test_a_fault_is_told_once_and_only_the_loaders_that_apply_are_listed(user):
    page = user.open(FAULTY / "shard-truncated")
    assert overview(page).count(page.session.report.findings[0].message[:-1]) == 1
    for path in (NETWORKS / "segmenter-keras3" / "frozen.pb", MADE / "guide-checkpoints"):
        text = overview(user.open(path))
        assert "Loads in: " in text and "no plain call" not in text and "refuses" not in text


def test_no_fix_names_a_flag():
    assert [code for code in Code if re.search(r"(^|[ `(])--[a-z]", code.fix)] == []


def test_mending_ends_on_what_now_loads(user, tmp_path):
    assert not user.open(EXAMPLE).right.panel().mend.isVisible()
    (source := tmp_path / "model.keras").write_bytes(
        (FIXTURES / "predictions/nan-weight/keras2.h5").read_bytes()
    )
    page = user.open(source)
    page.right.panel().mend.click()
    user.wait()
    page.tools.edits.save_to(tmp_path / "mended.h5")
    user.wait()
    assert (
        page.tools.edits.preview.toPlainText().splitlines()[-1].startswith("Now loads in Keras 3")
    )
    page.tools.edits.close()


def test_a_converters_obstacle_is_listed_and_marked_in_the_picture(user):
    page = user.open(FIXTURES / "converting" / "gelu-exact")
    user.choose("problems")
    page.problems.converter.activated.emit(2)
    user.wait()
    assert "Erfc in widen" in page.problems.details.toPlainText()
    assert list(user.panel("Graph").canvas.emphasis.flags.values()) == [("error", "Erfc")]


def test_the_timeline_marks_good_and_bad_checkpoints(user):
    user.open(FIXTURES / "values" / "run-diverged")
    panel = user.panel("Timeline")
    assert (panel.heads.tones[0], panel.heads.tones[-1]) == (Tone.GOOD, Tone.ERROR)
    assert "last good" in panel.table.toPlainText() and "first NaN" in panel.table.toPlainText()


def test_a_vocabulary_miss_says_so(user):
    user.open(MADE / "text-lookup")
    QTest.keyClicks((panel := user.panel("Vocabulary")).filter, "zzz")
    user.wait()
    assert "No token has 'zzz'" in panel.details.toPlainText()


def test_a_comparison_lists_a_change_once_and_exports(user, tmp_path):
    pairs = MADE / "restore-pairs"
    user.window.open_request(loading.comparison_request(pairs / "saved", pairs / "wider"))
    user.wait()
    page = user.page
    assert "Objects" not in [row[0] for row in rows(page.view.model())]
    page.export_to(tmp_path / "report.html", False)
    user.wait()
    assert page.result.verdict in (tmp_path / "report.html").read_text()


def test_a_comparison_marks_words_fields_and_shapes(user):
    ranker = MADE / "serving-repo" / "ranker"
    user.window.open_request(loading.comparison_request(ranker / "1", ranker / "10"))
    user.wait()
    page = user.page
    page.tabs.setCurrentWidget(page.picture)
    user.wait()
    assert any("→" in text for _, text in page.picture.canvas.emphasis.flags.values())
    assert 'class="mark"' in page.details._page


def test_a_finding_that_opens_by_itself_is_shown_from_its_first_line(user):
    user.window.resize(1200, 560)
    bar = user.open(FIXTURES / "faulty/shard-truncated").problems.details.verticalScrollBar()
    assert bar.maximum() > 0 and bar.value() == 0
