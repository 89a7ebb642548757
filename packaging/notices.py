"""The licence notices of everything that the standalone program bundles."""

import subprocess
import sys
import sysconfig
from pathlib import Path

from savedmodel_explorer.system.notices import package_notices, section

_QT = """\
This program uses Qt and PySide6 under the GNU Lesser General Public License, version 3. They are
separate, unmodified libraries in the program's _internal folder, and may be replaced there.
Their source is at https://download.qt.io/official_releases/. Qt's own third-party notices, ICU
among them, are at https://doc.qt.io/qt-6/licenses-used-in-qt.html.
The launcher is PyInstaller's, whose licence (GPL 2 with an exception) permits this use."""
_COMMON = Path("/usr/share/common-licenses")


def _debian_package(library: str) -> str | None:
    for spelling in (library, library.removeprefix("/usr"), str(Path(library).resolve())):
        try:
            found = subprocess.run(["dpkg", "-S", spelling], capture_output=True, text=True)
        except OSError:
            return None
        if not found.returncode:
            return found.stdout.partition(":")[0]
    return None


def all_notices(libraries: list[str]) -> str:
    text = package_notices() + section("Qt, PySide6 and PyInstaller", _QT)
    places = (Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix))
    python = next((p / "LICENSE.txt" for p in places if (p / "LICENSE.txt").exists()), None)
    if python:
        text += section(f"Python {sys.version.split()[0]}", python.read_text("utf-8"))
    system = (name for name in libraries if name.startswith(("/lib", "/usr/lib")))
    for package in sorted(set(filter(None, map(_debian_package, system)))):
        if (file := Path("/usr/share/doc", package, "copyright")).exists():
            text += section(package, file.read_text("utf-8", "replace"))
    for name in ("LGPL-3", "GPL-3", "LGPL-2.1", "Apache-2.0"):
        if (_COMMON / name).exists():
            text += section(name, (_COMMON / name).read_text("utf-8"))
    return text + "\n"
