import pytest
from PySide6.QtWidgets import QMenu

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui.pages import collection
from support import MADE
from support.building import SHARD, copy_of, flip_byte
from support.driving import rows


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


@pytest.mark.parametrize(("menu", "role"), [("compare", "Old"), ("restore", "Checkpoint")])
def test_a_verdict_names_the_side_whose_weights_are_damaged(menu, role, user, tmp_path):
    user.open(MADE / "debug-info")
    flip_byte((damaged := copy_of("debug-info", tmp_path)) / SHARD, 3)
    user.open(damaged)
    header = pair_with_the_other_tab(user, menu).header
    assert header.tone == "warning"
    assert header.title.text().endswith(("weights are damaged.", "in what could be read."))
    assert header.damage.text().startswith(f"{role}: ") and "checksum" in header.damage.text()


def test_an_earlier_checkpoint_is_the_old_side(user):
    for name in ("ckpt-8", "ckpt-10"):
        user.open(MADE / "guide-checkpoints" / name)
    assert pair_with_the_other_tab(user, "compare").result.old.location.title == "ckpt-8"


@pytest.mark.parametrize(
    ("names", "notices"),
    [
        (["v1", "best"], ["A server ignores models/v1: that is not a number."]),
        (["v1", "2"], []),  # In a repository, the row itself says "ignored".
    ],
)
def test_a_folder_says_which_export_is_misnamed(user, tmp_path, names, notices):
    for name in names:
        (export := tmp_path / "models" / name).mkdir(parents=True)
        (export / "saved_model.pb").touch()
    assert user.open(tmp_path / "models").notices.text().splitlines() == notices


def test_a_folder_says_why_it_was_not_checked(user, monkeypatch):
    def fail(_):
        raise ExplorerError("unreadable", None, "The disk is gone", "Attach it.")

    monkeypatch.setattr(collection, "folder_report", fail)
    notice = user.open(MADE / "serving-repo").notices.text()
    assert notice == "The folder itself was not checked. The disk is gone. Attach it."
