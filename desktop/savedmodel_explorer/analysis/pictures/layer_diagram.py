"""The architecture picture shows how data flows through the layers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

from savedmodel_explorer import jobs
from savedmodel_explorer.analysis.pictures.diagram import Arrow, Box, BoxRole, Chip, Diagram
from savedmodel_explorer.analysis.pictures.families import family_of
from savedmodel_explorer.analysis.pictures.folds import Piece, folded, layers_in
from savedmodel_explorer.analysis.summary.settings import activation_of, settings_text
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.layers.layer import Feed, Layer, Network
from savedmodel_explorer.model.layers.network import network_of
from savedmodel_explorer.model.ops.view import Op
from savedmodel_explorer.model.refs import LayerRef, ObjectRef
from savedmodel_explorer.model.shapes import TensorType
from savedmodel_explorer.text import counted, shape_text, short_count

_MOST_BOXES = 1500
_MOST_OPS = 200
_QUIET_OPS = ("Identity", "ReadVariableOp", "NoOp", "Const")
LayerPath = tuple[str, ...]


def box_id(path: LayerPath) -> str:
    return "\0".join(("layer", *path))


def has_architecture(network: Network) -> bool:
    """Weights alone do not say what feeds what."""
    return any(layer.inputs for layer in network.model.layers)


def _shape_label(known: TensorType) -> str:
    return "" if known.shape is None else shape_text(known.shape)


def _weights_chip(layers: Sequence[Layer]) -> list[Chip]:
    weights = list(dict.fromkeys(weight for layer in layers for weight in layer.weights))
    if not weights:
        return []
    count = short_count(sum(weight.elements for weight in weights))
    if len(layers) > 1 or layers[0].layers:
        return [Chip(f"{count} parameters", BoxRole.VARIABLE, None)]
    main = max(weights, key=lambda weight: weight.elements)
    text = f"{main.name.rpartition('/')[2]} {shape_text(main.shape)}"
    count += " in all" if len(weights) > 1 else ""
    return [Chip(f"{text} · {count}", BoxRole.VARIABLE, ObjectRef(main.node))]


class LayerDiagram:
    def __init__(self, document: Document, toggled: Mapping[str, int], focus: str | None) -> None:
        self._document, self._network = document, network_of(document)
        self._focus = focus or ""
        self.toggled = dict(toggled)
        """The boxes around the focus are added to these, as open."""

    def diagram(self) -> Diagram:
        return self._model(self._network.model, ())

    def _is_open(self, box: str, holds_focus: bool) -> bool:
        if holds_focus:
            self.toggled[box] = 1
        return bool(self.toggled.get(box, 0) % 2)

    def _model(self, model: Layer, path: LayerPath) -> Diagram:
        layers = [layer for layer in model.layers if not layer.is_input]
        pieces = folded(layers, {feed.source for feed in model.results.values()})
        diagram, box_of = self._level(pieces, path, box_id(path))
        names = {feed.source: key for key, feed in model.results.items()}
        for key, feed in model.results.items():
            if feed.source in box_of and (not path or len(names) > 1):
                known = self._network.outputs.get(key, feed.type) if not path else feed.type
                port = Box(
                    f"{box_id(path)}\0\0out {key}", key, known.text, BoxRole.PORT, badge="out"
                )
                diagram.boxes.append(port)
                diagram.arrows.append(Arrow(box_of[feed.source], port.id))
        return diagram

    def _level(
        self, pieces: Sequence[Piece], path: LayerPath, level: str
    ) -> tuple[Diagram, dict[str, str]]:
        """Also give the box of each layer. Whatever feeds the level from outside gets a port."""
        boxes = [self._box(piece, path) for piece in jobs.each(pieces[:_MOST_BOXES])]
        box_of = {
            layer.name: box.id
            for piece, box in zip(pieces, boxes, strict=False)
            for layer in layers_in(piece)
        }
        if hidden := pieces[_MOST_BOXES:]:
            boxes.append(
                Box(f"{level}\0\0more", f"{len(hidden):,} more", "in the Layers tab", BoxRole.MORE)
            )
        feeds = {
            (feed.source, box_of[layer.name]): feed
            for piece in pieces[:_MOST_BOXES]
            for layer in layers_in(piece)
            for call in layer.calls
            for feed in call
            if box_of.get(feed.source) != box_of[layer.name]
        }
        outside = [feed for feed in feeds.values() if feed.source not in box_of]
        is_top = level == box_id(())
        # A plain chain needs no port to show where it starts.
        sources = {feed.source: feed for feed in outside} if is_top or len(outside) > 1 else {}
        inlets = {name: self._inlet(feed, path, level) for name, feed in sources.items()}
        starts = box_of | {name: inlet.id for name, inlet in inlets.items()}
        labels = {
            (starts[source], target): "" if source in inlets else _shape_label(feed.type)
            for (source, target), feed in feeds.items()
            if source in starts
        }
        arrows = [Arrow(*ends, label) for ends, label in labels.items()]
        return Diagram([*inlets.values(), *boxes], arrows), box_of

    def _inlet(self, feed: Feed, path: LayerPath, level: str) -> Box:
        is_top = level == box_id(())
        known = self._network.inputs.get(feed.source, feed.type) if is_top else feed.type
        ref = LayerRef((*path, feed.source)) if self._network.find((*path, feed.source)) else None
        box = box_id((feed.source,)) if is_top else f"{level}\0\0in {feed.source}"
        return Box(box, feed.source, known.text, BoxRole.PORT, ref, badge="in")

    def _holds_focus(self, path: LayerPath) -> bool:
        return f"{self._focus}\0".startswith(f"{box_id(path)}\0")

    def _box(self, piece: Piece, path: LayerPath) -> Box:
        if isinstance(piece, Layer):
            return self._layer_box(piece, (*path, piece.name))
        layers = piece.layers
        box = Box(
            f"{box_id((*path, layers[0].name))}\1{len(layers)}",
            piece.name,
            _contents(layers_in(piece.parts[0]) if piece.times > 1 else layers),
            _leading_family(layers),
            LayerRef((*path, layers[0].name), layers[-1].name),
            can_toggle=True,
            badge=f"× {piece.times}" if piece.times > 1 else "",
            layers=layers,
        )
        box.tooltip = f"{counted(len(layers), 'layer')}, from {layers[0].name} to {layers[-1].name}"
        holds_focus = any(self._holds_focus((*path, layer.name)) for layer in layers)
        if self._is_open(box.id, holds_focus):
            box.is_open, box.inside = True, self._level(piece.parts, path, box.id)[0]
        else:
            box.chips = _weights_chip(layers)
        return box

    def _layer_box(self, layer: Layer, path: LayerPath) -> Box:
        title = layer.class_name or layer.name
        box = Box(
            box_id(path),
            title,
            "" if title == layer.name else layer.name,
            family_of(layer),
            LayerRef(path),
        )
        shared = f"{len(layer.calls)} calls" if len(layer.calls) > 1 else ""
        box.badge, box.layers = " · ".join(filter(None, (activation_of(layer), shared))), [layer]
        guess = "Its class is told from its ops." if layer.is_guessed else ""
        box.tooltip = "\n".join(filter(None, ("/".join(path), settings_text(layer), guess)))
        ops = [] if layer.layers else self._working_ops(layer)
        box.can_toggle = bool(layer.layers) or len(ops) > 1
        if box.can_toggle and self._is_open(
            box.id, self._holds_focus(path) and self._focus != box.id
        ):
            box.is_open = True
            box.inside = self._model(layer, path) if layer.layers else self._ops(ops, box.id)
        else:
            box.chips = _weights_chip([layer])
        return box

    def _working_ops(self, layer: Layer) -> list[Op]:
        view = self._document.ops
        ops = filter(None, map(view.op, layer.ops)) if view else ()
        return list(islice((op for op in ops if op.kind not in _QUIET_OPS), _MOST_OPS))

    def _ops(self, ops: list[Op], level: str) -> Diagram:
        view = self._document.ops
        ids = {op: f"{level}\1{op.ref.function}\1{op.name}" for op in ops}
        boxes = [Box(box, op.kind, ref=op.ref, tooltip=op.name) for op, box in ids.items()]
        ends = ((view.maker(wire).op, op) for op in ids for wire in op.inputs if view)
        pairs = dict.fromkeys((ids[a], ids[b]) for a, b in ends if a in ids)
        return Diagram(boxes, [Arrow(*pair) for pair in pairs])


def _contents(layers: list[Layer]) -> str:
    """The classes that have the most weights say most about a block."""
    counts = Counter(layer.class_name or "layer" for layer in layers)
    heaviest = sorted(layers, key=lambda layer: -layer.parameters)
    names = list(dict.fromkeys(layer.class_name or "layer" for layer in heaviest))[:2]
    text = ", ".join(f"{counts[name]} {name}" if counts[name] > 1 else name for name in names)
    rest = len(layers) - sum(counts[name] for name in names)
    return f"{text}, {rest} more" if rest else text


def _leading_family(layers: list[Layer]) -> BoxRole:
    return family_of(max(layers, key=lambda layer: layer.parameters))
