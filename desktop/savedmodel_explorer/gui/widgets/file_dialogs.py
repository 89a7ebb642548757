"""Ask for a file to open or to write, without blocking the event loop."""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QDialogButtonBox,
    QFileDialog,
    QHeaderView,
    QLineEdit,
    QMessageBox,
    QWidget,
)

from savedmodel_explorer.base.text import printable_lines
from savedmodel_explorer.gui.tasks import Tasks

_UNSAFE_IN_NAME = r"[^\w-]+"
"""A run of anything but letters, digits, underscores and hyphens."""
_LONGEST_NAME = 80


def _dialog(owner: QWidget, title: str, start: Path) -> QFileDialog:
    dialog = QFileDialog(owner, title, str(start))
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return dialog


def message(owner: QWidget | None, title: str, text: str) -> QMessageBox:
    """Build a plain-text message box that is deleted when it closes."""
    box = QMessageBox(owner)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setWindowTitle(title)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(printable_lines(text))
    return box


class OpenDialog(QFileDialog):
    """Choose a file or a folder. No system's own dialog offers both.

    The answer is the text of the name box. Qt's own answer depends on a list that fills late.
    """

    chosen = Signal(str)

    def __init__(self, owner: QWidget, title: str, start: Path) -> None:
        super().__init__(owner, title, str(start))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setOption(QFileDialog.Option.DontUseNativeDialog)
        self.setLabelText(QFileDialog.DialogLabel.FileName, "File or folder:")
        self.name = next(
            box for box in self.findChildren(QLineEdit) if box.objectName() == "fileNameEdit"
        )
        self.name.setPlaceholderText("The folder that is shown")
        self.currentChanged.connect(self._show_name)
        self.directoryEntered.connect(self.name.clear)
        # Qt disables Open for a name that is no file. A queued call comes after that, to undo it.
        for signal in (self.currentChanged, self.directoryEntered, self.name.textChanged):
            signal.connect(self._enable_open, Qt.ConnectionType.QueuedConnection)
        self._enable_open()
        for header in self.findChildren(QHeaderView):
            header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.resize(760, 460)

    def _show_name(self, path: str) -> None:
        # The list also moves on by itself when its current file is deleted, even during typing.
        is_typing = self.name.hasFocus()
        if not is_typing:
            self.name.setText(os.path.basename(path))

    def _enable_open(self) -> None:
        for box in self.findChildren(QDialogButtonBox):
            box.button(QDialogButtonBox.StandardButton.Open).setEnabled(True)

    def accept(self) -> None:
        path = Path(self.directory().absolutePath(), os.path.expanduser(self.name.text()))
        self.chosen.emit(os.path.normpath(path))
        self.reject()  # To accept would make Qt look for the file in its list.


def ask_to_open(owner: QWidget, title: str, start: Path, chosen: Callable[[str], object]) -> None:
    """Ask for a file or a folder, and pass its path to `chosen`."""
    dialog = OpenDialog(owner, title, start)
    dialog.chosen.connect(chosen)
    dialog.open()


def ask_to_save(
    owner: QWidget,
    title: str,
    name: str,
    suffixes: Sequence[str],
    chosen: Callable[[Path, bool], object],
) -> None:
    """Ask where to save a file with one of these suffixes, and pass the path to `chosen`.

    `chosen` also hears whether the user agreed to replace the file.
    """
    dialog = _dialog(owner, title, Path.home())
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setNameFilters([f"{suffix[1:].upper()} (*{suffix})" for suffix in suffixes])
    dialog.selectFile(re.sub(_UNSAFE_IN_NAME, "_", name)[:_LONGEST_NAME])
    # The window's thread does not touch the disk, so a task looks whether the file exists.
    disk_checks = Tasks()
    # The lambda keeps the tasks alive as long as the owner, which a bound method would not.
    owner.destroyed.connect(lambda: disk_checks.close())

    def selected(text: str) -> None:
        if Path(text).suffix.lower() in suffixes:
            chosen(Path(text), True)  # The dialog has asked about this very name.
            return
        # Adding the suffix makes a name that the dialog has not asked about, so it is checked here.
        filter_index = dialog.nameFilters().index(dialog.selectedNameFilter())
        path = Path(text + suffixes[filter_index])
        exists = partial(os.path.lexists, path)
        answer = partial(confirm, path)
        disk_checks.start(slot=path, work=exists, done=answer, failed=lambda _: None, quiet=True)

    def confirm(path: Path, exists: bool) -> None:
        if not exists:
            chosen(path, False)
            return
        box = message(owner, title, f"{path.name} already exists. Replace it?")
        box.addButton("Replace", QMessageBox.ButtonRole.AcceptRole).clicked.connect(
            lambda: chosen(path, True)
        )
        box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
        box.open()

    dialog.fileSelected.connect(selected)
    dialog.open()


def ask_for_new_name(
    owner: QWidget, title: str, start: Path, chosen: Callable[[Path], object]
) -> None:
    """Ask for the name of a new file or folder. The dialog does not offer to replace one."""
    dialog = _dialog(owner, title, start.parent)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
    dialog.selectFile(start.name)
    dialog.fileSelected.connect(lambda text: chosen(Path(text)))
    dialog.open()
