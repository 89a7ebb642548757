"""What differs between the three systems' builds."""

import platform
from pathlib import Path

from savedmodel_explorer import __version__
from savedmodel_explorer.base.bundled import RESOURCES
from savedmodel_explorer.system.folders import APP_ID, NAME

_SYSTEMS = {"win32": "windows", "darwin": "macos"}


def release_name(system: str) -> str:
    return f"{NAME}-{__version__}-{_SYSTEMS.get(system, system)}-{platform.machine().lower()}"


def executables(system: str) -> list[tuple[str, bool]]:
    """Each one's name, and whether it has a console. A windowed .exe cannot print."""
    if system == "win32":
        return [("SavedModelExplorer", False), (NAME, True)]
    return [(NAME, system != "darwin")]


def single_file(system: str) -> tuple[str, bool]:
    return f"{release_name(system)}-single" + ".exe" * (system == "win32"), True


def macos_bundle() -> dict:
    """As an Alternate handler it is offered under Open With, and is never the default."""
    common = {"CFBundleTypeRole": "Viewer", "LSHandlerRank": "Alternate"}
    suffixes = ["pb", "pbtxt", "cpb", "index", "keras", "h5"]
    types = [
        common | {"CFBundleTypeName": "TensorFlow model", "CFBundleTypeExtensions": suffixes},
        common | {"CFBundleTypeName": "Folder", "LSItemContentTypes": ["public.folder"]},
    ]
    facts = {"CFBundleDocumentTypes": types, "NSHighResolutionCapable": True}
    return {
        "bundle_identifier": APP_ID.replace("_", "-"),
        "version": __version__,
        "info_plist": facts | {"LSBackgroundOnly": False},
    }


def render_icon(file: Path, size: int) -> str:
    from PySide6.QtGui import QImage, QPainter
    from PySide6.QtSvg import QSvgRenderer

    image = QImage(size, size, QImage.Format.Format_ARGB32)
    image.fill(0)
    painter = QPainter(image)
    QSvgRenderer(str(RESOURCES / "icons" / "app.svg")).render(painter)
    painter.end()
    file.parent.mkdir(parents=True, exist_ok=True)
    image.save(str(file))
    return str(file)
