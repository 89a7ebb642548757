"""The base class of panels, and the tabs that build each on first use."""

import pkgutil
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractScrollArea, QLayout, QWidget

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import STRETCH, Commands, Label, Tabs, boxed, column
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import Ref
from savedmodel_explorer.presentation.tone import Tone

T = TypeVar("T")


class Panel(QWidget):
    """One view of a document, with a notice that replaces its content after an error."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.document = session, session.document
        self.shown_ref: Ref | None = None
        """The selection that the panel last caught up with. None makes it show the next afresh."""
        self.notice = Label(wrap=True)
        self.notice.setMargin(14)
        self._content = QWidget()  # This stands in until the subclass calls `set_content`.

    def set_content(self, layout: QLayout) -> None:
        """Lay the panel out, with this layout below the notice."""
        self._content = boxed(layout)
        whole = column(self.notice, self._content, STRETCH, spacing=0)
        self.setLayout(whole)
        # The gap at the bottom must get room only while the content is hidden.
        whole.setStretchFactor(self._content, 10_000)

    def show_ref(self, ref: Ref) -> None:
        """Show a selection that is new to the panel, while the panel is in front."""

    def settings_changed(self) -> None:
        """Forget what is shown, so that the selection is shown afresh."""
        self.shown_ref = None

    def focus(self) -> None:
        """Give the keyboard to the main view. One that is still loading takes it when it shows."""
        views = (
            view
            for view in self.findChildren(QAbstractScrollArea)
            if view.isVisible() and view.focusPolicy() != Qt.FocusPolicy.NoFocus
        )
        next(views, self).setFocus()

    def _has_keyboard(self) -> bool:
        focused = self.window().focusWidget()
        return focused is not None and self.isAncestorOf(focused)

    def commands(self) -> Commands:
        """Return what the panel can do just now, by the names of the menu items."""
        return {}

    def ask(self, work: Callable[[], T], present: Callable[[T], object]) -> None:
        """Run `work` on a thread. Its answer is dropped if the panel has asked again since."""

        def done(answer: T) -> None:
            had_keyboard = self._has_keyboard()
            self.notice.say("")
            self._content.show()
            present(answer)
            # The panel itself holds the keyboard while it has no view in sight. The answer may
            # also have hidden the view that had it.
            if self.hasFocus() or (had_keyboard and not self._has_keyboard()):
                self.focus()

        self.session.tasks.start(self, work, done, self.fail)

    def fail(self, error: ExplorerError) -> None:
        """Show an error in place of the content."""
        self.shown_ref = None
        self._content.hide()
        self.notice.say(error.with_fix, Tone.MUTED if error.code == "cancelled" else Tone.ERROR)


class PanelKind(NamedTuple):
    """A panel's title and class, and the tests of when it is offered."""

    title: str
    source: str
    """The panel's `module:Class` in this package, imported when it is first shown."""
    offered: Callable[[Document], object] = lambda document: True
    """Whether a document gets this tab at all."""
    suits: Callable[[Document, Ref], bool] = lambda document, ref: True
    """Whether the tab is enabled for a selection."""
    follows: bool = True
    """Whether the user's choice of this tab is remembered, to show later selections in it too.

    It is false for a panel about the whole model.
    """
    is_ready: Callable[[Session], object] = lambda session: True
    """Whether background work has found something for the tab, which is hidden until then."""


class PanelTabs(Tabs):
    """A tab for each kind of panel that a document offers, built when it is first shown."""

    def __init__(self, name: str, kinds: Sequence[PanelKind], session: Session) -> None:
        super().__init__()
        self.kinds = [kind for kind in kinds if kind.offered(session.document)]
        self.built: dict[str, Panel] = {}
        self._session = session
        self.tabBar().setAccessibleName(name)
        for kind in self.kinds:
            self.addTab(boxed(column()), kind.title)
        self._show_ready_tabs()
        session.learned.connect(self._show_ready_tabs)

    def _show_ready_tabs(self) -> None:
        for position, kind in enumerate(self.kinds):
            is_ready = bool(kind.is_ready(self._session))
            # Qt repaints the tabs even if the visibility stays the same.
            if self.isTabVisible(position) != is_ready:
                self.setTabVisible(position, is_ready)

    @property
    def kind(self) -> PanelKind:
        """The kind of the panel in front."""
        return self.kinds[self.currentIndex()]

    @property
    def titles(self) -> list[str]:
        """The titles of the visible tabs that suit the selection."""
        return [
            self.kinds[position].title
            for position in range(self.count())
            if self.isTabEnabled(position) and self.isTabVisible(position)
        ]

    def bring_forward(self, title: str) -> None:
        self.setCurrentIndex([kind.title for kind in self.kinds].index(title))

    def panel(self) -> Panel:
        """Return the panel in front, building it on first use."""
        title = self.kind.title
        if title not in self.built:
            panel_class = pkgutil.resolve_name(f"{__package__}.{self.kind.source}")
            self.built[title] = panel_class(self._session)
            self.currentWidget().layout().addWidget(self.built[title])  # type: ignore[union-attr]
            # The layout would show it only in a later turn, and `focus` needs a visible view now.
            self.built[title].show()
        return self.built[title]

    def catch_up(self, origin: object = None) -> None:
        """Show the selection in the front panel, unless that has it already or is `origin`."""
        panel = self.panel()
        ref = self._session.ref
        if panel.shown_ref != ref:
            panel.shown_ref = ref
            if panel is not origin:
                panel.show_ref(ref)
