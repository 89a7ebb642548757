"""Choose the picture that suits a selection."""

from dataclasses import dataclass, field, replace

from savedmodel_explorer.analysis.browsing import naming, relations, resolving
from savedmodel_explorer.analysis.pictures.closed_boxes import ClosedBoxes, closed_boxes
from savedmodel_explorer.analysis.pictures.diagram import Diagram
from savedmodel_explorer.analysis.pictures.layer_diagram import (
    LayerDiagram,
    box_id,
    has_architecture,
)
from savedmodel_explorer.analysis.pictures.layout import Picture, lay_out
from savedmodel_explorer.analysis.pictures.object_diagram import object_diagram
from savedmodel_explorer.analysis.pictures.op_diagram import FoldedOps
from savedmodel_explorer.analysis.pictures.op_flow import Subject, find_op, op_flow
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.cached import layer_paths, network_of
from savedmodel_explorer.model.objects.graph import ROOT, ObjectKind
from savedmodel_explorer.model.refs import (
    TOP_LEVEL,
    FileRef,
    FunctionRef,
    LayerRef,
    ModelRef,
    ObjectRef,
    OpRef,
    Ref,
    SignatureRef,
    TokenRef,
)
from savedmodel_explorer.model.signatures import trace_names


@dataclass(frozen=True)
class Architecture:
    """The subject of a view that shows the layers."""


@dataclass(frozen=True)
class View:
    """What a picture shows, with the box in focus and the boxes that were toggled."""

    of: Architecture | Subject | int
    """The layers, some ops, or the id of the object whose neighbourhood is shown."""
    focus: str | None = None
    """The id of the box to select."""
    toggled: dict[str, int] = field(default_factory=dict)
    """The times that each box was toggled, by its id. Each toggle of a "more" box adds a batch."""

    def toggle(self, box: str) -> "View":
        """Return this view with one box opened or closed, and in focus."""
        return replace(self, focus=box, toggled=self.toggled | {box: self.toggled.get(box, 0) + 1})

    @property
    def title(self) -> str:
        if isinstance(self.of, int):
            return "Objects"
        if isinstance(self.of, Architecture):
            return "Architecture"
        function = naming.function_title(self.of.function)
        if self.of.signature is None:
            return f"Ops of {function}"
        title = f"Ops of {self.of.signature}"
        return f"{title} › {function}" if self.of.function else title


def objects_view(document: Document, ref: Ref) -> View:
    """Return the view of the objects around a selection, or around the root if it has no node."""
    node = resolving.node_of(document, ref)
    return View(ROOT) if node is None else View(node, str(node))


def architecture_view(document: Document, ref: Ref) -> View:
    """Return the view of the layers, with the selection's layer in focus if it has one."""
    path: tuple[str, ...] | None = None
    if isinstance(ref, LayerRef):
        path = ref.path
    elif (node := resolving.node_of(document, ref)) is not None:
        path = layer_paths(document).get(node)
    return View(Architecture(), box_id(path) if path else None)


def view_for(document: Document, ref: Ref) -> View:
    """Choose the view that shows a selection best: its layer, its ops or its objects."""
    graph = document.objects
    if has_architecture(network_of(document)):
        view = architecture_view(document, ref)
        if view.focus or isinstance(ref, ModelRef | FileRef | TokenRef) or ref == ObjectRef(ROOT):
            return view
    # An object that is a function or an op is shown by its ops, so it gets a ref of that kind.
    node = resolving.node_of(document, ref)
    if node is not None:
        info = graph.info(node)
        saved = document.saved_objects
        if saved and (traces := trace_names(saved.message(node))):
            key = relations.signature_of_node(document, node)
            ref = FunctionRef(traces[0]) if key is None else SignatureRef(key)
        elif info.kind == ObjectKind.OP:
            ref = OpRef(TOP_LEVEL, info.name)
        else:
            return objects_view(document, ref)
    if isinstance(ref, OpRef):
        return View(*find_op(document, ref))
    if isinstance(ref, FunctionRef):
        return View(Subject(ref.name))
    if isinstance(ref, SignatureRef):
        return View(Subject(signature=ref.key))
    if document.public_signatures:
        return View(Subject(signature=document.public_signatures[0].key))
    is_bare_graph = document.computation and not graph.stored
    return View(Subject() if is_bare_graph else ROOT)


def draw(document: Document, view: View, raw: bool, plumbing: bool) -> tuple[View, Diagram]:
    """Build a view's diagram, and return the view too, with the scopes around its focus opened."""
    if isinstance(view.of, int):
        return view, object_diagram(document, view.of, view.toggled, raw)
    if isinstance(view.of, Architecture):
        layers = LayerDiagram(document, view.toggled, view.focus)
        diagram = layers.diagram()
        return replace(view, toggled=layers.toggled), diagram
    folded = FoldedOps(document, op_flow(document, view.of, plumbing))
    # A scope starts closed, so a count of one toggle opens it.
    around = dict.fromkeys(folded.scopes_around(view.focus or ""), 1)
    view = replace(view, toggled=view.toggled | around)
    return view, folded.diagram(view.toggled)


def picture_of(document: Document, ref: Ref) -> tuple[Picture, ClosedBoxes]:
    """Return what the window first shows for a selection, and its closed boxes."""
    view, diagram = draw(document, view_for(document, ref), raw=False, plumbing=False)
    network = network_of(document) if isinstance(view.of, Architecture) else None
    return lay_out(diagram), closed_boxes(diagram, network)
