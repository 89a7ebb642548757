"""Register the program with Windows, for one user, without changing any default."""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

_CLASSES = r"Software\Classes"
_PROGRAM_ID = "SavedModelExplorer.Model"
_PROGRAM = rf"{_CLASSES}\{_PROGRAM_ID}"
_FOLDER_VERB = rf"{_CLASSES}\Directory\shell\SavedModelExplorer"
_SUFFIXES = (".pb", ".pbtxt", ".cpb", ".index", ".keras", ".h5")


def values(command: Sequence[str]) -> list[tuple[str, str, str]]:
    """List the key, value name and text of each registry value to write, parents first.

    An empty name means the key's default value.
    """
    line = f'{subprocess.list2cmdline(command)} "%1"'
    keys = [
        (_PROGRAM, "", "TensorFlow model"),
        (rf"{_PROGRAM}\shell", "", "open"),
        (rf"{_PROGRAM}\shell\open", "FriendlyAppName", "SavedModel Explorer"),
        (rf"{_PROGRAM}\shell\open\command", "", line),
        (_FOLDER_VERB, "", "Open with SavedModel Explorer"),
        (rf"{_FOLDER_VERB}\command", "", line),
    ]
    # Open With offers each program whose id is the name of a value under OpenWithProgids.
    offers = [(rf"{_CLASSES}\{suffix}\OpenWithProgids", _PROGRAM_ID, "") for suffix in _SUFFIXES]
    return keys + offers


def install(command: Sequence[str], winreg: Any) -> list[str]:
    """Write the registry values for the current user, and list their keys."""
    for path, name, text in values(command):
        with winreg.CreateKey(winreg.HKEY_CURRENT_USER, path) as key:
            winreg.SetValueEx(key, name, 0, winreg.REG_SZ, text)
    return [path for path, _, _ in values(command)]


def _remove_if_empty(path: str, winreg: Any) -> None:
    with suppress(FileNotFoundError):
        with winreg.OpenKey(winreg.HKEY_CURRENT_USER, path) as key:
            keys_below, values_held, _ = winreg.QueryInfoKey(key)
        if not keys_below and not values_held:
            winreg.DeleteKey(winreg.HKEY_CURRENT_USER, path)


def remove(winreg: Any) -> list[str]:
    """Delete what `install` wrote, and any key that this leaves empty. List the keys changed."""
    removed = []
    # The keys do not depend on the command. Children go first, as DeleteKey requires.
    for path, name, _ in reversed(values([])):
        with suppress(FileNotFoundError):
            if path.startswith((_PROGRAM, _FOLDER_VERB)):
                winreg.DeleteKey(winreg.HKEY_CURRENT_USER, path)
            else:  # Other programs have values in this key too.
                with winreg.OpenKey(winreg.HKEY_CURRENT_USER, path, 0, winreg.KEY_SET_VALUE) as key:
                    winreg.DeleteValue(key, name)
            removed.append(path)
        ancestor = path
        while ancestor != _CLASSES:
            _remove_if_empty(ancestor, winreg)
            ancestor, _, _ = ancestor.rpartition("\\")
    return removed
