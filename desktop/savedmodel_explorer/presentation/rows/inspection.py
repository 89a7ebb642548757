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
from savedmodel_explorer.model.objects.graph import ROOT, Edge, ObjectKind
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

_MOST_ROWS_EXPANDED = 40
_MOST_CAPTURERS_EXPANDED = 5
_LONGEST_TEXT = 500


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
            inspector.describe_object(node)
        case TensorRef(key):
            inspector.describe_tensor(key)
        case SignatureRef(key):
            inspector.describe_signature(key)
        case FunctionRef(name):
            inspector.describe_function(name)
        case OpRef():
            inspector.describe_op(ref)
        case LayerRef(names, through):
            inspector.describe_layer(names, through)
        case EdgeRef():
            inspector.result.subtitle = "edge"
            inspector.result.entries = leads.edge_facts(ref)
        case FileRef(path):
            inspector.describe_file(path)
        case _:
            inspector.describe_model()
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
    """A builder of one inspection, whose `describe_` methods each fill `result`."""

    def __init__(self, document: Document, show_unset: bool, title: str) -> None:
        self.document, self.show_unset = document, show_unset
        self.result = Inspection(title)

    def _field_entries(self, message: Message | None, function: str = TOP_LEVEL) -> list[Entry]:
        lister = FieldLister(self.document, self.show_unset, function)
        return lister.entries(message) if message is not None else []

    def _add_section(self, title: str, children: Sequence[Entry], expanded: bool = True) -> None:
        if children:
            expanded = expanded and len(children) <= _MOST_ROWS_EXPANDED
            note = "" if expanded else counted(len(children), "item")
            entry = Entry((title, note, "", ""), children, tone=Tone.HEADING, expanded=expanded)
            self.result.entries.append(entry)

    def _add_raw_fields(self, fields: Sequence[Entry]) -> None:
        """Add the stored fields as a section, which is collapsed unless it is the only one."""
        self._add_section("fields", fields, expanded=not self.result.entries)

    def _link_entry(self, label: str, ref: Ref) -> Entry:
        text = shorten(naming.shown_text(self.document, ref), _LONGEST_TEXT)
        return Entry((label, text, "", ""), ref=ref)

    def _add_links(self, title: str, links: Sequence[LabelledRef], expanded: bool = True) -> None:
        self._add_section(title, mapped(links, lambda link: self._link_entry(*link)), expanded)

    def describe_model(self) -> None:
        document = self.document
        self.result.subtitle = str(document.location.shown_path)
        self.result.entries += [leads.fact(name, text) for name, text in _model_facts(document)]
        file_entries = mapped(list(document.contents.items()), self._file_entry)
        self._add_section("files", file_entries, expanded=False)
        if document.meta:  # Without a graph, the SavedModel message is an empty stand-in.
            self._add_raw_fields(self._field_entries(document.model))
        if isinstance(document.tensors, Bundle):
            header = self._field_entries(document.tensors.header)
            self._add_section("index header", header, expanded=False)
        for title, record in document.json_records.items():
            self._add_section(title, json_entry("", record).children, expanded=False)
        fingerprint = self._field_entries(document.fingerprint)
        self._add_section(Part.FINGERPRINT, fingerprint, expanded=False)

    def _file_entry(self, item: tuple[Path, files.Stamp]) -> Entry:
        path, stamp = item
        return leads.fact(path.name, size_text(stamp.size), FileRef(path))

    def describe_object(self, node: int) -> None:
        document, graph = self.document, self.document.objects
        info = graph.info(node)
        message = graph.message(node)
        self.result.title = shown_name(document, node)
        facts = (f"{info.kind} #{node}", info.class_name, info.type_text)
        self.result.subtitle = "   ".join(filter(None, facts))
        if info.kind == ObjectKind.LAYER and (path := layer_paths(document).get(node)):
            self._add_layer_facts(path)
        elif info.kind == ObjectKind.OP and document.ops:
            self._add_op_facts(OpRef(TOP_LEVEL, info.name))
        elif info.kind == ObjectKind.VARIABLE:
            trainable = ""
            if info.trainable is not None:
                trainable = "yes" if info.trainable else "no"
            known = {"name": info.name, "type": info.type_text, "trainable": trainable}
            self.result.entries += [leads.fact(name, text) for name, text in known.items() if text]
        elif children := graph.edges[node]:
            self._add_section("children", mapped(children, self._child_entry))
        stored = document.tensors or ()
        keys = [key for key in graph.keys(node) if key in stored]
        self._add_links("stored as", [("tensor", TensorRef(key)) for key in keys])
        if saved := document.saved_objects:
            checkpoint = document.checkpoint_objects
            counterpart = saved.counterparts.get(node)
            if checkpoint and counterpart is not None:
                self._add_checkpoint_record(checkpoint.message(counterpart))
            asset = next((asset for asset in document.assets if asset.filename == info.name), None)
            if info.kind == ObjectKind.ASSET and asset and asset.path:
                self.result.preview = preview_of(document, asset.path)
        elif not graph.stored and message is not None:
            # In a tree that was made up from names, a node's message is its op in the graph.
            self._add_op_context(OpRef(TOP_LEVEL, info.name))
        self._add_relatives(node)
        if (config := graph.config(node)) is not None:
            settings = json_entry("", config).children
            self._add_section("Keras configuration", settings, expanded=False)
        self._add_raw_fields(self._field_entries(message))

    def _add_checkpoint_record(self, record: Message) -> None:
        """Add what the checkpoint stores about a SavedModel's object, without its edges.

        The node ids of those edges belong to the checkpoint's graph, and would link wrongly.
        """
        values = type(record)()
        values.CopyFrom(record)
        values.ClearField("children")
        values.ClearField("slot_variables")
        self._add_section("checkpoint record", self._field_entries(values), expanded=False)

    def _child_entry(self, edge: Edge) -> Entry:
        graph = self.document.objects
        name, child = edge
        if not graph.has(child):
            return leads.fact(name, "missing", ObjectRef(child))
        info = graph.info(child)
        text = info.type_text or info.class_name or info.kind
        return leads.fact(naming.edge_label(graph, name, child), text, ObjectRef(child))

    def _add_relatives(self, node: int) -> None:
        """Add links to a node's parents and slots, and to the functions that capture it."""
        document, graph, tree = self.document, self.document.objects, self.document.tree
        parents = graph.parents(node)
        other_edges = [
            edge for edge in parents if edge != (tree.edge_name[node], tree.parent[node])
        ]
        # Further parents are mostly Keras's bookkeeping, so the list then starts closed.
        has_only_tree_edge = not other_edges
        self._add_links(
            "parents",
            [(f"as {name}", ObjectRef(parent)) for name, parent in parents],
            expanded=has_only_tree_edge,
        )

        def alias_entry(edge: Edge) -> Entry:
            name, parent = edge
            path = name if parent == ROOT else f"{tree.path(parent)}/{name}"
            return Entry(("alias", shorten(path, _LONGEST_TEXT), "", ""), ref=ObjectRef(parent))

        self._add_section("other paths", mapped(other_edges, alias_entry), expanded=False)
        # `slots_of` also lists each slot under its optimizer, but only a variable shows them here.
        slot_links: list[LabelledRef] = [
            (slot.name, ObjectRef(slot.node))
            for slot in graph.slots_of.get(node, ())
            if slot.variable == node and graph.has(slot.node)
        ]
        self._add_links("slots", slot_links)
        if slot := tree.slot_at.get(node):
            holders: list[LabelledRef] = [
                ("variable", ObjectRef(slot.variable)),
                ("optimizer", ObjectRef(slot.optimizer)),
            ]
            self._add_links(f"slot {slot.name} of", holders)
        capturers: list[LabelledRef] = []
        for trace in relations.traces_capturing(document).get(node, ()):
            owners = relations.owners_of(document, trace)
            label = naming.function_title(trace)
            capturers.append((label, ObjectRef(owners[0]) if owners else FunctionRef(trace)))
        is_few = len(capturers) <= _MOST_CAPTURERS_EXPANDED
        self._add_links("captured by", capturers, expanded=is_few)

    def _add_layer_facts(self, path: tuple[str, ...]) -> None:
        network = network_of(self.document)
        if layer := network.find(path):
            self.result.entries += leads.layer_facts(network, layer, path)
            self._add_section("settings", leads.setting_facts(layer))
            # The empty path is the whole model, whose `weights` would be those of every layer.
            shown = layer.weights if path else layer.own_weights
            self._add_section("weights", leads.weight_facts(shown, layer.name))

    def _describe_block(self, path: tuple[str, ...], last: str) -> None:
        """Describe the sibling layers from the one at `path` through the one named `last`."""
        parent = network_of(self.document).find(path[:-1])
        siblings = parent.layers if parent else []
        ends = [
            position for position, layer in enumerate(siblings) if layer.name in (path[-1], last)
        ]
        layers = siblings[ends[0] : ends[-1] + 1] if ends else []
        self.result.subtitle = f"a block of {counted(len(layers), 'layer')}"
        self.result.entries += leads.totals_facts(layers)

        def entry(layer: Layer) -> Entry:
            return leads.fact(layer.name, class_text(layer), LayerRef((*path[:-1], layer.name)))

        self._add_section("layers", mapped(layers, entry))

    def describe_layer(self, path: tuple[str, ...], through: str) -> None:
        if (layer := network_of(self.document).find(path)) is None:
            self.result.subtitle = "This model has no such layer."
        elif through:
            self._describe_block(path, through)
        else:
            guess = ", told from its ops" if layer.is_guessed else ""
            self.result.subtitle = f"{layer.class_name or 'layer'}{guess}"
            self._add_layer_facts(path)
            if layer.node is not None and self.document.objects.has(layer.node):
                self.result.entries.append(
                    leads.fact(
                        "stored as", self.document.tree.path(layer.node), ObjectRef(layer.node)
                    )
                )
            ops = mapped(layer.ops, lambda op: self._link_entry("op", op))
            self._add_section("ops", ops, expanded=False)
            settings = json_entry("", layer.settings).children
            self._add_section("all settings", settings, expanded=False)

    def describe_tensor(self, key: str) -> None:
        tensor = find_tensor(self.document, key)
        self.result.title = key_name(self.document, key)
        self.result.entries.append(Entry(("stored key", key, "", "")))
        self.result.subtitle = f"tensor   {type_text(tensor.dtype, tensor.shape)}"
        if problem := tensor.problem():
            self.result.entries.append(
                Entry(("problem", problem.brief, "", problem.fix), tone=Tone.ERROR)
            )
        if (node := weights.inventory(self.document).node_of_key.get(key)) is not None:
            self._add_links("value of", [("object", ObjectRef(node))])
            self._add_relatives(node)
        self._add_raw_fields(self._field_entries(tensor.record))

    def describe_signature(self, key: str) -> None:
        self.result.subtitle = "signature"
        signature = self.document.signatures[key]
        for title, ports in (("inputs", signature.inputs), ("outputs", signature.outputs)):
            self._add_section(
                title, [leads.fact(name, port.type_text) for name, port in ports.items()]
            )
        if function := relations.signature_function(self.document, key):
            self._add_links("computed by", [("function", FunctionRef(function))])
        if self.document.meta:
            self._add_raw_fields(self._field_entries(self.document.meta.signature_def.get(key)))

    def describe_function(self, name: str) -> None:
        document, computation = self.document, self.document.computation
        if not computation or not document.meta:
            return
        if name == TOP_LEVEL:
            self.result.entries += self._field_entries(computation.graph)
            return
        self.result.subtitle = "concrete function"
        self.result.entries += self._field_entries(
            document.meta.object_graph_def.concrete_functions.get(name)
        )
        owners = relations.owners_of(document, name)
        self._add_links("trace of", [("function", ObjectRef(node)) for node in owners])
        self._add_section("definition", self._field_entries(computation.function(name), name))
        if problem := computation.damage(name):
            self.result.entries.append(
                Entry(("problem", problem.brief, "", problem.fix), tone=Tone.ERROR)
            )

    def describe_op(self, ref: OpRef) -> None:
        op = self.document.ops.op(ref) if self.document.ops else None
        self.result.title = ref.name
        self.result.subtitle = f"{op.kind if op else 'op'} in {naming.function_title(ref.function)}"
        self._add_op_facts(ref)
        self._add_op_context(ref)
        self._add_raw_fields(self._field_entries(op.node if op else None, ref.function))

    def _add_op_facts(self, ref: OpRef) -> None:
        flows, served = self.document.flows, self.document.served
        if flows and served and (op := flows.view.op(ref)):
            self._add_section("attributes", leads.attribute_facts(op))
            # With the calls that lead to it, an op in a function gets the types that they pass in.
            self._add_section("inputs", leads.input_facts(flows, served.with_calls(op)))
            self._add_section("outputs", leads.output_facts(flows, served.with_calls(op)))

    def _add_op_context(self, ref: OpRef) -> None:
        """Add the source lines that made an op, and the chains of calls that reach it."""
        lines = relations.source_lines(self.document, ref)
        self._add_section("source", [Entry(("at", line, "", "")) for line in lines])
        for entry_point, calls in relations.call_chains(self.document, ref):
            steps: list[LabelledRef] = [(f"step {i}", call) for i, call in enumerate(calls, 1)]
            if entry_point in self.document.signatures:
                steps.insert(0, ("signature", SignatureRef(entry_point)))
            self._add_links(f"called from {entry_point}", steps)

    def describe_file(self, path: Path) -> None:
        document = self.document
        stamp = self.document.contents.get(path) or files.stamp_of(path)
        self.result.subtitle = f"file   {size_text(stamp.size) if stamp else 'missing'}"
        # The title is the file's path in the model's folder, and a `Part` is named by that path.
        if path == document.graph_file and document.meta:
            self.result.entries += self._field_entries(document.model)
        elif self.result.title == Part.FINGERPRINT:
            self.result.entries += self._field_entries(document.fingerprint)
        elif self.result.title == Part.KERAS_METADATA:
            self.result.entries += self._field_entries(document.keras_metadata)
        elif self.result.title == Part.DEBUG_INFO:
            self.result.entries += self._field_entries(document.debug_info)
        elif isinstance(document.tensors, Bundle) and path == document.tensors.index:
            self.result.entries += self._field_entries(document.tensors.header)
        if not self.result.entries:
            self.result.preview = preview_of(document, path)
