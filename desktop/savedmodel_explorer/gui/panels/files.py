"""List the files that the model is made of."""

from savedmodel_explorer.analysis.browsing import naming
from savedmodel_explorer.base.text import size_text, time_text
from savedmodel_explorer.gui.panels.listing import Listing
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import column
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.model.refs import FileRef
from savedmodel_explorer.presentation.rows.outline import Entry, mapped


class FilesPanel(Listing):
    """A list of the model's files, each with its time and size."""

    def __init__(self, session: Session) -> None:
        columns = ("File", "Written", "Size")
        super().__init__(session, OutlineView("Files", columns, numeric=[2], muted=[1]))
        self.view.setRootIsDecorated(False)
        self.set_content(column(self.view))
        self.view.show_entries(
            mapped([FileRef(path) for path in self.document.contents], self._entry)
        )

    def _entry(self, ref: FileRef) -> Entry:
        stamp = self.document.contents[ref.path]
        name = naming.ref_text(self.document, ref)
        cells = (name, time_text(stamp.modified_ns / 1e9), size_text(stamp.size))
        return Entry(cells, ref=ref, icon="file")
