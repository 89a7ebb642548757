"""Reduce a picture to its closed boxes, at any depth, and the edges that join them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from savedmodel_explorer.analysis.pictures.diagram import Box, Diagram, Side
from savedmodel_explorer.model.network.layer import Feed, Layer, Network
from savedmodel_explorer.model.walks import breadth_first

Chain = tuple[Layer, ...]
"""The layers that lead from the model down to one layer."""


@dataclass
class ClosedBoxes:
    """The closed boxes of a picture, and the pairs of box ids that an edge joins."""

    boxes: list[Box] = field(default_factory=list)
    edges: list[tuple[str, str]] = field(default_factory=list)


def _feeds_of(layer: Layer) -> list[Feed]:
    return [feed for call in layer.calls for feed in call]


class _Edges:
    """Follow each feed in and out of the open boxes, to the closed one that it comes from."""

    def __init__(self, network: Network, boxes: list[Box]) -> None:
        self._model = network.model
        self._box_of = {layer: box.id for box in boxes for layer in box.layers}
        self._inputs = {box.title: box.id for box in boxes if box.side == Side.INPUT}
        self._outputs = {box.title: box.id for box in boxes if box.side == Side.OUTPUT}
        self._by_name: dict[Layer, Mapping[str, Layer]] = {}

    def all(self) -> Iterator[tuple[str, str]]:
        """Yield the ids of the source and the target of each edge, some more than once."""
        top: Chain = (self._model,)
        for chain in breadth_first([top], self._inner_chains):
            if box := self._box_of.get(chain[-1]):
                for source in self._boxes_feeding(chain):
                    if source != box:
                        yield source, box
        for key, feed in self._model.results.items():
            if key in self._outputs:
                for source in self._sources(top, feed):
                    yield source, self._outputs[key]

    def _inner_chains(self, chain: Chain) -> list[Chain]:
        """List the chains to the layers inside a chain's last, unless that is in a closed box."""
        if chain[-1] in self._box_of:
            return []
        return [(*chain, layer) for layer in chain[-1].layers if not layer.is_input]

    def _boxes_feeding(self, chain: Chain) -> Iterator[str]:
        """Yield the closed boxes that feed the last layer of a chain."""
        holder = chain[:-1]
        for feed in _feeds_of(chain[-1]):
            yield from self._sources(holder, feed)
        # A wrapper records no calls of what it wraps, and hands its own input to that.
        is_nested = len(holder) > 1
        if is_nested and not any(layer.calls for layer in holder[-1].layers):
            yield from self._boxes_feeding(holder)

    def _sources(self, holder: Chain, feed: Feed) -> Iterator[str]:
        """Yield the closed boxes behind a feed that lies inside the last layer of `holder`."""
        around = holder[-1]
        if around not in self._by_name:
            self._by_name[around] = {
                inner.name: inner for inner in around.layers if not inner.is_input
            }
        if layer := self._by_name[around].get(feed.source):
            yield from self._boxes_behind_output((*holder, layer), feed.output)
        elif around is self._model:
            keys = around.inlets.get(feed.source, [feed.source])
            yield from (self._inputs[key] for key in keys if key in self._inputs)
        else:
            outer_sources = around.inlets.get(feed.source, ())
            outer_feeds = [outer for outer in _feeds_of(around) if outer.source in outer_sources]
            for outer in outer_feeds:
                yield from self._sources(holder[:-1], outer)
            # Where the inlet's own source is unknown, take all that feeds the layer around it.
            if not outer_feeds:
                yield from self._boxes_feeding(holder)

    def _boxes_behind_output(self, chain: Chain, output: int) -> Iterator[str]:
        """Yield the closed boxes that make one output of the last layer of a chain."""
        layer = chain[-1]
        if box := self._box_of.get(layer):
            yield box
        elif results := list(layer.results.values()):
            # A call's outputs are only those that are used, so calls may number them differently.
            names_one_result = len(layer.calls) == 1 and 0 <= output < len(results)
            feeds = [results[output]] if names_one_result else results
            for feed in feeds:
                yield from self._sources(chain, feed)
        else:
            # A layer that records no results, such as a wrapper, gives those of its inner layers.
            for inner in self._inner_chains(chain):
                yield from self._boxes_behind_output(inner, 0)


def closed_boxes(diagram: Diagram, network: Network | None) -> ClosedBoxes:
    """Collect a diagram's closed boxes, at any depth, and the edges between them.

    `network` is what the diagram draws, if it is a picture of layers.
    """
    if network is None:
        return ClosedBoxes(
            diagram.boxes, [(arrow.source, arrow.target) for arrow in diagram.arrows]
        )
    boxes = []
    pending = diagram.boxes[::-1]
    while pending:
        box = pending.pop()
        # A layer that is open only to show its ops still counts as closed.
        if box.inside and any(inner.layers for inner in box.inside.boxes):
            pending += box.inside.boxes[::-1]
        elif box.layers or box.side:  # This leaves out the ports inside open boxes.
            boxes.append(box)
    return ClosedBoxes(boxes, list(dict.fromkeys(_Edges(network, boxes).all())))
