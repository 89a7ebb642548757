import contextlib
import itertools
import json
import os
import runpy
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from savedmodel_explorer.base import processes
from savedmodel_explorer.system import file_manager, linux_desktop, windows_registry
from savedmodel_explorer.system.desktop_entries import FOLDER_ENTRY
from support import MADE, ROOT, ask
from support.building import copy_of

TOOLS = ("gio", "update-mime-database", "update-desktop-database", "desktop-file-validate")
needs_desktop = pytest.mark.skipif(
    not all(map(shutil.which, TOOLS)), reason=f"needs {', '.join(TOOLS)}"
)


def output(*words):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, check=True).stdout


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home, on a system whose only program is a file manager."""
    (applications := tmp_path / "system" / "applications").mkdir(parents=True)
    entry = (
        "[Desktop Entry]\nType=Application\nName=Files\nExec=true %F\nMimeType=inode/directory;\n"
    )
    (applications / "files.desktop").write_text(entry)
    output("update-desktop-database", applications)
    (home := tmp_path / "my höme").mkdir()
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CURRENT_DESKTOP"):
        monkeypatch.delenv(name, raising=False)
    for name, value in (
        ("HOME", home),
        ("XDG_DATA_DIRS", applications.parent),
        ("LC_ALL", "C.UTF-8"),
    ):
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:")
    return home


@needs_desktop
def test_the_file_manager_launches_a_model(home, tmp_path):
    # The real program, from an awkward folder, told to save a picture instead of staying open.
    (folder := home / 'a "$b" é').mkdir()
    (folder / "start.py").write_text(
        "import json, pathlib, sys\nfrom savedmodel_explorer.__main__ import main\n"
        f"given = sys.argv[1:]; sys.argv += ['--screenshot', {str(tmp_path / 's.png')!r}]\n"
        f"pathlib.Path({str(tmp_path / 'part')!r}).write_text(json.dumps([main(), given]))\n"
        f"pathlib.Path({str(tmp_path / 'part')!r}).rename({str(tmp_path / 'done')!r})"
    )
    linux_desktop.install([sys.executable, str(folder / "start.py")])
    model = copy_of("debug-info", tmp_path / "模型 1") / "saved_model.pb"
    subprocess.run(["gio", "open", model.as_uri()], check=True)
    while not (tmp_path / "done").exists():
        time.sleep(0.05)
    assert json.loads((tmp_path / "done").read_text()) == [0, [str(model)]]
    assert (tmp_path / "s.png").exists()


@needs_desktop
def test_it_takes_over_neither_all_pb_files_nor_folders(home):
    def content_type(path):
        return output("gio", "info", "-a", "standard::content-type", path).split()[-1]

    ask("integrate")
    assert "tensorflow" in content_type(MADE / "debug-info" / "variables" / "variables.index")
    assert "keras" in content_type(MADE / "keras3-files" / "classifier.keras")
    assert "tensorflow" not in content_type(MADE / "debug-info" / "fingerprint.pb")
    default, *offered = output("gio", "mime", "inode/directory").splitlines()
    assert default.endswith("files.desktop") and FOLDER_ENTRY in "".join(offered)


@needs_desktop
def test_the_entries_are_valid_and_remove_undoes_them(home):
    mine = "[Default Applications]\ntext/plain=editor.desktop;\n"
    (home / ".config").mkdir()
    (home / ".config" / "mimeapps.list").write_text(mine)
    ask("integrate")
    written = ask("integrate")["changed"]
    entries = [name for name in written if name.endswith(".desktop")]
    assert len(entries) == 2 and output("desktop-file-validate", *entries) == ""
    assert ask("integrate", "--remove")["changed"] == written
    assert not any(map(os.path.exists, written))
    assert (home / ".config" / "mimeapps.list").read_text() == mine


class FakeRegistry(dict):
    HKEY_CURRENT_USER = REG_SZ = KEY_SET_VALUE = None

    def CreateKey(self, root, path):
        for parent in itertools.accumulate(path.split("\\"), "{}\\{}".format):
            self.setdefault(parent, {})
        return contextlib.nullcontext(path)

    def OpenKey(self, root, path, *options):
        if path not in self:
            raise FileNotFoundError(path)
        return contextlib.nullcontext(path)

    def QueryInfoKey(self, key):
        return sum(other.startswith(f"{key}\\") for other in self), len(self[key]), 0

    def SetValueEx(self, key, name, reserved, kind, text):
        self[key][name] = text

    def DeleteValue(self, key, name):
        del self[key][name]

    def DeleteKey(self, root, path):
        assert not any(other.startswith(f"{path}\\") for other in self), "it still has subkeys"
        del self[path]


def test_windows_registration_leaves_other_programs_alone():
    shared = r"Software\Classes\.pb\OpenWithProgids"
    registry = FakeRegistry({shared: {"Other.Program": ""}})
    windows_registry.install([r"C:\My Apps\SavedModelExplorer.exe"], registry)
    command = registry[r"Software\Classes\SavedModelExplorer.Model\shell\open\command"][""]
    assert command == r'"C:\My Apps\SavedModelExplorer.exe" "%1"'
    windows_registry.remove(registry)
    kept = {path: {} for path in ("Software", r"Software\Classes", r"Software\Classes\.pb")}
    assert registry == kept | {shared: {"Other.Program": ""}}


def test_showing_a_folder_on_macos_never_launches_it():
    assert file_manager.opener(Path("model.app"), "darwin") == ["open", "-R", "model.app"]


def test_a_frozen_build_keeps_its_libraries_from_children(monkeypatch, tmp_path):
    monkeypatch.setattr(processes, "FROZEN", True)
    monkeypatch.setattr(sys, "_MEIPASS", str(tmp_path), raising=False)
    monkeypatch.setenv("LD_LIBRARY_PATH", os.pathsep.join([str(tmp_path), "mine"]))
    monkeypatch.setenv("QT_PLUGIN_PATH", str(tmp_path / "plugins"))
    outside = processes.outside_environment()
    assert outside["LD_LIBRARY_PATH"] == "mine" and "QT_PLUGIN_PATH" not in outside


def test_windows_offers_the_suffixes_that_macos_does():
    bundle = runpy.run_path(str(ROOT / "packaging" / "platforms.py"))["macos_bundle"]()
    suffixes = bundle["info_plist"]["CFBundleDocumentTypes"][0]["CFBundleTypeExtensions"]
    offers = {path for path, _, _ in windows_registry.values([]) if "OpenWith" in path}
    assert offers == {rf"Software\Classes\.{suffix}\OpenWithProgids" for suffix in suffixes}
