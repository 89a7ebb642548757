"""Pack a Windows folder build into an installer: python installer.py FOLDER SETUP.exe

It needs only NSIS, which also runs on Linux.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
_VERSION_FILE = HERE.parents[1] / "desktop" / "savedmodel_explorer" / "version.py"


def build_installer(folder: Path, out: Path) -> Path:
    if not (makensis := shutil.which("makensis")):
        sys.exit("The installer needs NSIS. Install it, and put makensis on the PATH.")
    (version,) = re.findall(r'VERSION = "(.+)"', _VERSION_FILE.read_text("utf-8"))
    values = {"SOURCE": folder.resolve(), "OUT": out.resolve(), "VERSION": version}
    defined = [f"-D{name}={value}" for name, value in values.items()]
    subprocess.run([makensis, "-V2", *defined, HERE / "installer.nsi"], check=True)
    return out


if __name__ == "__main__":
    build_installer(Path(sys.argv[1]), Path(sys.argv[2]))
