"""What goes into the standalone program, and what stays out."""

import re
import subprocess
import sys
from pathlib import Path, PurePath

EXCLUDED_MODULES = [
    *(f"PySide6.Qt{name}" for name in ("Network", "Qml", "Quick", "Sql", "Xml", "DBus")),
    *(f"PySide6.Qt{name}" for name in ("PrintSupport", "UiTools", "Designer", "Concurrent")),
    *("tkinter", "matplotlib", "scipy", "pandas", "IPython", "OpenGL", "cupy", "numba"),
    *("setuptools", "pkg_resources", "pytest", "_pytest", "hypothesis", "mypy", "yaml", "grpc"),
    *("pyqtgraph.examples", "pyqtgraph.opengl", "pyqtgraph.jupyter", "h5py.tests", "numpy.f2py"),
    # The program never uses the network; readline is under the GPL.
    *("huggingface_hub", "hf_xet", "httpx", "httpcore", "requests", "urllib3", "fsspec", "tqdm"),
    *("ssl", "_ssl", "readline", "sqlite3", "curses", "pydoc_data"),
]
_KEPT_PLUGINS = re.compile(
    r"platforms/(lib)?q(xcb|wayland[\w-]*|offscreen|windows|cocoa)\."
    r"|(iconengines|styles|platforminputcontexts|wayland-(shell-integration|decoration-client))/"
    r"|imageformats/(lib)?qsvg\.|platformthemes/libqxdgdesktopportal\."
)
_DROPPED = re.compile(r"virtualkeyboard|/translations/|opengl32sw|^pyqtgraph/(colors|examples)/")
_ALWAYS_NEEDED = re.compile(r"\.(cpython-[\w-]+|abi3)\.so$|/plugins/|libpython")


def _is_wanted(name: str) -> bool:
    name = PurePath(name).as_posix()
    _, is_plugin, plugin = name.partition("/plugins/")
    return not _DROPPED.search(name) and (not is_plugin or bool(_KEPT_PLUGINS.match(plugin)))


def needed_by(library: str | Path) -> list[str]:
    listing = subprocess.run(
        ["objdump", "-p", library], capture_output=True, text=True, check=False
    )
    return re.findall(r"NEEDED\s+(\S+)", listing.stdout)


def stripped(binaries: list, scratch: Path) -> list:
    """Python's own libraries often carry debug data. Wheels' libraries do not survive `strip`."""
    found = []
    for name, source, kind in binaries:
        if (
            sys.platform == "linux"
            and re.search("libpython|lib-dynload", name)
            and kind != "SYMLINK"
        ):
            copy = scratch / f"stripped-{PurePath(name).name}"
            subprocess.run(["strip", "--strip-debug", "-o", copy, source], check=True)
            source = str(copy)
        found.append((name, source, kind))
    return found


def trimmed(binaries: list, datas: list) -> tuple[list, list]:
    """Without unused Qt plugins and, on Linux, without the libraries that only they needed."""
    binaries = [entry for entry in binaries if _is_wanted(entry[0])]
    datas = [entry for entry in datas if _is_wanted(entry[0])]
    if sys.platform != "linux":
        return binaries, datas
    sources = {PurePath(name).name: source for name, source, kind in binaries if kind != "SYMLINK"}
    used = [PurePath(name).name for name, _, _ in binaries if _ALWAYS_NEEDED.search(name)]
    for name in used:
        used += [need for need in needed_by(sources[name]) if need in sources and need not in used]
    unused = sources.keys() - used
    kept = ([e for e in own if PurePath(e[0]).name not in unused] for own in (binaries, datas))
    return next(kept), next(kept)
