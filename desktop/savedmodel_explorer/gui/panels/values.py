"""Show the values of the selected variable, constant or tensor."""

from savedmodel_explorer.analysis.tensors.values import tensors_of
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import Commands, column
from savedmodel_explorer.gui.widgets.values_view import ValuesView
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.refs import Ref
from savedmodel_explorer.presentation.blocks.vocabulary import token_text


def _find_stored_tensors(document: Document, ref: Ref) -> list[Tensor]:
    if not (tensors := tensors_of(document, ref)):
        document.require(Part.TENSORS, Part.OBJECTS)
    return tensors


class ValuesPanel(Panel):
    """A `ValuesView` of the selection's tensors, which labels an embedding's rows with tokens."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.view = ValuesView(session.tasks, [self.document])
        self.set_content(column(self.view))

    def show_ref(self, ref: Ref) -> None:
        document = self.document
        absent = "The checkpoint stores no value for this."
        self.ask(
            lambda: _find_stored_tensors(document, ref),
            lambda tensors: self._present(tensors, absent),
        )

    def _present(self, tensors: list[Tensor], absent: str) -> None:
        keys = [tensor.key for tensor in tensors]
        sizes = self.session.vocabularies.items()
        words = next(
            (v for v, size in sizes if size and v.embedding and [v.embedding.key] == keys), None
        )
        label = (lambda row: token_text(words.tokens.text_of(row))) if words else None
        self.view.table.cells.row_label = label
        self.view.show_tensors(tensors, absent)

    def commands(self) -> Commands:
        return {"export_values": self.view.export}
