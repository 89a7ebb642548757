"""The folder build as a .deb."""

import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

import contents
import platforms

from savedmodel_explorer import __version__
from savedmodel_explorer.system.desktop_entries import share_files
from savedmodel_explorer.system.folders import APP_ID, NAME
from savedmodel_explorer.system.qt_libraries import DEBIAN_PACKAGES, FONT_PACKAGE

_PACKAGES = DEBIAN_PACKAGES | {"libxcb.so.1": "libxcb1", "libxcb-dri3.so.0": "libxcb-dri3-0"}
_FONTS = ("fontconfig-config", FONT_PACKAGE)
_GLIBC = ("libc.so", "libm.so", "libdl.so", "libpthread.so", "librt.so", "ld-linux", "libutil.so")
_CONTROL = """\
Package: {name}
Version: {version}
Architecture: {architecture}
Maintainer: The SavedModel Explorer project
Installed-Size: {kilobytes}
Depends: {depends}
Recommends: xdg-utils, shared-mime-info, desktop-file-utils, hicolor-icon-theme
Section: devel
Priority: optional
Description: opens TensorFlow models without TensorFlow
 Shows what to send a SavedModel, what is in it, why it will not load, and
 what changed between two versions. Also reads checkpoints and Keras files.
"""


def dependencies(folder: Path) -> list[str]:
    """Whatever the bundled libraries need and PyInstaller leaves to the system."""
    libraries = [file for file in folder.rglob("*.so*") if not file.is_symlink()]
    needed = {name for file in libraries for name in contents.needed_by(file)}
    outside = needed - {file.name for file in folder.rglob("*")}
    packages = {_PACKAGES[name] for name in outside if not name.startswith(_GLIBC)}
    return [f"libc6 (>= {platform.libc_ver()[1]})", *sorted(packages), *_FONTS]


def build_deb(folder: Path, out: Path) -> Path:
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "package")
        shutil.copytree(folder, root / "opt" / NAME, symlinks=True)
        share = {f"usr/share/{n}": data for n, data in share_files([f"/usr/bin/{NAME}"]).items()}
        share[f"usr/share/doc/{NAME}/copyright"] = (folder / "NOTICES.txt").read_bytes()
        share["DEBIAN/control"] = _CONTROL.format(
            name=NAME,
            version=__version__,
            architecture=architecture,
            kilobytes=sum(file.lstat().st_size for file in folder.rglob("*")) // 1024,
            depends=", ".join(dependencies(folder)),
        ).encode()
        for name, data in share.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)
        for size in (48, 256):
            icon = root / f"usr/share/icons/hicolor/{size}x{size}/apps/{APP_ID}.png"
            platforms.render_icon(icon, size)
        (root / "usr/bin").mkdir()
        (root / "usr/bin" / NAME).symlink_to(f"/opt/{NAME}/{NAME}")
        package = out / f"{NAME}_{__version__}_{architecture}.deb"
        command = ["dpkg-deb", "--root-owner-group", "-Zxz", "-z1", "--build", root, package]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return package
