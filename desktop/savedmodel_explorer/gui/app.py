"""Fill the shell with the main window, run it, and end it."""

import operator
import signal
import sys
from pathlib import Path

from savedmodel_explorer.base import scratch
from savedmodel_explorer.base.jobs import ENDING_SIGNALS
from savedmodel_explorer.base.text import printable
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui import tasks, theme
from savedmodel_explorer.gui.dialogs.crashes import CrashReporter, log_hard_crashes
from savedmodel_explorer.gui.garbage import collector
from savedmodel_explorer.gui.loading import Request
from savedmodel_explorer.gui.pages.messages import FailurePage
from savedmodel_explorer.gui.shell import Application, Shell
from savedmodel_explorer.gui.window.main_window import MainWindow
from savedmodel_explorer.system import handover
from savedmodel_explorer.system.settings import Settings

_QUICK_PNG = 80
"""A PNG "quality" for Qt, at which it compresses little and so writes quickly."""
_SWITCH_INTERVAL_SECONDS = 0.0005
"""A tenth of Python's default, so that the window soon wins the lock back from a busy worker."""
_INTERRUPTED_STATUS = 130
"""The exit status by which shells know an interrupted program."""


def take_over(application: Application) -> None:
    """Set the icon, and prepare the interpreter for a window whose workers are threads."""
    application.setWindowIcon(theme.icon("app"))
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    collector().take_over()


def _save_screenshot(window: MainWindow, file: Path) -> int:
    """Write a picture of the window, and return the exit status.

    The status is 2 if the file is refused or not written, and 1 if the tab shows a failure.
    """
    from savedmodel_explorer.locating import guard

    try:
        for opened in window.all_tabs():
            if opened.where:
                guard.require_outside(opened.where, file)
            elif opened.request.path:
                guard.require_outside_path(opened.request.path, file)
    except ExplorerError as error:
        print(printable(str(error)), file=sys.stderr)
        return 2
    if not window.grab().save(str(file), "PNG", _QUICK_PNG):
        print(printable(f"{file} cannot be written. Choose another place."), file=sys.stderr)
        return 2
    if (tab := window.tab) and isinstance(tab.page, FailurePage):
        print(printable(str(tab.page.error)), file=sys.stderr)
        return 1
    return 0


def run_window(
    application: Application,
    shell: Shell,
    settings: Settings,
    requests: list[Request],
    screenshot: Path | None,
    self_test: bool,
    listens: bool,
) -> int:
    """Open the requests in a main window, run it until it ends, and return the exit status.

    With `listens`, the window also opens the paths that later launches hand over.
    """
    unattended = bool(screenshot or self_test)
    take_over(application)
    sys.excepthook = reporter = CrashReporter(interactive=not unattended)
    if not unattended:
        log_hard_crashes()
    for number in (signal.SIGINT, *ENDING_SIGNALS):
        signal.signal(number, lambda *_: application.exit(_INTERRUPTED_STATUS))
    # Temporary folders are removed on a thread, so that the window does not wait for the disk.
    scratch.run_removal = tasks.run_in_order
    window = MainWindow(settings)
    application.file_opened.connect(window.open_path)
    if listens:
        application.handed_over.connect(window.take_paths)
        handover.listen(application.handed_over.emit)
    for request in requests:
        window.open_request(request)
    for path in application.early_files:
        window.open_path(path)
    window.tabs.setCurrentIndex(0)
    window.refresh()
    shell.hold(window)
    if requests:  # Importing the page now uses the time in which the model is still being read.
        import savedmodel_explorer.gui.pages.document  # noqa: F401
    if self_test:
        from savedmodel_explorer.gui.self_test import visit_everything

        status = 0 if visit_everything(window) else 1
    elif screenshot:
        from savedmodel_explorer.gui.window.settling import settle

        settle(window)
        status = _save_screenshot(window, screenshot)
    else:
        status = application.exec()
    shell.close()
    # Temporary files are removed at once from here on, since a thread might not get to finish.
    scratch.run_removal = operator.call
    tasks.stop_all()
    if status:
        return status
    return 1 if unattended and reporter.count > 0 else 0
