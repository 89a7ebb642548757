"""Spread out the grid of `ranking.py`, which knows no sizes, until no boxes overlap."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import Any

_SWEEPS = 40
"""More sweeps bring the columns nearer to rest, and take longer."""
_GAP_BETWEEN_BOXES = 24.0
_GAP_BESIDE_LINES = 14.0
_Distances = dict[int, dict[int, float]]
"""For each column, the least distance from its middle to that of each neighbour on one side."""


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


def _routes(links: Sequence[Sequence[int]], first_bend: int) -> dict[tuple[int, int], list[int]]:
    """List the bend points of each edge. Nodes from `first_bend` up are bend points."""
    following = {source: target for source, target in links if source >= first_bend}
    routes = {}
    for source, target in links:
        if source >= first_bend:
            continue
        bends = []
        while target >= first_bend:
            bends.append(target)
            target = following[target]
        routes[source, target] = bends
    return routes


def _group_into_columns(
    grid_x: dict[int, float], links: Sequence[Sequence[int]], layer_of: dict[int, int]
) -> dict[int, int]:
    """Return each node's column, which goes by its first node.

    Nodes that the ranking lined up move as one column, which keeps those edges straight.
    """

    def source_layer(link: Sequence[int]) -> int:
        source, _ = link
        return layer_of[source]

    column = {node: node for node in grid_x}
    for source, target in sorted(links, key=source_layer):
        if grid_x[source] == grid_x[target]:
            column[target] = column[source]
    return column


def _least_distances(
    layers: list[list[int]], column: dict[int, int], breadth: dict[int, float], first_bend: int
) -> tuple[_Distances, _Distances]:
    """Return how far each column must keep from its neighbours on the left and on the right."""
    left: _Distances = {each: {} for each in sorted(set(column.values()))}
    right: _Distances = {each: {} for each in left}
    for layer in layers:
        for left_node, right_node in pairwise(layer):
            are_boxes = left_node < first_bend and right_node < first_bend
            gap = _GAP_BETWEEN_BOXES if are_boxes else _GAP_BESIDE_LINES
            needed = (breadth[left_node] + breadth[right_node]) / 2 + gap
            left_column, right_column = column[left_node], column[right_node]
            needed = max(needed, left[right_column].get(left_column, 0))
            left[right_column][left_column] = right[left_column][right_column] = needed
    return left, right


def space_out(
    ranked: Any, sizes: Sequence[tuple[float, float]], gaps: Sequence[float]
) -> Component:
    """Turn the ranked grid of one connected part into positions at which no boxes overlap.

    `ranked` is one part from `ranking.rank_all`: each node with its (x, y), and the links.
    `sizes` gives each real node's extent across and along; higher numbers are bend points.
    `gaps` gives the room that each real node needs before it.
    """
    positions, unsorted_links = ranked
    grid_x = {node: x for node, (x, _) in positions}
    grid_y = {node: y for node, (_, y) in positions}
    links = sorted(map(tuple, unsorted_links))
    # The ranking gives the first layer the largest y.
    heights = sorted(set(grid_y.values()), reverse=True)
    layer_at = {y: index for index, y in enumerate(heights)}
    layer_of = {node: layer_at[y] for node, y in grid_y.items()}
    layers: list[list[int]] = [[] for _ in heights]
    for node in sorted(grid_x, key=lambda node: (grid_x[node], node)):
        layers[layer_of[node]].append(node)

    first_bend = len(sizes)
    breadth: dict[int, float] = {}
    length: dict[int, float] = {}
    for node in grid_x:
        breadth[node], length[node] = sizes[node] if node < first_bend else (0.0, 0.0)

    column = _group_into_columns(grid_x, links, layer_of)
    left, right = _least_distances(layers, column, breadth, first_bend)
    pulls: dict[int, list[int]] = {each: [] for each in left}
    for source, target in links:
        if column[source] != column[target]:
            pulls[column[source]].append(column[target])
            pulls[column[target]].append(column[source])
    middles = _settle_columns(left, right, pulls)
    low = min(middles[column[node]] - breadth[node] / 2 for node in grid_x)
    across = {node: middles[column[node]] - low for node in grid_x}

    bands: list[tuple[float, float]] = []
    end = 0.0
    for layer in layers:
        # The default is for a layer that holds only bend points.
        gap = max((gaps[node] for node in layer if node < first_bend), default=min(gaps))
        start = end + gap if bands else 0.0
        end = start + max(length[node] for node in layer)
        bands.append((start, end))
    width = max(across[node] + breadth[node] / 2 for node in grid_x)
    return Component(across, layer_of, bands, _routes(links, first_bend), width)


def _settle_columns(
    left: _Distances, right: _Distances, pulls: dict[int, list[int]]
) -> dict[int, float]:
    """Pack the columns, then let each drift towards those that pull it, without overlapping."""
    order = list(TopologicalSorter(left).static_order())
    positions: dict[int, float] = {}
    for column in order:
        positions[column] = max(
            (positions[other] + gap for other, gap in left[column].items()), default=0
        )
    for sweep in range(_SWEEPS):
        # A column cannot pass its neighbour, so the sweeps alternate to make room on both sides.
        columns = order if sweep % 2 else reversed(order)
        for column in columns:
            if pulls[column]:
                wanted = sum(positions[other] for other in pulls[column]) / len(pulls[column])
                lows = (positions[other] + gap for other, gap in left[column].items())
                highs = (positions[other] - gap for other, gap in right[column].items())
                low, high = max(lows, default=-math.inf), min(highs, default=math.inf)
                positions[column] = min(max(wanted, low), high)
    return positions
