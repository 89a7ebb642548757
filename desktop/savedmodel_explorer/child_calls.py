"""Library calls that can hang or abort, made in a child process. Questions and answers are JSON.

Such a call holds the interpreter lock, so no thread could cancel it or keep the window alive.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from savedmodel_explorer import processes
from savedmodel_explorer.jobs import Job

Work = Callable[[Any], Any]

available = not processes.FROZEN or "savedmodel_explorer.__main__" in sys.modules
"""A frozen program that merely uses the Python API would not know the flag."""
is_child = False


class WorkerFailed(Exception):
    """The child died, or ran out of time."""


def serve(work: Work, folder: str) -> int:
    """The child's side. It uses files, since a windowed program has no standard streams."""
    global is_child
    is_child = True
    question = json.loads((file := Path(folder, "question.json")).read_bytes())
    file.unlink()
    Path(folder, "answer.json").write_text(json.dumps(work(question), default=str), "ascii")
    return 0


def ask(work: Work, question: Any, job: Job, seconds: float) -> Any:
    """`work` must be known to __main__.py. Where no child can start, it runs here instead."""
    with tempfile.TemporaryDirectory(prefix="savedmodel-explorer-") as folder:
        (asked := Path(folder, "question.json")).write_text(json.dumps(question), "ascii")
        if _ran(["--worker", work.__name__, folder], job, seconds):
            return json.loads(Path(folder, "answer.json").read_bytes())
        if not asked.exists():
            raise WorkerFailed
    return work(question)


def _ran(words: list[str], job: Job, seconds: float) -> bool:
    if not available:
        return False
    try:
        child = subprocess.Popen(
            [*processes.own_command(), *words],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            creationflags=processes.NO_CONSOLE,
        )
    except OSError:
        return False
    return processes.wait_for(child, job, seconds) and not child.returncode
