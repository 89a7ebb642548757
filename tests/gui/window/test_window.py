import os
import shutil
import subprocess
import sys
import threading
import weakref

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QFileOpenEvent, QImage, QKeySequence
from PySide6.QtWidgets import QAbstractItemView, QApplication, QLineEdit

from savedmodel_explorer.base import jobs
from savedmodel_explorer.gui import tasks, theme
from savedmodel_explorer.gui.dialogs import crashes
from savedmodel_explorer.gui.loading import Request
from savedmodel_explorer.gui.pages.messages import FailurePage
from savedmodel_explorer.gui.self_test import visit_everything
from savedmodel_explorer.gui.shell import Shell
from savedmodel_explorer.gui.window.main_window import MainWindow
from savedmodel_explorer.system.settings import Settings
from support import MADE
from support.building import SHARD, copy_of, write_objects
from support.driving import Monkey, User, rows


def endless(started):
    def read():
        started.set()
        while True:
            jobs.step()

    return Request("endless", read)


def test_a_dropped_model_opens_and_is_remembered(user):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(MADE / "debug-info" / "saved_model.pb"))])
    modifiers = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    user.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, *modifiers))
    user.wait()
    user.choose("close")
    assert list(rows(user.window.welcome.recent.model())) == [["debug-info", str(MADE)]]
    assert Settings.load().recent == [str(MADE / "debug-info")]


def test_a_file_open_event_names_its_file(qapp, qtbot):
    with qtbot.waitSignal(qapp.file_opened) as heard:
        qapp.sendEvent(qapp, QFileOpenEvent("/a model/saved_model.pb"))
    assert heard.args == ["/a model/saved_model.pb"]


def test_bad_input_names_the_file_the_cause_and_the_next_step(user, tmp_path):
    (tmp_path / "model.pb").write_text("<html>Forbidden</html>")
    page = user.open(tmp_path / "model.pb")
    assert isinstance(page, FailurePage)
    assert "model.pb is an HTML page" in page.error.brief and "download" in page.error.fix


def test_a_load_can_be_cancelled_and_a_tab_closed_during_one(user):
    tabs = [user.window.open_request(endless(threading.Event())) for _ in range(2)]
    user.window.close_tab(tabs[0])
    while not (task := tabs[1].page.tasks.shown()):
        QApplication.processEvents()
    task.job.cancelled = True
    user.wait()
    assert user.page.error.code == "cancelled"


def test_an_unexpected_exception_is_logged_and_other_tabs_live_on(user, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", reporter := crashes.CrashReporter(interactive=True))
    user.open(MADE / "debug-info")
    user.window.open_request(Request("broken", lambda: 1 / 0))
    user.wait()
    assert "ZeroDivisionError" in reporter.dialog.detailedText()
    assert "ZeroDivisionError" in crashes.log_file().read_text()
    reporter.dialog.close()
    user.choose("close")
    user.select("hidden/bias")
    assert user.page.right.panel().view.table.model().rowCount() == 16


def test_a_hard_crash_leaves_its_place_in_the_log(tmp_path):
    script = (
        "import os, savedmodel_explorer.gui.dialogs.crashes as c; c.log_hard_crashes(); os.abort()"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path)
    assert 'File "<string>", line 1' in crashes.log_file().read_text()


def test_changed_files_bring_an_offer_to_reload(user, tmp_path):
    page = user.open(model := copy_of("debug-info", tmp_path), "hidden/bias")
    for changed in (False, True):
        page.banner.look()
        user.wait()
        assert page.banner.isVisible() == changed
        os.utime(model / SHARD, (1, 1))
    user.choose("reload")
    assert user.path == "hidden/bias" and not user.page.banner.isVisible()


def test_closing_frees_the_document_and_its_unpacked_archive(user, tmp_path, qtbot):
    user.open(shutil.make_archive(tmp_path / "model", "zip", MADE / "keras2-tf215"))
    assert visit_everything(user.window)
    document = weakref.ref(next(iter(user.window.document_titles())))
    folder = document().location.path
    while user.window.tab:
        user.choose("close")
    qtbot.waitUntil(lambda: document() is None)
    assert not folder.exists()


def test_reloading_frees_the_old_document(user, qtbot):
    document = weakref.ref(user.open(MADE / "debug-info", "hidden/bias").document)
    user.choose("reload")
    qtbot.waitUntil(lambda: document() is None)


def test_garbage_is_collected_while_a_worker_runs(user, qtbot):
    document = weakref.ref(user.open(MADE / "debug-info").document)
    closed, busy = user.window.tab, user.window.open_request(endless(threading.Event()))
    user.window.close_tab(closed)
    del closed
    qtbot.waitUntil(lambda: document() is None)
    assert not tasks.all_idle()
    user.window.close_tab(busy)


def test_the_windows_thread_touches_no_model_and_no_settings(
    user, tmp_path, own_settings, monkeypatch
):
    for step in range(30):
        write_objects(tmp_path / f"ckpt-{step}", [{"w": 1}, {}], {1: [step]})
    export = copy_of("text-lookup", tmp_path)
    touched = []

    def watch(module, name):
        original = getattr(module, name)

        def watched(path, *arguments, **options):
            is_ours = str(path).startswith((str(tmp_path), str(own_settings)))
            if is_ours and threading.current_thread() is threading.main_thread():
                touched.append((name, str(path)))
            return original(path, *arguments, **options)

        monkeypatch.setattr(module, name, watched)

    for name in ("stat", "lstat", "listdir", "scandir", "open", "replace", "mkdir"):
        watch(os, name)
    for path in (tmp_path, export):
        user.open(path)
        user.window.submenus["compare"].aboutToShow.emit()
        user.choose("show_raw")
    assert visit_everything(user.window)
    assert touched == []
    os.stat(export)
    assert touched, "the watch itself must work"


def test_theme_and_geometry_are_remembered(user):
    user.window.resize(700, 560)
    user.window.change_settings(theme="dark")
    assert theme.is_dark()
    user.window.close()
    user.wait()
    settings = Settings.load()
    shell = Shell(settings, "")
    assert (settings.theme, shell.height()) == ("dark", 560)
    shell.deleteLater()


def test_the_shell_is_painted_first_and_then_holds_the_window(user):
    shell = Shell(Settings(), "model.keras")
    shell.show_at_once()
    picture = shell.grab().toImage()
    middle = picture.height() // 2
    assert len({picture.pixel(x, middle) for x in range(picture.width())}) > 1
    shell.hold(window := MainWindow(Settings.load()))
    User(window).open(MADE / "text-lookup")
    assert shell.windowTitle().startswith("text-lookup")
    window.run_command("quit")
    User(window).wait()
    assert not shell.isVisible() and Settings.load().last_tabs == [str(MADE / "text-lookup")]
    shell.deleteLater()


def test_shortcuts_are_unique_and_views_are_named(user):
    user.open(MADE / "keras2-tf215")
    assert visit_everything(user.window)
    keys = [
        a.shortcut() for a in user.window.menu_actions.values() if a.shortcut() != QKeySequence()
    ]
    assert len(set(keys)) == len(keys) > 30
    own = [w for kind in (QAbstractItemView, QLineEdit) for w in user.window.findChildren(kind)]
    assert all(w.accessibleName() for w in own if type(w).__module__.startswith("savedmodel"))


@pytest.mark.parametrize(("path", "status"), [("keras2-tf215", 0), ("absent", 1)])
def test_screenshot_from_the_command_line(path, status, tmp_path, own_settings, qapp):
    words = [MADE / path, "--select", "optimizer", "--screenshot", tmp_path / "s.png"]
    done = subprocess.run(
        [sys.executable, "-m", "savedmodel_explorer", *words], capture_output=True
    )
    assert done.returncode == status and b"Traceback" not in done.stderr
    assert QImage(str(tmp_path / "s.png")).width() >= 800 and os.listdir(own_settings) == []


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_RUNS", "2"))))
def test_random_actions_leave_no_crash_warning_or_spinner(seed, user, tmp_path):
    Monkey(user.window, tmp_path, seed).act(500)
    assert not any(tab.is_waiting or tab.page.tasks.shown() for tab in user.window.all_tabs())


def test_reload_follows_a_training_run_that_has_moved_on(user, tmp_path):
    user.open(folder := copy_of("guide-checkpoints", tmp_path), "step")
    for file in list(folder.glob("ckpt-10.*")):
        file.rename(folder / file.name.replace("10", "11", 1))
    user.choose("reload")
    assert (user.window.tab.title, user.path) == ("ckpt-11", "step")


def test_a_models_first_page_does_not_wait_for_numpy():
    modules = ("app", "pages.document", "panels.overview", "panels.tree")
    imports = "".join(f"import savedmodel_explorer.gui.{name}\n" for name in modules)
    code = f"{imports}import sys; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(("width", "later_width"), [(900, 1280), (1280, 900)])
def test_each_side_pane_folds_by_itself(user, width, later_width):
    user.window.resize(width, 800)
    page = user.open(MADE / "debug-info")
    user.choose("fold_navigator")
    assert not page.left.isVisible() and page.inspector.isVisible()
    user.choose("fold_inspector")
    assert page.right.width() == page.panes.width()
    user.choose("fold_inspector")
    user.window.resize(later_width, 800)
    user.wait()
    assert not page.left.isVisible() and page.inspector.isVisible()
    assert page.right.width() + page.inspector.width() > page.panes.width() - 20
