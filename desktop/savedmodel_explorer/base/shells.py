"""Quote commands that are meant for pasting, for the shell of the user's system."""

import re
import shlex
import sys
from collections.abc import Sequence

IS_POWERSHELL = sys.platform == "win32"


def shell_word(text: str) -> str:
    """Quote text as one word for a POSIX shell.

    Control characters go as $'...' escapes, so that printing the command is safe too.
    """
    if text.replace("\n", "").isprintable():
        return shlex.quote(text)
    data = text.encode(errors="surrogateescape")
    return (
        "$'"
        + "".join(chr(b) if chr(b).isalnum() and b < 128 else f"\\x{b:02x}" for b in data)
        + "'"
    )


def powershell_word(text: str) -> str:
    """Quote text as one word for PowerShell, which takes curly single quotes for quotes too."""
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text) + "'"


def shell_line(*words: str) -> str:
    """Join words into a command for this system's shell, or "" if one cannot be shown as it is."""
    if not all(word.isprintable() for word in words):
        return ""
    if not IS_POWERSHELL:
        return shlex.join(words)
    return " ".join(
        w if re.fullmatch(r"(--)?[A-Za-z][\w-]*", w) else powershell_word(w) for w in words
    )


def removal_line(paths: Sequence[str]) -> str:
    """Write the command that deletes these paths, or "" if one cannot be shown as it is."""
    if not IS_POWERSHELL:
        return shell_line("rm", "-r", "--", *paths)
    listed_paths = ", ".join(map(powershell_word, paths))
    return f"Remove-Item -Recurse -LiteralPath {listed_paths}" if listed_paths.isprintable() else ""
