"""List the findings of the health check, under the other panels."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QWidget

from savedmodel_explorer.analysis.converting.verdict import TITLES
from savedmodel_explorer.base.text import counted
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets import basics
from savedmodel_explorer.gui.widgets.basics import STRETCH, Label, column, heading, row
from savedmodel_explorer.gui.widgets.browser import Browser
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.presentation.blocks.converting import conversion_blocks, verdict_span
from savedmodel_explorer.presentation.blocks.kinds import Block, Paragraph, bold
from savedmodel_explorer.presentation.rows.outline import Entry
from savedmodel_explorer.presentation.tone import Tone
from savedmodel_explorer.schema import op_table
from savedmodel_explorer.schema.keras_table import keras_releases

if TYPE_CHECKING:
    from savedmodel_explorer.analysis.checks.finding import Report

_NO_RUNTIME = "(no release chosen)"


def _entries(report: "Report") -> list[Entry]:
    """Build the rows: the converters' verdicts, the findings, the notes and the checks not run."""
    entries = [
        Entry(
            (finding.code.replace("-", " ").capitalize(), finding.severity),
            icon=finding.severity,
            help=finding.message,
            payload=finding,
        )
        for finding in report.findings
    ]
    for converter, conversion in report.conversions.items():
        # The payload of a verdict is a dict, by which `_explain` tells it from a finding.
        verdict = verdict_span(converter, conversion)
        entries.insert(
            0, Entry((verdict.text,), icon=verdict.tone, payload={converter: conversion})
        )
    entries += [Entry((note,), tone=Tone.MUTED) for note in report.notes]
    skipped = [Entry((f"{name}: {why}",), tone=Tone.MUTED) for name, why in report.not_run.items()]
    if skipped:
        entries.append(
            Entry((f"{counted(len(skipped), 'check')} not run",), skipped, tone=Tone.MUTED)
        )
    return entries or [Entry(("Every check ran, and none found anything.",), icon=Tone.GOOD)]


def _position_of_same(entries: list[Entry], wanted: Entry) -> int:
    """Return the position of the entry that has the payload of `wanted`, or else 0."""
    for position, entry in enumerate(entries):
        if entry.payload == wanted.payload:
            return position
    return 0


class ProblemsPanel(QWidget):
    """The findings beside the selected one's details, with pickers for what to check against."""

    opened = Signal(bool)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._shown: Report | None = None
        self._was_toggled = False
        self.is_open = False
        self._state = Label(tone=Tone.MUTED)
        self.runtime = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        # Qt counts in wide characters, so a few fewer still fit the text.
        self.runtime.setMinimumContentsLength(len(_NO_RUNTIME) - 4)
        self.runtime.setAccessibleName("The release that must load the model")
        self.runtime.textActivated.connect(self.set_runtime)
        # With NoInsert, Qt sends no `textActivated` for a typed release that is not in the list.
        if editor := self.runtime.lineEdit():
            editor.returnPressed.connect(lambda: self.set_runtime(self.runtime.currentText()))
        self.converter = basics.picker(
            "The converter that must take the model", self._set_converter, width=16
        )
        self.converter.addItems(
            ["No conversion", *(f"Converts to {title}?" for title in TITLES.values())]
        )
        export = basics.tool_button("Export Report…", lambda: session.host.run_command("report"))
        pickers: list[QWidget] = []
        if not session.document.holds_only_values:
            pickers = [Label("Must load in", Tone.MUTED), self.runtime, self.converter]
        close = basics.tool_button("Close the problems", self.toggle, "close")
        self.view = OutlineView("Problems", ("Finding", "Severity"), muted=[1])
        self.view.setHeaderHidden(True)
        self.view.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.view.chosen.connect(self._explain)
        self.view.opened.connect(self._go_to)
        self.details = Browser("The selected finding", margin=8)
        self.details.followed.connect(session.followed)
        self._body = basics.split(self.view, self.details, 0.3)
        title = heading(" Problems", scale=1)  # The space keeps the word off the panel's edge.
        bar = row(title, self._state, STRETCH, row(*pickers, export), close, margin=2)
        self.setLayout(column(bar, self._body, grow=self._body, spacing=0))
        self.set_open(False)
        session.learned.connect(self._refresh)
        self._refresh()

    def toggle(self) -> None:
        """Open or close the panel for the user, after which an error no longer opens it."""
        self._was_toggled = True
        self.set_open(not self.is_open)

    def _list_releases(self) -> None:
        """Fill the picker, newest first. This reads a table, so it waits until the panel opens."""
        is_keras_file = self._session.document.objects.has_layers
        releases = keras_releases() if is_keras_file else op_table.releases()
        self.runtime.addItems([_NO_RUNTIME, *(release.name for release in releases[::-1])])

    def set_open(self, is_open: bool) -> None:
        if is_open and not self.runtime.count():
            self._list_releases()
        self.is_open = is_open
        self.setVisible(is_open)
        self.opened.emit(is_open)

    def set_runtime(self, text: str) -> None:
        """Check again for the named release. An empty text means no release."""
        runtime = None if text.strip() in ("", _NO_RUNTIME) else text.strip()
        try:
            if runtime:
                op_table.releases_around(runtime)  # This raises unless it is a version number.
        except ExplorerError as error:
            self._session.complain(error)
            return
        self._session.said.emit(f"Checking for release {runtime}" if runtime else "", Tone.MUTED)
        if runtime != self._session.target.runtime:
            self._session.target = self._session.target._replace(runtime=runtime)
            self._session.check()

    def _set_converter(self, position: int) -> None:
        session = self._session
        # The picker's first item stands for no converter.
        converters = (list(TITLES)[position - 1],) if position > 0 else ()
        session.target = session.target._replace(converters=converters)
        session.check()

    def _refresh(self) -> None:
        report = self._session.report
        self._state.say(self._session.check_state)
        if not report or report == self._shown:
            return
        # The findings are sorted by severity.
        worst = report.findings[0].severity if report.findings else Tone.GOOD
        self._shown = report
        before = self.view.current_entry()
        entries = _entries(report)
        self.view.show_entries(entries)
        position = 0
        # The selected row is kept, unless a converter's verdict has come, which stands first.
        if before and not report.conversions:
            position = _position_of_same(entries, before)
        self.view.setCurrentIndex(self.view.outline.index(position, 0))
        if worst == Tone.ERROR and not self._was_toggled and not self.is_open:
            self.set_open(True)

    def _explain(self, entry: Entry) -> None:
        from savedmodel_explorer.presentation.blocks.findings import finding_block

        if isinstance(entry.payload, dict):
            self.details.show_blocks(conversion_blocks(entry.payload))
            return
        block = finding_block(entry.payload) if entry.payload else Paragraph(entry.cells[0])
        self.details.show_blocks([*self._repair_links(entry), block])

    def _repair_links(self, entry: Entry) -> list[Block]:
        from savedmodel_explorer.editing.repairs import edit_for

        edit = edit_for(self._session.document, entry.payload) if entry.payload else None
        return [Paragraph(bold("Mend a copy…", edit))] if edit else []

    def _go_to(self, entry: Entry) -> None:
        # Only a finding has a ref. The payload of any other row is a dict or None.
        if ref := getattr(entry.payload, "ref", None):
            self._session.select(ref)
