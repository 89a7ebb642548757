"""On a model's page the left side navigates, the right explains, and the bottom lists problems."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QApplication, QStackedWidget

from savedmodel_explorer.analysis.browsing import naming, relations
from savedmodel_explorer.analysis.summary import overview
from savedmodel_explorer.gui import layout_memory
from savedmodel_explorer.gui.host import Commands, Host
from savedmodel_explorer.gui.loading import Again, Bookmark, Opened, Request, model_request
from savedmodel_explorer.gui.pages.page import Page
from savedmodel_explorer.gui.panels import registry
from savedmodel_explorer.gui.panels.change_banner import ChangeBanner
from savedmodel_explorer.gui.panels.panel import PanelTabs
from savedmodel_explorer.gui.panels.problems import ProblemsPanel
from savedmodel_explorer.gui.panels.search import SearchPanel
from savedmodel_explorer.gui.panels.toolbar import Toolbar
from savedmodel_explorer.gui.session import Selection, Session
from savedmodel_explorer.gui.widgets import file_dialogs
from savedmodel_explorer.gui.widgets.basics import column, split
from savedmodel_explorer.locating.location import Location
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import ModelRef, ObjectRef, Ref
from savedmodel_explorer.presentation.blocks.signature import InPanel
from savedmodel_explorer.presentation.tone import Tone


class DocumentPage(Page):
    def __init__(self, host: Host, opened: Opened) -> None:
        super().__init__(host)
        self.document = opened.document
        self.session = session = Session(self.document, host, self.tasks, self)
        self._picked = ""
        """The panel that the user last chose, which returns whenever it can."""
        self._switching = False
        self.toolbar, self.results = Toolbar(session), SearchPanel(session)
        self.left = PanelTabs("Ways into the model", registry.NAVIGATORS, session)
        self.right = PanelTabs("Views of the selection", registry.EXPLAINERS, session)
        self.problems, self.banner = ProblemsPanel(session), ChangeBanner(session, self)
        self._navigator = QStackedWidget()
        for widget in (self.left, self.results):
            self._navigator.addWidget(widget)
        across = split(self._navigator, self.right, 0.42)
        self._down = split(across, self.problems, 0.68, vertical=True)
        layout_memory.keep(across, "across", host)
        layout_memory.keep(self._down, "down", host)
        self.setLayout(column(self.toolbar, self.banner, self._down, grow=self._down, spacing=0))

        self.toolbar.search.textChanged.connect(self._search)
        self.toolbar.search.stepped.connect(self.results.step)
        self.toolbar.search.returnPressed.connect(self.results.choose)
        self.toolbar.switched.connect(self._switch)
        self.results.view.opened.connect(self.toolbar.search.clear)
        self.left.currentChanged.connect(self._navigator_changed)
        self.right.currentChanged.connect(self._explainer_changed)
        self.problems.opened.connect(self._make_room_for_problems)
        session.selected.connect(self._follow_selection)
        session.learned.connect(self.changed)
        session.said.connect(self.said)
        session.followed.connect(self._follow_link)
        self._start(opened)

    def _start(self, opened: Opened) -> None:
        navigator, explainer = opened.panels or ("", "")
        if navigator in self.left.titles:
            self.left.bring_forward(navigator)
        self.session.select(opened.ref or ModelRef(), panel=explainer)
        self.setFocusProxy(getattr(self.left.panel(), "view", self.left))

    def begin(self) -> None:
        self.session.begin()

    @property
    def status(self) -> str:
        return overview.summary_line(self.document, self.session.totals)

    @property
    def path(self) -> Path:
        return self.document.location.source

    def _place(self) -> Bookmark:
        return Bookmark(
            self.document, self.session.ref, (self.left.kind.title, self.right.kind.title)
        )

    def again(self) -> Request:
        return model_request(Again(self.document), self.host.settings.show_raw, place=self._place())

    def _switch(self, source: Location | Document) -> None:
        request = model_request(source, self.host.settings.show_raw, place=self._place())
        self.host.open_request(request, in_place=True)

    def _follow_selection(self, selection: Selection) -> None:
        ref, right = selection.ref, self.right
        stays = selection.origin is not None and selection.origin is right.built.get(
            right.kind.title
        )
        suited = [kind.title for kind in right.kinds if kind.suits(self.document, ref)]
        wishes = [selection.panel]
        if stays:
            wishes.append(right.kind.title)
        if ref == ModelRef():
            wishes.append("Overview")
        wishes += [self._picked, *registry.FIRST_CHOICES]
        self._switching = True
        try:
            for place, kind in enumerate(right.kinds):
                right.setTabEnabled(place, kind.title in suited)
            right.bring_forward(next(title for title in wishes if title in suited))
        finally:
            self._switching = False
        self.session.front_panel = right.kind.title
        right.catch_up(selection.origin)
        self.left.catch_up(selection.origin)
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
            if target.kind == self.document.kind and target.folder == self.document.location.folder:
                self._switch(target)
            else:
                self.host.open_request(model_request(target, self.host.settings.show_raw))
        elif isinstance(target, InPanel):
            self.session.select(target.ref, panel=target.panel)
        elif isinstance(target, Ref):
            self.session.select(target)
        else:
            self.problems.set_open(True)

    def _make_room_for_problems(self, is_open: bool) -> None:
        height = self._down.height()
        if is_open and self._down.sizes()[1] < 150:
            self._down.setSizes([round(0.68 * height), round(0.32 * height)])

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

    def _show_panel(self, tabs: PanelTabs, title: str) -> None:
        if tabs is self.left:
            self.toolbar.search.clear()
        tabs.bring_forward(title)
        tabs.panel().focus()

    def _copy(self, text: str) -> None:
        QApplication.clipboard().setText(text)
        self.said.emit(f"Copied {text}", Tone.MUTED)

    def _copy_python(self) -> None:
        node = naming.node_of(self.document, self.session.ref)
        if node is not None and (text := naming.python_expression(self.document, node)):
            self._copy(text)
        else:
            self.said.emit("No Python expression reaches this.", Tone.WARNING)

    def export_report(self, path: Path, overwrite: bool) -> None:
        from savedmodel_explorer.analysis.folders.checking import Checked
        from savedmodel_explorer.presentation.report import report_page, report_section

        if report := self.session.report:
            checked = Checked(self.document.location, report, self.document)
            title = checked.location.title
            self.session.save(
                path, overwrite, lambda: report_page(title, [report_section(checked)])
            )

    def _run(self) -> None:
        from savedmodel_explorer.gui.dialogs.run import RunDialog
        from savedmodel_explorer.gui.panels.request import RequestPanel

        key = relations.signature_key(self.document, self.session.ref)
        if isinstance(panel := self.right.panel(), RequestPanel):
            key = panel.key
        RunDialog(self.session, key, self).show()

    def commands(self) -> Commands:
        session, ref, document = self.session, self.session.ref, self.document
        commands = self.left.panel().commands() | self.right.panel().commands()
        commands |= {
            f"panel {title}": partial(self._show_panel, tabs, title)
            for tabs in (self.left, self.right)
            for title in tabs.titles
        }
        commands |= {
            "find": self.toolbar.search.begin,
            "problems": self.problems.toggle.click,
            "check": session.check,
            "home": lambda: session.select(ModelRef()),
            "copy_path": lambda: self._copy(naming.ref_text(document, ref)),
        }
        name, title = f"{document.location.title} report", "Export the health report"
        optional = {
            "back": (session.can_step(-1), lambda: session.step(-1)),
            "forward": (session.can_step(1), lambda: session.step(1)),
            "up": (
                ref != ModelRef(),
                lambda: session.select(naming.steps_to(document, ref)[-2][1]),
            ),
            "copy_python": (isinstance(ref, ObjectRef), self._copy_python),
            "run": (document.is_saved_model and document.public_signatures, self._run),
            "report": (
                session.report,
                lambda: file_dialogs.ask_to_save(self, title, name, [".html"], self.export_report),
            ),
        }
        return commands | {
            name: action for name, (possible, action) in optional.items() if possible
        }
