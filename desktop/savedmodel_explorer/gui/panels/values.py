"""Show the values of the selected variable, constant or tensor."""

from typing import TYPE_CHECKING

from savedmodel_explorer.analysis.tensors.selection import tensors_of
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import Commands, column
from savedmodel_explorer.gui.widgets.values_view import ValuesView
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.refs import Ref
from savedmodel_explorer.presentation.blocks.vocabulary import token_text

if TYPE_CHECKING:
    from savedmodel_explorer.model.vocabularies.vocabulary import Vocabulary


def _find_stored_tensors(document: Document, ref: Ref) -> list[Tensor]:
    """Return the selection's tensors. If damage to the file explains having none, raise that."""
    tensors = tensors_of(document, ref)
    if not tensors:
        document.require(Part.TENSORS, Part.OBJECTS)
    return tensors


class ValuesPanel(Panel):
    """A `ValuesView` of the selection's tensors, which labels an embedding's rows with tokens."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.view = ValuesView(session.tasks, [self.document])
        self.set_content(column(self.view))

    def show_ref(self, ref: Ref, first_row: int | None = None) -> None:
        document = self.document
        self.ask(
            lambda: _find_stored_tensors(document, ref),
            lambda tensors: self._present(tensors, first_row),
        )

    def _vocabulary_of(self, tensors: list[Tensor]) -> "Vocabulary | None":
        """Return the vocabulary whose embedding is the only one of `tensors`, if there is one."""
        if len(tensors) != 1:
            return None
        for vocabulary, size in self.session.vocabularies.items():
            # The size is None for a vocabulary whose tokens are damaged.
            if size and vocabulary.embedding and vocabulary.embedding.key == tensors[0].key:
                return vocabulary
        return None

    def _present(self, tensors: list[Tensor], first_row: int | None) -> None:
        cells = self.view.table.cells
        vocabulary = self._vocabulary_of(tensors)
        if vocabulary:
            cells.row_label = lambda row: token_text(vocabulary.tokens.text_of(row))
        else:
            cells.row_label = None
        self.view.show_tensors(tensors, "The checkpoint stores no value for this.", first_row)

    def commands(self) -> Commands:
        return {"export_values": self.view.export}
