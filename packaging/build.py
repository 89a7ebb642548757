"""Build the standalone program for this system, into dist/. Run it as start.py --build."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import debian
import platforms
from windows.installer import build_installer

from savedmodel_explorer.system.folders import NAME

ROOT = Path(__file__).resolve().parents[1]
DIST, WORK = ROOT / "dist", ROOT / "build"
LARGEST_DOWNLOAD = 90_000_000


def disk_image(bundle: Path, out: Path) -> Path:
    """It shows the app beside a link to Applications, to drag it onto."""
    with tempfile.TemporaryDirectory() as staged:
        subprocess.run(["ditto", bundle, Path(staged, bundle.name)], check=True)
        Path(staged, "Applications").symlink_to("/Applications")
        options = ["-volname", bundle.stem, "-srcfolder", staged, "-format", "ULMO"]
        subprocess.run(["hdiutil", "create", "-ov", *options, out], check=True)
    return out


def archives(folder: Path) -> list[Path]:
    stem = DIST / platforms.release_name(sys.platform)
    if sys.platform == "darwin":  # zipfile would lose the bundle's links
        bundle = DIST / "SavedModel Explorer.app"
        subprocess.run(["ditto", "-c", "-k", "--keepParent", bundle, f"{stem}.zip"], check=True)
        return [Path(f"{stem}.zip"), disk_image(bundle, Path(f"{stem}.dmg"))]
    kind = "zip" if sys.platform == "win32" else "gztar"
    made = [Path(shutil.make_archive(str(stem), kind, DIST, folder.name))]
    if sys.platform == "linux" and shutil.which("dpkg-deb"):
        made.append(debian.build_deb(folder, DIST))
    if sys.platform == "win32":
        made.append(build_installer(folder, Path(f"{stem}-setup.exe")))
    return made


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder-only", action="store_true", help="no archives, no single file")
    folder_only = parser.parse_args().folder_only
    shutil.rmtree(DIST, ignore_errors=True)
    places = ["--distpath", DIST, "--workpath", WORK, ROOT / "packaging" / "explorer.spec"]
    subprocess.run(
        [sys.executable, "-m", "PyInstaller", "--noconfirm", "--log-level=WARN", *places],
        env=os.environ | {"FOLDER_ONLY": "1" * folder_only},
        check=True,
    )
    shutil.copy(WORK / "explorer" / "NOTICES.txt", DIST / NAME)
    if folder_only:
        return 0
    downloads = [*archives(DIST / NAME), DIST / platforms.single_file(sys.platform)[0]]
    for file in downloads:
        print(f"{file.stat().st_size / 1e6:5.1f} MB  {file.relative_to(ROOT)}")
    if any(file.stat().st_size > LARGEST_DOWNLOAD for file in downloads):
        sys.exit("A download is over 90 MB. See packaging/contents.py.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
