"""Put boxes in ranks with fast-sugiyama. A child process runs it, since some inputs abort it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from savedmodel_explorer.base import child_calls
from savedmodel_explorer.errors import ExplorerError

_TIMEOUT_SECONDS = 60
_MOST_EDGES_RANKED_THOROUGHLY = 300
"""Thorough ranking gives shorter edges and fewer crossings, but takes longer on a tangle."""
_GRID_STEP = 10
"""The unit of the positions. It sets no distance in the picture, which `spacing.py` does."""
Edges = Sequence[tuple[int, int]]


def _connected_parts(edges: Edges) -> list[list[tuple[int, int]]]:
    neighbours: dict[int, list[int]] = {}
    for source, target in edges:
        neighbours.setdefault(source, []).append(target)
        neighbours.setdefault(target, []).append(source)
    part_of: dict[int, int] = {}
    for start in neighbours:
        pending = [start]
        while pending:
            node = pending.pop()
            if node not in part_of:
                part_of[node] = start
                pending += neighbours[node]
    parts: dict[int, list[tuple[int, int]]] = {}
    for source, target in edges:
        parts.setdefault(part_of[source], []).append((source, target))
    return list(parts.values())


def _runs_backwards(positions: list[Any]) -> bool:
    """Say whether more neighbours in a layer are in descending order than in ascending."""
    ordered = sorted((y, x, int(node)) for node, (x, y) in positions)
    descending = ascending = 0
    for (y, _, node), (next_y, _, next_node) in pairwise(ordered):
        if y != next_y:
            continue
        if next_node < node:
            descending += 1
        else:
            ascending += 1
    return descending > ascending


def _rank(edges: Edges) -> list[Any]:
    """Give each connected part's positions of nodes and bend points, and the edges between."""
    from fast_sugiyama import from_edges

    first_bend = 1 + max(map(max, edges), default=0)
    ranked = []
    # Each part is ranked alone and numbered from 0, or bend points would get the ids of nodes.
    for part in _connected_parts(edges):
        nodes = sorted({node for edge in part for node in edge})
        local = {node: position for position, node in enumerate(nodes)}
        thorough = len(part) <= _MOST_EDGES_RANKED_THOROUGHLY
        ((positions, _, _, links),) = from_edges(
            [(local[source], local[target]) for source, target in part],
            vertex_spacing=_GRID_STEP,
            dummy_vertices=True,
            ranking_type="minimize" if thorough else "down",
            transpose=thorough,
        )
        # The library tends to put the first node last; mirroring costs no crossings.
        # Its type lets an id be a string, hence `int`. Ids past the nodes' are bend points.
        real = [(node, point) for node, point in positions if int(node) < len(nodes)]
        if _runs_backwards(real):
            positions = [(node, (-x, y)) for node, (x, y) in positions]
        # Real nodes get their own numbers back, and bend points get numbers above all of those.
        ids: dict[Any, int] = {node: first_bend + int(node) for node, _ in positions}
        ids.update(enumerate(nodes))
        renumbered_positions = [(ids[node], point) for node, point in positions]
        # The library's type lets `links` be None.
        renumbered_links = [(ids[source], ids[target]) for source, target in links or ()]
        ranked.append((renumbered_positions, renumbered_links))
    return ranked


def _is_plain_chains(edges: Edges) -> bool:
    """Say whether no node has more than one edge in, or more than one edge out."""
    sources = {source for source, _ in edges}
    targets = {target for _, target in edges}
    return len(sources) == len(edges) and len(targets) == len(edges)


def rank_all(graphs: Sequence[Edges]) -> list[Any]:
    """Put the nodes of each graph in ranks, in this process."""
    return [_rank(edges) for edges in graphs]


def rank_in_child(graphs: Sequence[Edges]) -> list[Any]:
    """Lay out graphs that have no cycle, and whose nodes are numbered from 0 without gaps."""
    # A chain has one node in each rank, which leaves the library nothing to untangle.
    # Starting a process would cost more than ranking it.
    if all(_is_plain_chains(edges) for edges in graphs):
        return rank_all(graphs)
    try:
        return list(child_calls.ask(rank_all, graphs, _TIMEOUT_SECONDS))
    except child_calls.ChildFailed:
        cause = "This graph is too tangled to lay out"
        fix = "Close some boxes, or pick a signature."
        raise ExplorerError("layout-failed", None, cause, fix) from None
