"""Library calls that can hang or abort are made in a child process, with JSON both ways.

Such a call holds the interpreter lock, so no thread could cancel it or keep the window alive.
"""

import importlib
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from savedmodel_explorer import processes

_MODULES = {
    "rank_all": "analysis.pictures.ranking",
    "list_hdf5": "formats.keras.hdf5_child",
    "tokenize_text": "model.vocabularies.tokenizing",
    "decode_hdf5": "formats.keras.hdf5_child",
}
"""This says where to find each function that a child will run."""
_NO_ANSWER = 75

available = not processes.FROZEN or "savedmodel_explorer.__main__" in sys.modules
"""A frozen program that merely uses the Python API would not know the flag."""
LONGEST_STEP_SECONDS = 5
_own_folder: Path | None = None
"""Only a child has one."""


class ChildFailed(Exception):
    """The child crashed, or we gave up on it. Only a crash says anything about its input."""

    def __init__(self, has_crashed: bool) -> None:
        self.has_crashed = has_crashed


class Pulse:
    """Work that can hang reports each step. A child that computes on in silence is ended."""

    def __init__(self) -> None:
        self._next_beat = 0.0

    def step(self) -> None:
        # A beat writes to a file, which costs more than most steps do.
        if _own_folder and time.monotonic() > self._next_beat:
            self._next_beat = time.monotonic() + 1
            with (_own_folder / "pulse").open("ab") as beats:
                beats.write(b".")
            if sys.platform != "win32":
                # This ends a child whose parent is gone. It counts only processor time.
                signal.setitimer(signal.ITIMER_PROF, 3 * LONGEST_STEP_SECONDS)


class _Listener:
    """Silence is measured in the child's processor time, so a busy machine or disk adds none."""

    def __init__(self, folder: str, child: "subprocess.Popen[bytes]") -> None:
        self._file, self._child = Path(folder, "pulse"), child
        self._beats, self._last_heard, self._used_before = 0, math.inf, math.inf

    def is_silent(self) -> bool:
        if self._file.exists() and (beats := self._file.stat().st_size) > self._beats:
            self._beats, self._last_heard, self._used_before = beats, time.monotonic(), math.inf
        # Most children end within a second, and are never asked for their time.
        if time.monotonic() - self._last_heard < 1:
            return False
        used = processes.processor_seconds(self._child)
        self._used_before = min(self._used_before, used)
        return used - self._used_before > LONGEST_STEP_SECONDS


def serve(words: list[str]) -> int:
    """The child's side. It uses files, since a windowed program has no standard streams."""
    global _own_folder
    try:
        name, folder = words
        # NumPy would start a thread for each core, which takes longer than some calls do.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        _own_folder = Path(folder)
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
            has_ended = processes.wait_for(child, seconds, _Listener(folder, child).is_silent)
            if has_ended and child.returncode == 0:
                return json.loads(Path(folder, "answer.json").read_bytes())
            if child.returncode != _NO_ANSWER and not asked.exists():
                raise ChildFailed(has_ended and processes.has_crashed(child))
    return work(question)
