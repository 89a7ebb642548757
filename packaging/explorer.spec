# One analysis, then a folder build, a single file, and on macOS an .app. build.py runs this.
import os
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_submodules, copy_metadata

sys.path.insert(0, SPECPATH)
import contents
import notices
import platforms

ROOT, WORK = Path(SPECPATH).parent, Path(workpath)
RESOURCES = "savedmodel_explorer/resources"

found = Analysis(
    [str(ROOT / "packaging" / "entry.py")],
    pathex=[str(ROOT / "desktop")],
    datas=[(str(ROOT / "resources"), RESOURCES), (str(ROOT / "docs"), "savedmodel_explorer/docs"), *copy_metadata("fast-sugiyama")],
    # Commands and panels are imported by name.
    hiddenimports=collect_submodules("savedmodel_explorer"),
    excludes=contents.EXCLUDED_MODULES,
)
binaries, datas = contents.trimmed(found.binaries, found.datas)
(WORK / "NOTICES.txt").write_text(notices.all_notices([e[1] for e in binaries]), encoding="utf-8")
datas.append((f"{RESOURCES}/NOTICES.txt", str(WORK / "NOTICES.txt"), "DATA"))
binaries = contents.stripped(binaries, WORK)
modules = PYZ(found.pure)
icon = None if sys.platform == "linux" else platforms.render_icon(WORK / "icon.png", 256)

programs = [
    EXE(modules, found.scripts, exclude_binaries=True, name=name, console=console, icon=icon)
    for name, console in platforms.executables(sys.platform)
]
folder = COLLECT(*programs, binaries, datas, name="savedmodel-explorer")
if sys.platform == "darwin":
    BUNDLE(folder, name="SavedModel Explorer.app", icon=icon, **platforms.macos_bundle())
if not os.environ.get("FOLDER_ONLY"):
    name, console = platforms.single_file(sys.platform)
    EXE(modules, found.scripts, binaries, datas, name=name, console=console, icon=icon)
