"""Know where each system keeps a user's own files."""

import os
import sys
from pathlib import Path

NAME = "savedmodel-explorer"
APP_ID = "org.savedmodel_explorer.SavedModelExplorer"


def _xdg_folder(variable: str, default: str) -> Path:
    given = os.environ.get(variable, "")
    # The XDG specification says to ignore a value that is empty or relative.
    return Path(given) if os.path.isabs(given) else Path.home() / default


def data_home() -> Path:
    """Return the user's XDG data folder, by default ~/.local/share."""
    return _xdg_folder("XDG_DATA_HOME", ".local/share")


def config_home() -> Path:
    """Return the user's XDG configuration folder, by default ~/.config."""
    return _xdg_folder("XDG_CONFIG_HOME", ".config")


def own_folder() -> Path:
    """Return the folder that holds the settings and the log."""
    if chosen := os.environ.get("SAVEDMODEL_EXPLORER_HOME"):
        return Path(chosen)
    if sys.platform == "win32":
        return Path(os.environ.get("APPDATA") or Path.home()) / NAME
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support" / NAME
    return config_home() / NAME
