"""List every action with its menu and shortcut. Pages say which of them they can do."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from savedmodel_explorer.gui.panels import registry
from savedmodel_explorer.gui.panels.panel import PanelKind

Key = QKeySequence.StandardKey


class MenuItem(NamedTuple):
    """One line of a menu: the name of its command, its text and its shortcut."""

    name: str
    text: str
    keys: str | Key = ""
    checkable: bool = False
    submenu: bool = False


def _panel_items(kinds: Sequence[PanelKind], modifier: str) -> Iterator[MenuItem]:
    """Yield an item for each panel. The first nine get the modifier and a digit as a shortcut."""
    for number, kind in enumerate(kinds, 1):
        keys = f"{modifier}+{number}" if number < 10 else ""
        yield MenuItem(f"panel {kind.title}", kind.title, keys)


SEPARATOR = None
MENUS: dict[str, tuple[MenuItem | None, ...]] = {
    "&File": (
        MenuItem("open", "&Open…", Key.Open),
        MenuItem("recent", "Open &Recent", submenu=True),
        MenuItem("reopen", "Reopen Closed &Tab", "Ctrl+Shift+T"),
        MenuItem("restore_tabs", "Restore L&ast Tabs"),
        MenuItem("example", "Open the &Example"),
        SEPARATOR,
        MenuItem("reload", "Re&load", Key.Refresh),
        MenuItem("reveal", "Show in File &Manager"),
        SEPARATOR,
        MenuItem("mend", "Me&nd a Copy…"),
        MenuItem("edit", "&Save Edited Copy…"),
        MenuItem("report", "Export a Report as &HTML…"),
        MenuItem("export_values", "Export &Values…", "Ctrl+S"),
        MenuItem("export_weights", "Export All Wei&ghts…"),
        MenuItem("export_embedding", "Export for the Em&bedding Projector…"),
        MenuItem("warmup", "Save a &Warm-up File…"),
        MenuItem("export_picture", "Export &Picture…", "Ctrl+Shift+S"),
        SEPARATOR,
        MenuItem("close", "&Close Tab", "Ctrl+W"),
        MenuItem("quit", "&Quit", "Ctrl+Q"),
    ),
    "&Edit": (
        MenuItem("copy", "&Copy", Key.Copy),
        MenuItem("copy_path", "Copy &Path", "Ctrl+Shift+C"),
        MenuItem("copy_python", "Copy as P&ython Expression", "Ctrl+Alt+C"),
        MenuItem("copy_markdown", "Copy Layers as &Markdown"),
        MenuItem("copy_csv", "Copy Layers as CS&V"),
        MenuItem("copy_loading", "Copy the Code That &Loads It"),
        SEPARATOR,
        MenuItem("rename", "&Rename in a Copy…", "F2"),
        MenuItem("drop", "Leave &Out of a Copy…"),
        SEPARATOR,
        MenuItem("find", "&Search", Key.Find),
        MenuItem("palette", "Find a Comman&d…", "Ctrl+K"),
    ),
    "&View": (
        *_panel_items(registry.NAVIGATORS, "Alt"),
        SEPARATOR,
        *_panel_items(registry.EXPLAINERS, "Ctrl"),
        MenuItem("problems", "&Problems", "Ctrl+J"),
        MenuItem("inspect", "Go to the I&nspector", "Ctrl+I"),
        MenuItem("fold_navigator", "Show or Hide the Na&vigator", "Ctrl+["),
        MenuItem("fold_inspector", "Show or Hide the In&spector", "Ctrl+]"),
        SEPARATOR,
        MenuItem("show_stored", "Objects as Store&d", "Ctrl+T", checkable=True),
        MenuItem("show_raw", "&Raw Graph, with Bookkeeping", "Ctrl+B", checkable=True),
        MenuItem("show_unset", "&Unset Fields", "Ctrl+U", checkable=True),
        MenuItem("expand_all", "&Expand All", "Ctrl+Shift+Right"),
        MenuItem("collapse_all", "&Collapse All", "Ctrl+Shift+Left"),
        SEPARATOR,
        MenuItem("zoom_in", "Zoom &In", Key.ZoomIn),
        MenuItem("zoom_out", "Zoom &Out", Key.ZoomOut),
        MenuItem("fit", "&Fit", "Ctrl+0"),
        MenuItem("theme", "&Theme", submenu=True),
    ),
    "&Go": (
        MenuItem("back", "&Back", "Alt+Left"),
        MenuItem("forward", "&Forward", "Alt+Right"),
        MenuItem("up", "&Parent", "Alt+Up"),
        MenuItem("home", "Whole &Model", "Alt+Home"),
        SEPARATOR,
        MenuItem("next_tab", "&Next Tab", "Ctrl+PgDown"),
        MenuItem("previous_tab", "Pre&vious Tab", "Ctrl+PgUp"),
    ),
    "&Tools": (
        MenuItem("compare", "&Compare With", submenu=True),
        MenuItem("restore", "&Explain Restoring This Into", submenu=True),
        MenuItem("run", "T&ry It on an Input", "Ctrl+Return"),
        MenuItem("explain", "Explain an Err&or…", "Ctrl+E"),
        MenuItem("validate", "Check My Re&quest…"),
        MenuItem("check", "Check &Again"),
        SEPARATOR,
        MenuItem("integrate", "Add This App to Open &With"),
        MenuItem("disintegrate", "Re&move This App from Open With"),
    ),
    "&Help": (
        MenuItem("manual", "&Manual", "F1"),
        MenuItem("shortcuts", "&Keyboard Shortcuts", "Ctrl+/"),
        MenuItem("about", "&About"),
    ),
}


def build_menus(window: QMainWindow, run: Callable[[str], None]) -> dict[str, QAction]:
    """Fill the menu bar with items that pass their name to `run`, and return them by name."""
    actions = {}
    for title, items in MENUS.items():
        menu = window.menuBar().addMenu(title)
        for item in items:
            if item is SEPARATOR:
                menu.addSeparator()
            elif item.submenu:
                submenu = QMenu(item.text, menu)
                # The window finds the submenu by this name, to fill it.
                submenu.setObjectName(item.name)
                actions[item.name] = menu.addMenu(submenu)
            else:
                action = actions[item.name] = menu.addAction(item.text)
                action.setShortcut(QKeySequence(item.keys))
                action.setCheckable(item.checkable)
                action.triggered.connect(lambda _checked=False, name=item.name: run(name))
    return actions


def shortcuts() -> Iterator[tuple[str, str]]:
    """Yield the text and the keys of each menu item that has a shortcut."""
    for items in MENUS.values():
        for item in items:
            if item and item.keys:
                keys = QKeySequence(item.keys).toString(QKeySequence.SequenceFormat.NativeText)
                yield item.text.replace("&", "").rstrip("…"), keys
