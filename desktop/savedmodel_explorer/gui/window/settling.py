"""Wait for the window to come to rest, for screenshots and the self-test."""

import time

from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from savedmodel_explorer.gui import tasks
from savedmodel_explorer.gui.window.main_window import MainWindow

_IDLE_ROUNDS_TO_SETTLE = 3
"""One idle round is too few, since an event that is still queued may start more work."""
_POLL_SECONDS = 0.002


def settle(window: MainWindow, seconds: float = 120) -> None:
    """Run the event loop until nothing is left to do."""
    deadline = time.monotonic() + seconds
    idle_rounds = 0
    while idle_rounds < _IDLE_ROUNDS_TO_SETTLE:
        QApplication.processEvents()
        # `processEvents` alone does not carry out `deleteLater`.
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        idle = tasks.all_idle() and not any(tab.is_waiting for tab in window.all_tabs())
        idle_rounds = idle_rounds + 1 if idle else 0
        if time.monotonic() > deadline:
            raise TimeoutError("The window is still busy")
        time.sleep(0 if idle else _POLL_SECONDS)
