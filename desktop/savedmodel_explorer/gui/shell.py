"""Make the application and the shell: a top-level window that can be painted at once.

The main window is imported afterwards, and is then put inside the shell.
"""

import sys
import time

from PySide6.QtCore import QByteArray, QEvent, QSize, Signal
from PySide6.QtGui import QCloseEvent, QFileOpenEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QVBoxLayout, QWidget

from savedmodel_explorer.base.text import printable
from savedmodel_explorer.system.folders import APP_ID
from savedmodel_explorer.system.settings import Settings

TITLE = "SavedModel Explorer"
_FIRST_SIZE = QSize(1280, 800)
_FRAME_ALLOWANCE = QSize(24, 56)
"""The room that is left on the screen for the window's borders and title bar."""
_LONGEST_WAIT_SECONDS = 0.3
_CENTRED = 0x84
"""The value of Qt.AlignCenter. First use of that namespace would take a tenth of the launch."""


class Application(QApplication):
    """The Qt application, which turns the system's requests to open a file into a signal."""

    file_opened = Signal(str)
    handed_over = Signal(object, object)
    """A later launch has passed on its list of paths, and the name to select or None."""

    def __init__(self, arguments: list[str]) -> None:
        super().__init__(arguments)
        self.early_files: list[str] = []
        """The files that the system asked for before there was a window to open them in."""
        self.file_opened.connect(self.early_files.append)
        # The older native style clips tab labels, and has no dark form.
        if sys.platform == "win32" and self.style().name() in ("windowsvista", "windows"):
            self.setStyle("Fusion")
        self.setApplicationName(TITLE)
        self.setDesktopFileName(APP_ID)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent):
            self.file_opened.emit(event.file())
            return True
        return super().event(event)


class Shell(QWidget):
    """The top-level window, which only says what is opening until it holds the main window."""

    def __init__(self, settings: Settings, model_title: str) -> None:
        super().__init__()
        self._text = printable(f"Opening {model_title}…") if model_title else ""
        self._content: QWidget | None = None
        self._is_painted = False
        self.setWindowTitle(TITLE)
        # A damaged settings file may hold a lone surrogate, which cannot be encoded.
        stored = settings.layout.get("window", "").encode(errors="ignore")
        if not self.restoreGeometry(QByteArray.fromBase64(stored)):
            room = self.screen().availableSize() - _FRAME_ALLOWANCE
            # The offscreen platform makes up a small screen, which would shrink a screenshot.
            is_offscreen = QApplication.platformName() == "offscreen"
            self.resize(_FIRST_SIZE if is_offscreen else _FIRST_SIZE.boundedTo(room))

    def show_at_once(self) -> None:
        """Show the shell, and return when it has been painted or a short wait has run out."""
        self.show()
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while not self._is_painted and time.monotonic() < deadline:
            QApplication.processEvents()
            time.sleep(0.001)

    def hold(self, content: QWidget) -> None:
        """Fill the shell with a widget, and follow that widget's title."""
        self._content = content
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(content)
        content.windowTitleChanged.connect(self.setWindowTitle)
        self.setWindowTitle(content.windowTitle())
        content.show()

    def paintEvent(self, event: QPaintEvent) -> None:
        self._is_painted = True
        if not self._content:
            with QPainter(self) as painter:
                painter.drawText(self.rect(), _CENTRED, self._text)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._content:
            self._content.close()
        super().closeEvent(event)
