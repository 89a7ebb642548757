"""An overlay gives each box of the architecture a heat from 0 to 1, in place of its family."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING

from savedmodel_explorer.analysis.pictures.diagram import Box
from savedmodel_explorer.model.network.layer import Layer, Network, every_layer
from savedmodel_explorer.model.refs import LayerRef, ObjectRef, Ref, TensorRef

if TYPE_CHECKING:
    from savedmodel_explorer.analysis.checks.finding import Finding
    from savedmodel_explorer.analysis.diff.change import Change

Heats = dict[str, float]
Worth = Callable[[Layer], float]


class Overlay(StrEnum):
    FAMILY = "family"
    PARAMETERS = "parameters"
    COST = "multiply-adds"
    FINDINGS = "findings"


def _heats(boxes: Iterable[Box], worth: Worth, combine: Callable[[list[float]], float]) -> Heats:
    values = {
        box.id: combine([worth(layer) for layer in box.layers])
        for box in boxes
        if box.layers and not box.inside
    }
    most = max(values.values(), default=0) or 1
    # The root keeps small shares in sight.
    return {box: math.sqrt(value / most) for box, value in values.items()}


def _named_in(network: Network, refs: Collection[Ref]) -> Worth:
    named = {network.find(ref.path) for ref in refs if isinstance(ref, LayerRef)}

    def worth(top: Layer) -> float:
        inner = [layer for _, layer in every_layer([top])]
        held: list[Ref] = [op for layer in inner for op in layer.ops]
        held += [ref for w in top.weights for ref in (ObjectRef(w.node), TensorRef(w.key or ""))]
        held += [ObjectRef(layer.node) for layer in inner if layer.node is not None]
        return not named.isdisjoint(inner) or any(ref in refs for ref in held)

    return worth


def heats_of(
    network: Network, boxes: Iterable[Box], overlay: Overlay, findings: "Sequence[Finding]"
) -> Heats | None:
    if overlay == Overlay.FAMILY:
        return None
    if overlay == Overlay.FINDINGS:
        refs = {item.ref for finding in findings for item in finding.evidence if item.ref}
        return _heats(boxes, _named_in(network, refs), max)
    if overlay == Overlay.COST:
        return _heats(
            boxes, lambda layer: layer.multiply_adds or layer.default_multiply_adds or 0, sum
        )
    return _heats(boxes, lambda layer: layer.parameters, sum)


def change_heats(network: Network, boxes: Iterable[Box], changes: "Sequence[Change]") -> Heats:
    """A change that has no measure, such as one of shape, is as hot as the largest that has."""
    real = [change for change in changes if change.change != "renamed" and change.new_ref]
    sizes = {c.new_ref: c.figures.get("relative_difference") for c in real}
    largest = max((size for size in sizes.values() if size and math.isfinite(size)), default=1)
    unmeasured = _named_in(
        network, {ref for ref, size in sizes.items() if ref and not (size and size <= largest)}
    )

    def worth(layer: Layer) -> float:
        own = (sizes.get(TensorRef(weight.key or "")) or 0 for weight in layer.weights)
        return largest if unmeasured(layer) else max(own, default=0)

    return _heats(boxes, worth, max)
