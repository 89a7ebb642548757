"""Make calls that can hang, abort or take any amount of memory in a child process.

Such a call holds the interpreter lock, so no thread could cancel it or keep the window alive.
The two sides talk through files, since a windowed program has no standard streams.
"""

import importlib
import itertools
import math
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from savedmodel_explorer.base import jobs, processes
from savedmodel_explorer.errors import ExplorerError

T = TypeVar("T")
_MODULES = {
    "rank_all": "analysis.pictures.ranking",
    "list_hdf5": "formats.keras.hdf5_child",
    "tokenize_text": "model.vocabularies.tokenizing",
    "decode_hdf5": "formats.keras.hdf5_child",
    "study_model": "presentation.study",
    "split_in_graph": "analysis.tokens.splitting",
    "compare_checksum": "formats.proto.fingerprint",
    "compare_copy": "analysis.predicting.confirming",
    "compute_prediction": "analysis.predicting.computing",
}
"""The module of each function that a child will run."""
_NO_ANSWER = 75
_POLL_SECONDS = 0.05
_LONGEST_STREAM_SECONDS = 3600
available = not processes.FROZEN or "savedmodel_explorer.__main__" in sys.modules
"""Whether a child can be started.

A frozen program that merely uses the Python API would not know the flag.
"""
_is_child = False
"""A child makes its short calls itself, since it can already be ended."""
LONGEST_STEP_SECONDS = 5
_pulse_file: Path | None = None
"""Only a child whose parent listens for a pulse has one."""


class Caps(NamedTuple):
    """The most time and memory that a child may use."""

    seconds: float
    memory: int
    """The cap on resident memory, in bytes."""


class ChildFailed(Exception):
    """The child crashed, or we gave up on it. Only a crash says anything about its input."""

    def __init__(self, has_crashed: bool) -> None:
        self.has_crashed = has_crashed


class Pulse:
    """A sign of life from work that can hang. A child that computes on in silence is ended."""

    def __init__(self) -> None:
        self._next_beat = 0.0

    def step(self) -> None:
        """Tell the parent that the work has moved on, at most once a second."""
        # A beat writes to a file, which costs more than most steps do.
        if _pulse_file and time.monotonic() > self._next_beat:
            self._next_beat = time.monotonic() + 1
            with _pulse_file.open("ab") as beats:
                beats.write(b".")
            if sys.platform != "win32":
                # This ends a child whose parent is gone. It counts only processor time.
                signal.setitimer(signal.ITIMER_PROF, 3 * LONGEST_STEP_SECONDS)


class _Listener:
    """Silence is measured in the child's processor time, so a busy machine or disk adds none."""

    def __init__(self, folder: str, child: "subprocess.Popen[bytes]") -> None:
        self._file = Path(folder, "pulse")
        self._child = child
        self._beats = 0
        self._last_heard = math.inf
        self._used_before = math.inf

    def is_silent(self) -> bool:
        if self._file.exists() and (beats := self._file.stat().st_size) > self._beats:
            self._beats = beats
            self._last_heard = time.monotonic()
            self._used_before = math.inf
        # Most children end within a second, and are never asked for their time.
        if time.monotonic() - self._last_heard < 1:
            return False
        used = processes.processor_seconds(self._child)
        self._used_before = min(self._used_before, used)
        return used - self._used_before > LONGEST_STEP_SECONDS


def _relay_progress(folder: str) -> None:
    jobs.step()
    # The child may not have written the file yet, or be writing it now.
    with suppress(OSError, ValueError):
        done, total, label = Path(folder, "progress").read_text("utf-8", "replace").split(" ", 2)
        jobs.begin(label, int(total), int(done))


class _Supervisor:
    """Pass a child's progress on to this process's job, and watch its memory."""

    def __init__(self, folder: str, child: "subprocess.Popen[bytes]", most_memory: int) -> None:
        self._folder, self._child, self._most_memory = folder, child, most_memory
        self._next_look = 0.0
        self.was_too_large = False

    def is_too_large(self) -> bool:
        if time.monotonic() > self._next_look:
            self._next_look = time.monotonic() + _POLL_SECONDS
            self.was_too_large = processes.resident_bytes(self._child) > self._most_memory
            _relay_progress(self._folder)
        return self.was_too_large


def _reporting_job(file: Path) -> jobs.Job:
    next_report = 0.0

    def report(job: jobs.Job) -> None:
        nonlocal next_report
        if time.monotonic() > next_report:
            next_report = time.monotonic() + 2 * _POLL_SECONDS
            file.write_text(f"{job.done} {job.total} {job.label}", "utf-8", "replace")

    return jobs.Job(report)


def serve(words: list[str]) -> int:
    """Answer the question in a folder. This is the child's side."""
    global _pulse_file, _is_child
    try:
        name, folder, *cap = words
        _is_child = True
        # The parent removes this folder, and so all that a child leaves when it is ended.
        tempfile.tempdir = folder
        job = _reporting_job(Path(folder, "progress")) if cap else jobs.Job()
        if not _MODULES[name].startswith("analysis.predicting"):
            # NumPy would start a thread for each core, which takes longer than some calls do.
            os.environ["OPENBLAS_NUM_THREADS"] = "1"
        if not cap:
            _pulse_file = Path(folder, "pulse")
        elif sys.platform != "win32":
            # The alarm ends a child whose parent is gone.
            signal.alarm(int(min(float(cap[0]), 10**8)) + 5)
        work = getattr(importlib.import_module(f"savedmodel_explorer.{_MODULES[name]}"), name)
        file = Path(folder, "question")
        question = pickle.loads(file.read_bytes())
        file.unlink()
        try:
            with job.running():
                answer = work(question)
                if isinstance(answer, Iterator):
                    for number, part in enumerate(answer):
                        _write_answer(Path(folder, f"part-{number}"), part)
                    answer = None
        except Exception as error:
            if not cap:
                raise
            answer = portable(error)
        _write_answer(Path(folder, "answer"), answer)
    except Exception:
        return _NO_ANSWER
    return 0


def _write_answer(path: Path, answer: Any) -> None:
    """The file gets its name only when it is whole, since the parent may be watching for it."""
    unfinished = path.with_suffix(".tmp")
    with unfinished.open("wb") as stream:
        pickle.dump(answer, stream, pickle.HIGHEST_PROTOCOL)
    unfinished.rename(path)


def portable(error: Exception) -> Exception:
    """Return an error that can be sent to the parent. A traceback goes as text."""
    if isinstance(error, ExplorerError | MemoryError):
        return error.with_traceback(None)
    import traceback

    described = RuntimeError(repr(error))
    described.add_note("".join(traceback.format_exception(error)))
    return described


@contextmanager
def _start_child(
    name: str, question: Any, *more: str
) -> "Iterator[tuple[str, subprocess.Popen[bytes]]]":
    with tempfile.TemporaryDirectory(
        prefix="savedmodel-explorer-", ignore_cleanup_errors=True
    ) as folder:
        Path(folder, "question").write_bytes(pickle.dumps(question))
        yield (
            folder,
            subprocess.Popen(
                [*processes.own_command(), "--child-call", name, folder, *more],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                creationflags=processes.NO_CONSOLE,
            ),
        )


def _read_answer(folder: str, name: str = "answer") -> Any:
    with Path(folder, name).open("rb") as stream:
        return pickle.load(stream)


def ask(work: Callable[[Any], T], question: Any, seconds: float) -> T:
    """Make a short call. Where no child can start or answer, the work is done here instead."""
    if available and sys.executable and not _is_child:
        with suppress(OSError), _start_child(work.__name__, question) as (folder, child):
            has_ended = processes.wait_for(child, seconds, _Listener(folder, child).is_silent)
            if has_ended and child.returncode == 0:
                answer: T = _read_answer(folder)
                return answer
            if child.returncode != _NO_ANSWER and not Path(folder, "question").exists():
                raise ChildFailed(has_ended and processes.has_crashed(child))
    return work(question)


def ask_within(name: str, question: Any, caps: Caps) -> Any:
    """Make a long call with progress, and never in this process.

    This raises TimeoutError or MemoryError at a cap, and otherwise what the work raised.
    """
    if not (available and sys.executable):
        raise ChildFailed(has_crashed=False)
    with _start_child(name, question, str(caps.seconds)) as (folder, child):
        supervisor = _Supervisor(folder, child, caps.memory)
        if not processes.wait_for(child, caps.seconds, supervisor.is_too_large):
            raise MemoryError if supervisor.was_too_large else TimeoutError
        if child.returncode:
            raise ChildFailed(processes.has_crashed(child))
        answer = _read_answer(folder)
        if isinstance(answer, Exception):
            raise answer
        return answer


class Stream:
    """A child that starts at once, and whose work yields answers.

    The child ends when this object is let go.
    """

    def __init__(self, name: str, question: Any) -> None:
        if not (available and sys.executable):
            raise ChildFailed(has_crashed=False)
        ending = ExitStack()
        self._folder, self._child = ending.enter_context(
            _start_child(name, question, str(_LONGEST_STREAM_SECONDS))
        )
        ending.callback(self._child.wait)
        ending.callback(self._child.kill)
        self.close = weakref.finalize(self, ending.close)

    def __iter__(self) -> Iterator[Any]:
        """Yield each answer as it is ready, until the child has ended in any way."""
        for number in itertools.count():
            part = Path(self._folder, f"part-{number}")
            while not part.exists() and self._child.poll() is None:
                _relay_progress(self._folder)
                time.sleep(0.01)
            if not part.exists():
                return
            yield _read_answer(self._folder, part.name)
