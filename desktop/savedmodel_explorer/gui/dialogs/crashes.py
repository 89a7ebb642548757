"""Log an unexpected exception and show it in a dialog, while the window keeps running."""

import faulthandler
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QMessageBox

from savedmodel_explorer.base.text import printable_lines
from savedmodel_explorer.gui.widgets.file_dialogs import message
from savedmodel_explorer.system.folders import own_folder
from savedmodel_explorer.version import VERSION

_LARGEST_LOG = 2**20
"""Past this many bytes, the next exception replaces the log instead of adding to it."""


def log_file() -> Path:
    """Return the path of the error log, in the program's own folder."""
    return own_folder() / "errors.log"


def log_hard_crashes() -> None:
    """Make a fatal fault inside a library, such as a segfault, write its traceback to the log."""
    with suppress(OSError):
        log_file().parent.mkdir(parents=True, exist_ok=True)
        faulthandler.enable(os.open(log_file(), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666))


class CrashReporter:
    """A `sys.excepthook` that logs each exception, and shows it in a dialog or on stderr."""

    def __init__(self, interactive: bool) -> None:
        self.count = 0
        """How many exceptions there were. With any, an unattended run exits with 1."""
        self.dialog: QMessageBox | None = None
        """The box that is open. While there is one, further exceptions are only logged."""
        self._interactive = interactive

    def __call__(
        self, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        import platform
        import traceback

        self.count += 1
        trace_text = "".join(traceback.format_exception(kind, error, trace))
        about = f"{time.strftime('%Y-%m-%d %H:%M:%S')}, version {VERSION}, {platform.platform()}"
        details = f"{about}\n{printable_lines(trace_text)}"
        with suppress(OSError):
            log_file().parent.mkdir(parents=True, exist_ok=True)
            is_full = log_file().exists() and log_file().stat().st_size > _LARGEST_LOG
            with log_file().open("w" if is_full else "a", encoding="utf-8") as log:
                log.write(details + "\n")
        if not self._interactive:
            print(details, file=sys.stderr)
        elif not self.dialog:
            self._show(details)

    def _show(self, details: str) -> None:
        text = (
            f"The last action failed. Your files are untouched.\n\nThe details are in {log_file()}"
        )
        box = self.dialog = message(None, "Something went wrong", text)
        box.setIcon(QMessageBox.Icon.Warning)
        box.setDetailedText(details)
        box.setModal(False)
        # The box has no parent, so it would otherwise keep the program open after its last window.
        box.setAttribute(Qt.WidgetAttribute.WA_QuitOnClose, False)
        copy = box.addButton("Copy Details", QMessageBox.ButtonRole.ActionRole)
        copy.clicked.connect(lambda: QApplication.clipboard().setText(details))
        box.addButton(QMessageBox.StandardButton.Close)
        box.finished.connect(self._forget_dialog)
        box.show()

    def _forget_dialog(self) -> None:
        self.dialog = None
