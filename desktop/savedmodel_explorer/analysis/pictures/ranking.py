"""fast-sugiyama puts boxes in ranks. A child process runs it, since some inputs abort it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from savedmodel_explorer.base import child_calls
from savedmodel_explorer.errors import ExplorerError

_SECONDS = 60
_THOROUGH_UP_TO = 300
Edges = Sequence[tuple[int, int]]


def _connected_parts(edges: Edges) -> list[list[tuple[int, int]]]:
    neighbours: dict[int, list[int]] = {}
    for source, target in edges:
        neighbours.setdefault(source, []).append(target)
        neighbours.setdefault(target, []).append(source)
    part_of: dict[int, int] = {}
    for start in neighbours:
        queue = [start]
        for node in queue:
            if node not in part_of:
                part_of[node] = start
                queue += neighbours[node]
    parts: dict[int, list[tuple[int, int]]] = {}
    for source, target in edges:
        parts.setdefault(part_of[source], []).append((source, target))
    return list(parts.values())


def _runs_backwards(positions: list[Any]) -> bool:
    """Say whether more neighbours in a layer are in descending order than in ascending."""
    ordered = sorted((y, x, int(node)) for node, (x, y) in positions)
    return sum(1 if b[2] < a[2] else -1 for a, b in pairwise(ordered) if a[0] == b[0]) > 0


def _rank(edges: Edges) -> list[Any]:
    """Give each connected part's positions of nodes and bend points, and the edges between."""
    from fast_sugiyama import from_edges

    first_bend = 1 + max(map(max, edges), default=0)
    ranked = []
    # One part at a time, numbered from 0: else the library gives bend points the ids of nodes.
    for part in _connected_parts(edges):
        nodes = sorted({node for edge in part for node in edge})
        local = {node: position for position, node in enumerate(nodes)}
        thorough = len(part) <= _THOROUGH_UP_TO
        ((positions, _, _, links),) = from_edges(
            [(local[source], local[target]) for source, target in part],
            vertex_spacing=10,
            dummy_vertices=True,
            ranking_type="minimize" if thorough else "down",
            transpose=thorough,
        )
        # The library tends to put the first node last; mirroring costs no crossings.
        real = [(n, at) for n, at in positions if int(n) < len(nodes)]
        if _runs_backwards(real):
            positions = [(n, (-x, y)) for n, (x, y) in positions]
        ids: dict[Any, int] = {n: first_bend + int(n) for n, _ in positions} | dict(
            enumerate(nodes)
        )
        ranked.append(
            ([(ids[n], at) for n, at in positions], [(ids[a], ids[b]) for a, b in links or ()])
        )
    return ranked


def rank_all(graphs: Sequence[Edges]) -> list[Any]:
    """Put the nodes of each graph in ranks, in this process."""
    return [_rank(edges) for edges in graphs]


def rank_in_child(graphs: Sequence[Edges]) -> list[Any]:
    """Lay out graphs that have no cycle, and whose nodes are numbered from 0 without gaps."""
    # A plain chain cannot abort the library, and starting a process costs more than ranking it.
    if all(
        len({a for a, _ in edges}) == len({b for _, b in edges}) == len(edges) for edges in graphs
    ):
        return rank_all(graphs)
    try:
        return list(child_calls.ask(rank_all, graphs, _SECONDS))
    except child_calls.ChildFailed:
        cause = "This graph is too tangled to lay out"
        fix = "Close some boxes, or pick a signature."
        raise ExplorerError("layout-failed", None, cause, fix) from None
