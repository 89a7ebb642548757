"""Quote commands that are meant for pasting, for the shell of the user's system."""

import re
import shlex
import sys
from collections.abc import Sequence

IS_POWERSHELL = sys.platform == "win32"
_POWERSHELL_QUOTE = re.compile("['\u2018-\u201b]")
"""A straight or curly single quote. PowerShell ends a string at any of them, unless doubled."""
_PLAIN_POWERSHELL_WORD = re.compile(r"(--)?[A-Za-z][\w-]*")
"""A simple name or a --flag, which needs no quotes."""


def _escape_byte(byte: int) -> str:
    character = chr(byte)
    return character if character.isascii() and character.isalnum() else f"\\x{byte:02x}"


def shell_word(text: str) -> str:
    """Quote text as one word for a POSIX shell.

    Control characters go as $'...' escapes, so that printing the command is safe too. Line breaks
    alone need none, which keeps a quoted script readable.
    """
    if text.replace("\n", "").isprintable():
        return shlex.quote(text)
    data = text.encode(errors="surrogateescape")
    return "$'" + "".join(map(_escape_byte, data)) + "'"


def powershell_word(text: str) -> str:
    """Quote text as one word for PowerShell, by doubling each single quote in it."""
    return "'" + _POWERSHELL_QUOTE.sub(r"\g<0>\g<0>", text) + "'"


def shell_line(*words: str) -> str:
    """Join words into a command for this system's shell, or "" if one cannot be shown as it is."""
    if not all(word.isprintable() for word in words):
        return ""
    if not IS_POWERSHELL:
        return shlex.join(words)
    return " ".join(
        word if _PLAIN_POWERSHELL_WORD.fullmatch(word) else powershell_word(word) for word in words
    )


def removal_line(paths: Sequence[str]) -> str:
    """Write the command that deletes these paths, or "" if one cannot be shown as it is."""
    if not IS_POWERSHELL:
        return shell_line("rm", "-r", "--", *paths)
    listed_paths = ", ".join(map(powershell_word, paths))
    return f"Remove-Item -Recurse -LiteralPath {listed_paths}" if listed_paths.isprintable() else ""
