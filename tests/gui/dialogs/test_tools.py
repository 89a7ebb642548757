from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractItemView, QComboBox, QLineEdit, QSpinBox

import savedmodel_explorer as explorer
from savedmodel_explorer.gui.dialogs.palette import Palette
from savedmodel_explorer.gui.dialogs.paste import PasteDialog
from support import FIXTURES, MADE

TRANSFORMER = FIXTURES / "networks" / "transformer-keras3" / "export"


def pasted(user, command, name):
    user.open(TRANSFORMER)
    user.choose(command)
    dialog = user.window.findChild(PasteDialog)
    dialog.open_file(str(FIXTURES / "errors" / name))
    user.wait()
    dialog.judge()
    user.wait()
    return dialog.result_view.toPlainText()


def test_a_pasted_error_is_answered_from_the_model(user):
    assert "embed/embeddings" in pasted(user, "explain", "id-out-of-range.txt")


def test_a_pasted_request_is_checked(user):
    assert "int32" in pasted(user, "validate", "request-floats-for-integers.json")


def test_edits_collect_with_undo_and_are_saved_as_a_copy(user, tmp_path):
    page = user.open(MADE / "keras2-tf215", "serving_default")
    user.choose("rename")
    dialog = page.tools.edits
    dialog.new.setText("predict")
    user.press(dialog.new, Qt.Key.Key_Return)
    user.choose("drop")
    dialog.undo()
    user.wait()
    assert "serving_default=predict" in dialog.command.toPlainText()
    assert "--drop-signature" not in dialog.command.toPlainText()
    dialog.save_to(tmp_path / "copy")
    user.wait()
    assert list(explorer.open(tmp_path / "copy").signatures) == ["predict"]
    assert "computes the same" in dialog.preview.toPlainText()
    dialog.open_copy(is_compared=True)
    user.wait()
    assert type(user.page).__name__ == "ComparisonPage"


def test_the_palette_runs_the_command_that_was_typed(user):
    page = user.open(MADE / "keras2-tf215")
    user.choose("palette")
    palette = user.window.findChild(Palette)
    palette.query.setText("sizes")
    user.press(palette.query, Qt.Key.Key_Return)
    assert page.right.kind.title == "Sizes"


def test_every_list_and_field_has_a_name_for_screen_readers(user):
    page = user.open(MADE / "keras2-tf215", "layer_with_weights-0/kernel")
    for title in page.left.titles + page.right.titles:
        user.panel(title)
    controls = [
        w for kind in (QAbstractItemView, QComboBox, QLineEdit) for w in page.findChildren(kind)
    ]
    own = [
        w for w in controls if not w.inherits("QHeaderView") and not w.inherits("QComboBoxListView")
    ]
    own = [w for w in own if not isinstance(w.parent(), QComboBox | QSpinBox)]
    assert len(own) > 10
    assert [type(w).__name__ for w in own if not w.accessibleName()] == []
