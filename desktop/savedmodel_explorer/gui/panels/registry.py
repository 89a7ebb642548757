"""List the panels. A new one is a module in this package and a line below."""

from savedmodel_explorer.analysis.tensors.selection import may_have_values
from savedmodel_explorer.analysis.training.run import checkpoints_of
from savedmodel_explorer.gui.panels.panel import PanelKind
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.main_graph import graph_document
from savedmodel_explorer.model.refs import LayerRef, ModelRef, OpRef, TokenRef
from savedmodel_explorer.presentation.blocks.signature import has_signature


def _can_be_called(document: Document) -> object:
    return document.public_signatures or document.is_called_directly


def _has_several_checkpoints(document: Document) -> bool:
    return len(checkpoints_of(document)) > 1


def may_compute(document: Document) -> object:
    """Return a true value if there is a Keras configuration or a graph to run."""
    return document.has_keras_config or graph_document(document).meta


def _has_try_tab(document: Document) -> object:
    # A pretrained folder looks like a whole model, so the tab is there to say why it cannot run.
    return may_compute(document) or document.publisher


NAVIGATORS = (
    PanelKind("Objects", "tree:TreePanel"),
    PanelKind("Signatures", "signatures:SignaturesPanel", lambda document: document.signatures),
    PanelKind("Tensors", "tensors:TensorsPanel"),
    PanelKind("Ops", "ops:OpsPanel", lambda document: document.meta),
    PanelKind("Files", "files:FilesPanel"),
)
"""The tabs of the left pane, in which things are found and selected."""
EXPLAINERS = (
    PanelKind("Overview", "overview:OverviewPanel", follows=False),
    PanelKind("Graph", "graph:GraphPanel"),
    PanelKind("Layers", "layers:LayersPanel", follows=False),
    PanelKind("Try", "trying:TryPanel", _has_try_tab, follows=False),
    PanelKind(
        "Signature",
        "signature:SignaturePanel",
        offered=lambda document: document.meta,
        suits=has_signature,
    ),
    PanelKind("Values", "values:ValuesPanel", suits=may_have_values),
    PanelKind("Request", "request:RequestPanel", _can_be_called, follows=False),
    PanelKind("Sizes", "sizes:SizesPanel", follows=False),
    PanelKind("Timeline", "timeline:TimelinePanel", _has_several_checkpoints, follows=False),
    PanelKind(
        "Vocabulary",
        "vocabulary:VocabularyPanel",
        follows=False,
        is_ready=lambda session: session.vocabularies,
    ),
)
"""The tabs of the middle pane, which show the selection or the whole model."""
FIRST_CHOICES = ("Signature", "Values")
"""The panels that a new selection tries in turn, unless the user has picked another."""
HOMES = {ModelRef: "Overview", TokenRef: "Vocabulary"}
"""The panel that each of these kinds of selection always opens."""
DRAWN = (LayerRef, OpRef)
"""The kinds of selection that open the graph, where nothing else suits."""
