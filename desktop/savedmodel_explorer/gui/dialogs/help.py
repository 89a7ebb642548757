"""The About box and the sheet of shortcuts."""

from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QTabWidget, QWidget

from savedmodel_explorer.gui.widgets.basics import (
    STRETCH,
    Label,
    button,
    column,
    heading,
    icon_label,
    row,
)
from savedmodel_explorer.gui.widgets.browser import Browser, CodeView
from savedmodel_explorer.presentation.blocks.kinds import Table, Text, bold
from savedmodel_explorer.presentation.tone import Tone
from savedmodel_explorer.version import VERSION

_KEYS_OF_VIEWS = (
    ("Search: move through the results, or clear", "Up, Down, Esc"),
    ("Tree: follow a link", "Enter"),
    ("Tree: expand below the row", "*"),
    ("Graph: move between boxes", "Arrows"),
    ("Graph: open a box, or step into a call", "Enter"),
    ("Graph: step back out", "Backspace"),
    ("Graph: zoom", "+, −, Ctrl+Wheel"),
)


def _show_dialog(owner: QWidget, title: str, body: QWidget, *above: QWidget) -> None:
    dialog = QDialog(owner)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle(title)
    close = row(STRETCH, button("Close", dialog.close))
    dialog.setLayout(column(*above, body, close, grow=body, margin=12))
    dialog.resize(680, 500)
    dialog.show()


def show_shortcuts(owner: QWidget, in_menus: Iterable[tuple[str, str]]) -> None:
    """Open a sheet of the menus' (command, keys) pairs and the keys of single views."""
    sheet = Browser("Keyboard shortcuts")
    rows: list[list[Text]] = [[what, bold(keys)] for what, keys in (*in_menus, *_KEYS_OF_VIEWS)]
    sheet.show_blocks([Table([], rows)])
    _show_dialog(owner, "Keyboard Shortcuts", sheet)


def show_about(owner: QWidget, notices: str) -> None:
    """Open a dialog with the version and the licence notices."""
    texts = CodeView("Licence notices")
    texts.show_text(notices)
    tabs = QTabWidget()  # Its only tab serves as a caption.
    tabs.addTab(texts, "What it is built with, and the licences")
    summary = Label("Opens TensorFlow models offline, without TensorFlow.", Tone.MUTED)
    words = column(heading(f"SavedModel Explorer {VERSION}", 1.4), summary)
    top = QWidget()
    top.setLayout(row(icon_label("app", 56), words, STRETCH, spacing=12))
    _show_dialog(owner, "About SavedModel Explorer", tabs, top)
