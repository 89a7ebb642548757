"""Traverse a graph of any kind of node. No walk here recurses, and each ends on a cycle."""

from collections import deque
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import TypeVar

from savedmodel_explorer.base import jobs

Node = TypeVar("Node", bound=Hashable)


def breadth_first(
    starts: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]
) -> Iterator[Node]:
    """Yield the starts and all that they lead to, nearest first and each once."""
    pending = deque(dict.fromkeys(starts))
    seen = set(pending)
    while pending:
        node = pending.popleft()
        yield node
        for other in neighbours(node):
            if other not in seen:
                seen.add(other)
                pending.append(other)
                if not len(seen) % 256:
                    jobs.step()


def sources_first(
    roots: Iterable[Node],
    sources_of: Callable[[Node], Iterable[Node]],
    known: Container[Node] = (),
    closes_loop: Callable[[Node], bool] | None = None,
) -> list[Node]:
    """List the roots and all that they need, each after its sources, leaving out the `known`.

    A node that closes a loop comes after the node that reads it.
    """
    order: list[Node] = []
    seen: set[Node] = set()
    pending = deque(roots)
    while pending:
        root = pending.popleft()
        if root in seen or root in known:
            continue
        seen.add(root)
        stack = [(root, iter(sources_of(root)))]
        while stack:
            node, sources = stack[-1]
            for source in sources:
                if source in seen or source in known:
                    continue
                if closes_loop and closes_loop(source):
                    pending.append(source)
                    continue
                seen.add(source)
                stack.append((source, iter(sources_of(source))))
                break
            else:
                stack.pop()
                order.append(node)
                if not len(order) % 256:
                    jobs.step()
    return order


def common_start(paths: Iterable[Sequence[Node]]) -> tuple[Node, ...]:
    """Return the part with which all the paths begin."""
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*paths, strict=False))
    return tuple(column[0] for column in columns)
