"""A worker process studies a large model, and the window takes its answers."""

import pytest
from PySide6.QtWidgets import QApplication

from savedmodel_explorer.base import child_calls, child_side
from savedmodel_explorer.gui import loading
from support import MADE
from support.building import hanging_hdf5


@pytest.fixture
def children(monkeypatch):
    """Give every model a worker, and list the work of each child that starts."""
    started, start_child = [], child_calls._start_child

    def start_and_note(name, *rest):
        started.append(name)
        return start_child(name, *rest)

    monkeypatch.setattr(loading, "WORKER_FROM_BYTES", 0)
    monkeypatch.setattr(child_calls, "_start_child", start_and_note)
    return started


def test_a_keras_file_is_listed_once_for_the_window_and_its_worker(user, children):
    session = user.open(MADE / "keras3-files" / "classifier.keras").session
    assert children == ["study_model"]
    assert len(session.document.tensors) > 3
    assert session.report and session.scan and session.described and not session.failures


def test_a_worker_that_hangs_is_ended_and_the_window_does_its_work(
    user, children, tmp_path, monkeypatch
):
    monkeypatch.setattr(child_side, "LONGEST_STEP_SECONDS", 0.5)
    session = user.open(hanging_hdf5(tmp_path)).session
    assert children[:2] == ["study_model", "list_hdf5"]
    assert "gave up" in session.report.findings[0].message


def test_closing_a_tab_whose_page_is_half_built_leaves_nothing_behind(user, qtbot):
    tab = user.window.open_path(MADE / "keras2-tf215")
    while not tab._unshown:
        QApplication.processEvents()
    with qtbot.waitSignal(tab._unshown.destroyed):
        user.window.close_tab(tab)
    assert user.window.all_tabs() == []
