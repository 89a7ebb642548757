"""The window has the habits of a desktop tool: in opening, tabs, menus, keys and help."""

import os
import stat
import sys
from pathlib import Path

import pytest
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QApplication,
    QComboBox,
    QDialog,
    QHeaderView,
    QLineEdit,
    QMenu,
    QScrollBar,
    QSpinBox,
    QWidget,
)

from savedmodel_explorer.base.bundled import EXAMPLE
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui import loading
from savedmodel_explorer.gui.dialogs.manual import Manual
from savedmodel_explorer.gui.dialogs.palette import Palette
from savedmodel_explorer.gui.widgets.file_dialogs import OpenDialog
from savedmodel_explorer.gui.window.tab import distinct_titles
from savedmodel_explorer.presentation import study
from savedmodel_explorer.system import handover
from savedmodel_explorer.system.settings import Settings
from support import FIXTURES, MADE

NETWORKS = FIXTURES / "networks"


def titles(user):
    return [user.window.tabs.tabText(place) for place in range(user.window.tabs.count())]


def context_menu(user, widget, point=None):
    area = widget.viewport() if hasattr(widget, "viewport") else widget
    point = point or area.rect().center()
    QApplication.sendEvent(
        area, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, area.mapToGlobal(point))
    )
    (menu,) = [menu for menu in user.window.findChildren(QMenu) if menu.isVisible()]
    menu.hide()
    return {action.text().replace("&", ""): action for action in menu.actions()}


@pytest.mark.parametrize("typed", ["debug-info", "keras3-files/classifier.keras", str(EXAMPLE)])
def test_one_open_takes_a_typed_file_or_folder(user, qtbot, typed):
    user.window.settings.recent = [str(MADE / "text-lookup")]
    user.window.run_command("open")
    dialog = user.window.findChild(OpenDialog)
    dialog.activateWindow()
    qtbot.waitUntil(dialog.name.hasFocus)
    QTest.keyClicks(dialog.name, typed)
    user.press(dialog.name, Qt.Key.Key_Return)
    assert user.page.document.location.path == MADE / typed


def test_tabs_have_distinct_titles_and_an_open_model_is_not_opened_twice(user):
    for name in ("recurrent-keras3", "segmenter-keras3"):
        user.open(NETWORKS / name / "model.keras")
    assert titles(user) == ["model.keras – recurrent-keras3", "model.keras – segmenter-keras3"]
    first = user.open(MADE / "debug-info")
    user.window.tabs.setCurrentIndex(0)
    assert user.open(MADE / "debug-info" / "saved_model.pb", "hidden/bias") is first
    assert len(titles(user)) == 3 and user.path.endswith("bias")


def test_titles_differ_by_the_nearest_folder_that_does():
    paths = [Path("/runs", run, "best", "model.keras") for run in ("a", "b")]
    named = [*(("model.keras", path) for path in paths), ("x → y", None), ("x → y", None)]
    assert distinct_titles(named) == ["model.keras – a", "model.keras – b", "x → y", "x → y (2)"]


def test_closed_tabs_come_back(user):
    user.open(MADE / "debug-info")
    user.open(MADE / "text-lookup")
    user.choose("close")
    user.choose("reopen")
    assert titles(user) == ["debug-info", "text-lookup"]
    user.window.close()
    user.wait()
    assert Settings.load().last_tabs == [str(MADE / "debug-info"), str(MADE / "text-lookup")]
    for tab in user.window.all_tabs():
        user.window.close_tab(tab)
    user.choose("restore_tabs")
    assert titles(user) == ["debug-info", "text-lookup"]


def test_a_second_launch_hands_its_paths_over(own_settings, qtbot, monkeypatch, tmp_path):
    assert not handover.hand_over(["model"], None)
    taken, file = [], own_settings / "window.json"
    handover.listen(lambda *given: taken.append(given))
    qtbot.waitUntil(file.exists)
    assert handover.hand_over(["model"], "a/b")
    assert taken == [([os.path.abspath("model")], "a/b")]
    assert sys.platform == "win32" or stat.S_IMODE(file.stat().st_mode) == 0o600
    file.write_text(file.read_text().replace('"key": "', '"key": "00'))
    assert not handover.hand_over(["model"], None) and len(taken) == 1
    monkeypatch.setenv("SAVEDMODEL_EXPLORER_HOME", str(tmp_path))
    assert not handover.hand_over(["model"], None)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("topic", [study.Topic.LAYERS, study.Topic.HEALTH, study.Topic.SAFETY])
def test_one_failed_study_leaves_the_others_their_answers(user, monkeypatch, topic):
    def fail(*_):
        raise ExplorerError("over-limit", None, "It is too much", "Give up.")

    monkeypatch.setitem(study._WORK, topic, fail)
    page = user.open(MADE / "debug-info")
    text, session = page.right.panel().browser.toPlainText(), page.session
    assert f"{topic.title()}: unknown. It is too much." in text and "checking…" not in text
    assert sum(map(bool, (session.described, session.report, session.scan))) == 2


def test_the_worker_gives_the_page_that_a_thread_gives(user, monkeypatch):
    texts = []
    for least in (2**40, 0):
        monkeypatch.setattr(loading, "WORKER_FROM_BYTES", least)
        texts.append(
            user.open(NETWORKS / "transformer-keras3" / "export")
            .right.panel()
            .browser.toPlainText()
        )
        user.choose("close")
        # From now on, a topic that the worker left out would show as a failure.
        monkeypatch.setattr(study, "_WORK", {})
    assert texts[0] == texts[1] and "Safety: nothing found" in texts[0]


def test_the_palette_finds_commands_in_submenus(user):
    user.open(MADE / "debug-info")
    user.open(MADE / "text-lookup")
    for words, done in (
        ("dark", lambda: user.window.settings.theme == "dark"),
        ("compare debug", lambda: "→" in titles(user)[-1]),
    ):
        user.choose("palette")
        query = user.window.findChild(Palette).query
        QTest.keyClicks(query, words)
        user.press(query, Qt.Key.Key_Return)
        assert done()


def test_a_panels_shortcut_gives_it_the_keyboard(user):
    page = user.open(NETWORKS / "segmenter-keras3" / "export")
    user.select(page.session.layer_tree[-1].cells[0] + "/kernel")
    for title in page.left.titles + page.right.titles:
        panel = user.panel(title)
        assert panel.isAncestorOf(user.window.focusWidget()), title


def test_controls_have_names_and_dialogs_fit_a_small_screen(user):
    page = user.open(MADE / "text-lookup")
    for title in page.left.titles + page.right.titles:
        user.panel(title)
    for name in ("explain", "validate", "edit", "palette", "about", "shortcuts", "manual"):
        user.choose(name)
    kinds = (QAbstractItemView, QAbstractSlider, QComboBox, QLineEdit, QSpinBox, QAbstractButton)
    for widget in user.window.findChildren(QWidget):
        is_part = isinstance(widget, QHeaderView | QScrollBar) or isinstance(widget.parent(), kinds)
        if (
            isinstance(widget, kinds)
            and not is_part
            and widget.isVisibleTo(widget.parentWidget())
            and widget.window().windowType() != Qt.WindowType.Popup
        ):
            assert widget.accessibleName() or (
                isinstance(widget, QAbstractButton) and widget.text()
            ), (widget, widget.parent())
    for dialog in user.window.findChildren(QDialog):
        assert dialog.width() <= 800 and dialog.height() <= 500, dialog
        dialog.close()


def test_context_menus(user):
    page = user.open(EXAMPLE, "stem/kernel")
    values = user.panel("Values").view
    assert list(context_menu(user, values._stack)) == ["Copy", "Select All", "Export Values…"]
    values.modes.setCurrentIndex(1)
    user.wait()
    assert "Copy the Picture" in context_menu(user, values._stack)
    user.click(page.inspector.view, "type")
    context_menu(user, page.inspector.view)["Copy the Value"].trigger()
    assert QApplication.clipboard().text() == "float32[3,3,3,12]"
    user.select("edges")
    context_menu(user, user.panel("Graph").canvas)["Go to edges/bias"].trigger()
    assert page.right.kind.title == "Values"
    bar = user.window.tabs.tabBar()
    context_menu(user, bar, bar.tabRect(0).center())["Close"].trigger()
    assert titles(user) == []


def test_help_opens_the_manual_and_follows_only_its_own_pages(user):
    user.choose("manual")
    manual = user.window.findChild(Manual)
    assert "predict" in manual.page.toPlainText()
    for link, page in (
        ("safety.md", "safety.md"),
        ("https://example.invalid/guide.md", "safety.md"),
    ):
        manual.page.anchorClicked.emit(QUrl(link))
        assert manual.page.source().fileName() == page
    manual.close()
