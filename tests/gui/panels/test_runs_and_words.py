from PySide6.QtCore import Qt

from savedmodel_explorer import ExplorerError
from support import FIXTURES
from support.driving import rows

VALUES = FIXTURES / "values"


def test_the_timeline_starts_on_the_first_anomaly_and_opens_it(user):
    user.open(VALUES / "run-diverged")
    panel = user.panel("Timeline")
    assert all(part in panel.sentence.text() for part in ("bottleneck/kernel", "ckpt-1500"))
    panel.open_weight()
    user.wait()
    assert user.window.tab.title == "ckpt-2000"
    assert "bottleneck/kernel" in user.page.inspector.title.text()


def test_a_sound_run_points_at_nothing(user):
    user.open(VALUES / "run-healthy")
    panel = user.panel("Timeline")
    assert panel.timeline.first_anomaly is None and panel.heatmap.cell == (0, 0)
    user.press(panel.heatmap, Qt.Key.Key_Right)
    panel.compare()
    user.wait()
    assert type(user.page).__name__ == "ComparisonPage"


def test_a_word_is_found_with_the_id_that_the_model_gives_it(user):
    page = user.open(VALUES / "text-keras2")
    user.search("film")
    assert page.right.kind.title == "Vocabulary"
    panel = page.right.panel()
    current = panel.view.currentIndex()
    assert (current.siblingAtColumn(0).data().strip(), current.data()) == ("4", "film")
    panel.filter.setText("fil")
    user.wait()
    assert [row[1] for row in rows(panel.model)] == ["film"]


def test_a_vocabulary_that_fails_keeps_nothing_of_the_last_one(user):
    user.open(VALUES / "text-keras2")
    panel = user.panel("Vocabulary")
    assert panel.count.text() and panel.details.toPlainText() and panel.sentence.isVisible()
    panel.sentence.setText("film")
    panel.sentence.returnPressed.emit()
    panel.fail(ExplorerError("unreadable", None, "Damaged", "Copy it again."))
    user.wait()
    assert not (panel.count.text() or panel.details.toPlainText() or panel.sentence.isVisible())
    panel.sentence.returnPressed.emit()
    user.wait()
    assert not panel.details.toPlainText()
