"""Using the real window as a person would."""

import random
import shutil

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractItemView, QApplication, QDialog, QTabBar

from savedmodel_explorer.analysis.browsing import naming, resolving
from savedmodel_explorer.gui import loading
from savedmodel_explorer.gui.pages.document import DocumentPage
from savedmodel_explorer.gui.widgets.canvas import Canvas
from savedmodel_explorer.gui.widgets.run_map import Heatmap
from savedmodel_explorer.gui.window.settling import settle
from savedmodel_explorer.model.refs import ObjectRef
from support import FAULTS, FAULTY, FIXTURES, MADE, TRUTH
from support.building import copy_of, flip_byte

LEFT = Qt.MouseButton.LeftButton


def rows(model, parent=None):
    """The text of every row, at any depth."""
    parent = parent or model.index(-1, -1)
    for row in range(model.rowCount(parent)):
        yield [model.index(row, n, parent).data() for n in range(model.columnCount(parent))]
        yield from rows(model, model.index(row, 0, parent))


class User:
    def __init__(self, window):
        self.window = window

    @property
    def page(self):
        return self.window.tab.page

    @property
    def path(self):
        return naming.ref_text(self.page.document, self.page.session.ref)

    def wait(self):
        settle(self.window)

    def open(self, path, select=None):
        self.window.open_path(path, select)
        self.wait()
        return self.page

    def choose(self, name):
        assert self.window.menu_actions[name].isEnabled(), name
        self.window.menu_actions[name].trigger()
        self.wait()

    def panel(self, title):
        self.choose(f"panel {title}")
        return (self.page.left.built | self.page.right.built)[title]

    def stored_tree(self):
        self.window.change_settings(show_stored=True)
        return self.panel("Objects").stored

    def select(self, path):
        self.page.session.select(resolving.find_ref(self.page.document, path))
        self.wait()

    def click(self, view, text, column=0):
        """On the first row that starts with the text."""
        flags = Qt.MatchFlag.MatchStartsWith | Qt.MatchFlag.MatchRecursive
        (index,) = view.model().match(
            view.model().index(0, 0), Qt.ItemDataRole.DisplayRole, text, 1, flags
        )
        view.scrollTo(index)
        QTest.mouseClick(
            view.viewport(), LEFT, pos=view.visualRect(index.siblingAtColumn(column)).center()
        )
        self.wait()

    def press(self, widget, key):
        QTest.keyClick(widget, key)
        self.wait()

    def search(self, text):
        self.page.toolbar.search.setText(text)
        self.press(self.page.toolbar.search, Qt.Key.Key_Return)


class Monkey:
    """Seeded random actions, which do not wait for one another."""

    MODELS = (
        *(MADE / n for n in TRUTH),
        *(FAULTY / n for n in FAULTS),
        MADE / "serving-repo",
        MADE,
    )
    MODELS += (MADE / "keras3-files" / "classifier.keras", MADE / "absent")
    MODELS += 4 * (
        *sorted(FIXTURES.glob("values/*-*")),
        *sorted(FIXTURES.glob("networks/*3/model.keras")),
    )
    OUTSIDE_THE_WINDOW = ("quit", "reveal", "integrate", "disintegrate", "recent", "theme")
    OUTSIDE_THE_WINDOW += ("compare", "restore")
    KEYS = (
        Qt.Key.Key_Down,
        Qt.Key.Key_Right,
        Qt.Key.Key_Return,
        Qt.Key.Key_Asterisk,
        Qt.Key.Key_End,
    )

    def __init__(self, window, scratch, seed):
        self.window, self.scratch, self.chance = window, scratch, random.Random(seed)
        self.copies = []

    def act(self, count):
        actions = [self.open, self.open_copy, self.tamper, self.pair, self.close, self.recolour]
        actions += [self.menu, self.select, self.poke, self.poke, self.flip_tab, self.search] * 3
        for _ in range(count):
            self.chance.choice(actions)()
            QApplication.processEvents()
            if self.chance.random() < 0.25:
                settle(self.window)
            for dialog in self.window.findChildren(QDialog):
                dialog.close()
        settle(self.window)

    @property
    def page(self):
        page = self.window.tab and self.window.tab.page
        return page if isinstance(page, DocumentPage) else None

    def open(self):
        self.window.open_path(self.chance.choice(self.MODELS))

    def open_copy(self):
        name = self.chance.choice(
            ["text-lookup", "multi-shard", "guide-checkpoints", "every-field"]
        )
        self.copies.append(copy_of(name, self.scratch / str(len(self.copies))))
        self.window.open_path(self.copies[-1])

    def tamper(self):
        files = sorted(f for copy in self.copies[-2:] for f in copy.rglob("*") if f.is_file())
        if files and self.chance.random() < 0.2:
            shutil.rmtree(self.chance.choice(files).parent, ignore_errors=True)
        elif files:
            victim = self.chance.choice(files)
            flip_byte(victim, self.chance.randrange(victim.stat().st_size))

    def pair(self):
        request = self.chance.choice([loading.comparison_request, loading.restore_request])
        if documents := list(self.window.document_titles()):
            self.window.open_request(request(*self.chance.choices(documents, k=2)))

    def close(self):
        tabs = self.window.all_tabs()
        for tab in self.chance.sample(tabs, min(len(tabs), max(1, len(tabs) - 3))):
            self.window.close_tab(tab)

    def recolour(self):
        if self.chance.random() < 0.2:
            self.window.change_settings(theme=self.chance.choice(["light", "dark"]))

    def menu(self):
        names = sorted(self.window.commands().keys() - set(self.OUTSIDE_THE_WINDOW))
        panels = [name for name in names if name.startswith("panel")]
        self.window.run_command(self.chance.choice(names + 2 * panels))

    def select(self):
        if page := self.page:
            page.session.select(ObjectRef(self.chance.randrange(len(page.document.objects))))

    def search(self):
        if page := self.page:
            page.toolbar.search.setText(
                self.chance.choice(["", "", "", "ker", "Mat", "<b>", "/ 3"])
            )

    def _visible(self, *kinds):
        found = [w for kind in kinds for w in self.window.findChildren(kind) if w.isVisible()]
        return self.chance.choice(found) if found else None

    def flip_tab(self):
        if (bar := self._visible(QTabBar)) and bar.count():
            place = bar.tabRect(self.chance.randrange(bar.count())).topLeft() + QPoint(6, 6)
            QTest.mouseClick(bar, LEFT, pos=place)

    def poke(self):
        if view := self._visible(QAbstractItemView, Canvas, Heatmap):
            area = view if isinstance(view, Heatmap) else view.viewport()
            place = QPoint(
                *(self.chance.randint(1, 1 + n) for n in (area.width(), min(area.height(), 300)))
            )
            QTest.mouseClick(area, LEFT, pos=place)
            QTest.keyClick(view, self.chance.choice(self.KEYS))
