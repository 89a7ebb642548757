"""Start the first model's worker, paint a shell, and only then import the rest of the window."""

import builtins
import gc
import os
import sys
from pathlib import Path

from savedmodel_explorer.gui.loading import Pause, Request, model_request, start_reading
from savedmodel_explorer.system.handover import hand_over
from savedmodel_explorer.system.settings import Settings

_HEAD_START_SECONDS = 0.09
"""The longest wait for the first model's worker to start, before Qt is imported."""


def _has_no_screen() -> bool:
    names = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return sys.platform.startswith("linux") and not any(map(os.environ.get, names))


def import_qt() -> None:
    """Import Qt's widgets, and undo the import hook that PySide installs.

    PySide hooks every later import, and reads its source for a feature that we do not use.
    """
    plain_import = builtins.__import__
    import PySide6.QtWidgets  # noqa: F401

    builtins.__import__ = plain_import


def launch(
    paths: list[str], select: str | None, screenshot: Path | None, self_test: bool, new_window: bool
) -> int:
    """Open the paths in a window, or hand them to a running one, and return the exit status."""
    unattended = bool(screenshot or self_test)
    if _has_no_screen():
        if not unattended:
            print(
                "There is no screen to open a window on. See --help for the commands.",
                file=sys.stderr,
            )
            return 2
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    shares_window = not unattended and not new_window
    if shares_window and hand_over(paths, select):
        return 0
    gc.disable()  # Only the window's thread may collect garbage; garbage.py says why.
    settings = Settings.load()
    settings.read_only = unattended
    pause = Pause()
    requests: list[Request] = []
    if paths:
        first_path, *other_paths = paths
        requests.append(
            start_reading(model_request(first_path, settings.show_raw, select, pause=pause))
        )
        requests += [model_request(path, settings.show_raw) for path in other_paths]
        # Once started, the worker gets going on another core while this process loads Qt.
        pause.reached.wait(_HEAD_START_SECONDS)
    try:
        import_qt()
    except ImportError as error:
        from savedmodel_explorer.system.qt_libraries import install_advice

        print(f"The window cannot start: {error}\n{install_advice()}", file=sys.stderr)
        return 2
    from savedmodel_explorer.gui.shell import Application, Shell

    application = Application(sys.argv[:1])  # Qt would take some of our arguments for its own.
    if settings.theme != "system":
        from savedmodel_explorer.gui import theme

        theme.apply(settings.theme)
    shell = Shell(settings, requests[0].title if requests else "")
    shell.show_at_once()
    pause.over.set()  # The shell is painted, so the reading of the first model may go on.
    if not shell.isVisible():  # It was closed at once.
        return 0
    from savedmodel_explorer.gui.app import run_window

    return run_window(application, shell, settings, requests, screenshot, self_test, shares_window)
