"""Wait until a window has nothing left to do."""

import time

from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from savedmodel_explorer.gui import tasks
from savedmodel_explorer.gui.window.main_window import MainWindow


def settle(window: MainWindow, seconds: float = 120) -> None:
    """Run the event loop until nothing is left to do."""
    deadline = time.monotonic() + seconds
    quiet_rounds = 0
    while quiet_rounds < 3:
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        idle = tasks.all_idle() and not any(tab.is_waiting for tab in window.all_tabs())
        quiet_rounds = quiet_rounds + 1 if idle else 0
        if time.monotonic() > deadline:
            raise TimeoutError("The window is still busy")
        time.sleep(0 if idle else 0.002)
