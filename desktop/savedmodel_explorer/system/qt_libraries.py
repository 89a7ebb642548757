"""Find the system packages that Qt needs and that a machine lacks.

The set-up script runs this file before anything is installed, so it imports only the standard
library.
"""

import ctypes
import os
import sys

DEBIAN_PACKAGES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libfontconfig.so.1": "libfontconfig1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libwayland-client.so.0": "libwayland-client0",
    "libwayland-cursor.so.0": "libwayland-cursor0",
    "libwayland-egl.so.1": "libwayland-egl1",
}
FONT_PACKAGE = "fonts-dejavu-core"


def missing_packages() -> list[str]:
    """List the Debian packages for the libraries and fonts that this Linux machine lacks."""
    if not sys.platform.startswith("linux"):
        return []
    missing = []
    for library, package in DEBIAN_PACKAGES.items():
        try:
            ctypes.CDLL(library)
        except OSError:
            missing.append(package)
    has_fonts = any(names for _, _, names in os.walk("/usr/share/fonts"))
    return missing if has_fonts else [*missing, FONT_PACKAGE]


def install_advice() -> str:
    """Tell the user what to do when Qt does not load."""
    if missing := missing_packages():
        return (
            "Qt needs some system libraries. On Debian or Ubuntu, run:\n"
            f"  sudo apt-get update && sudo apt-get install -y {' '.join(missing)}"
        )
    return "Install the program again. The commands work without the window; see --help."


if __name__ == "__main__":
    print(*missing_packages())
