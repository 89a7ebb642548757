"""The panels are listed here. A new one is a module here and a line below."""

from savedmodel_explorer.analysis.tensors.values import may_have_values
from savedmodel_explorer.gui.panels.panel import PanelKind
from savedmodel_explorer.model.refs import FileRef
from savedmodel_explorer.presentation.blocks.signature import has_signature

NAVIGATORS = (
    PanelKind("Objects", "objects:ObjectsPanel"),
    PanelKind("Signatures", "signatures:SignaturesPanel", lambda document: document.signatures),
    PanelKind("Tensors", "tensors:TensorsPanel"),
    PanelKind("Ops", "ops:OpsPanel", lambda document: document.meta),
    PanelKind("Files", "files:FilesPanel"),
)
EXPLAINERS = (
    PanelKind("Overview", "overview:OverviewPanel", follows=False),
    PanelKind("Layers", "layers:LayersPanel", follows=False),
    PanelKind("Fields", "fields:FieldsPanel"),
    PanelKind(
        "Signature", "signature:SignaturePanel", lambda document: document.meta, has_signature
    ),
    PanelKind("Values", "values:ValuesPanel", suits=may_have_values),
    PanelKind("Graph", "graph:GraphPanel", suits=lambda _, ref: not isinstance(ref, FileRef)),
    PanelKind(
        "Request",
        "request:RequestPanel",
        lambda document: document.public_signatures,
        follows=False,
    ),
    PanelKind("Sizes", "sizes:SizesPanel", follows=False),
)
FIRST_CHOICES = ("Signature", "Values", "Fields")
"""A new selection opens the first of these that suits it, unless the user has picked another."""
