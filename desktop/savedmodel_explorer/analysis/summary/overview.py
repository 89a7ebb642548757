"""This module says what a document is, in a few facts."""

import re
from dataclasses import dataclass, field

from savedmodel_explorer import jobs
from savedmodel_explorer.locating import location
from savedmodel_explorer.model import weights
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.lazy import once_per_owner
from savedmodel_explorer.model.objects.graph import ROOT, ObjectKind
from savedmodel_explorer.model.ops.computation import VARIABLE_OPS, producer
from savedmodel_explorer.model.weights import Role, Value
from savedmodel_explorer.text import counted, size_text, type_text

KERAS_ADVICE = (
    "This is a Keras file, not a SavedModel: it has no signatures and cannot be served. To make "
    "one, load the model in Keras and call model.export('folder')."
)
WEIGHTS_ADVICE = (
    "This file holds weights alone. To use them, build the model in Keras and call "
    "model.load_weights on it."
)
_NO_RESULT = ("NoOp", "Const", "Assert")
_MOST_LAYERS = 1000


@dataclass
class Layer:
    node: int
    name: str
    class_name: str
    weights: list[Value] = field(default_factory=list)
    wraps_weights: bool = False
    """It has none of its own, but the layers in it do."""

    @property
    def parameters(self) -> int:
        return sum(value.elements for value in self.weights)


@dataclass
class Totals:
    parameters: int
    trainable: int | None
    disk_bytes: int
    layers: list[Layer]
    """The first of them, if there are very many."""
    layer_count: int


def headline(document: Document) -> list[str]:
    """The facts that cost nothing to learn."""
    facts = [location.KIND_NAMES[document.kind]]
    if document.tensorflow_version:
        facts.append(f"TensorFlow {document.tensorflow_version}")
    if document.keras and document.keras.version:
        facts.append(f"Keras {document.keras.version}")
    if document.tags:
        facts.append(f"{'tag' if len(document.tags) == 1 else 'tags'} {', '.join(document.tags)}")
    return facts


def summary_line(document: Document, known: Totals | None) -> str:
    facts = headline(document)
    if known:
        facts += [counted(known.parameters, "parameter"), size_text(known.disk_bytes)]
    return ", ".join(facts)


@once_per_owner
def graph_ends(document: Document) -> list[tuple[str, str, str]]:
    """Role, op name and type. A bare graph has no signature, but it has placeholders and ends."""
    if not document.computation or document.is_saved_model or document.objects.stored:
        return []
    ops = document.computation.graph.node
    infos = map(document.objects.info, jobs.each(range(len(document.objects))))
    ends = [("input", i.name, i.type_text) for i in infos if i.class_name == "Placeholder"]
    read = {producer(name) for op in jobs.each(ops) for name in op.input}
    trains = any(op.op in VARIABLE_OPS for op in ops)  # then most loose ends are not results
    unread = (op for op in ops if op.name not in read and op.input and not trains)
    return ends + [("output", o.name, o.op) for o in unread if o.op not in _NO_RESULT]


def keras_inputs(document: Document) -> list[tuple[int, str]]:
    """The input layers of a Keras file's model, each with its type."""
    if not document.keras:
        return []
    from savedmodel_explorer.model.objects.keras import layer_settings

    graph, found = document.objects, []
    for _, node in graph.edges[ROOT]:
        settings = layer_settings(config := graph.config(node))
        if not settings or config.get("class_name") != "InputLayer":
            continue
        shape = settings.get("batch_shape") or settings.get("batch_input_shape")
        if isinstance(shape, list) and all(size is None or isinstance(size, int) for size in shape):
            found.append((node, type_text(str(settings.get("dtype") or "float32"), tuple(shape))))
    return found


def _owner(document: Document, value: Value) -> tuple[int, str]:
    """The node that stands for a weight's layer, and the layer's name where only that tells."""
    tree, graph = document.tree, document.objects
    parent = tree.parent[value.node]
    if parent < 0:
        return value.node, ""
    if (
        tree.edge_name[parent] == "cell"
        and graph.info(tree.parent[parent]).kind == ObjectKind.LAYER
    ):
        return tree.parent[parent], ""
    in_list = tree.edge_name[parent].endswith("variables") and tree.parent[parent] == ROOT
    if in_list and graph.stored and (scope := value.info.name.rpartition("/")[0]):
        return parent, scope  # a Keras 3 export keeps no layers, only their names
    return parent, ""


def _reading_order(document: Document, wanted: set[int]) -> list[int]:
    """Depth first, so that a nested model's layers stay together."""
    tree = document.tree
    children: dict[int, list[int]] = {}
    for node in tree.order:
        children.setdefault(tree.parent[node], []).append(node)
    found: list[int] = []
    stack = children[-1][::-1]
    while stack and len(found) < _MOST_LAYERS:
        if (node := stack.pop()) in wanted:
            found.append(node)
        stack += children.get(node, [])[::-1]
    return found


def _layers(document: Document, own: list[Value]) -> tuple[list[Layer], int]:
    graph, tree = document.objects, document.tree
    held: dict[int, dict[str, list[Value]]] = {}
    for value in jobs.each(own):
        node, scope = _owner(document, value)
        held.setdefault(node, {}).setdefault(scope, []).append(value)
    for node in jobs.each(tree.order[1 : tree.reached_by_edges]):
        named_like_one = re.fullmatch(r"layer-[0-9]+", tree.edge_name[node])
        if (named_like_one or document.keras) and graph.info(node).kind == ObjectKind.LAYER:
            held.setdefault(node, {"": []})
    layers = []
    for node in _reading_order(document, set(held)):
        info = graph.info(node)
        for scope, values in held[node].items():
            name = scope or (info.name if info.kind == ObjectKind.LAYER else "") or tree.path(node)
            wraps = not values and weights.inventory(document).bytes_below[node] > 0
            layers.append(
                Layer(values[0].node if scope else node, name, info.class_name, values, wraps)
            )
    return layers, sum(map(len, held.values()))


@once_per_owner
def totals(document: Document) -> Totals:
    graph, parent = document.objects, document.tree.parent
    own = [
        value
        for value in weights.inventory(document).with_role(Role.WEIGHT, Role.DUPLICATE)
        # Two Keras layers that happen to start out equal are still two layers.
        if value.role == Role.WEIGHT
        or graph.info(max(0, parent[value.node])).kind == ObjectKind.LAYER
    ]
    marked = bool(own) and all(value.info.trainable is not None for value in own)
    layers, layer_count = _layers(document, own)
    return Totals(
        parameters=sum(value.elements for value in own),
        trainable=sum(value.elements for value in own if value.info.trainable) if marked else None,
        disk_bytes=sum(stamp.size for stamp in document.files.values()),
        layers=layers,
        layer_count=layer_count,
    )
