"""Show a folder in the system's file manager."""

import subprocess
import sys
from pathlib import Path

from savedmodel_explorer.base import processes
from savedmodel_explorer.errors import ExplorerError


def opener(folder: Path, platform: str = sys.platform) -> list[str]:
    """Return the command that shows a folder in a platform's file manager."""
    if platform == "darwin":
        return ["open", "-R", str(folder)]  # Without -R, a folder named x.app would be launched.
    return ["explorer" if platform == "win32" else "xdg-open", str(folder)]


def show_folder(folder: Path) -> None:
    """Start the file manager on a folder, without waiting for it."""
    # An absolute path cannot start with "-", and so be taken for an option.
    words = opener(folder.absolute())
    try:
        subprocess.Popen(
            words,
            env=processes.outside_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError:
        cause = f"cannot be shown, because {words[0]} is not installed"
        raise ExplorerError("no-file-manager", folder, cause, "Open it by hand.") from None
