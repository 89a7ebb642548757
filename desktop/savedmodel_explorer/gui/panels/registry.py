"""The panels. A new one is a module here and a line below."""

from savedmodel_explorer.analysis.tensors.values import may_have_values
from savedmodel_explorer.gui.panels.panel import PanelKind
from savedmodel_explorer.model.refs import FileRef
from savedmodel_explorer.presentation.blocks.signature import has_signature

NAVIGATORS = (
    PanelKind("Objects"),
    PanelKind("Signatures", lambda document: document.signatures),
    PanelKind("Tensors"),
    PanelKind("Ops", lambda document: document.meta),
    PanelKind("Files"),
)
EXPLAINERS = (
    PanelKind("Overview", follows=False),
    PanelKind("Fields"),
    PanelKind("Signature", lambda document: document.meta, has_signature),
    PanelKind("Values", suits=may_have_values),
    PanelKind("Graph", suits=lambda _, ref: not isinstance(ref, FileRef)),
    PanelKind("Request", lambda document: document.public_signatures, follows=False),
    PanelKind("Sizes", follows=False),
)
FIRST_CHOICES = ("Signature", "Values", "Fields")
"""A new selection opens the first of these that suits it, unless the user has picked another."""
