"""An inspection holds all that the files say about one selected thing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from google.protobuf.message import Message

from savedmodel_explorer.analysis.browsing import naming, relations
from savedmodel_explorer.analysis.tensors.lookup import find_tensor
from savedmodel_explorer.base.text import counted, shorten, size_text, type_text
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.checkpoint.bundle import Bundle
from savedmodel_explorer.locating.location import KIND_NAMES
from savedmodel_explorer.model import weights
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.cached import layer_paths, network_of
from savedmodel_explorer.model.network.layer import Layer
from savedmodel_explorer.model.network.naming import key_name, shown_name
from savedmodel_explorer.model.objects.graph import Edge, ObjectKind
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.refs import (
    TOP_LEVEL,
    EdgeRef,
    FileRef,
    FunctionRef,
    LayerRef,
    ObjectRef,
    OpRef,
    Ref,
    SignatureRef,
    TensorRef,
)
from savedmodel_explorer.presentation.rows import leads
from savedmodel_explorer.presentation.rows.fields import FieldLister, json_entry
from savedmodel_explorer.presentation.rows.layer_table import class_text
from savedmodel_explorer.presentation.rows.outline import Entry, mapped
from savedmodel_explorer.presentation.rows.previews import preview_of
from savedmodel_explorer.presentation.tone import Tone

LabelledRef = tuple[str, Ref]


@dataclass
class Inspection:
    """What the inspector shows of one thing: a title, an outline, and perhaps a preview."""

    title: str
    subtitle: str = ""
    entries: list[Entry] = field(default_factory=list)
    preview: str | None = None
    """The start of a file, as text."""


def inspect(document: Document, ref: Ref, show_unset: bool = False) -> Inspection:
    """Gather the facts, links and stored fields of whatever a ref names."""
    inspector = _Inspector(document, show_unset, naming.shown_text(document, ref))
    match ref:
        case ObjectRef(node):
            inspector.object(node)
        case TensorRef(key):
            inspector.tensor(key)
        case SignatureRef(key):
            inspector.signature(key)
        case FunctionRef(name):
            inspector.function(name)
        case OpRef():
            inspector.op(ref)
        case LayerRef(names, through):
            inspector.layer(names, through)
        case EdgeRef():
            inspector.result.subtitle = "edge"
            inspector.result.entries = leads.edge_facts(ref)
        case FileRef(path):
            inspector.file(path)
        case _:
            inspector.model()
    return inspector.result


def _model_facts(document: Document) -> list[tuple[str, str]]:
    facts = {
        "kind": KIND_NAMES[document.kind],
        "TensorFlow": document.tensorflow_version,
        "Keras": document.keras_version,
        "tags": ", ".join(document.tags),
    }
    return [(name, text) for name, text in facts.items() if text]


class _Inspector:
    def __init__(self, document: Document, show_unset: bool, title: str) -> None:
        self.document, self.show_unset = document, show_unset
        self.result = Inspection(title)

    def _fields(self, message: Message | None, function: str = TOP_LEVEL) -> list[Entry]:
        lister = FieldLister(self.document, self.show_unset, function)
        return lister.entries(message) if message is not None else []

    def _section(self, title: str, children: Sequence[Entry], expanded: bool = True) -> None:
        if children:
            expanded = expanded and len(children) <= 40
            note = "" if expanded else counted(len(children), "item")
            entry = Entry((title, note, "", ""), children, tone=Tone.HEADING, expanded=expanded)
            self.result.entries.append(entry)

    def _raw(self, fields: Sequence[Entry]) -> None:
        """Every stored field is one fold below, unless there is nothing else to show."""
        self._section("fields", fields, expanded=not self.result.entries)

    def _link(self, label: str, ref: Ref) -> Entry:
        return Entry((label, shorten(naming.shown_text(self.document, ref), 500), "", ""), ref=ref)

    def _links(self, title: str, links: Sequence[LabelledRef], expanded: bool = True) -> None:
        self._section(title, mapped(links, lambda link: self._link(*link)), expanded)

    def model(self) -> None:
        document = self.document
        self.result.subtitle = str(document.location.shown_path)
        self.result.entries += [leads.fact(*pair) for pair in _model_facts(document)]
        self._section("files", mapped(list(document.contents.items()), self._file), False)
        self._raw(self._fields(document.model) if document.meta else [])
        if isinstance(document.tensors, Bundle):
            self._section("index header", self._fields(document.tensors.header), False)
        for title, record in document.json_records.items():
            self._section(title, json_entry("", record).children, False)
        self._section(Part.FINGERPRINT, self._fields(document.fingerprint), False)

    def _file(self, item: tuple[Path, files.Stamp]) -> Entry:
        return leads.fact(item[0].name, size_text(item[1].size), FileRef(item[0]))

    def object(self, node: int) -> None:
        document, graph = self.document, self.document.objects
        info = graph.info(node)
        message = graph.message(node)
        self.result.title = shown_name(document, node)
        facts = (f"{info.kind} #{node}", info.class_name, info.type_text)
        self.result.subtitle = "   ".join(filter(None, facts))
        if info.kind == ObjectKind.LAYER and (path := layer_paths(document).get(node)):
            self._layer_lead(path)
        elif info.kind == ObjectKind.OP and document.ops:
            self._op_lead(OpRef(TOP_LEVEL, info.name))
        elif info.kind == ObjectKind.VARIABLE:
            trainable = ""
            if info.trainable is not None:
                trainable = "yes" if info.trainable else "no"
            known = {"name": info.name, "type": info.type_text, "trainable": trainable}
            self.result.entries += [leads.fact(*pair) for pair in known.items() if pair[1]]
        elif children := graph.edges[node]:
            self._section("children", mapped(children, self._child))
        stored = document.tensors or ()
        self._links(
            "stored as", [("tensor", TensorRef(k)) for k in graph.keys(node) if k in stored]
        )
        if saved := document.saved_objects:
            checkpoint = document.checkpoint_objects
            other = saved.counterparts.get(node)
            if checkpoint and other is not None:
                record = checkpoint.message(other)
                # Its node ids belong to the other graph, so only its own values are listed.
                values = type(record)()
                values.CopyFrom(record)
                values.ClearField("children")
                values.ClearField("slot_variables")
                self._section("checkpoint record", self._fields(values), expanded=False)
            asset = next((a for a in document.assets if a.filename == info.name), None)
            if info.kind == ObjectKind.ASSET and asset and asset.path:
                self.result.preview = preview_of(document, asset.path)
        elif not graph.stored and message is not None:
            self._op_context(OpRef(TOP_LEVEL, info.name))
        self._relatives(node)
        if (config := graph.config(node)) is not None:
            self._section("Keras configuration", json_entry("", config).children, False)
        self._raw(self._fields(message))

    def _child(self, edge: Edge) -> Entry:
        graph = self.document.objects
        info = graph.info(edge[1]) if graph.has(edge[1]) else None
        text = (info.type_text or info.class_name or info.kind) if info else "missing"
        return leads.fact(
            naming.edge_label(graph, *edge) if info else edge[0], text, ObjectRef(edge[1])
        )

    def _relatives(self, node: int) -> None:
        document, graph, tree = self.document, self.document.objects, self.document.tree
        parents = graph.parents(node)
        others = [e for e in parents if e != (tree.edge_name[node], tree.parent[node])]
        self._links(
            "parents", [(f"as {name}", ObjectRef(parent)) for name, parent in parents], not others
        )

        def alias(edge: Edge) -> Entry:
            path = f"{tree.path(edge[1])}/{edge[0]}" if edge[1] else edge[0]
            return Entry(("alias", shorten(path, 500), "", ""), ref=ObjectRef(edge[1]))

        self._section("other paths", mapped(others, alias), False)
        slots = [s for s in graph.slots_of.get(node, ()) if s.variable == node]
        self._links("slots", [(s.name, ObjectRef(s.node)) for s in slots if graph.has(s.node)])
        if slot := tree.slot_at.get(node):
            holders = [("variable", slot.variable), ("optimizer", slot.optimizer)]
            self._links(f"slot {slot.name} of", [(label, ObjectRef(n)) for label, n in holders])
        users: list[LabelledRef] = []
        for trace in relations.traces_capturing(document).get(node, ()):
            owners = relations.owners_of(document, trace)
            label = naming.function_title(trace)
            users.append((label, ObjectRef(owners[0]) if owners else FunctionRef(trace)))
        self._section("captured by", mapped(users, lambda user: self._link(*user)), len(users) < 6)

    def _layer_lead(self, path: tuple[str, ...]) -> None:
        network = network_of(self.document)
        if layer := network.find(path):
            self.result.entries += leads.layer_facts(network, layer, path)
            self._section("settings", leads.setting_facts(layer))
            shown = layer.weights if path else layer.own_weights
            self._section("weights", leads.weight_facts(shown, layer.name))

    def _block(self, path: tuple[str, ...], last: str) -> None:
        holder = network_of(self.document).find(path[:-1])
        beside = holder.layers if holder else []
        positions = [
            position for position, layer in enumerate(beside) if layer.name in (path[-1], last)
        ]
        layers = beside[positions[0] : positions[-1] + 1] if positions else []
        self.result.subtitle = f"a block of {counted(len(layers), 'layer')}"
        self.result.entries += leads.totals_facts(layers)

        def entry(layer: Layer) -> Entry:
            return leads.fact(layer.name, class_text(layer), LayerRef((*path[:-1], layer.name)))

        self._section("layers", mapped(layers, entry))

    def layer(self, path: tuple[str, ...], through: str) -> None:
        if (layer := network_of(self.document).find(path)) is None:
            self.result.subtitle = "This model has no such layer."
        elif through:
            self._block(path, through)
        else:
            guess = ", told from its ops" if layer.is_guessed else ""
            self.result.subtitle = f"{layer.class_name or 'layer'}{guess}"
            self._layer_lead(path)
            if layer.node is not None and self.document.objects.has(layer.node):
                self.result.entries.append(
                    leads.fact(
                        "stored as", self.document.tree.path(layer.node), ObjectRef(layer.node)
                    )
                )
            self._section("ops", mapped(layer.ops, lambda op: self._link("op", op)), False)
            self._section("all settings", json_entry("", layer.settings).children, False)

    def tensor(self, key: str) -> None:
        tensor = find_tensor(self.document, key)
        self.result.title = key_name(self.document, key)
        self.result.entries.append(Entry(("stored key", key, "", "")))
        self.result.subtitle = f"tensor   {type_text(tensor.dtype, tensor.shape)}"
        if problem := tensor.problem():
            self.result.entries.append(
                Entry(("problem", problem.brief, "", problem.fix), tone=Tone.ERROR)
            )
        if (node := weights.inventory(self.document).node_of_key.get(key)) is not None:
            self._links("value of", [("object", ObjectRef(node))])
            self._relatives(node)
        self._raw(self._fields(tensor.record))

    def signature(self, key: str) -> None:
        self.result.subtitle = "signature"
        signature = self.document.signatures[key]
        for title, ports in (("inputs", signature.inputs), ("outputs", signature.outputs)):
            self._section(title, [leads.fact(name, port.type_text) for name, port in ports.items()])
        if function := relations.signature_function(self.document, key):
            self._links("computed by", [("function", FunctionRef(function))])
        if self.document.meta:
            self._raw(self._fields(self.document.meta.signature_def.get(key)))

    def function(self, name: str) -> None:
        document, computation = self.document, self.document.computation
        if not computation or not document.meta:
            return
        if name == TOP_LEVEL:
            self.result.entries += self._fields(computation.graph)
            return
        self.result.subtitle = "concrete function"
        self.result.entries += self._fields(
            document.meta.object_graph_def.concrete_functions.get(name)
        )
        owners = relations.owners_of(document, name)
        self._links("trace of", [("function", ObjectRef(node)) for node in owners])
        self._section("definition", self._fields(computation.function(name), name))
        if problem := computation.damage(name):
            self.result.entries.append(
                Entry(("problem", problem.brief, "", problem.fix), tone=Tone.ERROR)
            )

    def op(self, ref: OpRef) -> None:
        op = self.document.ops.op(ref) if self.document.ops else None
        self.result.title = ref.name
        self.result.subtitle = f"{op.kind if op else 'op'} in {naming.function_title(ref.function)}"
        self._op_lead(ref)
        self._op_context(ref)
        self._raw(self._fields(op.node if op else None, ref.function))

    def _op_lead(self, ref: OpRef) -> None:
        flows, served = self.document.flows, self.document.served
        if flows and served and (op := flows.view.op(ref)):
            self._section("attributes", leads.attribute_facts(op))
            self._section("inputs", leads.input_facts(flows, served.with_calls(op)))
            self._section("outputs", leads.output_facts(flows, served.with_calls(op)))

    def _op_context(self, ref: OpRef) -> None:
        lines = relations.source_lines(self.document, ref)
        self._section("source", [Entry(("at", line, "", "")) for line in lines])
        for entry, calls in relations.call_chains(self.document, ref):
            steps: list[LabelledRef] = [(f"step {i}", call) for i, call in enumerate(calls, 1)]
            if entry in self.document.signatures:
                steps.insert(0, ("signature", SignatureRef(entry)))
            self._links(f"called from {entry}", steps)

    def file(self, path: Path) -> None:
        document = self.document
        stamp = self.document.contents.get(path) or files.stamp_of(path)
        self.result.subtitle = f"file   {size_text(stamp.size) if stamp else 'missing'}"
        if path == document.graph_file and document.meta:
            self.result.entries += self._fields(document.model)
        elif self.result.title == Part.FINGERPRINT:
            self.result.entries += self._fields(document.fingerprint)
        elif self.result.title == Part.KERAS_METADATA:
            self.result.entries += self._fields(document.keras_metadata)
        elif self.result.title == Part.DEBUG_INFO:
            self.result.entries += self._fields(document.debug_info)
        elif isinstance(document.tensors, Bundle) and path == document.tensors.index:
            self.result.entries += self._fields(document.tensors.header)
        if not self.result.entries:
            self.result.preview = preview_of(document, path)
