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
_MEMORY_POLL_SECONDS = 0.05
_GRACE_SECONDS = 1
"""Silence counts only after this long, so the processor time of most children is never read."""
_RENAME_SECONDS = 0.05
_LONGEST_STREAM_SECONDS = 3600
"""The parent sets a stream no time limit. This is for the alarm by which the child ends itself."""
available = not processes.FROZEN or "savedmodel_explorer.__main__" in sys.modules
"""Whether a child can be started.

Another frozen program that merely uses the Python API would not know --child-call.
"""
# The worker whose first short call `ask` may reuse. `sharing_calls_with` sets it.
_shared_worker: "ContextVar[Stream | None]" = ContextVar("sharing", default=None)


class Caps(NamedTuple):
    """The most time and memory that a child may use."""

    seconds: float
    memory: int
    """The cap on resident memory, in bytes."""


class ChildFailed(Exception):
    """The child crashed, or we gave up on it.

    A crash points to bad input. A child that was slow, or was killed, may have had sound input.
    """

    def __init__(self, has_crashed: bool) -> None:
        self.has_crashed = has_crashed


class _Listener:
    """Watch a child's pulse file, to tell when the child hangs.

    Silence is measured in the child's processor time, so a busy machine or disk adds none.
    """

    def __init__(self, folder: str, child: "subprocess.Popen[bytes]") -> None:
        self._file = Path(folder, "pulse")
        self._child = child
        self._bytes_seen = 0
        self._last_beat = math.inf
        """The time of the last beat, or infinity while no beat is expected."""
        self._cpu_when_silence_began = math.inf

    def is_silent(self) -> bool:
        """Say whether the child has computed for too long since its last beat."""
        pulse = self._file.read_bytes() if self._file.exists() else b""
        if len(pulse) > self._bytes_seen:
            self._bytes_seen = len(pulse)
            self._last_beat = math.inf if pulse.endswith(child_side.REST) else time.monotonic()
            self._cpu_when_silence_began = math.inf
        silent_seconds = time.monotonic() - self._last_beat
        if silent_seconds < _GRACE_SECONDS:
            return False
        cpu_now = processes.processor_seconds(self._child)
        self._cpu_when_silence_began = min(self._cpu_when_silence_began, cpu_now)
        # The processor time that a system reports can jump, so the clock must agree.
        computed_seconds = min(cpu_now - self._cpu_when_silence_began, silent_seconds)
        return computed_seconds > child_side.LONGEST_STEP_SECONDS


def _relay_progress(folder: str) -> None:
    jobs.step()
    # The child may not have written the file yet, or be writing it now.
    with suppress(OSError, ValueError):
        done, total, label = Path(folder, "progress").read_text("utf-8", "replace").split(" ", 2)
        jobs.begin(label, int(total), int(done))


class _Supervisor:
    """Pass a child's progress on to this process's job, and watch its memory."""

    def __init__(self, folder: str, child: "subprocess.Popen[bytes]", most_memory: int) -> None:
        self._folder = folder
        self._child = child
        self._most_memory = most_memory
        self._next_poll = 0.0
        self.was_too_large = False

    def is_too_large(self) -> bool:
        if time.monotonic() > self._next_poll:
            self._next_poll = time.monotonic() + _MEMORY_POLL_SECONDS
            self.was_too_large = processes.resident_bytes(self._child) > self._most_memory
            _relay_progress(self._folder)
        return self.was_too_large


def _can_start_child() -> bool:
    # An embedded Python may not know the path of its interpreter.
    return available and bool(sys.executable)


@contextmanager
def _start_child(
    name: str, question: Any, *extra_arguments: str
) -> "Iterator[tuple[str, subprocess.Popen[bytes]]]":
    """Start a child on the named function, and yield the shared folder and the process.

    A long call or a stream has one extra argument: its time limit in seconds.
    """
    with tempfile.TemporaryDirectory(
        prefix="savedmodel-explorer-", ignore_cleanup_errors=True
    ) as folder:
        Path(folder, "question").write_bytes(pickle.dumps(question))
        child = subprocess.Popen(
            [*processes.own_command(), "--child-call", name, folder, *extra_arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            creationflags=processes.NO_CONSOLE,
        )
        yield folder, child


def _read_answer(folder: str, name: str = "answer") -> Any:
    file = Path(folder, name)
    try:
        stream = file.open("rb")
    except PermissionError:
        # Windows shows the new name a moment before the child's renaming lets go of the file.
        time.sleep(_RENAME_SECONDS)
        stream = file.open("rb")
    with stream:
        return pickle.load(stream)


def ask(work: Callable[[Any], T], question: Any, seconds: float) -> T:
    """Return `work(question)` from a child, or from this process if no child can start or answer.

    This is a "short call": it reports no progress and has no cap on memory.
    """
    if child_side.own_folder:  # This process is a child itself, so its parent can end it.
        return child_side.call_in_place(child_side.own_folder, work, question)
    answer: T
    worker = _shared_worker.get()
    shared_call = worker.first_short_call() if worker else None
    if shared_call and shared_call.name == work.__name__ and shared_call.question == question:
        answer = shared_call.answer
        return answer
    if _can_start_child():
        with suppress(OSError), _start_child(work.__name__, question) as (folder, child):
            has_ended = processes.wait_for(child, seconds, _Listener(folder, child).is_silent)
            if has_ended and child.returncode == 0:
                answer = _read_answer(folder)
                return answer
            # A child deletes the question when it begins the work.
            has_begun = not Path(folder, "question").exists()
            if has_begun and child.returncode != child_side.NO_ANSWER:
                raise ChildFailed(has_ended and processes.has_crashed(child))
    # No child could start, or the work raised in it. Here its error can reach the caller.
    return work(question)


def ask_within(name: str, question: Any, caps: Caps) -> Any:
    """Return the named function's answer from a child, and never from this process.

    This is a "long call": it reports progress. It raises TimeoutError or MemoryError at a cap,
    and otherwise what the work raised.
    """
    if not _can_start_child():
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
        if not _can_start_child():
            raise ChildFailed(has_crashed=False)
        cleanup = ExitStack()
        self._folder, self._child = cleanup.enter_context(
            _start_child(name, question, str(_LONGEST_STREAM_SECONDS))
        )
        # The stack unwinds in reverse: kill the child, wait for it, and remove its folder.
        cleanup.callback(self._child.wait)
        cleanup.callback(self._child.kill)
        # This runs once: when it is called, when this object is freed, or at exit.
        self.close = weakref.finalize(self, cleanup.close)
        self._listener = _Listener(self._folder, self._child)
        self._answers_taken = 0

    def _wait_for(self, *names: str) -> None:
        """Wait until the child has written one of the files, or has ended. End it if it hangs."""
        while self._child.poll() is None and not any(map(self._has_written, names)):
            if self._listener.is_silent():
                self._child.kill()
            _relay_progress(self._folder)
            time.sleep(processes.POLL_SECONDS)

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
    """Let `ask` reuse the answer of a worker that makes the same short call on the same file."""
    token = _shared_worker.set(worker)
    try:
        yield
    finally:
        _shared_worker.reset(token)
