"""Show the inspector, which lists every field of the selection."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QApplication, QCheckBox, QLineEdit

from savedmodel_explorer.analysis.tensors.selection import may_have_values, tensors_of
from savedmodel_explorer.base.text import shorten, shorten_middle, size_text
from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import (
    STRETCH,
    Commands,
    Label,
    column,
    heading,
    row,
    split,
    tool_button,
)
from savedmodel_explorer.gui.widgets.browser import CodeView
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.gui.widgets.weight_summary import Spread, WeightSummary, spread_of
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import ModelRef, Ref
from savedmodel_explorer.presentation.rows.outline import Entry, matching
from savedmodel_explorer.presentation.tone import Tone

if TYPE_CHECKING:
    from savedmodel_explorer.presentation.rows.inspection import Inspection

_VALUE_COLUMN = 1
_TYPE_COLUMN = 2
_MEANING_COLUMN = 3
_MOST_SEARCHED_FIELDS = 20_000


def fields_view(name: str, links: bool = True) -> OutlineView:
    """Build an outline of fields, whose values are links unless `links` is false."""
    headings = ("Field", "Value", "Type", "Meaning")
    link_column = _VALUE_COLUMN if links else None
    muted = [_TYPE_COLUMN, _MEANING_COLUMN]
    view = OutlineView(name, headings, muted=muted, link_column=link_column)
    view.columns.first_share = 0.75
    return view


def _value_text(entry: Entry) -> str:
    return entry.cells[_VALUE_COLUMN] if len(entry.cells) > _VALUE_COLUMN else ""


def _spread_of_first_tensor(document: Document, ref: Ref) -> Spread | None:
    tensors = tensors_of(document, ref)
    return spread_of(tensors[0]) if tensors else None


def _inspect_ref(document: Document, ref: Ref, show_unset: bool) -> "Inspection":
    """Inspect a selection on a thread, which also spares the window's thread the import."""
    from savedmodel_explorer.presentation.rows.inspection import inspect

    return inspect(document, ref, show_unset)


class FieldsPanel(Panel):
    """The inspector: the selection's facts and fields, a weight's histogram, or a file's start."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._entries: list[Entry] = []
        self._facts: list[tuple[str, str]] = []
        """The facts about the whole model that are listed above the fields just now."""
        self.title = heading()
        self.subtitle = Label(tone=Tone.MUTED, wrap=True)
        self.title.setWordWrap(True)
        self.summary = WeightSummary()
        self.meaning = Label(tone=Tone.MUTED, wrap=True)
        self.meaning.setMargin(8)
        self.filter = QLineEdit(placeholderText="Filter the fields", clearButtonEnabled=True)
        self.filter.setAccessibleName("Filter the fields")
        self.filter.textChanged.connect(self._show_entries)
        self.unset = QCheckBox("Unset fields")
        self.unset.clicked.connect(lambda on: session.host.change_settings(show_unset=on))
        self.values = tool_button("All Values", partial(session.host.run_command, "panel Values"))
        self.view = fields_view("Fields")
        self.preview = CodeView("Contents of the file")
        # The pane is narrow, so a field's type and meaning stand below it.
        for position in (_TYPE_COLUMN, _MEANING_COLUMN):
            self.view.setColumnHidden(position, True)
        self.view.setHeaderHidden(True)
        self.view.opened.connect(self._follow)
        self.view.chosen.connect(self._show_meaning)
        self.view.menu_commands = self._menu
        body = split(self.view, self.preview, 0.45, vertical=True)
        header = column(self.title, self.subtitle, margin=8, spacing=0)
        footer = row(self.unset, STRETCH, self.values, margin=4)
        parts = (header, self.summary, row(self.filter, margin=4), body, self.meaning, footer)
        self.set_content(column(*parts, grow=body, spacing=0))
        for widget in (self.preview, self.summary, self.values):
            widget.hide()
        session.learned.connect(self._refresh_model_facts)

    def _show_meaning(self, entry: Entry) -> None:
        name = entry.cells[0]
        value = _value_text(entry)
        first_line = f"{name}: {shorten(value, 300)}" if value else name
        type_and_meaning = ": ".join(filter(None, entry.cells[_TYPE_COLUMN:]))
        lines = (first_line, type_and_meaning or entry.help)
        self.meaning.say("\n".join(filter(None, lines)))

    def _follow(self, entry: Entry) -> None:
        if entry.ref:
            self.session.select(entry.ref)

    def _menu(self) -> Commands:
        if not (entry := self.view.current_entry()):
            return {}
        commands: Commands = {
            "Copy the Value": partial(QApplication.clipboard().setText, _value_text(entry))
        }
        if entry.ref:
            commands["Go to It"] = partial(self._follow, entry)
        return commands

    def _model_facts(self) -> list[tuple[str, str]]:
        totals, described = self.session.totals, self.session.described
        if self.session.ref != ModelRef() or not totals:
            return []
        facts: list[tuple[str, str]] = []
        if totals.parameters:
            facts.append(("parameters", f"{totals.parameters:,}"))
        facts.append(("on disk", size_text(totals.disk_bytes)))
        if described:
            facts.extend(described.facts)
        return facts

    def _refresh_model_facts(self) -> None:
        if self._model_facts() != self._facts:
            self._show_entries()

    def show_ref(self, ref: Ref) -> None:
        document = self.document
        unset = self.session.host.settings.show_unset
        tasks = self.session.tasks
        self.unset.setChecked(unset)
        self.ask(partial(_inspect_ref, document, ref, unset), self._present)
        tasks.drop(self.summary)
        self.summary.hide()
        has_values = may_have_values(document, ref)
        self.values.setVisible(has_values)
        if has_values:
            # A failure is ignored here, since the Values panel reports it.
            tasks.start(
                self.summary,
                partial(_spread_of_first_tensor, document, ref),
                self.summary.show_spread,
                lambda _: None,
                quiet=True,
            )

    def _present(self, found: "Inspection") -> None:
        self.title.say(shorten_middle(found.title, 60))
        self.subtitle.say(found.subtitle)
        self._entries = found.entries
        self._show_entries()
        # A file's preview takes the whole room if there are no fields to list.
        self.view.setVisible(bool(found.entries) or found.preview is None)
        self.preview.setVisible(found.preview is not None)
        self.preview.show_text(found.preview or "")

    def _show_entries(self) -> None:
        self._facts = self._model_facts()
        text = self.filter.text().strip()
        fact_entries = [Entry((name, value, "", "")) for name, value in self._facts]
        entries = [*fact_entries, *self._entries]
        self.meaning.say("")
        if text:
            self.session.tasks.start(
                self.filter,
                partial(matching, entries, text, _MOST_SEARCHED_FIELDS),
                self._show_matches,
                self.session.complain,
            )
        else:
            self.session.tasks.drop(self.filter)
            self.view.show_entries(entries)

    def _show_matches(self, entries: list[Entry]) -> None:
        self.view.show_entries(entries)
        no_match = f"None of the first {_MOST_SEARCHED_FIELDS:,} fields has this text."
        self.meaning.say("" if entries else no_match)
