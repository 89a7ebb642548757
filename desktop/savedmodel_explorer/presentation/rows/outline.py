"""An outline is an answer in the shape of a tree, as plain data that is built on demand."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Generic, TypeVar, overload

from savedmodel_explorer.model.refs import Ref
from savedmodel_explorer.presentation.tone import Tone

T = TypeVar("T")


@dataclass(slots=True, eq=False)
class Entry:
    """One row of an outline, with its look and the rows below it."""

    cells: tuple[str, ...]
    children: Sequence["Entry"] = ()
    ref: Ref | None = None
    """Where activating the entry leads."""
    tone: Tone = Tone.PLAIN
    help: str = ""
    expanded: bool = False
    icon: str = ""
    payload: Any = None
    """Whatever the entry's maker wants back when the entry is selected."""


class Lazy(Sequence[T], Generic[T]):
    """A sequence of known length whose items are made when they are asked for."""

    def __init__(self, count: int, make: Callable[[int], T]) -> None:
        self._count, self._make = count, make

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[T]: ...
    def __getitem__(self, index: int | slice) -> T | Sequence[T]:
        # A range handles negative indexes, slices and IndexError just as a list would.
        picked = range(self._count)[index]
        if isinstance(picked, range):
            return Lazy(len(picked), lambda i: self._make(picked[i]))
        return self._make(picked)


def mapped(items: Sequence[Any], make: Callable[[Any], T]) -> Lazy[T]:
    """Return a sequence that calls `make` on an item each time that the item is read."""
    return Lazy(len(items), lambda i: make(items[i]))


def walk(entries: Sequence[Entry]) -> Iterator[tuple[int, Entry]]:
    """Yield every entry with its depth, in reading order."""
    stack = [iter(entries)]
    while stack:
        if (entry := next(stack[-1], None)) is None:
            stack.pop()
        else:
            yield len(stack) - 1, entry
            stack.append(iter(entry.children))


def matching(entries: Sequence[Entry], text: str, most: int = 20_000) -> list[Entry]:
    """List the entries that have a text in their name or value, each named "parent.name".

    Only the first `most` entries are searched.
    """
    path: list[str] = []
    found = []
    for depth, entry in islice(walk(entries), most):
        del path[depth:]
        path.append(entry.cells[0])
        name_and_value = entry.cells[:2]
        if any(text.lower() in cell.lower() for cell in name_and_value):
            name = ".".join(path[-2:])
            found.append(replace(entry, cells=(name, *entry.cells[1:]), expanded=False))
    return found
