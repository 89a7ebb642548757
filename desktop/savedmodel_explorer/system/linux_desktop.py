"""Register the program with a Linux desktop, for one user."""

import re
import subprocess
from collections.abc import Sequence

from savedmodel_explorer.base import processes
from savedmodel_explorer.formats.writing import replacing
from savedmodel_explorer.system.desktop_entries import FOLDER_ENTRY, FOLDER_TYPE, share_files
from savedmodel_explorer.system.folders import config_home, data_home

_PINNED = "X-Pinned-Folder-Default"


def _tool(*words: str) -> str | None:
    """Give what the tool printed, or None if it is not installed."""
    environment = processes.outside_environment() | {"LC_ALL": "C"}
    try:
        done = subprocess.run(words, env=environment, capture_output=True, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace")


def _refresh() -> list[str]:
    tools = {"update-mime-database": "mime", "update-desktop-database": "applications"}
    return [
        name for name, folder in tools.items() if _tool(name, str(data_home() / folder)) is None
    ]


def _folder_defaults() -> list[str]:
    """Say what opens folders now, by each tool that a desktop may ask."""
    answers = (
        _tool("gio", "mime", FOLDER_TYPE),
        _tool("xdg-mime", "query", "default", FOLDER_TYPE),
    )
    matches = (re.search(r"[^\s:;]+\.desktop", (text or "").partition("\n")[0]) for text in answers)
    return [name[0] for name in matches if name]


def _edit_defaults(line: str, add: bool) -> None:
    path = (config_home() / "mimeapps.list").resolve()
    section = "[Default Applications]"
    text = path.read_text("utf-8", "surrogateescape") if path.exists() else ""
    lines = [other for other in text.splitlines() if other != line]
    if add:
        if section not in lines:
            lines.append(section)
        lines.insert(lines.index(section) + 1, line)
    if lines in ([], [section]):
        path.unlink(missing_ok=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, overwrite=True) as stream:
        stream.write("\n".join([*lines, ""]).encode(errors="surrogateescape"))


def _keep_folder_default(before: list[str]) -> list[str]:
    """A user's own entries outrank the system's, so the file manager may need pinning."""
    entry = data_home() / "applications" / FOLDER_ENTRY
    if before and FOLDER_ENTRY in _folder_defaults():
        _edit_defaults(f"{FOLDER_TYPE}={before[0]};", add=True)
        with entry.open("a", encoding="utf-8") as stream:
            stream.write(f"{_PINNED}={before[0]}\n")
    if before and FOLDER_ENTRY not in _folder_defaults():
        return []
    entry.unlink()
    _refresh()
    return ["It is not offered for folders, because it would have become their default."]


def install(command: Sequence[str]) -> tuple[list[str], list[str]]:
    """Install the desktop files afresh, and give those that were written, and any remarks."""
    remove()
    before = _folder_defaults()
    paths = []
    for name, content in share_files(command).items():
        paths.append(data_home() / name)
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        with replacing(paths[-1], overwrite=True) as stream:
            stream.write(content)
    notes = [f"{tool} is not installed, so the desktop may not notice." for tool in _refresh()]
    notes += _keep_folder_default(before)
    return [str(path) for path in paths if path.exists()], notes


def remove() -> list[str]:
    """Delete the desktop files and any default that was pinned, and list the files."""
    entry = data_home() / "applications" / FOLDER_ENTRY
    text = entry.read_text("utf-8", "replace") if entry.exists() else ""
    if pinned := re.search(rf"(?m)^{_PINNED}=(.+)$", text):
        _edit_defaults(f"{FOLDER_TYPE}={pinned[1]};", add=False)
    paths = (data_home() / name for name in share_files([]))
    present = [path for path in paths if path.exists()]
    for path in present:
        path.unlink()
    if present:
        _refresh()
    return [str(path) for path in present]
