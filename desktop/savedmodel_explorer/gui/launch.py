"""The first model begins to be read here, while Qt is still being loaded."""

import builtins
import gc
import os
import sys
from pathlib import Path

from savedmodel_explorer.gui.loading import begun, model_request
from savedmodel_explorer.system.handover import hand_over
from savedmodel_explorer.system.settings import Settings


def _has_no_screen() -> bool:
    names = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return sys.platform.startswith("linux") and not any(map(os.environ.get, names))


def import_qt() -> None:
    """PySide hooks every later import, and reads its source for a feature that we do not use."""
    plain_import = builtins.__import__
    import PySide6.QtWidgets  # noqa: F401

    builtins.__import__ = plain_import


def launch(
    paths: list[str], select: str | None, screenshot: Path | None, self_test: bool, new_window: bool
) -> int:
    unattended = bool(screenshot or self_test)
    if _has_no_screen():
        if not unattended:
            print(
                "There is no screen to open a window on. See --help for the commands.",
                file=sys.stderr,
            )
            return 2
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    takes_part = not unattended and not new_window
    if takes_part and hand_over(paths, select):
        return 0
    gc.disable()  # See garbage.py.
    settings = Settings.load()
    settings.read_only = unattended
    requests = [
        model_request(path, settings.show_raw, None if place else select)
        for place, path in enumerate(paths)
    ]
    requests[:1] = map(begun, requests[:1])
    try:
        import_qt()
    except ImportError as error:
        from savedmodel_explorer.system.qt_libraries import install_advice

        print(f"The window cannot start: {error}\n{install_advice()}", file=sys.stderr)
        return 2
    from savedmodel_explorer.gui.app import run_window

    return run_window(settings, requests, screenshot, self_test, takes_part)
