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
MOST_RECENT = 12


def settings_file() -> Path:
    return own_folder() / "settings.json"


def _stored() -> dict[str, Any] | None:
    """A file that is there but damaged gives None."""
    try:
        stored = json.loads(files.read_whole(settings_file(), 2**22))
    except ExplorerError as error:
        return {} if error.code == "not-found" else None
    except (ValueError, RecursionError):
        return None
    return stored if isinstance(stored, dict) else None


def _fits(value: Any, default: Any) -> bool:
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return type(value) is type(default) and all(isinstance(item, str) for item in inside)


@dataclass
class Settings:
    theme: str = "system"
    python: str = ""
    recent: list[str] = field(default_factory=list)
    layout: dict[str, str] = field(default_factory=dict)
    """Qt's own records of the geometry and the splitters, in base64."""
    last_tabs: list[str] = field(default_factory=list)
    """These models were open when a window last closed."""
    show_stored: bool = False
    """The tree shows the stored objects, and not the layers."""
    show_raw: bool = False
    show_unset: bool = False

    def __post_init__(self) -> None:
        self.read_only = False
        self.run_write: Callable[[Callable[[], object]], object] = operator.call
        """The window replaces this, so that a slow disk never holds it up."""

    @classmethod
    def load(cls) -> "Settings":
        settings, stored = cls(), _stored() or {}
        for name in (setting.name for setting in fields(cls)):
            if _fits(stored.get(name), getattr(settings, name)):
                setattr(settings, name, stored[name])
        return settings

    def change(self, **values: Any) -> None:
        """Writes only these, so that what another window or a later release stored survives."""
        vars(self).update(values)
        if not self.read_only:
            self.run_write(partial(_write, values))

    def remember(self, path: Path) -> None:
        def put_first(paths: list[str]) -> list[str]:
            return list(dict.fromkeys([str(path), *paths]))[:MOST_RECENT]

        self.recent = put_first(self.recent)
        if not self.read_only:
            # Another window may have opened models since this one read the list.
            self.run_write(lambda: _write({"recent": put_first(Settings.load().recent)}))


def _write(values: dict[str, Any]) -> None:
    path = settings_file()
    with suppress(OSError, ExplorerError):
        if (stored := _stored()) is None:
            path.replace(path.with_suffix(".damaged"))
        path.parent.mkdir(parents=True, exist_ok=True)
        merged = {"version": FORMAT_VERSION} | (stored or {}) | values
        with replacing(path, overwrite=True) as stream:
            stream.write(json.dumps(merged, indent=2).encode())
