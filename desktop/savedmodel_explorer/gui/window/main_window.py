"""The main window carries out the menu items that belong to no page."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QApplication, QMenu

from savedmodel_explorer.base.bundled import EXAMPLE
from savedmodel_explorer.gui import loading, theme
from savedmodel_explorer.gui.widgets import file_dialogs
from savedmodel_explorer.gui.widgets.basics import Commands, menu_text
from savedmodel_explorer.gui.window.menus import shortcuts
from savedmodel_explorer.gui.window.tabbed_window import TabbedWindow
from savedmodel_explorer.locating.location import Location
from savedmodel_explorer.presentation.tone import Tone
from savedmodel_explorer.system.settings import Settings

if TYPE_CHECKING:
    from savedmodel_explorer.model.document import Document

Pairing = Callable[["Document", "Document | Location | str"], loading.Request]
"""A function that makes a request about the current model and another, such as a comparison."""

_LONGEST_RECENT_PATH = 79
_MOST_CHECKPOINTS_IN_MENU = 20


class MainWindow(TabbedWindow):
    """The tabbed window, with the commands and submenus that belong to no page."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        fillers: dict[str, Callable[[QMenu], None]] = {
            "recent": self._fill_recent,
            "theme": self._fill_themes,
            "compare": partial(self._fill_other_models, _compare_oldest_first, "The newer model"),
            "restore": partial(self._fill_other_models, loading.restore_request, "The program"),
        }
        self.submenus: dict[str, QMenu] = {}
        for name, fill in fillers.items():
            # `build_menus` gave each submenu the name of its item.
            menu = self.submenus[name] = next(iter(self.findChildren(QMenu, name)))
            menu.aboutToShow.connect(menu.clear)
            self.tab_closed.connect(menu.clear)  # Its items would keep a document alive.
            menu.aboutToShow.connect(partial(fill, menu))

    def commands(self) -> Commands:
        settings, tabs = self.settings, self.tabs
        commands: Commands = {
            "open": lambda: self._ask_for_model(self.open_path),
            "example": lambda: self.open_path(EXAMPLE),
            # The top-level window is the shell that holds this one.
            "quit": self.window().close,
            "copy": _copy_from_focus,
            "show_stored": lambda: self.change_settings(show_stored=not settings.show_stored),
            # The tree shows bookkeeping only among the stored objects, so it turns to those.
            "show_raw": lambda: self.change_settings(
                show_raw=not settings.show_raw, show_stored=True
            ),
            "show_unset": lambda: self.change_settings(show_unset=not settings.show_unset),
            "integrate": lambda: self._integrate(remove=False),
            "disintegrate": lambda: self._integrate(remove=True),
            "manual": self._show_manual,
            "shortcuts": self._show_shortcuts,
            "about": self._show_about,
            "palette": self._show_palette,
        }
        if self.closed:
            commands["reopen"] = lambda: self.open_request(self.closed.pop())
        if settings.last_tabs:
            commands["restore_tabs"] = self._restore_last_tabs
        submenus = ["theme"]
        if settings.recent:
            submenus.append("recent")
        if tab := self.tab:
            commands |= {"reload": tab.reload, "close": lambda: self.close_tab(tab)}
            shows_one_model = hasattr(tab.page, "document")
            if shows_one_model:
                submenus += ["compare", "restore"]
            if path := tab.page.path:
                commands["reveal"] = partial(self._reveal, path)
        if tabs.count() > 1:
            for name, step in (("next_tab", 1), ("previous_tab", -1)):
                position = (tabs.currentIndex() + step) % tabs.count()
                commands[name] = partial(tabs.setCurrentIndex, position)
        # A submenu needs a command too, since `refresh` disables every item that has none.
        commands |= {name: self.submenus[name].show for name in submenus}
        return commands | super().commands()

    def _restore_last_tabs(self) -> None:
        for path in self.settings.last_tabs:
            self.open_path(path)

    def _ask_for_model(self, chosen: Callable[[str], object], role: str = "A model") -> None:
        recent = self.settings.recent
        start = Path(recent[0]).parent if recent else Path.home()
        file_dialogs.ask_to_open(
            self, f"{role}: choose its folder or any of its files", start, chosen
        )

    def _fill_recent(self, menu: QMenu) -> None:
        for path in self.settings.recent:
            text = menu_text(_shorten_start(path, _LONGEST_RECENT_PATH))
            menu.addAction(text, partial(self.open_path, path))
        menu.addSeparator()
        menu.addAction("Clear the List", lambda: self.change_settings(recent=[]))

    def _fill_themes(self, menu: QMenu) -> None:
        for name in theme.THEMES:
            action = menu.addAction(name.title(), partial(self.change_settings, theme=name))
            action.setCheckable(True)
            action.setChecked(name == self.settings.theme)

    def _fill_other_models(self, request: Pairing, role: str, menu: QMenu) -> None:
        """List the models to pair the current one with: open ones, then its run's checkpoints."""
        from savedmodel_explorer.analysis.training.run import checkpoints_of

        page = self.tab.page if self.tab else None
        current: Document | None = getattr(page, "document", None)
        if not current:
            return

        def pair(other: "Document | Location | str") -> None:
            self.open_request(request(current, other))

        documents = self.document_titles()
        for other, title in documents.items():
            if other is not current:
                menu.addAction(menu_text(title), partial(pair, other))
        menu.addSeparator()
        open_paths = {document.location.path for document in documents}
        unopened = [
            checkpoint
            for checkpoint in checkpoints_of(current)
            if checkpoint.location.path not in open_paths
        ]
        for checkpoint in unopened[-_MOST_CHECKPOINTS_IN_MENU:]:
            menu.addAction(menu_text(checkpoint.name), partial(pair, checkpoint.location))
        menu.addSeparator()
        menu.addAction("Another Model…", lambda: self._ask_for_model(pair, role))

    def _reveal(self, path: Path) -> None:
        """Show the nearest existing folder at or above a path in the file manager."""
        from savedmodel_explorer.system.file_manager import show_folder

        def reveal() -> None:
            # `Path.is_dir` would raise on some paths, such as one with too long a name.
            show_folder(next(folder for folder in (path, *path.parents) if os.path.isdir(folder)))

        self.tasks.start("reveal", reveal, lambda _: None, self._show_error)

    def _show_manual(self) -> None:
        from savedmodel_explorer.gui.dialogs.manual import Manual

        Manual(self).show()

    def _show_shortcuts(self) -> None:
        from savedmodel_explorer.gui.dialogs.help import show_shortcuts

        show_shortcuts(self, shortcuts())

    def _show_palette(self) -> None:
        from savedmodel_explorer.gui.dialogs.palette import Palette

        Palette(self, self.menu_actions.values()).show()

    def _show_about(self) -> None:
        from savedmodel_explorer.gui.dialogs.help import show_about
        from savedmodel_explorer.system.notices import notices

        self.tasks.start("about", notices, partial(show_about, self), self._show_error)

    def _integrate(self, remove: bool) -> None:
        """Add the program to the desktop's Open With menu, or remove it."""
        from savedmodel_explorer.system import integration

        self.tasks.start(
            "integrate",
            lambda: integration.remove() if remove else integration.install(),
            lambda done: self.status.say(done.summary, Tone.GOOD),
            self._show_error,
        )

    def _show_error(self, error: Exception) -> None:
        self.status.say(str(error), Tone.ERROR)


def _shorten_start(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    kept = limit - 1
    return "…" + text[-kept:]


def _compare_oldest_first(
    current: "Document", other: "Document | Location | str"
) -> loading.Request:
    """Request a comparison with `current` first, unless its run wrote `other` earlier.

    A string is a path from the file dialog, which asked for the newer model.
    """
    from savedmodel_explorer.analysis.training.run import is_earlier

    if not isinstance(other, str):
        where = other if isinstance(other, Location) else other.location
        if is_earlier(where, current):
            return loading.comparison_request(other, current)
    return loading.comparison_request(current, other)


def _copy_from_focus() -> None:
    if copy := getattr(QApplication.focusWidget(), "copy", None):
        copy()
