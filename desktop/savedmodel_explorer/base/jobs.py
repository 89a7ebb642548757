"""Let slow work report its progress and be cancelled, without knowing who is watching.

Whoever starts work runs it inside a `Job`. The work calls this module's functions, which do
nothing when there is no job.
"""

import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

ENDING_SIGNALS = [known for known in signal.Signals if known.name in ("SIGTERM", "SIGHUP")]
"""The signals that ask all work to end. They are picked by name, since Windows has no SIGHUP."""

T = TypeVar("T")
_ITEMS_PER_STEP = 64


class Cancelled(Exception):
    """Raised inside work that is no longer wanted."""


class Job:
    """The progress of some work, and the flag that cancels it."""

    def __init__(self, on_step: Callable[["Job"], None] | None = None) -> None:
        self.cancelled = False
        self.label = ""
        self.done = 0
        self.total = 0
        self.on_step = on_step

    @property
    def fraction(self) -> float | None:
        """Return the share that is done, from 0 to 1, or None if the total is not known."""
        return min(1.0, self.done / self.total) if self.total else None

    @contextmanager
    def running(self) -> Iterator[None]:
        """Make all work on this thread belong to the job until the block ends."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current: ContextVar[Job | None] = ContextVar("job", default=None)


def begin(label: str, total: int = 0, done: int = 0) -> None:
    """Start a new stage of the current job. A total of 0 means that its size is not known."""
    if job := _current.get():
        job.label, job.done, job.total = label, done, total
        step()


def step(amount: int = 0) -> None:
    """Count finished work. This is the one place where a job is cancelled or gives way."""
    if job := _current.get():
        if job.cancelled:
            raise Cancelled
        job.done += amount
        if job.on_step:
            job.on_step(job)


def advance_to(done: int) -> None:
    """Step the current job forward to a count of finished work, and never back."""
    if job := _current.get():
        step(max(0, done - job.done))


def each(items: Iterable[T]) -> Iterator[T]:
    """Iterate over many cheap items, stopping now and then to step."""
    for position, item in enumerate(items):
        if position % _ITEMS_PER_STEP == 0:
            step()
        yield item
