"""Collect edits in a dialog, preview them, and save the result as a copy."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QComboBox, QDialog, QLineEdit, QWidget

from savedmodel_explorer.analysis.checks.runner import run_checks
from savedmodel_explorer.base.text import printable
from savedmodel_explorer.editing.edits import (
    REBUILDING,
    USAGES,
    Edit,
    EditKind,
    edit_command,
    parse_edit,
)
from savedmodel_explorer.editing.saving import Edited, drafted, edit_copy
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui.loading import comparison_request, model_request
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets import file_dialogs
from savedmodel_explorer.gui.widgets.basics import STRETCH, Label, button, column, picker, row
from savedmodel_explorer.gui.widgets.browser import Browser, CodeView
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.main_graph import graph_document
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import every_layer
from savedmodel_explorer.presentation.blocks.edit import edited_blocks
from savedmodel_explorer.presentation.blocks.kinds import Paragraph, Span, muted
from savedmodel_explorer.presentation.tone import Tone

_CHECKPOINT_KINDS = (EditKind.RENAME_OBJECT, EditKind.DROP_OBJECT, EditKind.MATCH)


def _kinds_for(document: Document) -> list[EditKind]:
    """List the kinds of edit to offer. Only a finding's "Mend a copy…" link adds FIX_ONLY."""
    if document.is_servable:
        return [kind for kind in EditKind if kind not in (*_CHECKPOINT_KINDS, EditKind.FIX_ONLY)]
    if document.holds_only_values:
        kinds = [*_CHECKPOINT_KINDS, EditKind.FIX]
        if graph_document(document).meta:
            kinds.extend(REBUILDING)
        return kinds
    if document.meta:
        return list(REBUILDING)
    if document.has_keras_config:
        return [EditKind.FIX, EditKind.INPUT_SHAPE, EditKind.CUT_AT]
    return [EditKind.FIX]


def _subjects_for(document: Document, kind: EditKind) -> list[str]:
    """List the layers, inputs, outputs or signatures that an edit of this kind can apply to."""
    if kind == EditKind.CUT_AT:
        layers = every_layer(network_of(document).model.layers)
        return ["/".join(path) for path, layer in layers if not layer.is_input]
    if kind == EditKind.INPUT_SHAPE:
        return list(network_of(document).inputs)
    signatures = document.public_signatures
    if kind in (EditKind.RENAME_INPUT, EditKind.RENAME_OUTPUT):
        keys: list[str] = []
        for signature in signatures:
            keys.extend(signature.inputs if kind == EditKind.RENAME_INPUT else signature.outputs)
        return list(dict.fromkeys(keys))
    return [signature.key for signature in signatures]


class EditsDialog(QDialog):
    """The dialog that collects edits, previews them, and saves the edited copy."""

    def __init__(self, session: Session, owner: QWidget) -> None:
        super().__init__(owner)
        self._session, document = session, session.document
        self.edits: list[Edit] = []
        self._kinds = _kinds_for(document)
        self.setWindowTitle(f"Save an Edited Copy of {printable(document.location.title)}")
        self.kind = picker("The kind of edit", self._show_fields, width=28)
        self.kind.addItems([USAGES[kind].meaning.capitalize() for kind in self._kinds])
        self.subject = QComboBox(editable=True)
        self.new = QLineEdit(placeholderText="New name")
        self.subject.setAccessibleName("What to edit")
        self.subject.setMinimumContentsLength(14)
        self.new.setAccessibleName("New name")
        self.preview = Browser("What the edits would do")
        self.command = CodeView("The same command")
        self.command.setMaximumHeight(76)
        self._undo = button("Undo", self.undo)
        self._save = button("Save Copy…", self._ask_where_to_save)
        self._save.setDefault(True)
        self._undo.setShortcut(QKeySequence.StandardKey.Undo)
        self._copy = button(
            "Copy Command", lambda: QApplication.clipboard().setText(self.command.toPlainText())
        )
        adding = row(self.kind, self.subject, self.new, STRETCH, button("Add", self.add_chosen))
        self._written: Path | None = None
        self._open = button("Open the Copy", partial(self.open_copy, is_compared=False))
        compare = button("Compare the Two", partial(self.open_copy, is_compared=True))
        self._offers = (self._open, compare)
        ending = row(
            self._undo, self._copy, STRETCH, *self._offers, button("Close", self.close), self._save
        )
        note = Label("The original is never changed.", Tone.MUTED)
        self.setLayout(
            column(note, adding, self.preview, self.command, ending, grow=self.preview, margin=12)
        )
        self.resize(780, 480)
        self._show_fields(0)
        self._refresh()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Add the edit when Enter is pressed in one of its fields. Anywhere else, Enter saves."""
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_enter and self.focusWidget() in (self.new, self.subject):
            self.add_chosen()
        else:
            super().keyPressEvent(event)

    def _show_fields(self, position: int) -> None:
        """Show the fields that a kind of edit needs: both for "OLD=NEW", one for "KEY", or none."""
        kind = self._kinds[position]
        form = USAGES[kind].value
        self.subject.clear()
        subjects = partial(_subjects_for, self._session.document, kind)
        self._session.tasks.start(self.subject, subjects, self._list_subjects, self._fail)
        self.new.setPlaceholderText(
            "Sizes, such as ?,224,224,3" if kind == EditKind.INPUT_SHAPE else "New name"
        )
        if editor := self.subject.lineEdit():
            subject_form, _, _ = form.partition("=")
            editor.setPlaceholderText(subject_form.lower().replace("_", " "))
        self.subject.setVisible(bool(form))
        self.new.setVisible("=" in form)

    def _list_subjects(self, subjects: list[str]) -> None:
        # The list comes from a thread, and filling the box would replace what was typed meanwhile.
        typed = self.subject.currentText()
        self.subject.addItems(subjects)
        if typed:
            self.subject.setCurrentText(typed)

    def propose(self, edit: Edit) -> None:
        """Add an edit, or fill the fields with it if it still lacks its new name."""
        if edit.new or "=" not in USAGES[edit.kind].value:
            self.add(edit)
            return
        position = self._kinds.index(edit.kind)
        self.kind.setCurrentIndex(position)
        self._show_fields(position)  # The picker calls this only for the user's own choice.
        self.subject.setCurrentText(edit.subject)
        self.new.setFocus()

    def add_chosen(self) -> None:
        """Add the edit that the fields describe, or show why it is not valid."""
        kind = self._kinds[self.kind.currentIndex()]
        parts = [self.subject.currentText(), self.new.text().strip()]
        form = USAGES[kind].value
        part_count = len(form.split("=")) if form else 0
        try:
            self.add(parse_edit(kind, "=".join(parts[:part_count])))
        except ExplorerError as error:
            self._fail(error)
        else:
            self.new.clear()

    def add(self, edit: Edit) -> None:
        """Append an edit and refresh the preview. A repeat that has no new name is left out."""
        # A rename may be repeated, since another one between the two can have undone it.
        if edit not in self.edits or edit.new:
            self.edits.append(edit)
        self._refresh()

    def undo(self) -> None:
        """Take back the last edit."""
        if self.edits:
            self.edits.pop()
        self._refresh()

    def _default_path(self) -> Path:
        document = self._session.document
        where = document.location
        # A checkpoint's path is only a prefix of its files, so its copy is named after the folder.
        is_checkpoint_on_disk = document.holds_only_values and not where.unpacked
        source = where.folder if is_checkpoint_on_disk else where.source
        if Edit(EditKind.FREEZE) in self.edits:
            return source.with_name(f"frozen-{source.stem}.pb")
        return source.with_name(f"edited-{source.name}")

    def _refresh(self) -> None:
        document = self._session.document
        edits = list(self.edits)
        known_report = self._session.report
        command = edit_command(document.location.shown_path, edits, self._default_path())
        self.command.show_text(command if edits else "")
        self._save.setEnabled(False)
        for offer in self._offers:
            offer.hide()
        for control in (self._undo, self._copy):
            control.setEnabled(bool(edits))

        def preview() -> Edited:
            report = known_report or run_checks(document, quick=True)
            _draft, edited = drafted(document, edits, report)
            return edited

        self._session.tasks.start(self, preview, self._present, self._fail)

    def _present(self, edited: Edited) -> None:
        is_empty = not edited.done and not edited.refused
        hint = "Add an edit above, or start one from a finding in Problems or an object's menu."
        self.preview.show_blocks([Paragraph(muted(hint))] if is_empty else edited_blocks(edited))
        self._save.setEnabled(bool(edited.done) and not edited.refused)

    def _fail(self, error: ExplorerError) -> None:
        self.preview.show_blocks([Paragraph(Span(error.with_fix, Tone.ERROR))])

    def _ask_where_to_save(self) -> None:
        file_dialogs.ask_for_new_name(self, "Save the copy as", self._default_path(), self.save_to)

    def save_to(self, path: Path) -> None:
        """Write the edited copy on a thread, and show the outcome."""
        work = partial(edit_copy, self._session.document, list(self.edits), path)
        # Saving has a slot of its own, so that a new preview does not drop it.
        self._session.tasks.start((self, "save"), work, self._on_saved, self._fail)

    def _on_saved(self, edited: Edited) -> None:
        self._present(edited)
        self._written = edited.written
        for offer in self._offers:
            offer.setVisible(bool(edited.written))
        if edited.written:
            self._save.setEnabled(False)
            self._open.setFocus()
            # The outcome of the writing comes last, below the list of edits.
            bar = self.preview.verticalScrollBar()
            bar.setValue(bar.maximum())

    def open_copy(self, is_compared: bool) -> None:
        """Close the dialog, and open the saved copy alone or compared with the original."""
        if written := self._written:
            host, document = self._session.host, self._session.document
            self.close()
            host.open_request(
                comparison_request(document, written)
                if is_compared
                else model_request(written, host.settings.show_raw)
            )
