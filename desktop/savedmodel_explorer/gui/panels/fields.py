"""The inspector stands beside the selection, and leads down to its every field."""

from PySide6.QtWidgets import QCheckBox

from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import Label, column, heading, row, split
from savedmodel_explorer.gui.widgets.browser import CodeView
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.model.refs import Ref
from savedmodel_explorer.presentation.rows.fields import COLUMNS
from savedmodel_explorer.presentation.rows.inspection import Inspection, inspect
from savedmodel_explorer.presentation.rows.outline import Entry
from savedmodel_explorer.presentation.tone import Tone
from savedmodel_explorer.text import shorten, shorten_middle


def fields_view(name: str, links: bool = True) -> OutlineView:
    columns = dict(zip(COLUMNS, (29.0, 31, 15, 25), strict=True))
    return OutlineView(name, columns, muted=[2, 3], link_column=1 if links else None)


class FieldsPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.title, self.subtitle, self._meaning = (
            heading(),
            Label(tone=Tone.MUTED),
            Label("", Tone.MUTED, True),
        )
        self._meaning.setMargin(8)
        self.unset = QCheckBox("Unset fields")
        self.unset.clicked.connect(lambda on: session.host.change_settings(show_unset=on))
        self.view, self.preview = fields_view("Fields"), CodeView("Contents of the file")
        # The pane is narrow, so a field's type and meaning stand below it.
        for place in (2, 3):
            self.view.setColumnHidden(place, True)
        self.view.setHeaderHidden(True)
        self.view.first_share = 0.42
        self.view.opened.connect(self._follow)
        self.view.chosen.connect(self._tell_about)
        body = split(self.view, self.preview, 0.45, vertical=True)
        self.preview.hide()
        self.title.setWordWrap(True)
        header, footer = (
            column(self.title, self.subtitle, margin=8, spacing=0),
            row(self.unset, margin=6),
        )
        self.set_content(column(header, body, self._meaning, footer, grow=body, spacing=0))

    def _tell_about(self, entry: Entry) -> None:
        value = entry.cells[1] if len(entry.cells[1]) > 24 else ""
        self._meaning.say(
            "\n".join(filter(None, (shorten(value, 300), ": ".join(filter(None, entry.cells[2:])))))
        )

    def _follow(self, entry: Entry) -> None:
        if entry.ref:
            self.session.select(entry.ref)

    def show_ref(self, ref: Ref) -> None:
        document, unset = self.document, self.session.host.settings.show_unset
        self.unset.setChecked(unset)
        self.ask(lambda: inspect(document, ref, unset), self._present)

    def _present(self, found: Inspection) -> None:
        self.title.say(shorten_middle(found.title, 60))
        self.subtitle.say(found.subtitle)
        self._meaning.say("")
        self.view.show_entries(found.entries)
        self.view.setVisible(bool(found.entries) or found.preview is None)
        self.preview.setVisible(found.preview is not None)
        self.preview.show_text(found.preview or "")
