"""Write the entries by which a Linux desktop knows the program."""

import re
from collections.abc import Sequence

from savedmodel_explorer.base.bundled import RESOURCES
from savedmodel_explorer.system.folders import APP_ID, NAME
from savedmodel_explorer.version import VERSION

FOLDER_TYPE = "inode/directory"
FOLDER_ENTRY = f"zz-{NAME}-folders.desktop"
"""The entry for folders. It sorts last, since a desktop with no default takes the first."""
_PLAIN_WORD = re.compile(r"[\w/.+-]+")
"""An argument that needs no quotes."""
_SPECIAL_INSIDE_QUOTES = re.compile(r'(["`$\\])')
"""A character that needs a backslash inside a quoted argument."""
_MIME_TYPES = (
    "application/x-tensorflow-saved-model",
    "application/x-tensorflow-checkpoint-index",
    "application/x-keras",
)
"""An .h5 is left out: its type is that of all HDF data, for which we could become the default."""


def exec_line(command: Sequence[str]) -> str:
    """Write the Exec value of a desktop entry, which passes the chosen files to a command.

    An argument is quoted first, and the whole value is then escaped as a string.
    """

    def quoted(word: str) -> str:
        if _PLAIN_WORD.fullmatch(word):
            return word
        escaped = _SPECIAL_INSIDE_QUOTES.sub(r"\\\1", word).replace("%", "%%")
        return '"' + escaped + '"'

    line = " ".join([*map(quoted, command), "%F"])
    return line.replace("\\", "\\\\").replace("\n", "\\n")


def _entry(command: Sequence[str], **extra: str) -> bytes:
    keys = {
        "Type": "Application",
        "Name": "SavedModel Explorer",
        "Comment": "Open TensorFlow models without TensorFlow",
        "Exec": exec_line(command),
        "Icon": APP_ID,
        "Terminal": "false",
    }
    lines = (f"{key}={value}\n" for key, value in (keys | extra).items())
    # The command's path may hold bytes that are not UTF-8, and these are written as they are.
    return f"[Desktop Entry]\n{''.join(lines)}".encode(errors="surrogateescape")


def share_files(command: Sequence[str]) -> dict[str, bytes]:
    """Return the files to install, by their paths below a `share` folder."""
    main = _entry(
        command,
        Categories="Development;",
        Keywords="TensorFlow;Keras;checkpoint;model;",
        MimeType="".join(f"{name};" for name in _MIME_TYPES),
        # This is the application's name in Qt, by which X11 desktops pair windows with entries.
        StartupWMClass="SavedModel Explorer",
    )
    # KDE ranks the programs for a type by InitialPreference, so 0 puts ours last.
    folders = _entry(command, MimeType=f"{FOLDER_TYPE};", NoDisplay="true", InitialPreference="0")
    described = (RESOURCES / "linux" / "metainfo.xml").read_text(encoding="utf-8")
    return {
        f"applications/{APP_ID}.desktop": main,
        f"applications/{FOLDER_ENTRY}": folders,
        f"icons/hicolor/scalable/apps/{APP_ID}.svg": (RESOURCES / "icons" / "app.svg").read_bytes(),
        f"metainfo/{APP_ID}.metainfo.xml": described.format(id=APP_ID, version=VERSION).encode(),
        f"mime/packages/{APP_ID}.xml": (RESOURCES / "linux" / "mime.xml").read_bytes(),
    }
