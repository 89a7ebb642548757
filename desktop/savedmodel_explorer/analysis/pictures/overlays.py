"""Give each box of the architecture a heat from 0 to 1, to colour it in place of its family."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING

from savedmodel_explorer.analysis.pictures.diagram import Box
from savedmodel_explorer.base.text import Shape, shape_text
from savedmodel_explorer.model.network.layer import Layer, Network, every_layer
from savedmodel_explorer.model.refs import LayerRef, ObjectRef, Ref, TensorRef

if TYPE_CHECKING:
    from savedmodel_explorer.analysis.checks.finding import Finding, Report
    from savedmodel_explorer.analysis.diff.change import Change
    from savedmodel_explorer.analysis.predicting.prediction import Prediction

Heats = dict[str, float]
Flags = dict[str, tuple[str, str]]
"""A tone and a few words for each flagged box, by its id."""
Worth = Callable[[Layer], float]
"""A function that gives the figure of a layer from which its heat is made."""
_LEAST_HEAT, _HEAT_RANGE = 0.1, 0.9
"""The smallest activation still gets some heat, so that it differs from a box that has none."""


class Overlay(StrEnum):
    """What the boxes of the architecture are coloured by."""

    FAMILY = "family"
    PARAMETERS = "parameters"
    COST = "multiply-adds"
    FINDINGS = "findings"
    ACTIVATIONS = "activations"


def _closed_layer_boxes(boxes: Iterable[Box]) -> list[Box]:
    return [box for box in boxes if box.layers and not box.inside]


def _heats(boxes: Iterable[Box], worth: Worth, combine: Callable[[list[float]], float]) -> Heats:
    values = {
        box.id: combine([worth(layer) for layer in box.layers])
        for box in _closed_layer_boxes(boxes)
    }
    most = max(values.values(), default=0) or 1
    # The square root keeps small shares in sight.
    return {box: math.sqrt(value / most) for box, value in values.items()}


def _worth_if_referred_to(network: Network, refs: Collection[Ref]) -> Worth:
    """Return a function that is 1 for a layer that holds anything in `refs`, and else 0."""
    named = {network.find(ref.path) for ref in refs if isinstance(ref, LayerRef)}

    def worth(top: Layer) -> float:
        inner = [layer for _, layer in every_layer([top])]
        held: list[Ref] = [op for layer in inner for op in layer.ops]
        for weight in top.weights:
            held += [ObjectRef(weight.node), TensorRef(weight.key or "")]
        held += [ObjectRef(layer.node) for layer in inner if layer.node is not None]
        is_referred_to = not named.isdisjoint(inner) or any(ref in refs for ref in held)
        return 1.0 if is_referred_to else 0.0

    return worth


def heats_of(
    network: Network, boxes: Iterable[Box], overlay: Overlay, findings: "Sequence[Finding]"
) -> Heats | None:
    """Give each closed box its heat under an overlay, or return None to colour by family."""
    if overlay == Overlay.FAMILY:
        return None
    if overlay == Overlay.FINDINGS:
        refs = {item.ref for finding in findings for item in finding.evidence if item.ref}
        return _heats(boxes, _worth_if_referred_to(network, refs), max)
    if overlay == Overlay.COST:
        # Where a layer's cost is unknown, its cost for the default inputs stands in.
        return _heats(
            boxes, lambda layer: layer.multiply_adds or layer.default_multiply_adds or 0, sum
        )
    return _heats(boxes, lambda layer: layer.parameters, sum)


def change_heats(network: Network, boxes: Iterable[Box], changes: "Sequence[Change]") -> Heats:
    """Heat each closed box by the largest relative change among its weights.

    A change that has no measure, such as one of shape, is as hot as the largest that has.
    """
    from savedmodel_explorer.analysis.diff.change import ChangeKind

    real = [change for change in changes if change.change != ChangeKind.RENAMED and change.new_ref]
    sizes = {change.new_ref: change.figures.get("relative_difference") for change in real}
    # A size of 0 is no measure, since a change to or from NaN alone has that size.
    measured = {ref: size for ref, size in sizes.items() if size and math.isfinite(size)}
    largest = max(measured.values(), default=1)
    unmeasured = _worth_if_referred_to(
        network, {ref for ref in sizes if ref and ref not in measured}
    )

    def worth(layer: Layer) -> float:
        own = (sizes.get(TensorRef(weight.key or "")) or 0 for weight in layer.weights)
        return largest if unmeasured(layer) else max(own, default=0)

    return _heats(boxes, worth, max)


def activation_marks(
    network: Network, boxes: Iterable[Box], prediction: "Prediction"
) -> tuple[Heats, Flags]:
    """Heat each box by the size of what it gives, and flag dead layers and the first NaN."""
    paths = {layer: path for path, layer in every_layer(network.model.layers)}
    activations = {one.path: one for one in prediction.activations or ()}
    sizes: dict[str, float] = {}
    flags: Flags = {}
    spoiled = prediction.non_finite
    for box in _closed_layer_boxes(boxes):
        inside = [paths[layer] for _, layer in every_layer(box.layers) if layer in paths]
        if dead := sum(activations[path].is_dead for path in inside if path in activations):
            flags[box.id] = ("warning", f"{dead} dead" if len(inside) > 1 else "dead")
        if spoiled and spoiled.path in inside:
            origin = f", from {spoiled.weight}" if spoiled.weight else ""
            flags[box.id] = ("error", f"first {spoiled.kind}{origin}")
        last = activations.get(paths.get(box.layers[-1], ()))
        if last and last.magnitude:
            sizes[box.id] = math.log10(last.magnitude)
    low, high = min(sizes.values(), default=0), max(sizes.values(), default=0)
    spread = (high - low) or 1
    heats = {box: _LEAST_HEAT + _HEAT_RANGE * (size - low) / spread for box, size in sizes.items()}
    return heats, flags


def _shapes_of(layer: Layer) -> dict[str, Shape]:
    outputs = {"output": layer.outputs[0].shape} if layer.outputs else {}
    return outputs | {weight.name: weight.shape for weight in layer.weights}


def shape_flags(old: Network, new: Network, boxes: Iterable[Box]) -> Flags:
    """Flag each box of the new network whose output or weight had another shape in the old one."""
    paths = {layer: path for path, layer in every_layer(new.model.layers)}
    flags: Flags = {}
    earlier = dict(every_layer(old.model.layers))
    for box in _closed_layer_boxes(boxes):
        counterpart = earlier.get(paths.get(box.layers[-1], ()))
        if not counterpart:
            continue
        was, now = _shapes_of(counterpart), _shapes_of(box.layers[-1])
        reshaped = (name for name in now if name in was and was[name] != now[name])
        if name := next(reshaped, None):
            flags[box.id] = "warning", f"{name} {shape_text(was[name])} → {shape_text(now[name])}"
    return flags


def obstacle_flags(network: Network, boxes: Iterable[Box], report: "Report | None") -> Flags:
    """Flag each box that holds an obstacle to a converter."""
    verdicts = report.conversions.values() if report else ()
    op_of_layer = {}
    for verdict in verdicts:
        for obstacle in verdict.obstacles:
            if isinstance(obstacle.ref, LayerRef):
                op_of_layer[network.find(obstacle.ref.path)] = obstacle.op
    if not op_of_layer:
        return {}
    flags: Flags = {}
    for box in _closed_layer_boxes(boxes):
        for _, layer in every_layer(box.layers):
            if layer in op_of_layer:
                flags[box.id] = ("error", op_of_layer[layer])
    return flags
