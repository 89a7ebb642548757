"""Show one model: three panes that one selection drives, and its problems below them."""

from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QStackedWidget

from savedmodel_explorer.analysis.browsing import naming, relations, resolving
from savedmodel_explorer.analysis.pictures.overlays import Overlay
from savedmodel_explorer.analysis.safety.risk import ScanVerdict, verdict_on
from savedmodel_explorer.analysis.summary import overview
from savedmodel_explorer.base.text import counted
from savedmodel_explorer.editing.edits import Edit
from savedmodel_explorer.gui import layout_memory
from savedmodel_explorer.gui.host import Host
from savedmodel_explorer.gui.loading import Again, Bookmark, Opened, Request, model_request
from savedmodel_explorer.gui.pages.document_tools import DocumentTools
from savedmodel_explorer.gui.pages.page import Page, StatusBadge
from savedmodel_explorer.gui.pages.panes import Panes
from savedmodel_explorer.gui.panels import registry
from savedmodel_explorer.gui.panels.change_banner import ChangeBanner
from savedmodel_explorer.gui.panels.fields import FieldsPanel
from savedmodel_explorer.gui.panels.panel import PanelTabs
from savedmodel_explorer.gui.panels.problems import ProblemsPanel
from savedmodel_explorer.gui.panels.search import SearchPanel
from savedmodel_explorer.gui.panels.toolbar import Toolbar
from savedmodel_explorer.gui.session import Selection, Session
from savedmodel_explorer.gui.widgets.basics import Commands, column, split
from savedmodel_explorer.locating.location import Location
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import InPanel, LayerRef, ModelRef, Ref
from savedmodel_explorer.presentation.blocks.kinds import CopyText
from savedmodel_explorer.presentation.blocks.safety import SCAN_TONES
from savedmodel_explorer.presentation.blocks.vocabulary import InRow
from savedmodel_explorer.presentation.study import Topic
from savedmodel_explorer.presentation.tone import Tone

_PANES_SHARE = 0.68
_PROBLEMS_SHARE = 0.32
_LEAST_PROBLEMS_HEIGHT = 150
_CHECKING_ICON = "search"


class DocumentPage(Page):
    """One open model: its toolbar, its three panes and its problems, around a `Session`."""

    def __init__(self, host: Host, opened: Opened) -> None:
        super().__init__(host)
        self.document, self._opened = opened.document, opened
        self.session = session = Session(self.document, host, self.tasks, self)
        self._picked = ""
        """The panel that the user last chose, which returns whenever it can."""
        self._switching = False
        """Whether the page itself is changing tabs, which is not a choice of the user's."""
        self.toolbar = Toolbar(session)
        self.results = SearchPanel(session)
        self.left = PanelTabs("Ways into the model", registry.NAVIGATORS, session)
        self.right = PanelTabs("Views of the selection", registry.EXPLAINERS, session)
        self.problems = ProblemsPanel(session)
        self.banner = ChangeBanner(session, self)
        self._navigator = QStackedWidget()
        for widget in (self.left, self.results):
            self._navigator.addWidget(widget)
        self.inspector = FieldsPanel(session)
        self.tools = DocumentTools(session, self, self._signature_key)
        self.panes = Panes(self._navigator, self.right, self.inspector, host)
        self._splitter = split(self.panes, self.problems, _PANES_SHARE, vertical=True)
        self.problems.hide()
        layout_memory.keep(self._splitter, "down", host)
        self.setLayout(
            column(self.toolbar, self.banner, self._splitter, grow=self._splitter, spacing=0)
        )

        self.toolbar.search.textChanged.connect(self._search)
        self.toolbar.search.stepped.connect(self.results.step)
        self.toolbar.search.returnPressed.connect(self.results.choose)
        self.toolbar.switched.connect(self._reopen_as)
        self.results.view.opened.connect(self.toolbar.search.clear)
        self.left.currentChanged.connect(self._navigator_changed)
        self.right.currentChanged.connect(self._explainer_changed)
        self.problems.opened.connect(self._make_room_for_problems)
        session.selected.connect(self._follow_selection)
        session.learned.connect(self.changed)
        session.said.connect(self.said)
        session.followed.connect(self._follow_link)

    def fill(self) -> None:
        opened = self._opened
        navigator, explainer = opened.panels or ("", "")
        if navigator in self.left.titles:
            self.left.bring_forward(navigator)
        self.session.select(opened.ref or ModelRef(), panel=explainer)
        self.setFocusProxy(self.left.panel())
        if opened.rival:
            self.try_against(opened.rival)

    def try_against(self, rival: Document) -> None:
        """Bring the Try panel forward, set to compare with another model."""
        self.session.select(ModelRef(), panel="Try")
        panel: Any = self.right.panel()
        panel.start_comparison(rival)

    def begin(self) -> None:
        self.session.begin(self._opened.worker)
        self._opened = Opened(self.document)  # A rival and the worker must not outlive their use.

    @property
    def status(self) -> str:
        return overview.summary_line(self.document, self.session.totals)

    @property
    def badges(self) -> list[StatusBadge]:
        report, scan = self.session.report, self.session.scan
        if not report:
            if Topic.HEALTH in self.session.failures:
                return [StatusBadge("Not checked", Tone.WARNING, "problems")]
            return [StatusBadge("Checking…", _CHECKING_ICON, "problems")]
        # The page is first painted without the modules of the checks.
        from savedmodel_explorer.analysis.checks.finding import tally

        is_done = not report.pending and not report.interrupted
        health = StatusBadge("Health", Tone.GOOD if is_done else _CHECKING_ICON, "problems")
        if report.findings:
            worst = report.findings[0]  # The findings are sorted by severity.
            health = StatusBadge(tally(report.findings), worst.severity, "problems")
        if not scan:
            return [health]
        verdict = verdict_on(scan.risks)
        text = counted(len(scan.risks), "risk") if verdict == ScanVerdict.RISKY else "Safety"
        return [health, StatusBadge(text, SCAN_TONES[verdict], "home")]

    @property
    def path(self) -> Path:
        return self.document.location.source

    def _bookmark(self) -> Bookmark:
        return Bookmark(
            self.document, self.session.ref, (self.left.kind.title, self.right.kind.title)
        )

    def again(self) -> Request:
        return model_request(
            Again(self.document), self.host.settings.show_raw, bookmark=self._bookmark()
        )

    def take_over_from(self, other: Page) -> None:
        if not isinstance(other, DocumentPage) or other.session.ref == ModelRef():
            return
        ref = other.session.ref
        # Both pages show one model, and looking a layer up would build its network on this thread.
        if not isinstance(ref, LayerRef):
            ref = resolving.same_ref_in(other.document, ref, self.document)
        self.session.select(ref)

    def _reopen_as(self, source: Location | Document) -> None:
        request = model_request(source, self.host.settings.show_raw, bookmark=self._bookmark())
        self.host.open_request(request, in_place=True)

    def _preferred_panels(self, selection: Selection) -> list[str]:
        """List the titles of the panels to try for a selection, best first. "" matches no panel."""
        front = self.right.kind.title
        origin = selection.origin
        # A panel that is not built yet gives None, as does a selection without an origin.
        was_made_in_front = origin is not None and origin is self.right.built.get(front)
        titles = [selection.panel]
        if was_made_in_front:
            titles.append(front)
        titles.append(registry.HOMES.get(type(selection.ref), ""))
        titles.append(self._picked)
        titles.extend(registry.FIRST_CHOICES)
        # Failing those, a layer or an op opens the graph, and anything else keeps the front panel.
        if not isinstance(selection.ref, registry.DRAWN):
            titles.append(front)
        titles.append("Graph")
        return titles

    def _follow_selection(self, selection: Selection) -> None:
        ref, right = selection.ref, self.right
        suited = [kind.title for kind in right.kinds if kind.suits(self.document, ref)]
        preferred = self._preferred_panels(selection)
        self._switching = True
        try:
            for position, kind in enumerate(right.kinds):
                right.setTabEnabled(position, kind.title in suited)
            # One always matches, since the list ends with Graph, which suits every selection.
            right.bring_forward(next(title for title in preferred if title in right.titles))
        finally:
            self._switching = False
        self.session.front_panel = right.kind.title
        right.catch_up(selection.origin)
        self.left.catch_up(selection.origin)
        self.inspector.show_ref(ref)
        self.changed.emit()

    def _navigator_changed(self) -> None:
        self.left.catch_up()
        self.changed.emit()

    def _explainer_changed(self) -> None:
        self.session.front_panel = self.right.kind.title
        if not self._switching:
            self._picked = self.right.kind.title if self.right.kind.follows else ""
            self.right.catch_up()
            self.changed.emit()

    def _follow_link(self, target: object) -> None:
        if isinstance(target, Location):
            # One of the same kind in the same folder, such as another checkpoint, takes this tab.
            if target.kind == self.document.kind and target.folder == self.document.location.folder:
                self._reopen_as(target)
            else:
                self.host.open_request(model_request(target, self.host.settings.show_raw))
        elif isinstance(target, InPanel):
            self.session.select(target.ref, panel=target.panel)
        elif isinstance(target, InRow):
            self.session.select(target.ref, panel="Values")
            values: Any = self.right.panel()
            values.show_ref(target.ref, first_row=target.row)
        elif isinstance(target, Overlay):
            # Only a prediction's results send this, to colour the picture by its activations.
            self.session.select(self._non_finite_layer() or ModelRef(), panel="Graph")
            graph: Any = self.right.panel()
            graph.colour_by(target)
        elif isinstance(target, CopyText):
            self.tools.copy(target.text)
        elif isinstance(target, Edit):
            self.tools.edit(target)
        elif isinstance(target, Ref):
            self.session.select(target)
        else:
            # The only other target is `SHOW_PROBLEMS`, the link on the line about health.
            self.problems.set_open(True)

    def _non_finite_layer(self) -> LayerRef | None:
        """Return the layer that first gave NaN or Inf in the last prediction, if any did."""
        if not self.session.predicted:
            return None
        prediction = self.session.predicted.answer
        return LayerRef(prediction.non_finite.path) if prediction.non_finite else None

    def _make_room_for_problems(self, is_open: bool) -> None:
        height = self._splitter.height()
        _panes_height, problems_height = self._splitter.sizes()
        if is_open and problems_height < _LEAST_PROBLEMS_HEIGHT:
            self._splitter.setSizes([round(_PANES_SHARE * height), round(_PROBLEMS_SHARE * height)])

    def _search(self, query: str) -> None:
        self._navigator.setCurrentWidget(self.results if query.strip() else self.left)
        if query.strip():
            self.results.find_text(query)
        else:
            self.tasks.drop(self.results)

    def settings_changed(self) -> None:
        for tabs in (self.left, self.right):
            for panel in tabs.built.values():
                panel.settings_changed()
            tabs.catch_up()
        self.inspector.show_ref(self.session.ref)

    def _show_panel(self, tabs: PanelTabs, title: str) -> None:
        if tabs is self.left:
            self.toolbar.search.clear()
        tabs.bring_forward(title)
        tabs.panel().focus()

    def _signature_key(self) -> str | None:
        """Return the selected signature's key, or the Request panel's while that is in front."""
        if self.right.kind.title == "Request" and self.document.public_signatures:
            panel: Any = self.right.panel()
            return str(panel.key)
        return relations.signature_key(self.document, self.session.ref)

    def _focus_inspector(self) -> None:
        self.inspector.show()
        self.inspector.focus()

    def _select_parent(self, ref: Ref) -> None:
        *ancestors, _itself = naming.steps_to(self.document, ref)
        _name, parent = ancestors[-1]
        self.session.select(parent)

    def commands(self) -> Commands:
        session, ref = self.session, self.session.ref
        commands = self.left.panel().commands() | self.right.panel().commands()
        for tabs in (self.left, self.right):
            for title in tabs.titles:
                commands[f"panel {title}"] = partial(self._show_panel, tabs, title)
        commands |= {
            "find": self.toolbar.search.begin,
            "problems": self.problems.toggle,
            "inspect": self._focus_inspector,
            "fold_navigator": self.panes.fold_navigator,
            "fold_inspector": self.panes.fold_inspector,
            "check": session.check,
            "home": lambda: session.select(ModelRef()),
        }
        for name, steps in (("back", -1), ("forward", 1)):
            if session.can_step(steps):
                commands[name] = partial(session.step, steps)
        if "Try" in self.right.titles:
            # While Try is in front, its own "run" is there already, and computes.
            commands.setdefault("run", partial(self._show_panel, self.right, "Try"))
        if ref != ModelRef():
            commands["up"] = partial(self._select_parent, ref)
        return commands | self.tools.commands()
