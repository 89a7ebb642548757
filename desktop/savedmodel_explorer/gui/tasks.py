"""Slow work runs on threads, and its answers are delivered on the window's thread."""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from savedmodel_explorer.base.jobs import Cancelled, Job
from savedmodel_explorer.errors import ExplorerError

T = TypeVar("T")
Failed = Callable[[ExplorerError], None]

_LONGEST_PAUSE_SECONDS = 0.1
_PROMPT_SECONDS = 0.02
"""Work that is younger than this never pauses for the window."""
_BUSY_SECONDS = 0.004
"""How long the window counts as busy after each call of `ask_workers_to_pause`."""
_POLL_SECONDS = 0.003
_PROGRESS_BAR_AFTER_SECONDS = 0.25
_window_busy_until = 0.0
_unfinished: set["Task"] = set()


def ask_workers_to_pause() -> None:
    """Ask the worker threads to pause briefly.

    Each call from Qt into Python must win the interpreter lock anew, so a busy worker slows it.
    """
    global _window_busy_until
    _window_busy_until = time.monotonic() + _BUSY_SECONDS


def _yield_to_window(started: float, _: Job) -> None:
    """Sleep while the window is busy, unless the work has only just begun.

    New work is likely the answer to a click, for which the user is waiting.
    """
    now = time.monotonic()
    if now < _window_busy_until and now > started + _PROMPT_SECONDS:
        while time.monotonic() < min(_window_busy_until, now + _LONGEST_PAUSE_SECONDS):
            time.sleep(_POLL_SECONDS)


class Task(threading.Thread):
    """A thread that runs one piece of work inside a `Job`, and keeps its answer or error."""

    def __init__(
        self, work: Callable[[], Any], deliver: Callable[["Task"], None], quiet: bool
    ) -> None:
        super().__init__(daemon=True)
        self.quiet = quiet
        self.started = time.monotonic()
        self.job = Job(partial(_yield_to_window, self.started))
        self.answer: Any = None
        self.error: BaseException | None = None
        self._work, self._deliver = work, deliver
        self._dispatcher = _dispatcher()  # It must be made on the window's thread, not in `run`.

    def run(self) -> None:
        try:
            with self.job.running():
                self.answer = self._work()
        except BaseException as error:
            self.error = error
        self._dispatcher.finished.emit(self)

    def deliver(self) -> None:
        """Hand over the answer on the window's thread, and then drop it and the callbacks.

        They may hold widgets, which must be freed on that thread.
        """
        _unfinished.discard(self)
        try:
            self._deliver(self)
        finally:
            del self._work, self._deliver
            self.answer = self.error = None


class _Dispatcher(QObject):
    """An object on the window's thread, whose queued signal brings finished tasks there."""

    finished = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def _deliver(self, task: Task) -> None:
        task.deliver()


_dispatcher = cache(_Dispatcher)
"""Return the program's one dispatcher, which the first call makes."""


def all_idle() -> bool:
    """Return whether every task has ended and been delivered."""
    return not _unfinished


def stop_all(seconds: float = 3) -> None:
    """Cancel every task, and wait at most `seconds` in all for them to end."""
    deadline = time.monotonic() + seconds
    for task in list(_unfinished):
        task.job.cancelled = True
    for task in list(_unfinished):
        task.join(max(0.0, deadline - time.monotonic()))


class Tasks:
    """The work of one page. A slot holds one task: a newer one drops the answer of the older."""

    def __init__(self) -> None:
        self._running: dict[object, Task] = {}
        self._branches: list[Tasks] = []
        self._closed = False

    def branch(self) -> "Tasks":
        """Return a new set of tasks that closes with this one.

        A dialog uses this, so that its work ends when it or its page closes.
        """
        branch = Tasks()
        self._branches.append(branch)
        return branch

    def start(
        self,
        slot: object,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Failed,
        quiet: bool = False,
    ) -> None:
        """Run `work` on a thread, and then call `done` or `failed` on the window's thread.

        `work` must touch no widget. A quiet task has no progress bar and no Cancel.
        """

        def deliver(task: Task) -> None:
            if self._running.get(slot) is not task:
                return
            del self._running[slot]
            ask_workers_to_pause()  # The window is about to present the answer.
            if task.error is None:
                done(task.answer)
            else:
                failed(as_user_error(task.error))

        self.drop(slot)
        if not self._closed:
            task = self._running[slot] = Task(work, deliver, quiet)
            _unfinished.add(task)
            task.start()

    def drop(self, slot: object) -> None:
        """Cancel the task in a slot, if there is one, and discard its answer."""
        if task := self._running.pop(slot, None):
            task.job.cancelled = True

    def is_running(self, slot: object) -> bool:
        return slot in self._running

    def shown(self) -> Task | None:
        """Return the newest task that has run long enough to deserve a progress bar."""
        cutoff = time.monotonic() - _PROGRESS_BAR_AFTER_SECONDS
        for task in reversed(self._running.values()):
            if not task.quiet and task.started < cutoff:
                return task
        return None

    def close(self) -> None:
        """Drop every task here and in the branches, and start no more."""
        self._closed = True
        for branch in self._branches:
            branch.close()
        for slot in list(self._running):
            self.drop(slot)


def as_user_error(error: BaseException) -> ExplorerError:
    """Turn any error into one for the user. A fault of the program is logged too."""
    if isinstance(error, ExplorerError):
        # A page may keep the error, and its frames would keep all that the work had read.
        return error.with_traceback(None)
    if isinstance(error, Cancelled):
        return ExplorerError("cancelled", None, "Cancelled", "Reload (F5) to start again.")
    sys.excepthook(type(error), error, error.__traceback__)
    return ExplorerError(
        "internal-error", None, f"Unexpected {error!r}", "The log has the details."
    )


_queued_work: deque[Callable[[], object]] = deque()
_queued_work_lock = threading.Lock()


def run_in_order(work: Callable[[], object]) -> None:
    """Do a small piece of file work off the window's thread, after any that came before it."""

    def run_next() -> None:
        # Threads may get the lock in any order, so each runs the oldest work and not its own.
        with _queued_work_lock:
            oldest = _queued_work.popleft()
            oldest()

    def deliver(task: Task) -> None:
        if task.error:
            as_user_error(task.error)  # This logs a fault of the program; nobody awaits the result.

    _queued_work.append(work)
    task = Task(run_next, deliver, quiet=True)
    _unfinished.add(task)
    task.start()
