"""Set up whatever is missing, then open the app, run the tests, or build. Needs only Python.

python packaging/start.py [PATH or COMMAND ...]   the app; with no path, on the example
python packaging/start.py --test [PYTEST ARGS]    the tests
python packaging/start.py --build                 the standalone program, into dist/
python packaging/start.py --tools                 only install the development tools too
"""

import argparse
import hashlib
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
EXAMPLE = ROOT / "resources" / "example" / "image-classifier"
EXTRAS = {"--test": ["test"], "--build": ["package"], "--tools": ["test", "dev", "package"]}


def run(*words: object, **variables: str) -> None:
    done = subprocess.run([str(word) for word in words], env=os.environ | variables, check=False)
    if done.returncode:
        sys.exit(f"This failed, so the set-up stopped: {' '.join(map(str, words))}")


def install_system_packages(packages: list[str]) -> bool:
    """False where that takes rights or a package manager that we do not have."""
    if not (hasattr(os, "geteuid") and os.geteuid() == 0 and shutil.which("apt-get")):
        return False
    run("apt-get", "update", "-qq")
    install = ("apt-get", "install", "-y", "-qq", "--no-install-recommends", *packages)
    run(*install, DEBIAN_FRONTEND="noninteractive")
    return True


def ensure_system(building: bool) -> None:
    qt = runpy.run_path(str(ROOT / "desktop/savedmodel_explorer/system/qt_libraries.py"))
    if (missing := qt["missing_packages"]()) and not install_system_packages(missing):
        print(qt["install_advice"](), file=sys.stderr)
    lacks_objdump = building and sys.platform == "linux" and not shutil.which("objdump")
    if lacks_objdump and not install_system_packages(["binutils"]):
        sys.exit("Building needs objdump. Run: sudo apt-get install -y binutils")


def create_environment() -> None:
    try:
        import ensurepip  # noqa: F401
    except ImportError:  # Debian ships it apart from Python
        if not install_system_packages(["python3-venv"]):
            sys.exit("Python's venv module is missing. Run: sudo apt-get install -y python3-venv")
    run(sys.executable, "-m", "venv", "--clear", ENVIRONMENT)


def ensure_environment(extras: list[str]) -> None:
    """The stamp lists what was installed for this very pyproject.toml, in this very folder."""
    stamp = ENVIRONMENT / "installed"
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)).hexdigest()
    installed = stamp.read_text().split() if stamp.exists() and PYTHON.exists() else []
    if {digest, *extras} <= set(installed):
        return
    print("Installing into .venv; this happens once.", file=sys.stderr)
    if digest not in installed:
        installed = []
        create_environment()
    wanted = f"{ROOT}[{','.join(extras)}]" if extras else str(ROOT)
    run(PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-e", wanted)
    stamp.write_text(" ".join({digest, *installed, *extras}))


def with_example(words: list[str]) -> list[str]:
    """Put the example before the app's arguments, unless they name a path or a command."""
    parser = argparse.ArgumentParser(add_help=False)
    # The word after one of these flags is its value, and no path to open.
    parser.add_argument("--screenshot")
    parser.add_argument("--select")
    _, others = parser.parse_known_args(words)
    has_only_flags = all(word.startswith("-") for word in others)
    return [str(EXAMPLE), *words] if has_only_flags else words


def main(words: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("SavedModel Explorer needs Python 3.11 or later.")
    mode = words[0] if words and words[0] in EXTRAS else ""
    ensure_system(building=mode == "--build")
    ensure_environment(EXTRAS.get(mode, []))
    if mode == "--tools":
        return 0
    if mode == "--build":
        return subprocess.call([PYTHON, ROOT / "packaging" / "build.py", *words[1:]])
    if mode == "--test":
        return subprocess.call(
            [PYTHON, "-m", "pytest", "-n", "auto", "--dist", "worksteal", *words[1:]], cwd=ROOT
        )
    return subprocess.call([PYTHON, "-P", "-m", "savedmodel_explorer", *with_example(words)])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
