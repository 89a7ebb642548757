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
    entries = [
        Entry(
            (f.code.replace("-", " ").capitalize(), f.severity),
            icon=f.severity,
            help=f.message,
            payload=f,
        )
        for f in report.findings
    ]
    for converter, conversion in report.conversions.items():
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


class ProblemsPanel(QWidget):
    """The findings beside the selected one's details, with pickers for what to check against."""

    opened = Signal(bool)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._shown: Report | None = None
        self._touched = False
        self.is_open = False
        self._state = Label(tone=Tone.MUTED)
        self.runtime = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.runtime.setMinimumContentsLength(len(_NO_RUNTIME) - 4)
        self.runtime.setAccessibleName("The release that must load the model")
        self.runtime.textActivated.connect(self.set_runtime)
        if editor := self.runtime.lineEdit():
            editor.returnPressed.connect(lambda: self.set_runtime(self.runtime.currentText()))
        self.converter = basics.picker(
            "The converter that must take the model", self._set_converter, 16
        )
        self.converter.addItems(
            ["No conversion", *(f"Converts to {title}?" for title in TITLES.values())]
        )
        report = basics.tool_button("Export Report…", lambda: session.host.run_command("report"))
        target = (
            [Label("Must load in", Tone.MUTED), self.runtime, self.converter]
            if not session.document.holds_only_values
            else []
        )
        close = basics.tool_button("Close the problems", self.toggle, "close")
        self._tools = basics.boxed(row(*target, report))
        self.view = OutlineView("Problems", ("Finding", "Code"), muted=[1])
        self.view.setHeaderHidden(True)
        self.view.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.view.chosen.connect(self._explain)
        self.view.opened.connect(self._go_to)
        self.details = Browser("The selected finding", margin=8)
        self.details.followed.connect(session.followed)
        self._body = basics.split(self.view, self.details, 0.3)
        bar = row(heading(" Problems", 1), self._state, STRETCH, self._tools, close, margin=2)
        self.setLayout(column(bar, self._body, grow=self._body, spacing=0))
        self.set_open(False)
        session.learned.connect(self._refresh)
        self._refresh()

    def toggle(self) -> None:
        """Open or close the panel for the user, after which an error no longer opens it."""
        self._touched = True
        self.set_open(not self.is_open)

    def set_open(self, is_open: bool) -> None:
        if is_open and not self.runtime.count():
            releases = (
                keras_releases()
                if self._session.document.objects.has_layers
                else op_table.releases()
            )
            self.runtime.addItems([_NO_RUNTIME, *(release.name for release in releases[::-1])])
        self.is_open = is_open
        self.setVisible(is_open)
        self.opened.emit(is_open)

    def set_runtime(self, text: str) -> None:
        """Check again for the named release. An empty text means no release."""
        runtime = None if text.strip() in ("", _NO_RUNTIME) else text.strip()
        try:
            if runtime:
                op_table.releases_around(runtime)
        except ExplorerError as error:
            self._session.complain(error)
            return
        self._session.said.emit(f"Checking for release {runtime}" if runtime else "", Tone.MUTED)
        if runtime != self._session.target.runtime:
            self._session.target = self._session.target._replace(runtime=runtime)
            self._session.check()
            self._refresh()

    def _set_converter(self, position: int) -> None:
        session = self._session
        session.target = session.target._replace(converters=tuple(TITLES)[position - 1 : position])
        session.check()

    def _refresh(self) -> None:
        report = self._session.report
        self._state.say(self._session.check_state)
        if not report or report == self._shown:
            return
        worst = report.findings[0].severity if report.findings else Tone.GOOD
        self._shown = report
        before = self.view.current_entry()
        entries = _entries(report)
        self.view.show_entries(entries)
        same = (
            n
            for n, entry in enumerate(entries)
            if before and not report.conversions and entry.payload == before.payload
        )
        self.view.setCurrentIndex(self.view.outline.index(next(same, 0), 0))
        if worst == Tone.ERROR and not self._touched and not self.is_open:
            self.set_open(True)

    def _explain(self, entry: Entry) -> None:
        from savedmodel_explorer.presentation.blocks.findings import finding_block

        if isinstance(entry.payload, dict):
            self.details.show_blocks(conversion_blocks(entry.payload))
            return
        block = finding_block(entry.payload) if entry.payload else Paragraph(entry.cells[0])
        self.details.show_blocks([*self._repair(entry), block])

    def _repair(self, entry: Entry) -> list[Block]:
        from savedmodel_explorer.editing.repairs import edit_for

        edit = edit_for(self._session.document, entry.payload) if entry.payload else None
        return [Paragraph(bold("Mend a copy…", edit))] if edit else []

    def _go_to(self, entry: Entry) -> None:
        if ref := getattr(entry.payload, "ref", None):
            self._session.select(ref)
