"""Every action, with its menu and its shortcut. Pages say which of them they can do."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from savedmodel_explorer.gui.panels import registry
from savedmodel_explorer.gui.panels.panel import PanelKind

Key = QKeySequence.StandardKey


class Item(NamedTuple):
    name: str
    text: str
    keys: str | Key = ""
    checkable: bool = False
    submenu: bool = False


def _panels(kinds: Sequence[PanelKind], modifier: str) -> Iterator[Item]:
    for number, kind in enumerate(kinds, 1):
        yield Item(f"panel {kind.title}", kind.title, f"{modifier}+{number}")


LINE = None
MENUS: dict[str, tuple[Item | None, ...]] = {
    "&File": (
        Item("open_folder", "&Open Folder…", Key.Open),
        Item("open_file", "Open &File…", "Ctrl+Shift+O"),
        Item("recent", "Open &Recent", submenu=True),
        Item("example", "Open the &Example"),
        LINE,
        Item("reload", "Re&load", Key.Refresh),
        Item("reveal", "Show in File &Manager"),
        LINE,
        Item("report", "Export &Health Report…"),
        Item("export_values", "Export &Values…", "Ctrl+S"),
        Item("export_picture", "Export &Picture…", "Ctrl+Shift+S"),
        LINE,
        Item("close", "&Close Tab", "Ctrl+W"),
        Item("quit", "&Quit", "Ctrl+Q"),
    ),
    "&Edit": (
        Item("copy", "&Copy", Key.Copy),
        Item("copy_path", "Copy &Path", "Ctrl+Shift+C"),
        Item("copy_python", "Copy as P&ython Expression", "Ctrl+Alt+C"),
        LINE,
        Item("find", "&Search", Key.Find),
    ),
    "&View": (
        *_panels(registry.NAVIGATORS, "Alt"),
        LINE,
        *_panels(registry.EXPLAINERS, "Ctrl"),
        Item("problems", "&Problems", "Ctrl+J"),
        LINE,
        Item("show_raw", "&Raw Graph, with Bookkeeping", "Ctrl+B", checkable=True),
        Item("show_unset", "&Unset Fields", "Ctrl+U", checkable=True),
        Item("expand_all", "&Expand All", "Ctrl+Shift+Right"),
        Item("collapse_all", "&Collapse All", "Ctrl+Shift+Left"),
        LINE,
        Item("zoom_in", "Zoom &In", Key.ZoomIn),
        Item("zoom_out", "Zoom &Out", Key.ZoomOut),
        Item("fit", "&Fit", "Ctrl+0"),
        Item("theme", "&Theme", submenu=True),
    ),
    "&Go": (
        Item("back", "&Back", "Alt+Left"),
        Item("forward", "&Forward", "Alt+Right"),
        Item("up", "&Parent", "Alt+Up"),
        Item("home", "Whole &Model", "Alt+Home"),
        LINE,
        Item("next_tab", "&Next Tab", "Ctrl+PgDown"),
        Item("previous_tab", "Pre&vious Tab", "Ctrl+PgUp"),
    ),
    "&Tools": (
        Item("compare", "&Compare With", submenu=True),
        Item("restore", "&Explain Restoring This Into", submenu=True),
        Item("run", "&Run…", "Ctrl+Return"),
        Item("check", "Check &Again"),
        LINE,
        Item("integrate", "Add This App to Open &With"),
        Item("disintegrate", "Re&move This App from Open With"),
    ),
    "&Help": (Item("shortcuts", "&Keyboard Shortcuts", "F1"), Item("about", "&About")),
}


def build_menus(window: QMainWindow, run: Callable[[str], None]) -> dict[str, QAction]:
    actions = {}
    for title, items in MENUS.items():
        menu = window.menuBar().addMenu(title)
        for item in items:
            if item is LINE:
                menu.addSeparator()
            elif item.submenu:
                below = QMenu(item.text, menu)
                below.setObjectName(item.name)
                actions[item.name] = menu.addMenu(below)
            else:
                action = actions[item.name] = menu.addAction(item.text)
                action.setShortcut(QKeySequence(item.keys))
                action.setCheckable(item.checkable)
                action.triggered.connect(lambda _=False, name=item.name: run(name))
    return actions


def shortcuts() -> Iterator[tuple[str, str]]:
    for item in (item for items in MENUS.values() for item in items if item and item.keys):
        keys = QKeySequence(item.keys).toString(QKeySequence.SequenceFormat.NativeText)
        yield item.text.replace("&", "").rstrip("…"), keys
