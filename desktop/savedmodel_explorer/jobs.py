"""Progress and cancellation for slow work, with no knowledge of who is watching."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


class Cancelled(Exception):
    """Raised inside work that is no longer wanted."""


class Job:
    give_way: Callable[[], None] | None = None
    """Called at every step of every job, so that a window can keep the interpreter to itself."""

    def __init__(self, on_step: Callable[["Job"], None] | None = None) -> None:
        self.cancelled = False
        self.label = ""
        self.done = 0
        self.total = 0
        self._on_step = on_step

    def begin(self, label: str, total: int = 0) -> None:
        self.label, self.done, self.total = label, 0, total
        self.step()

    def step(self, amount: int = 0) -> None:
        """Count finished work. This is also where a job is cancelled or gives way."""
        if self.cancelled:
            raise Cancelled
        self.done += amount
        if Job.give_way:
            Job.give_way()
        if self._on_step:
            self._on_step(self)

    def each(self, items: Iterable[T]) -> Iterator[T]:
        """Iterate over many cheap items, stopping now and then to step."""
        for position, item in enumerate(items):
            if not position & 63:
                self.step()
            yield item

    @property
    def fraction(self) -> float | None:
        return min(1.0, self.done / self.total) if self.total else None


UNWATCHED = Job()
"""For callers that neither show progress nor cancel."""
