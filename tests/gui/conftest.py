import gc

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.window.main_window import MainWindow
from savedmodel_explorer.system.settings import Settings
from support.driving import User


@pytest.fixture
def user(qtbot):
    window = MainWindow(Settings.load())
    window.refresh()
    window.resize(1280, 800)
    window.show()
    yield User(window)
    window.close()
    User(window).wait()
    window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    theme.apply("system")
    gc.collect()
    assert [widget for widget in QApplication.topLevelWidgets() if widget.isVisible()] == []
