"""Hold the tabs, and pass a menu item on to the page that can do it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication, QMouseEvent
from PySide6.QtWidgets import QMainWindow, QMenu, QStackedWidget, QTabBar, QTabWidget

from savedmodel_explorer.base.text import printable, shorten_middle
from savedmodel_explorer.gui import layout_memory, theme
from savedmodel_explorer.gui.garbage import collector
from savedmodel_explorer.gui.loading import Request, model_request
from savedmodel_explorer.gui.pages.page import Page
from savedmodel_explorer.gui.shell import TITLE
from savedmodel_explorer.gui.tasks import Task, Tasks, run_in_order
from savedmodel_explorer.gui.widgets.basics import Commands, menu_text, popup, tool_button
from savedmodel_explorer.gui.window.menus import build_menus
from savedmodel_explorer.gui.window.status import StatusLine
from savedmodel_explorer.gui.window.tab import Tab, distinct_titles
from savedmodel_explorer.presentation.markup import tooltip
from savedmodel_explorer.system.settings import Settings

if TYPE_CHECKING:
    from savedmodel_explorer.model.document import Document
    from savedmodel_explorer.model.refs import Ref

_LONGEST_TAB_TEXT = 48


def _tab_text(title: str) -> str:
    return menu_text(shorten_middle(title, _LONGEST_TAB_TEXT))


def _window_title(tab_title: str) -> str:
    # Qt takes "[*]" in a title for the placeholder of its "modified" mark.
    return f"{printable(tab_title).replace('[*]', '[ *]')} – {TITLE}"


class TabbedWindow(QMainWindow):
    """The window of tabs, menus and status line, which is the `Host` of every page."""

    tab_closed = Signal()

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.tasks = Tasks()
        settings.run_write = run_in_order  # The window's thread must not wait for the disk.
        self.welcome: Page | None = None
        self.closed: list[Request] = []
        """The requests that open the closed tabs again, the latest last."""
        self.tabs = QTabWidget(documentMode=True, movable=True)
        self.tabs.tabBar().setAccessibleName("Open models")
        self.tabs.setElideMode(Qt.TextElideMode.ElideNone)  # Qt would cut short names too.
        self.tabs.currentChanged.connect(self.refresh)
        self.tabs.tabBar().setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.tabs.tabBar().customContextMenuRequested.connect(self._show_tab_menu)
        self._stack = QStackedWidget()
        self._stack.addWidget(self.tabs)
        self.setCentralWidget(self._stack)
        self.status = StatusLine(self._shown_task, self.run_command)
        self.setStatusBar(self.status)
        self.menu_actions = build_menus(self, self.run_command)
        self.setAcceptDrops(True)

    @property
    def tab(self) -> Tab | None:
        """The tab in front, or None while nothing is open."""
        current = self.tabs.currentWidget()
        return current if isinstance(current, Tab) else None

    def all_tabs(self) -> list[Tab]:
        widgets = map(self.tabs.widget, range(self.tabs.count()))
        return [widget for widget in widgets if isinstance(widget, Tab)]

    def _titles(self) -> dict[Tab, str]:
        tabs = self.all_tabs()
        named = [(tab.title, tab.where.shown_path if tab.where else None) for tab in tabs]
        return dict(zip(tabs, distinct_titles(named), strict=True))

    def document_titles(self) -> "dict[Document, str]":
        """Return each open document with the title of its tab."""
        return {
            document: title
            for tab, title in self._titles().items()
            if (document := getattr(tab.page, "document", None)) is not None
        }

    def _show_tab_menu(self, point: QPoint) -> None:
        bar = self.tabs.tabBar()
        tab = self.tabs.widget(bar.tabAt(point))
        if not isinstance(tab, Tab):
            return
        self.tabs.setCurrentWidget(tab)
        others = [other for other in self.all_tabs() if other is not tab]
        commands: Commands = {"Reload": tab.reload}
        if path := tab.page.path:
            commands["Copy Path"] = lambda: QGuiApplication.clipboard().setText(str(path))
            commands["Show in File Manager"] = lambda: self.run_command("reveal")
        commands["Close"] = lambda: self.close_tab(tab)
        if others:
            commands["Close Other Tabs"] = lambda: self._close_tabs(others)
        popup(self, commands, bar.mapToGlobal(point))

    def take_paths(self, paths: list[str], select: str | None) -> None:
        """Open what a second launch has handed over, and come to the front."""
        for position, path in enumerate(paths):
            self.open_path(path, select if position == 0 else None)
        shell = self.window()  # The top-level window is the `Shell` that holds this one.
        shell.setWindowState(shell.windowState() & ~Qt.WindowState.WindowMinimized)
        shell.raise_()
        shell.activateWindow()

    def _merge_with_twin(self) -> None:
        """Close the tab that has just read its model, if another tab already shows that model.

        Many paths lead to one model, so the duplicate cannot be seen before the model is read.
        """
        tab = self.sender()
        # A request has no path if it was made from a location or a document. Its tab stays.
        if not isinstance(tab, Tab) or not tab.where or not tab.request.path:
            return
        for twin in self.all_tabs():
            if twin is not tab and twin.where and twin.where.shown_path == tab.where.shown_path:
                if self.tab is tab:
                    self.tabs.setCurrentWidget(twin)
                twin.page.take_over_from(tab.page)
                self._remove(tab)
                return

    def _shown_task(self) -> Task | None:
        """Return the task whose progress the status line is to show, if any."""
        # A waiting page shows its own progress.
        if not self.tab or self.tab.is_waiting:
            return None
        return self.tab.page.tasks.shown()

    def open_path(self, path: str | Path, select: str | None = None) -> Tab:
        """Open a path in a new tab, at the thing that `select` names."""
        return self.open_request(model_request(path, self.settings.show_raw, select))

    def open_request(self, request: Request, in_place: bool = False) -> Tab:
        """Show a request in a new tab, or with `in_place` in the current one."""
        if in_place and self.tab:
            self.tab.load(request)
            return self.tab
        tab = Tab(self, request)
        tab.changed.connect(self.refresh)
        tab.said.connect(self.status.say)
        tab.settled.connect(self._add_to_recent)
        # Only the first reading can find a twin. A later switch of version must keep its tab.
        tab.opened.connect(self._merge_with_twin, Qt.ConnectionType.SingleShotConnection)
        position = self.tabs.addTab(tab, _tab_text(request.title))
        close = tool_button("Close tab", lambda: self.close_tab(tab), "close")
        close.setFixedSize(18, 18)
        self.tabs.tabBar().setTabButton(position, QTabBar.ButtonPosition.RightSide, close)
        self.tabs.setCurrentIndex(position)
        return tab

    def _add_to_recent(self) -> None:
        tab = self.sender()
        if isinstance(tab, Tab) and tab.where and tab.request.path:
            where = tab.where
            # A training folder is worth coming back to; its checkpoints come and go.
            # The folder of an unpacked archive is temporary, so the archive is remembered.
            by_folder = where.by_state and not where.unpacked
            self.settings.remember(where.folder if by_folder else where.shown_path)

    def _go_to_page_of(self, document: "Document") -> Any:
        """Bring a document's tab to the front and return its page, or None if it has no tab."""
        for tab in self.all_tabs():
            if getattr(tab.page, "document", None) is document:
                self.tabs.setCurrentWidget(tab)
                return tab.page
        return None

    def show_document(self, document: "Document", ref: "Ref") -> None:
        """Select something in a document's tab, which is opened if there is none."""
        if page := self._go_to_page_of(document):
            page.session.select(ref)
        else:
            self.open_request(model_request(document, self.settings.show_raw, ref))

    def try_both(self, document: "Document", rival: "Document") -> None:
        """Open a model's Try panel, ready to send the same input to another model."""
        if page := self._go_to_page_of(document):
            page.try_against(rival)
        else:
            self.open_request(model_request(document, self.settings.show_raw, rival=rival))

    def close_tab(self, tab: Tab) -> None:
        """Remove a tab, and remember how to open it again."""
        # The new request holds only paths, so that it does not keep a document in memory.
        path = tab.where.shown_path if tab.where else tab.request.path
        again = model_request(path, self.settings.show_raw) if path else tab.page.by_paths()
        if again:
            self.closed.append(again)
        self._remove(tab)

    def _close_tabs(self, tabs: list[Tab]) -> None:
        for tab in tabs:
            self.close_tab(tab)

    def _remove(self, tab: Tab) -> None:
        tab.release()
        self.tabs.removeTab(self.tabs.indexOf(tab))
        tab.deleteLater()
        self.tab_closed.emit()
        self.refresh()
        # A collection frees the document, and any unpacked archive that no other tab shares.
        collector().collect_soon()

    def change_settings(self, **values: Any) -> None:
        """Store new values of settings, and apply them to the theme and the pages."""
        self.settings.change(**values)
        if "theme" in values:
            theme.apply(self.settings.theme)
        if values.keys() & {"show_raw", "show_stored", "show_unset"}:
            for tab in self.all_tabs():
                tab.page.settings_changed()
        self.refresh()

    def commands(self) -> Commands:
        """Return what can be done just now, by the names of the menu items."""
        return self.tab.page.commands() if self.tab else {}

    def run_command(self, name: str) -> None:
        """Run the menu item of this name, if it is possible just now."""
        if command := self.commands().get(name):
            command()

    def show_menu(self, names: Sequence[str], at: QPoint) -> None:
        """Pop up the named menu items at a point on the screen."""
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addActions([self.menu_actions[name] for name in names])
        menu.popup(at)

    def refresh(self) -> None:
        """Bring the menus, the titles and the status line up to date with the tabs."""
        tab = self.tab
        possible = self.commands()
        for name, action in self.menu_actions.items():
            action.setEnabled(name in possible)
            if action.isCheckable():  # Such an item has the name of the setting that it toggles.
                action.setChecked(getattr(self.settings, name))
        for position, (other, title) in enumerate(self._titles().items()):
            text = _tab_text(title)
            if self.tabs.tabText(position) != text:  # Even the same text would lay out the bar.
                self.tabs.setTabText(position, text)
            path = str(other.where.shown_path) if other.where else ""
            self.tabs.setTabToolTip(position, tooltip(path))
        self.setWindowTitle(_window_title(tab.title) if tab else TITLE)
        self.status.summarize(tab.page.status if tab else "")
        self.status.show_badges(tab.page.badges if tab else [])
        self._stack.setCurrentWidget(self.tabs if tab else self._welcome_page())

    def _welcome_page(self) -> Page:
        if not self.welcome:
            from savedmodel_explorer.gui.pages.welcome import WelcomePage

            self.welcome = WelcomePage(self)
            self._stack.addWidget(self.welcome)
        self.welcome.settings_changed()
        return self.welcome

    def mousePressEvent(self, event: QMouseEvent) -> None:
        buttons = {Qt.MouseButton.BackButton: "back", Qt.MouseButton.ForwardButton: "forward"}
        self.run_command(buttons.get(event.button(), ""))

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            # Never a move, after which a file manager would delete the model.
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        for url in event.mimeData().urls():
            if url.isLocalFile():
                self.open_path(url.toLocalFile())
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()

    def closeEvent(self, event: QCloseEvent) -> None:
        layout_memory.store(self, "window", self.window().saveGeometry())
        # Closing an empty window keeps the earlier list for Restore Last Tabs.
        if paths := [str(tab.where.shown_path) for tab in self.all_tabs() if tab.where]:
            self.settings.change(last_tabs=paths)
        self.tasks.close()
        for tab in self.all_tabs():
            tab.release()
        super().closeEvent(event)
