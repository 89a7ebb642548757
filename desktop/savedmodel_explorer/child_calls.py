"""Library calls that can hang or abort are made in a child process, with JSON both ways.

Such a call holds the interpreter lock, so no thread could cancel it or keep the window alive.
"""

import importlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from savedmodel_explorer import processes

_MODULES = {
    "rank_all": "analysis.pictures.ranking",
    "list_hdf5": "formats.keras.hdf5_child",
    "decode_hdf5": "formats.keras.hdf5_child",
}
"""Where each function is that a child will run."""
_NO_ANSWER = 75

available = not processes.FROZEN or "savedmodel_explorer.__main__" in sys.modules
"""A frozen program that merely uses the Python API would not know the flag."""
is_child = False


class ChildFailed(Exception):
    """The child died, or ran out of time."""


def serve(words: list[str]) -> int:
    """The child's side. It uses files, since a windowed program has no standard streams."""
    global is_child
    is_child = True
    try:
        name, folder = words
        work = getattr(importlib.import_module(f"{__package__}.{_MODULES[name]}"), name)
        question = json.loads((file := Path(folder, "question.json")).read_bytes())
        file.unlink()
        Path(folder, "answer.json").write_text(json.dumps(work(question), default=str), "ascii")
    except Exception:
        return _NO_ANSWER
    return 0


def ask(work: Callable[[Any], Any], question: Any, seconds: float) -> Any:
    """Where no child can start or answer, as on a full disk, the work is done here instead."""
    if available and sys.executable:
        with (
            suppress(OSError),
            tempfile.TemporaryDirectory(prefix="savedmodel-explorer-") as folder,
        ):
            (asked := Path(folder, "question.json")).write_text(json.dumps(question), "ascii")
            child = subprocess.Popen(
                [*processes.own_command(), "--child-call", work.__name__, folder],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                creationflags=processes.NO_CONSOLE,
            )
            if processes.wait_for(child, seconds) and child.returncode == 0:
                return json.loads(Path(folder, "answer.json").read_bytes())
            if child.returncode != _NO_ANSWER and not asked.exists():
                raise ChildFailed
    return work(question)
