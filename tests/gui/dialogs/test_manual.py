import pytest
from PySide6.QtCore import QPoint, QUrl
from PySide6.QtWidgets import QWidget

from savedmodel_explorer.gui.dialogs import manual as module

FILLER = "Words.\n\n" * 60


@pytest.fixture
def manual(qtbot, tmp_path, monkeypatch):
    (tmp_path / "guide.md").write_text("# Guide\n\nOpen with care.")
    (tmp_path / "other.md").write_text(
        f"# Other\n\nopen with\n\n## Open with care\n\n{FILLER}## `Open` with…\n\n{FILLER}", "utf-8"
    )
    monkeypatch.setattr(module, "MANUAL", tmp_path)
    qtbot.addWidget(owner := QWidget())
    (dialog := module.Manual(owner)).show()
    yield dialog
    dialog.close()


def follow(manual, link):
    manual.page.anchorClicked.emit(QUrl(link))


def top_line(manual):
    return manual.page.cursorForPosition(QPoint(20, 8)).block().text()


def test_back_moves_the_contents_and_the_link_works_again(manual):
    follow(manual, "other.md")
    manual.page.backward()
    assert manual.contents.currentItem().text() == "Guide"
    follow(manual, "other.md")
    assert manual.contents.currentItem().text() == top_line(manual) == "Other"


def test_a_fragment_leads_to_its_own_heading(manual):
    follow(manual, "other.md#open-with")
    assert top_line(manual) == "Open with…"
    follow(manual, "#open-with-care")
    assert top_line(manual) == "Open with care"
    manual.page.backward()
    assert top_line(manual) == "Open with…"
