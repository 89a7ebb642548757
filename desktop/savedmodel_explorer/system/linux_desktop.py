"""Register the program with a Linux desktop, for one user."""

import re
import subprocess
from collections.abc import Sequence

from savedmodel_explorer.base import processes
from savedmodel_explorer.formats.writing import replacing
from savedmodel_explorer.system.desktop_entries import FOLDER_ENTRY, FOLDER_TYPE, share_files
from savedmodel_explorer.system.folders import config_home, data_home

_PINNED = "X-Pinned-Folder-Default"
"""The key under which our folder entry notes the default that we pinned, for `remove` to undo."""
_ENTRY_NAME = re.compile(r"[^\s:;]+\.desktop")
"""The name of a desktop entry, such as org.gnome.Nautilus.desktop."""


def _run_tool(*words: str) -> str | None:
    """Run a tool and give what it printed, or None if it is not installed or hangs."""
    # What the tool prints is parsed, so it must not be translated.
    environment = processes.outside_environment() | {"LC_ALL": "C"}
    try:
        done = subprocess.run(words, env=environment, capture_output=True, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace")


def _refresh_databases() -> list[str]:
    """Update the desktop's databases, and list the tools for that which could not be run."""
    tools = {"update-mime-database": "mime", "update-desktop-database": "applications"}
    missing = []
    for name, folder in tools.items():
        if _run_tool(name, str(data_home() / folder)) is None:
            missing.append(name)
    return missing


def _folder_defaults() -> list[str]:
    """Name the entry that opens folders now, by each tool that a desktop may ask."""
    answers = (
        _run_tool("gio", "mime", FOLDER_TYPE),
        _run_tool("xdg-mime", "query", "default", FOLDER_TYPE),
    )
    names = []
    for answer in answers:
        first_line, _, _ = (answer or "").partition("\n")
        if found := _ENTRY_NAME.search(first_line):
            names.append(found.group())
    return names


def _edit_defaults(line: str, add: bool) -> None:
    """Add a line to the user's default applications, or remove it."""
    # The file may be a link, which `replacing` would turn into a plain file.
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
    """Keep the earlier default for folders, or else withdraw our entry and return a remark.

    A user's own entries outrank the system's, so the file manager may need pinning. If `before`
    is empty, there is none to pin, and our entry would be the only one.
    """
    entry = data_home() / "applications" / FOLDER_ENTRY
    if before and FOLDER_ENTRY in _folder_defaults():
        _edit_defaults(f"{FOLDER_TYPE}={before[0]};", add=True)
        with entry.open("a", encoding="utf-8") as stream:
            stream.write(f"{_PINNED}={before[0]}\n")
    # The desktop is asked again, since the pinning above may or may not have worked.
    if before and FOLDER_ENTRY not in _folder_defaults():
        return []
    entry.unlink()
    _refresh_databases()
    return ["It is not offered for folders, because it would have become their default."]


def install(command: Sequence[str]) -> tuple[list[str], list[str]]:
    """Install the desktop files afresh, and give those that were written, and any remarks."""
    # An earlier installation goes first, so that `before` is the desktop's default without us.
    remove()
    before = _folder_defaults()
    paths = []
    for name, content in share_files(command).items():
        path = data_home() / name
        paths.append(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, overwrite=True) as stream:
            stream.write(content)
    missing_tools = _refresh_databases()
    notes = [f"{tool} is not installed, so the desktop may not notice." for tool in missing_tools]
    notes += _keep_folder_default(before)
    return [str(path) for path in paths if path.exists()], notes


def remove() -> list[str]:
    """Delete the desktop files and any default that was pinned, and list the files."""
    entry = data_home() / "applications" / FOLDER_ENTRY
    text = entry.read_text("utf-8", "replace") if entry.exists() else ""
    if pinned := re.search(rf"(?m)^{_PINNED}=(.+)$", text):
        _edit_defaults(f"{FOLDER_TYPE}={pinned[1]};", add=False)
    # Only the names are needed, and they do not depend on the command.
    paths = (data_home() / name for name in share_files([]))
    present = [path for path in paths if path.exists()]
    for path in present:
        path.unlink()
    if present:
        _refresh_databases()
    return [str(path) for path in present]
