"""The inspector shows every field of the selection."""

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
        self.view.opened.connect(self._follow)
        self.view.chosen.connect(lambda entry: self._meaning.say("".join(entry.cells[3:])))
        body = split(self.view, self.preview, 0.45, vertical=True)
        self.preview.hide()
        header = row(column(self.title, self.subtitle, spacing=0), self.unset, margin=8)
        header.setStretch(0, 1)
        self.set_content(column(header, body, self._meaning, grow=body, spacing=0))

    def _follow(self, entry: Entry) -> None:
        if entry.ref:
            self.session.select(entry.ref)

    def show_ref(self, ref: Ref) -> None:
        document, unset = self.document, self.session.host.settings.show_unset
        self.unset.setChecked(unset)
        self.ask(lambda: inspect(document, ref, unset), self._present)

    def _present(self, found: Inspection) -> None:
        self.title.say(found.title if len(found.title) < 60 else "…" + found.title[-60:])
        self.subtitle.say(found.subtitle)
        self._meaning.say("")
        self.view.show_entries(found.entries)
        self.view.setVisible(bool(found.entries) or found.preview is None)
        self.preview.setVisible(found.preview is not None)
        self.preview.show_text(found.preview or "")
