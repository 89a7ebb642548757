"""Build the architecture picture, which shows how data flows through the layers.

The parts of a box's id are joined by control characters, so that ids do not clash with layer
names. One NUL comes before a layer's name, and two before a port or the "more" box. The character
with code 1 comes before a block's number of layers, and code 2 before an op's position.
"""

from collections.abc import Mapping, Sequence

from savedmodel_explorer.analysis.pictures.blocks import folded
from savedmodel_explorer.analysis.pictures.diagram import (
    Arrow,
    Box,
    BoxLabel,
    BoxRole,
    Diagram,
    Side,
    is_open_after_toggles,
)
from savedmodel_explorer.analysis.pictures.families import family_of, family_of_op, wrapped_layer
from savedmodel_explorer.analysis.summary.repeats import Piece, layers_in
from savedmodel_explorer.analysis.summary.settings import activation_of, settings_text
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import counted, shape_text, short_count
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.step import Step, past_copies
from savedmodel_explorer.model.keras.op_layers import operation_of
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Feed, Layer, Network
from savedmodel_explorer.model.ops.view import COPYING_OPS
from savedmodel_explorer.model.refs import LayerRef, ObjectRef
from savedmodel_explorer.model.shapes import TensorType

_MOST_BOXES = 1500
"""The boxes drawn on one level. The rest become one box, which bounds the work of the layout."""
_MOST_OPS = 200
"""The ops drawn inside an open layer. The rest become one box."""
_FEW_LAYERS = 4
"""The most layers on a level where one of them may be open at first, as a backbone with a head."""
LayerPath = tuple[str, ...]


def box_id(path: LayerPath) -> str:
    """Return the id of the box that shows the layer at a path."""
    return "\0".join(("layer", *path))


def _is_wired(holder: Layer) -> bool:
    return any(layer.inputs for layer in holder.layers)


def has_architecture(network: Network) -> bool:
    """Say whether it is known what feeds what, which weights alone do not tell."""
    return _is_wired(network.model)


def _shape_label(known: TensorType) -> str:
    return "" if known.shape is None else shape_text(known.shape)


def _weights_label(layers: Sequence[Layer]) -> list[BoxLabel]:
    weights = list(dict.fromkeys(weight for layer in layers for weight in layer.weights))
    if not weights:
        return []
    count = short_count(sum(weight.elements for weight in weights))
    if len(layers) > 1 or layers[0].layers:
        return [BoxLabel(f"{count} parameters", BoxRole.VARIABLE, None)]
    main = max(weights, key=lambda weight: weight.elements)
    _, _, short_name = main.name.rpartition("/")
    text = f"{short_name} {shape_text(main.shape)}"
    if len(weights) > 1:
        count += " in all"
    return [BoxLabel(f"{text} · {count}", BoxRole.VARIABLE, ObjectRef(main.node))]


def _sole_wrapper(layers: Sequence[Layer]) -> Layer | None:
    """Return the layer that holds most of a short list, and would hide it if closed.

    It must hold over twice as many layers as there are beside it, counted at any depth.
    """
    real = [layer for layer in layers if not layer.is_op]
    largest = max(real, key=lambda layer: layer.tally.layers, default=None)
    if largest is None or len(real) > _FEW_LAYERS or not _is_wired(largest):
        return None
    others = sum(1 + layer.tally.layers for layer in real if layer is not largest)
    return largest if largest.tally.layers > 2 * others else None


class LayerDiagram:
    """A builder of the architecture picture, with some boxes toggled and one in focus."""

    def __init__(self, document: Document, toggled: Mapping[str, int], focus: str | None) -> None:
        self._network = network_of(document)
        self._focus = focus or ""
        self.toggled = dict(toggled)
        """The times that each box was toggled. Those around the focus are added, as open."""
        self._open_at_first = {self._network.model}
        """The model, and each sole wrapper directly inside one of these, added as it is drawn."""

    def diagram(self) -> Diagram:
        """Build the top level, with a port for each input and output of the model."""
        network = self._network
        diagram = self._model_diagram(network.model, ())
        ports = [self._input_port(key, known) for key, known in network.inputs.items()]
        diagram.boxes = [*ports, *diagram.boxes]
        return diagram

    def _input_port(self, key: str, known: TensorType) -> Box:
        layer = self._network.find((key,))
        ref = LayerRef((key,)) if layer and layer.is_input else None
        return Box(
            self._input_id(key), key, known.text, BoxRole.PORT, ref, badge="in", side=Side.INPUT
        )

    def _input_id(self, key: str) -> str:
        """Return the id of an input's port.

        An input layer is selected by its port. Any other layer of that name has its own box.
        """
        layer = self._network.find((key,))
        return box_id((key,)) if layer and layer.is_input else f"{box_id(())}\0\0in {key}"

    def _is_open(self, box: str, holds_focus: bool, at_first: bool = False) -> bool:
        """Say whether a box is open, and record it as open if the focus lies inside it."""
        if holds_focus:
            # An odd count flips a box's first state, so either count leaves the box open.
            self.toggled[box] = 0 if at_first else 1
        return is_open_after_toggles(box, self.toggled, at_first)

    def _drawn_layers(self, model: Layer, path: LayerPath) -> list[Layer]:
        """List the layers that get a box. One that never runs is drawn only when selected."""
        is_wired = _is_wired(model)
        drawn = []
        for layer in model.layers:
            if layer.is_input:
                continue
            if layer.calls or not is_wired or self._holds_focus((*path, layer.name)):
                drawn.append(layer)
        return drawn

    def _model_diagram(self, model: Layer, path: LayerPath) -> Diagram:
        """Draw the layers directly inside a model, and the ports of its outputs."""
        is_top = not path
        layers = self._drawn_layers(model, path)
        level = box_id(path)
        if model in self._open_at_first and (wrapper := _sole_wrapper(layers)):
            self._open_at_first.add(wrapper)
        sources = {feed.source for feed in model.results.values()}
        diagram, box_of = self._pieces_diagram(folded(layers, sources), path, level)
        outputs = self._network.outputs
        if not is_top:
            # An inner model needs ports only where its outputs come from several layers.
            outputs = {key: feed.type for key, feed in model.results.items() if len(sources) > 1}
        for key, known in outputs.items():
            port = Box(f"{level}\0\0out {key}", key, known.text, BoxRole.PORT, badge="out")
            port.side = Side.OUTPUT if is_top else None
            feed = model.results.get(key)
            starts = [] if feed is None else self._starts(feed.source, box_of, is_top)
            # An output of the whole model is drawn even if its source is unknown.
            if starts or is_top:
                diagram.boxes.append(port)
                diagram.arrows += [Arrow(start, port.id) for start in starts]
        return diagram

    def _starts(self, source: str, box_of: Mapping[str, str], is_top: bool) -> list[str]:
        """List the boxes from which the arrows for a source leave."""
        if source in box_of:
            return [box_of[source]]
        # Any other source lies outside this level. At the top, it stands for the model's inputs.
        keys = self._network.model.inlets.get(source, [source]) if is_top else []
        return [self._input_id(key) for key in keys if key in self._network.inputs]

    def _pieces_diagram(
        self, pieces: Sequence[Piece], path: LayerPath, level: str
    ) -> tuple[Diagram, dict[str, str]]:
        """Draw some pieces, and give the box of each layer and of each source from outside."""
        boxes = [self._piece_box(piece, path) for piece in jobs.each(pieces[:_MOST_BOXES])]
        if hidden := pieces[_MOST_BOXES:]:
            more = Box(
                f"{level}\0\0more", f"{len(hidden):,} more", "in the Layers tab", BoxRole.MORE
            )
            more.layers = [layer for piece in hidden for layer in layers_in(piece)]
            boxes.append(more)
        box_of = {layer.name: box.id for box in boxes for layer in box.layers}
        feeds = _feeds_between_boxes(boxes, box_of)
        # The path cannot tell this, since an open block has the path of the model around it.
        is_top = level == box_id(())
        # A feed that carries only a shape has no type, so any other describes its source better.
        # Those come last, and so are the ones that the dictionary keeps.
        typed_last = sorted(feeds.values(), key=lambda feed: feed.type.shape is not None)
        outside = {feed.source: feed for feed in typed_last if feed.source not in box_of}
        # A plain chain needs no port to show where it starts.
        ports = {
            name: Box(f"{level}\0\0in {name}", name, feed.type.text, BoxRole.PORT, badge="in")
            for name, feed in outside.items()
            if len(outside) > 1 and not is_top
        }
        box_of |= {name: port.id for name, port in ports.items()}
        labels: dict[tuple[str, str], str] = {}
        for (source, target), feed in feeds.items():
            for start in self._starts(source, box_of, is_top):
                # An arrow from outside starts at a port, which shows the shape itself.
                labels[start, target] = "" if source in outside else _shape_label(feed.type)
        arrows = [Arrow(*ends, label) for ends, label in labels.items()]
        return Diagram([*ports.values(), *boxes], arrows), box_of

    def _holds_focus(self, path: LayerPath) -> bool:
        """Say whether the focus is on the layer at a path, or on one inside it."""
        # The closing NUL keeps a focus on dense_1 from counting as one on dense.
        return f"{self._focus}\0".startswith(f"{box_id(path)}\0")

    def _piece_box(self, piece: Piece, path: LayerPath) -> Box:
        if isinstance(piece, Layer):
            return self._layer_box(piece, (*path, piece.name))
        layers = piece.layers
        box = Box(
            f"{box_id((*path, layers[0].name))}\1{len(layers)}",
            piece.name,
            piece.contents,
            _leading_family(layers),
            LayerRef((*path, layers[0].name), layers[-1].name),
            can_toggle=True,
            badge=f"× {piece.times}" if piece.times > 1 else "",
            repeats=piece.times,
            layers=layers,
        )
        box.tooltip = f"{counted(len(layers), 'layer')}, from {layers[0].name} to {layers[-1].name}"
        holds_focus = any(self._holds_focus((*path, layer.name)) for layer in layers)
        if self._is_open(box.id, holds_focus):
            box.inside, _ = self._pieces_diagram(piece.parts, path, box.id)
            box.is_open = True
        else:
            box.labels = _weights_label(layers)
        return box

    def _layer_box(self, layer: Layer, path: LayerPath) -> Box:
        title = operation_of(layer.config) if layer.is_op and layer.config else layer.class_name
        title = title or layer.name
        box = Box(
            box_id(path),
            title,
            "" if title == layer.name else layer.name,
            family_of(layer),
            LayerRef(path),
        )
        shared = f"{len(layer.calls)} calls" if len(layer.calls) > 1 else ""
        inner = wrapped_layer(layer)
        remark = inner.class_name if inner else activation_of(layer)
        box.badge = " · ".join(filter(None, (remark, shared)))
        box.layers = [layer]
        guess = "Its class is told from its ops." if layer.is_guessed else ""
        box.tooltip = "\n".join(filter(None, ("/".join(path), settings_text(layer), guess)))
        steps = [] if layer.layers else _working_steps(layer)
        box.can_toggle = bool(layer.layers) or len(steps) > 1
        holds_focus = self._holds_focus(path) and self._focus != box.id
        if box.can_toggle and self._is_open(box.id, holds_focus, layer in self._open_at_first):
            box.is_open = True
            if layer.layers:
                box.inside = self._model_diagram(layer, path)
            else:
                box.inside = _ops_diagram(steps, box.id)
        else:
            box.labels = _weights_label([layer])
        return box


def _feeds_between_boxes(
    boxes: list[Box], box_of: Mapping[str, str]
) -> dict[tuple[str, str], Feed]:
    """Return the feeds that enter a box from outside it, by their source and that box's id."""
    feeds = {}
    for box in boxes:
        calls = [call for layer in box.layers for call in layer.calls]
        for call in calls:
            for feed in call:
                key = feed.source, box.id
                # A later feed that carries only a shape must not replace one that has a type.
                adds_nothing = key in feeds and feed.type.shape is None
                if box_of.get(feed.source) != box.id and not adds_nothing:
                    feeds[key] = feed
    return feeds


def _working_steps(layer: Layer) -> list[Step]:
    return [step for step in layer.steps if step.kind not in COPYING_OPS]


def _ops_diagram(steps: list[Step], level: str) -> Diagram:
    ids = {step: f"{level}\2{position}" for position, step in enumerate(steps[:_MOST_OPS])}
    boxes = [
        Box(box, step.kind, role=family_of_op(step.kind), ref=step.op.ref, tooltip=step.path)
        for step, box in ids.items()
    ]
    if hidden := steps[_MOST_OPS:]:
        more = Box(f"{level}\0\0more", f"{len(hidden):,} more", role=BoxRole.MORE)
        boxes.append(more)
        ids |= dict.fromkeys(hidden, more.id)
    ends = ((past_copies(tensor).step, step) for step in steps for tensor in step.inputs)
    pairs = dict.fromkeys((ids[source], ids[step]) for source, step in ends if source in ids)
    return Diagram(boxes, [Arrow(start, end) for start, end in pairs if start != end])


def _leading_family(layers: list[Layer]) -> BoxRole:
    return family_of(max(layers, key=lambda layer: layer.parameters))
