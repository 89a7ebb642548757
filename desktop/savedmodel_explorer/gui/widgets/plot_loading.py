"""Import pyqtgraph on a worker, since that takes as long as the program does to start.

PySide builds each class on first use, and can crash if two threads do that at once. So the
window's thread first builds them all, a few between one event and the next.
"""

import importlib
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache

from PySide6.QtCore import QTimer

from savedmodel_explorer.base import jobs

_QT_MODULES = ("QtCore", "QtGui", "QtWidgets", "QtSvg", "QtOpenGL", "QtOpenGLWidgets", "QtTest")
"""The modules that pyqtgraph may import. It asks even for QtTest."""
_SLICE_SECONDS = 0.008


def _qt_classes() -> Iterator[object]:
    """Yield each member of the Qt modules. Fetching a class is what makes PySide build it."""
    for name in _QT_MODULES:
        with suppress(ImportError):  # The standalone program leaves out what no plot uses.
            module = importlib.import_module(f"PySide6.{name}")
            yield from (getattr(module, member, None) for member in dir(module))


@cache
def _begin_building() -> threading.Event:
    classes = _qt_classes()
    is_built = threading.Event()

    def build_some() -> None:
        deadline = time.monotonic() + _SLICE_SECONDS
        for _ in classes:
            if time.monotonic() > deadline:
                QTimer.singleShot(0, build_some)
                return
        is_built.set()

    build_some()
    return is_built


def plot_importer() -> Callable[[], None]:
    """Start building Qt's classes, and return a function that then imports the plots.

    Call this on the window's thread, and what it returns on a worker.
    """
    is_built = _begin_building()

    def import_plots() -> None:
        while not is_built.wait(0.01):
            jobs.step()
        import savedmodel_explorer.gui.widgets.plots  # noqa: F401

    return import_plots
