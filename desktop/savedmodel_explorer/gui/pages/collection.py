"""List a serving repository or a folder of models, to open from."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer

from savedmodel_explorer.analysis.checks.codes import Code, Severity
from savedmodel_explorer.analysis.checks.finding import Report, tally
from savedmodel_explorer.analysis.folders import survey
from savedmodel_explorer.analysis.folders.checking import folder_report
from savedmodel_explorer.analysis.folders.members import Member, VersionState, members_of
from savedmodel_explorer.analysis.folders.survey import Surveyed
from savedmodel_explorer.base.text import counted, size_text, time_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui.garbage import collector
from savedmodel_explorer.gui.host import Host
from savedmodel_explorer.gui.loading import comparison_request, model_request
from savedmodel_explorer.gui.pages.page import Page
from savedmodel_explorer.gui.widgets.basics import Commands, Label, button, column, heading, row
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.locating.location import KIND_NAMES, Location, ModelKind
from savedmodel_explorer.presentation.rows.outline import Entry
from savedmodel_explorer.presentation.tone import Tone

_COLUMNS = ("Model", "State", "Written", "TensorFlow", "Size", "  Quick check")
_NOTE = "A server picks the highest number, and ignores folders that are not numbers."


def _health(report: Report) -> str:
    errors = [finding.code for finding in report.findings if finding.severity == Severity.ERROR]
    return ", ".join(dict.fromkeys(errors)) or tally(report.findings)


def _fill(entry: Entry) -> None:
    surveyed: Surveyed = entry.payload
    member, report = surveyed.member, surveyed.report
    entry.cells = (
        member.name,
        member.state if member.model else KIND_NAMES[member.location.kind],
        time_text(member.written) if member.written else "",
        member.writer,
        "" if member.size is None else size_text(member.size),
        "  " + _health(report) if report else "",
        surveyed.changes,
    )
    entry.icon = "folder"
    if member.state == VersionState.IGNORED:
        entry.tone = Tone.MUTED
    elif surveyed.breaking:
        entry.tone = Tone.WARNING
    if report:
        serious = [finding for finding in report.findings if finding.severity != Severity.INFO]
        entry.icon = serious[0].severity if serious else entry.tone or Tone.GOOD
        entry.help = "\n".join(finding.message for finding in report.findings[:5])


class CollectionPage(Page):
    """A list of a folder's models or a repository's versions, each with a quick check."""

    def __init__(self, host: Host, where: Location) -> None:
        super().__init__(host)
        self._where = where
        self.members = members_of(where)
        self._entries = [Entry((), payload=Surveyed(member)) for member in self.members]
        served = where.kind == ModelKind.REPOSITORY
        columns = (
            (*_COLUMNS, "Changed from the version before")
            if served
            else ("Model", "Kind", *_COLUMNS[2:])
        )
        self.view = OutlineView("Models", columns, numeric=[4])
        self.view.opened.connect(self.open_current)
        self.view.chosen.connect(self._enable_buttons)
        self._open = button("Open", self.open_current)
        self._compare = button("Compare with Previous", self.compare_current)
        self.notices = Label(tone=Tone.WARNING, wrap=True)
        titles = column(
            heading(where.title, 1.4),
            Label(_NOTE if served else self.status, Tone.MUTED),
            self.notices,
            spacing=2,
        )
        buttons = [self._compare, self._open] if served else [self._open]
        header = row(titles, *buttons, margin=12)
        header.setStretch(0, 1)
        self.setLayout(column(header, self.view, grow=self.view, spacing=0))
        self.setFocusProxy(self.view)
        self._timer = QTimer(self, interval=300)
        self._timer.timeout.connect(self._refresh)
        self._refresh()
        self.view.show_entries(self._group_by_model())
        first = [member for member in self.members if member.model == self.members[0].model]
        newest = next(
            (n for n, member in enumerate(first) if member.state == VersionState.SERVED), 0
        )
        self.view.setCurrentIndex(self.view.outline.index_along([0, newest] if served else [0]))

    def _group_by_model(self) -> list[Entry]:
        by_model: dict[str, list[Entry]] = {}
        for entry in self._entries:
            by_model.setdefault(entry.payload.member.model, []).append(entry)
        loose = by_model.pop("", [])
        groups = [
            Entry((n,), versions, tone=Tone.HEADING, expanded=True, icon="layer")
            for n, versions in by_model.items()
        ]
        return groups + loose

    def begin(self) -> None:
        rows = [entry.payload for entry in self._entries]
        self._timer.start()
        self.tasks.start(
            "folder",
            partial(folder_report, self._where),
            self._show_folder_findings,
            lambda _: None,
        )
        self.tasks.start(
            self, lambda: survey.examine(rows), self._on_survey_ended, self._on_survey_ended
        )

    def _show_folder_findings(self, report: Report) -> None:
        """The rows already show what is wrong with single versions."""
        own = (
            f
            for f in report.findings
            if f.code in (Code.NOT_CHECKED, Code.SERVER_CONFIG_INVALID, Code.VERSION_AMBIGUOUS)
        )
        self.notices.say("\n".join(finding.message for finding in own))

    def _on_survey_ended(self, error: ExplorerError | None) -> None:
        self._timer.stop()
        collector().collect_soon()
        self._refresh()
        if error:
            self.said.emit(error.with_fix, Tone.WARNING)

    def _refresh(self) -> None:
        for entry in self._entries:
            _fill(entry)
        self.view.outline.forget_cells()
        self.view.viewport().update()
        self.view.columns.fit()

    def _current(self) -> Member | None:
        entry = self.view.current_entry()
        return entry.payload.member if entry and entry.payload else None

    def _enable_buttons(self) -> None:
        member = self._current()
        self._open.setEnabled(bool(member))
        self._compare.setEnabled(bool(member and member.previous))

    def open_current(self) -> None:
        """Open the selected model in a new tab."""
        if member := self._current():
            self.host.open_request(model_request(member.location, self.host.settings.show_raw))

    def compare_current(self) -> None:
        """Compare the selected version with the one before it, in a new tab."""
        if (member := self._current()) and member.previous:
            self.host.open_request(comparison_request(member.previous, member.location))

    @property
    def status(self) -> str:
        noun = "version" if self._where.kind == ModelKind.REPOSITORY else "model"
        return f"{KIND_NAMES[self._where.kind]}, {counted(len(self.members), noun)}"

    @property
    def path(self) -> Path:
        return self._where.source

    def commands(self) -> Commands:
        return self.view.commands()
