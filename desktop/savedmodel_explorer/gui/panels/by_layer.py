"""A Keras 3 export keeps its variables in flat lists. This panel lists them by layer."""

from savedmodel_explorer.gui.panels.listing import Listing
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import column
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Layer
from savedmodel_explorer.model.refs import LayerRef, ObjectRef
from savedmodel_explorer.presentation.rows.layer_table import class_text
from savedmodel_explorer.presentation.rows.outline import Entry
from savedmodel_explorer.text import type_text


def _entry(path: tuple[str, ...], layer: Layer) -> Entry:
    children = [_entry((*path, inner.name), inner) for inner in layer.layers]
    for weight in layer.own_weights:
        cells = (weight.name.rpartition(f"{layer.name}/")[2], type_text(weight.dtype, weight.shape))
        children.append(Entry(cells, ref=ObjectRef(weight.node), icon="variable"))
    return Entry((layer.name, class_text(layer)), children, LayerRef(path), icon="layer")


class ByLayerPanel(Listing):
    def __init__(self, session: Session) -> None:
        super().__init__(session, OutlineView("Variables by layer", {"Name": 60, "Type": 40}))
        self.set_content(column(self.view))
        document = self.document
        self.ask(lambda: _entry((), network_of(document).model).children, self.view.show_entries)
