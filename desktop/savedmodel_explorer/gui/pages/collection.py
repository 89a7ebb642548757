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
from savedmodel_explorer.gui.host import Host
from savedmodel_explorer.gui.loading import comparison_request, model_request
from savedmodel_explorer.gui.pages.page import Page
from savedmodel_explorer.gui.widgets.basics import Commands, Label, button, column, heading, row
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.locating.location import KIND_NAMES, Location, ModelKind
from savedmodel_explorer.presentation.rows.outline import Entry
from savedmodel_explorer.presentation.tone import Tone

# The spaces part the last heading from the right-aligned one before it.
_COLUMNS = ("Model", "State", "Written", "TensorFlow", "Size", "  Quick check")
_SIZE_COLUMN = _COLUMNS.index("Size")
_NOTE = "A server picks the highest number, and ignores folders that are not numbers."
_CODES_IN_ROWS = (Code.VERSION_NOT_NUMERIC, Code.TEMP_LEFTOVER, Code.VERSION_BREAKS_CLIENTS)
"""The findings that a repository's rows show, as "ignored" or as "breaks clients"."""
_MOST_NOTICES = 5
_MOST_FINDINGS_IN_HELP = 5
_REFRESH_EVERY_MS = 300


def _health_text(report: Report) -> str:
    errors = [finding.code for finding in report.findings if finding.severity == Severity.ERROR]
    return ", ".join(dict.fromkeys(errors)) or tally(report.findings)


def _update_entry(entry: Entry) -> None:
    """Update a row from what the survey has learned about its model so far."""
    surveyed: Surveyed = entry.payload
    member, report = surveyed.member, surveyed.report
    entry.cells = (
        member.name,
        member.state if member.model else KIND_NAMES[member.location.kind],
        time_text(member.written) if member.written else "",
        member.writer,
        "" if member.size is None else size_text(member.size),
        "  " + _health_text(report) if report else "",
        surveyed.changes,  # Only a repository's list has a column for this.
    )
    entry.icon = "folder"
    if member.state == VersionState.IGNORED:
        entry.tone = Tone.MUTED
    elif surveyed.breaking:
        entry.tone = Tone.WARNING
    if report:
        serious = [finding for finding in report.findings if finding.severity != Severity.INFO]
        # Severities and these tones are also the names of icons.
        if serious:
            entry.icon = serious[0].severity
        else:
            entry.icon = Tone.WARNING if surveyed.breaking else Tone.GOOD
        shown = report.findings[:_MOST_FINDINGS_IN_HELP]
        entry.help = "\n".join(finding.message for finding in shown)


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
        self.view = OutlineView("Models", columns, numeric=[_SIZE_COLUMN])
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
        self._timer = QTimer(self, interval=_REFRESH_EVERY_MS)
        self._timer.timeout.connect(self._refresh)
        self._refresh()
        self.view.show_entries(self._group_by_model())
        # In a repository the first row is a model's heading, and its versions lie below it.
        route = [0, self._served_position()] if served else [0]
        self.view.setCurrentIndex(self.view.outline.index_along(route))

    def _served_position(self) -> int:
        """Return the position of the served version among the first model's, or else 0."""
        versions = [member for member in self.members if member.model == self.members[0].model]
        for position, version in enumerate(versions):
            if version.state == VersionState.SERVED:
                return position
        return 0

    def _group_by_model(self) -> list[Entry]:
        by_model: dict[str, list[Entry]] = {}
        for entry in self._entries:
            by_model.setdefault(entry.payload.member.model, []).append(entry)
        # A member that is no version of a served model has "" as its model, and gets no heading.
        loose = by_model.pop("", [])
        groups = [
            Entry((model,), versions, tone=Tone.HEADING, expanded=True, icon="layer")
            for model, versions in by_model.items()
        ]
        return groups + loose

    def begin(self) -> None:
        rows = [entry.payload for entry in self._entries]
        # The survey fills the rows in place on its thread, and the timer shows what it has so far.
        self._timer.start()
        self.tasks.start(
            "folder",
            partial(folder_report, self._where),
            self._show_folder_findings,
            failed=self._show_folder_failure,
        )
        self.tasks.start(
            self,
            lambda: survey.examine(rows),
            done=self._on_survey_ended,
            failed=self._on_survey_ended,
        )

    def _show_folder_findings(self, report: Report) -> None:
        """Show the findings about the folder, apart from those that the rows show."""
        in_rows = _CODES_IN_ROWS if self._where.kind == ModelKind.REPOSITORY else ()
        lines = [finding.message for finding in report.findings if finding.code not in in_rows]
        if hidden := lines[_MOST_NOTICES:]:
            lines[_MOST_NOTICES:] = [f"And {len(hidden):,} more."]
        self.notices.say("\n".join(lines))

    def _show_folder_failure(self, error: ExplorerError) -> None:
        self.notices.say(f"The folder itself was not checked. {error.with_fix}")

    def _on_survey_ended(self, error: ExplorerError | None) -> None:
        """Show the final rows. A survey that succeeds returns None, which arrives as `error`."""
        self._timer.stop()
        self._refresh()
        if error:
            self.said.emit(error.with_fix, Tone.WARNING)

    def _refresh(self) -> None:
        for entry in self._entries:
            _update_entry(entry)
        self.view.outline.forget_cells()
        self.view.viewport().update()
        self.view.columns.fit()

    def _current_member(self) -> Member | None:
        entry = self.view.current_entry()
        # The heading above a model's versions has no payload.
        return entry.payload.member if entry and entry.payload else None

    def _enable_buttons(self) -> None:
        member = self._current_member()
        self._open.setEnabled(bool(member))
        self._compare.setEnabled(bool(member and member.previous))

    def open_current(self) -> None:
        """Open the selected model in a new tab."""
        if member := self._current_member():
            self.host.open_request(model_request(member.location, self.host.settings.show_raw))

    def compare_current(self) -> None:
        """Compare the selected version with the one before it, in a new tab."""
        if (member := self._current_member()) and member.previous:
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
