"""Make calls that can hang, abort or take any amount of memory in a child process.

Such a call holds the interpreter lock, so no thread could cancel it or keep the window alive.
This is the parent's side, and `child_side.py` is the other.
"""

import math
import pickle
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from savedmodel_explorer.base import child_side, jobs, processes

T = TypeVar("T")
_POLL_SECONDS = 0.05
_LONGEST_STREAM_SECONDS = 3600
available = not processes.FROZEN or "savedmodel_explorer.__main__" in sys.modules
"""Whether a child can be started.

A frozen program that merely uses the Python API would not know the flag.
"""
_sharing: "ContextVar[Stream | None]" = ContextVar("sharing", default=None)


class Caps(NamedTuple):
    """The most time and memory that a child may use."""

    seconds: float
    memory: int
    """The cap on resident memory, in bytes."""


class ChildFailed(Exception):
    """The child crashed, or we gave up on it. Only a crash says anything about its input."""

    def __init__(self, has_crashed: bool) -> None:
        self.has_crashed = has_crashed


class _Listener:
    """Silence is measured in the child's processor time, so a busy machine or disk adds none."""

    def __init__(self, folder: str, child: "subprocess.Popen[bytes]") -> None:
        self._file = Path(folder, "pulse")
        self._child = child
        self._beats = 0
        self._last_heard = math.inf
        self._used_before = math.inf

    def is_silent(self) -> bool:
        pulse = self._file.read_bytes() if self._file.exists() else b""
        if len(pulse) > self._beats:
            self._beats = len(pulse)
            self._last_heard = math.inf if pulse.endswith(child_side.REST) else time.monotonic()
            self._used_before = math.inf
        # Most children end within a second, and are never asked for their time.
        if time.monotonic() - self._last_heard < 1:
            return False
        used = processes.processor_seconds(self._child)
        self._used_before = min(self._used_before, used)
        return used - self._used_before > child_side.LONGEST_STEP_SECONDS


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
    if child_side.own_folder:  # A child can already be ended.
        return child_side.call_in_place(child_side.own_folder, work, question)
    answer: T
    worker = _sharing.get()
    made = worker.first_short_call() if worker else None
    if made and (made.name, made.question) == (work.__name__, question):
        answer = made.answer
        return answer
    if available and sys.executable:
        with suppress(OSError), _start_child(work.__name__, question) as (folder, child):
            has_ended = processes.wait_for(child, seconds, _Listener(folder, child).is_silent)
            if has_ended and child.returncode == 0:
                answer = _read_answer(folder)
                return answer
            if child.returncode != child_side.NO_ANSWER and not Path(folder, "question").exists():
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
        self._listener = _Listener(self._folder, self._child)
        self._answers_taken = 0

    def _wait_for(self, *names: str) -> None:
        """Wait until the child has written one of the files, or has ended. End it if it hangs."""
        while self._child.poll() is None and not any(map(self._has_written, names)):
            if self._listener.is_silent():
                self._child.kill()
            _relay_progress(self._folder)
            time.sleep(0.005)

    def _has_written(self, name: str) -> bool:
        return Path(self._folder, name).exists()

    @property
    def has_answer_waiting(self) -> bool:
        """Whether the next answer can be taken at once."""
        return self._has_written(f"part-{self._answers_taken}")

    def __iter__(self) -> Iterator[Any]:
        """Yield each answer as it is ready, until the child has ended in any way."""
        while True:
            name = f"part-{self._answers_taken}"
            self._wait_for(name)
            if not self._has_written(name):
                return
            self._answers_taken += 1
            yield _read_answer(self._folder, name)

    def first_short_call(self) -> child_side.ShortCall | None:
        """Wait for the short call that the child makes before its first answer, if it makes one."""
        self._wait_for("first-call", "part-0")
        return _read_answer(self._folder, "first-call") if self._has_written("first-call") else None


@contextmanager
def sharing_calls_with(worker: Stream | None) -> Iterator[None]:
    """Let `ask` take an answer from a worker that reads the same file, and so asks the same."""
    token = _sharing.set(worker)
    try:
        yield
    finally:
        _sharing.reset(token)
