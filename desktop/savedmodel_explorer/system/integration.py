"""Add the program to Open With, and remove it again."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from savedmodel_explorer.base import processes
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.system import linux_desktop, windows_registry

_ON_MACOS = "On macOS the Finder learns this from the .app itself; move it to Applications."


@dataclass
class Done:
    """The outcome of installing or removing, with a text for the user."""

    summary: str
    changed: list[str] = field(default_factory=list)
    """The files or registry keys that were written or removed."""


def window_command() -> list[str]:
    """Return the command that opens the window.

    On Windows, it names the twin of this executable that opens no console.
    """
    program, *rest = processes.own_command()
    twins = {"python.exe": "pythonw.exe", "savedmodel-explorer.exe": "SavedModelExplorer.exe"}
    name = Path(program).name
    twin = Path(program).with_name(twins.get(name, name))
    return [str(twin) if twin.exists() else program, *rest]


def _winreg() -> ModuleType:
    """Import winreg, which exists only on Windows."""
    return importlib.import_module("winreg")


@contextmanager
def _explain_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        file = Path(error.filename) if error.filename else None
        cause = f"cannot be changed ({error.strerror})"
        # The message starts with the file's name, so without one it needs another subject.
        if not file:
            cause = f"The settings {cause}"
        raise ExplorerError("unwritable", file, cause, "Check the permissions.") from None


def install(platform: str = sys.platform) -> Done:
    """Offer the program in this user's file manager. On macOS, only say how that is done."""
    if platform == "darwin":
        return Done(_ON_MACOS)
    notes: list[str] = []
    with _explain_os_errors():
        if platform == "win32":
            changed = windows_registry.install(window_command(), _winreg())
        else:
            changed, notes = linux_desktop.install(window_command())
    return Done(" ".join(["The file manager now offers SavedModel Explorer.", *notes]), changed)


def remove(platform: str = sys.platform) -> Done:
    """Undo `install`, and say what was removed."""
    if platform == "darwin":
        return Done(_ON_MACOS)
    with _explain_os_errors():
        if platform == "win32":
            changed = windows_registry.remove(_winreg())
        else:
            changed = linux_desktop.remove()
    return Done("Removed from the file manager." if changed else "It was not installed.", changed)
