"""Remember settings between runs. No fault in them stops the program from starting."""

import json
import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.writing import replacing
from savedmodel_explorer.system.folders import own_folder

FORMAT_VERSION = 1
"""Written so that a later release can tell the file's format. This release never reads it."""
MOST_RECENT = 12
"""How many recent models are remembered."""
_MOST_FILE_BYTES = 2**22


def settings_file() -> Path:
    """Return the path of the JSON file that holds this user's settings."""
    return own_folder() / "settings.json"


def _read_stored() -> dict[str, Any] | None:
    """Read the settings file. A missing one gives {}, and a damaged one gives None."""
    try:
        stored = json.loads(files.read_whole(settings_file(), _MOST_FILE_BYTES))
    except ExplorerError as error:
        return {} if error.code == "not-found" else None
    except (ValueError, RecursionError):
        return None
    return stored if isinstance(stored, dict) else None


def _has_type_of(value: Any, default: Any) -> bool:
    """Say whether a value has the default's type, with only strings in a list or a dict."""
    if type(value) is not type(default):
        return False
    if isinstance(value, dict):
        return all(isinstance(item, str) for item in value.values())
    if isinstance(value, list):
        return all(isinstance(item, str) for item in value)
    return True


@dataclass
class Settings:
    """The user's preferences and recent models, as they are kept between runs."""

    theme: str = "system"
    python: str = ""
    """The Python with TensorFlow that the user chose for test runs, if any."""
    recent: list[str] = field(default_factory=list)
    layout: dict[str, str] = field(default_factory=dict)
    """Qt's own records of the geometry and the splitters, in base64."""
    last_tabs: list[str] = field(default_factory=list)
    """The models that were open when a window last closed."""
    show_stored: bool = False
    """Whether the tree shows the stored objects, and not the layers."""
    show_raw: bool = False
    """Whether the tree also shows Keras's and TensorFlow's bookkeeping."""
    show_unset: bool = False
    """Whether the inspector also lists the fields that a message does not set."""

    def __post_init__(self) -> None:
        # These two are not fields, so they are never loaded. An unattended window sets read_only.
        self.read_only = False
        self.run_write: Callable[[Callable[[], object]], object] = operator.call
        """The function that runs a write. The window replaces it, so as not to wait for a disk."""

    @classmethod
    def load(cls) -> "Settings":
        """Read the stored settings, with the default for any that is missing or of a wrong type."""
        settings = cls()
        stored = _read_stored() or {}
        for setting in fields(cls):
            if _has_type_of(stored.get(setting.name), getattr(settings, setting.name)):
                setattr(settings, setting.name, stored[setting.name])
        return settings

    def change(self, **values: Any) -> None:
        """Set some values, and write only those.

        What another window or a later release stored then survives.
        """
        vars(self).update(values)
        if not self.read_only:
            self.run_write(partial(_write, values))

    def remember(self, path: Path) -> None:
        """Put a model first in the list of recent ones, here and on disk."""

        def put_first(paths: list[str]) -> list[str]:
            return list(dict.fromkeys([str(path), *paths]))[:MOST_RECENT]

        self.recent = put_first(self.recent)
        if not self.read_only:
            # Another window may have opened models since this one read the list.
            self.run_write(lambda: _write({"recent": put_first(Settings.load().recent)}))


def _write(values: dict[str, Any]) -> None:
    path = settings_file()
    with suppress(OSError, ExplorerError):
        stored = _read_stored()
        if stored is None:
            path.replace(path.with_suffix(".damaged"))
        path.parent.mkdir(parents=True, exist_ok=True)
        # A stored version outranks ours, so that a later release's file keeps its number.
        merged = {"version": FORMAT_VERSION} | (stored or {}) | values
        with replacing(path, overwrite=True) as stream:
            stream.write(json.dumps(merged, indent=2).encode())
