"""Traverse a graph of any kind of node. No walk here recurses, or is trapped by a cycle."""

from collections import deque
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from savedmodel_explorer.base import jobs

Node = TypeVar("Node", bound=Hashable)
_NODES_PER_JOB_STEP = 256


def drain(pending: deque[Node]) -> Iterator[Node]:
    """Take nodes from the front of a queue until it is empty. The caller may add more meanwhile."""
    while pending:
        yield pending.popleft()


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
                if len(seen) % _NODES_PER_JOB_STEP == 0:
                    jobs.step()


def sources_first(
    roots: Iterable[Node],
    sources_of: Callable[[Node], Iterable[Node]],
    known: Container[Node] = (),
    closes_loop: Callable[[Node], bool] | None = None,
) -> list[Node]:
    """List the roots and all that they need, each after its sources, leaving out the `known`.

    A node for which `closes_loop` is true comes after its reader instead, which breaks the cycle.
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
                # No source is left to visit, so the node itself can be listed.
                stack.pop()
                order.append(node)
                if len(order) % _NODES_PER_JOB_STEP == 0:
                    jobs.step()
    return order


def common_start(paths: Iterable[Sequence[Node]]) -> tuple[Node, ...]:
    """Return the part with which all the paths begin."""
    common: list[Node] = []
    for nodes in zip(*paths, strict=False):
        if len(set(nodes)) > 1:
            break
        common.append(nodes[0])
    return tuple(common)
