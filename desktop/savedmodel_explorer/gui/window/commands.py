"""The menu items that belong to the window rather than to a page."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QApplication, QMenu

from savedmodel_explorer.bundled import EXAMPLE
from savedmodel_explorer.gui import loading, theme
from savedmodel_explorer.gui.pages.page import Commands
from savedmodel_explorer.gui.widgets import file_dialogs
from savedmodel_explorer.gui.widgets.basics import menu_text
from savedmodel_explorer.locating.location import CHECKPOINT, Location

if TYPE_CHECKING:
    from savedmodel_explorer.gui.window.main_window import MainWindow


class WindowCommands:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        fillers: dict[str, Callable[[QMenu], None]] = {
            "recent": self._fill_recent,
            "theme": self._fill_themes,
            "compare": partial(self._fill_others, _compare_oldest_first, "The newer model"),
            "restore": partial(self._fill_others, loading.restore_request, "The program"),
        }
        self.submenus: dict[str, QMenu] = {}
        for name, fill in fillers.items():
            menu = self.submenus[name] = next(iter(window.findChildren(QMenu, name)))
            menu.aboutToShow.connect(menu.clear)
            menu.aboutToShow.connect(partial(fill, menu))

    def available(self) -> Commands:
        window, settings, tabs = self._window, self._window.settings, self._window.tabs
        found: Commands = {
            "open_folder": lambda: self._ask(True, window.open_path),
            "open_file": lambda: self._ask(False, window.open_path),
            "example": lambda: window.open_path(EXAMPLE),
            "quit": window.close,
            "copy": _copy_from_focus,
            "show_raw": lambda: window.change_settings(show_raw=not settings.show_raw),
            "show_unset": lambda: window.change_settings(show_unset=not settings.show_unset),
            "integrate": lambda: self._integrate(remove=False),
            "disintegrate": lambda: self._integrate(remove=True),
            "shortcuts": lambda: _help().show_shortcuts(window),
            "about": lambda: _help().show_about(window),
        }
        menus = ["theme"] + ["recent"] * bool(settings.recent)
        if tab := window.tab:
            menus += ["compare", "restore"] * hasattr(tab.page, "document")
            found |= {"reload": tab.reload, "close": lambda: window.close_tab(tab)}
            found |= {"reveal": self._reveal} if tab.page.path else {}
        for name, step in (("next_tab", 1), ("previous_tab", -1)) if tabs.count() > 1 else ():
            found[name] = partial(tabs.setCurrentIndex, (tabs.currentIndex() + step) % tabs.count())
        return found | {name: self.submenus[name].show for name in menus}

    def _ask(self, folder: bool, chosen: Callable[[str], object], role: str = "A model") -> None:
        recent = self._window.settings.recent
        start = Path(recent[0]).parent if recent else Path.home()
        title = f"{role}: choose {'its folder' if folder else 'any of its files'}"
        file_dialogs.ask_to_open(self._window, title, start, folder, chosen)

    def _fill_recent(self, menu: QMenu) -> None:
        window = self._window
        for path in window.settings.recent:
            text = menu_text(path if len(path) < 80 else "…" + path[-78:])
            menu.addAction(text, partial(window.open_path, path))
        menu.addSeparator()
        menu.addAction("Clear the List", lambda: window.change_settings(recent=[]))

    def _fill_themes(self, menu: QMenu) -> None:
        for name in theme.THEMES:
            action = menu.addAction(name.title(), partial(self._window.change_settings, theme=name))
            action.setCheckable(True)
            action.setChecked(name == self._window.settings.theme)

    def _fill_others(
        self, request: Callable[[Any, Any], loading.Request], role: str, menu: QMenu
    ) -> None:
        from savedmodel_explorer.analysis.training import history

        window = self._window
        own = getattr(window.tab and window.tab.page, "document", None)

        def pair(other: Any) -> None:
            window.open_request(request(own, other))

        titles = [document.location.title for document in window.documents()]
        for other in (one for one in window.documents() if one is not own):
            where = other.location
            clash = f"  (in {where.shown_path.parent.name})" * (titles.count(where.title) > 1)
            menu.addAction(menu_text(where.title + clash), partial(pair, other))
        folder = own and history.folder_of(own)
        beside = [kept.prefix for kept in folder.checkpoints.values()] if folder else []
        open_now = [document.location.path for document in window.documents()]
        menu.addSeparator()
        for prefix in [one for one in beside if own and one not in open_now][-20:]:
            place = Location(CHECKPOINT, prefix, unpacked=own and own.location.unpacked)
            menu.addAction(menu_text(prefix.name), partial(pair, place))
        menu.addSeparator()
        menu.addAction("A Folder…", lambda: self._ask(True, pair, role))
        menu.addAction("A File…", lambda: self._ask(False, pair, role))

    def _reveal(self) -> None:
        from savedmodel_explorer.system.file_manager import show_folder

        window = self._window
        if window.tab and (path := window.tab.page.path):
            folder = next(one for one in (path, *path.parents) if os.path.isdir(one))
            window.tasks.start("reveal", lambda _: show_folder(folder), id, self._complain)

    def _integrate(self, remove: bool) -> None:
        from savedmodel_explorer.system import integration

        window = self._window
        window.tasks.start(
            "integrate",
            lambda _: integration.remove() if remove else integration.install(),
            lambda done: window.status.say(done.summary, "good"),
            self._complain,
        )

    def _complain(self, error: Exception) -> None:
        self._window.status.say(str(error), "error")


def _compare_oldest_first(own: Any, other: Any) -> loading.Request:
    from savedmodel_explorer.analysis.training.history import is_earlier

    old, new = (other, own) if is_earlier(other, own) else (own, other)
    return loading.comparison_request(old, new)


def _help() -> Any:
    from savedmodel_explorer.gui.dialogs import help

    return help


def _copy_from_focus() -> None:
    if copy := getattr(QApplication.focusWidget(), "copy", None):
        copy()
