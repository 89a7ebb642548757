"""The library's grid knows no sizes, so this module spreads it until no boxes overlap."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import Any

_SWEEPS = 40
_GAP_BETWEEN_BOXES = 24.0
_GAP_BESIDE_LINES = 14.0


@dataclass
class Component:
    """One connected part. `across` runs within a layer, and `along` from layer to layer."""

    across: dict[int, float]
    layer_of: dict[int, int]
    bands: list[tuple[float, float]]
    """Where each layer starts and ends."""
    routes: dict[tuple[int, int], list[int]]
    """The points at which each edge bends between its two ends."""
    width: float


def _routes(links: Sequence[Sequence[int]], real: int) -> dict[tuple[int, int], list[int]]:
    following = {source: target for source, target in links if source >= real}
    routes = {}
    for source, target in (link for link in links if link[0] < real):
        bends = []
        while target >= real:
            bends.append(target)
            target = following[target]
        routes[source, target] = bends
    return routes


def space_out(
    ranked: Any, sizes: Sequence[tuple[float, float]], gaps: Sequence[float]
) -> Component:
    """Turn the ranked grid of one connected part into positions at which no boxes overlap.

    `sizes` gives each real node's extent across and along; higher numbers are bend points.

    `gaps` gives the room that each real node needs before it.
    """
    positions = dict(ranked[0])
    links = sorted(map(tuple, ranked[1]))
    heights = sorted({y for _, y in positions.values()}, reverse=True)
    layer_at = {y: i for i, y in enumerate(heights)}
    layer_of = {node: layer_at[y] for node, (_, y) in positions.items()}
    layers: list[list[int]] = [[] for _ in heights]
    for node in sorted(positions, key=lambda node: (positions[node][0], node)):
        layers[layer_of[node]].append(node)

    def extent(node: int, axis: int) -> float:
        return sizes[node][axis] if node < len(sizes) else 0.0

    # Nodes that the library lined up move as one column, which keeps those edges straight.
    column = {node: node for node in positions}
    extended = set()
    for source, target in sorted(links, key=lambda link: layer_of[link[0]]):
        is_in_line = positions[source][0] == positions[target][0]
        aligned = is_in_line and not any(
            positions[other][0] == positions[node][0] and other != node
            for node in (source, target)
            for other in layers[layer_of[node]]
        )
        if aligned and source not in extended and column[target] == target:
            column[target] = column[source]
            extended.add(source)
    left: dict[int, dict[int, float]] = {c: {} for c in sorted(set(column.values()))}
    right: dict[int, dict[int, float]] = {c: {} for c in left}
    for a, b in (pair for layer in layers for pair in pairwise(layer)):
        gap = _GAP_BETWEEN_BOXES if max(a, b) < len(sizes) else _GAP_BESIDE_LINES
        needed = max((extent(a, 0) + extent(b, 0)) / 2 + gap, left[column[b]].get(column[a], 0))
        left[column[b]][column[a]] = right[column[a]][column[b]] = needed
    pulls: dict[int, list[int]] = {c: [] for c in left}
    for source, target in links:
        if column[source] != column[target]:
            pulls[column[source]].append(column[target])
            pulls[column[target]].append(column[source])
    indexes = _settle(left, right, pulls)
    low = min(indexes[column[n]] - extent(n, 0) / 2 for n in positions)
    across = {node: indexes[column[node]] - low for node in positions}
    bands: list[tuple[float, float]] = []
    for layer in layers:
        gap = max((gaps[node] for node in layer if node < len(sizes)), default=min(gaps))
        start = bands[-1][1] + gap if bands else 0.0
        bands.append((start, start + max(extent(node, 1) for node in layer)))
    width = max(across[node] + extent(node, 0) / 2 for node in positions)
    return Component(across, layer_of, bands, _routes(links, len(sizes)), width)


def _settle(
    left: dict[int, dict[int, float]],
    right: dict[int, dict[int, float]],
    pulls: dict[int, list[int]],
) -> dict[int, float]:
    """Pack the columns, then let each drift towards its neighbours without ever overlapping."""
    order = list(TopologicalSorter(left).static_order())
    positions: dict[int, float] = {}
    for column in order:
        positions[column] = max(
            (positions[other] + gap for other, gap in left[column].items()), default=0
        )
    for sweep in range(_SWEEPS):
        columns = order if sweep % 2 else reversed(order)
        for column in columns:
            if pulls[column]:
                wanted = sum(positions[other] for other in pulls[column]) / len(pulls[column])
                low = max((positions[o] + gap for o, gap in left[column].items()), default=wanted)
                high = min(
                    (positions[o] - gap for o, gap in right[column].items()), default=float("inf")
                )
                positions[column] = min(max(wanted, low), high)
    return positions
