"""The licence notices of everything that the standalone program bundles."""

import json
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from savedmodel_explorer.system.notices import package_notices, required, section

_QT = """\
This program uses Qt and PySide6 under the GNU Lesser General Public License, version 3. They are
separate, unmodified libraries. In the installed program and the folder download, they are in the
_internal folder (Frameworks on macOS), and may be replaced there. The single file holds them
packed: to replace them, use the folder download of the same version, or build from the source.
Their source is at https://download.qt.io/official_releases/. Qt's own third-party notices, ICU
among them, are at https://doc.qt.io/qt-6/licenses-used-in-qt.html.
The launcher is PyInstaller's, whose licence (GPL 2 with an exception) permits this use."""
LICENCES = Path(__file__).with_name("licences")
"""These are the texts that the dependencies' wheels leave out."""


class Crate(NamedTuple):
    name: str
    version: str
    licence: str
    authors: str


def crates() -> Iterator[Crate]:
    """A wheel that was built from Rust lists its crates in a bill of materials."""
    for package in required():
        bills = (file for file in package.files or () if file.name.endswith(".cyclonedx.json"))
        for part in (p for b in bills for p in json.loads(b.read_binary()).get("components", ())):
            if part.get("purl", "").startswith("pkg:cargo/"):
                licence = ", ".join(named["expression"] for named in part.get("licenses", ()))
                yield Crate(part["name"], part["version"], licence, part.get("author", ""))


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
    listed = (f"{c.name} {c.version}: {c.licence}. {c.authors}" for c in sorted(set(crates())))
    text += section("Rust crates, whose licences follow", "\n".join(listed))
    for file in sorted(LICENCES.iterdir()):
        text += section(file.stem, file.read_text("utf-8"))
    return text + "\n"
