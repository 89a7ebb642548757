"""Small widgets and layouts. Text from a file stays text in all of them."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import QEvent, QPoint, QSize, Qt
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import (
    QAbstractScrollArea,
    QBoxLayout,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QSizePolicy,
    QSplitter,
    QTabBar,
    QTabWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from savedmodel_explorer.base.text import printable, printable_lines, shorten
from savedmodel_explorer.gui import theme
from savedmodel_explorer.presentation.markup import tooltip
from savedmodel_explorer.presentation.tone import Tone

Commands = dict[str, Callable[[], object]]
"""The actions that are possible just now, by the names of menus.py or a context menu's texts."""
STRETCH = None
"""A gap that grows, as a piece of a `row` or a `column`."""
Piece = QWidget | QLayout | None
_LONGEST_MENU_TEXT = 80
_LONGEST_LABEL_TEXT = 4000


def menu_text(text: str) -> str:
    """Shorten a text and double its ampersands. In tabs, menus and buttons, & marks a shortcut."""
    return printable(shorten(text, _LONGEST_MENU_TEXT)).replace("&", "&&")


class Label(QLabel):
    """Plain text that takes the width it is given, and hides itself when empty."""

    def __init__(self, text: str = "", tone: Tone = Tone.PLAIN, wrap: bool = False) -> None:
        super().__init__()
        self._tone = Tone.PLAIN
        self._shade = ""
        """The colour that was last put in the palette, or "" for the default one."""
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWordWrap(wrap)
        # With the default of 0, a layout would never make the label narrower than its text.
        self.setMinimumWidth(1)
        self.say(text, tone)

    def say(self, text: str, tone: Tone | None = None) -> None:
        """Set the text, and the tone if one is given. An empty text hides the label."""
        self.setText(printable_lines(shorten(text, _LONGEST_LABEL_TEXT)))
        # Showing a label that has no parent yet would open it as a window.
        if self.parentWidget() or not text:
            self.setVisible(bool(text))
        if tone is not None:
            self._tone = tone
        self._tint()

    def _tint(self) -> None:
        shade = "" if self._tone == Tone.PLAIN else theme.colour(self._tone).name()
        # Setting the palette calls this again through `changeEvent`, and this test ends that.
        if shade != self._shade:
            self._shade = shade
            palette = QPalette()
            if shade:
                palette.setColor(QPalette.ColorRole.WindowText, shade)
            self.setPalette(palette)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self._tint()
        super().changeEvent(event)


def heading(text: str = "", scale: float = 1.2) -> Label:
    """Build a bold label, `scale` times the usual size."""
    label = Label(text)
    label.setFont(theme.font(bold=True, scale=scale))
    return label


def button(text: str, action: Callable[[], object]) -> QPushButton:
    """Build a push button that calls `action`, and never becomes a dialog's default by itself."""
    made = QPushButton(text)
    made.setAutoDefault(False)
    made.clicked.connect(lambda: action())
    return made


def tool_button(name: str, action: Callable[[], object], icon: str = "") -> QToolButton:
    """Build a flat button. With an icon, its name becomes the tooltip."""
    made = QToolButton()
    made.setAutoRaise(True)
    made.setText(menu_text(name))
    made.setAccessibleName(name)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    if icon:
        made.setIcon(theme.icon(icon))
        made.setToolTip(tooltip(name))
    made.clicked.connect(lambda: action())
    return made


def picker(name: str, chosen: Callable[[int], object], width: int = 14) -> QComboBox:
    """Build an empty combo box, `width` characters wide.

    `chosen` gets the position of the user's choice, and is not called for a change made by code.
    """
    made = QComboBox()
    made.setAccessibleName(name)
    made.setToolTip(name)
    made.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    made.setMinimumContentsLength(width)
    made.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
    made.activated.connect(chosen)
    return made


def _fill_layout(
    layout: QBoxLayout, pieces: tuple[Piece, ...], margin: int, spacing: int
) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for piece in pieces:
        if piece is STRETCH:
            layout.addStretch(1)
        elif isinstance(piece, QLayout):
            layout.addLayout(piece)
        else:
            layout.addWidget(piece)
    return layout


def row(*pieces: Piece, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    """Lay pieces out from left to right. `STRETCH` stands for a gap that grows."""
    return _fill_layout(QHBoxLayout(), pieces, margin, spacing)


def column(
    *pieces: Piece, grow: QWidget | None = None, margin: int = 0, spacing: int = 6
) -> QBoxLayout:
    """Lay pieces out from top to bottom, giving spare height to `grow`."""
    layout = _fill_layout(QVBoxLayout(), pieces, margin, spacing)
    if grow:
        layout.setStretchFactor(grow, 1)
    return layout


def boxed(layout: QLayout) -> QWidget:
    """Wrap a layout in a widget."""
    box = QWidget()
    box.setLayout(layout)
    return box


def split(first: QWidget, second: QWidget, share: float, vertical: bool = False) -> QSplitter:
    """Build a splitter of two widgets, in which the first starts with `share` of the room."""
    splitter = QSplitter(Qt.Orientation.Vertical if vertical else Qt.Orientation.Horizontal)
    splitter.setChildrenCollapsible(False)
    for position, widget in enumerate((first, second)):
        splitter.addWidget(widget)
        splitter.setStretchFactor(position, 1)
    # There is no size yet. Qt scales sizes that are too large down in proportion.
    splitter.setSizes([round(10_000 * share), round(10_000 * (1 - share))])
    return splitter


def icon_label(name: str, size: int) -> QLabel:
    """Build a label that shows a named icon, `size` pixels square."""
    label = QLabel()
    label.setPixmap(theme.icon(name).pixmap(size, size))
    label.setFixedSize(size, size)
    return label


def popup(owner: QWidget, commands: Mapping[str, Callable[[], object]], at: QPoint) -> None:
    """Show a menu with an item for each command, whose key is the item's text."""
    if commands:
        menu = QMenu(owner)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for text, command in commands.items():
            # The first parameter takes the `checked` flag that Qt sends, so that `run` is kept.
            menu.addAction(menu_text(text)).triggered.connect(lambda _=False, run=command: run())
        menu.popup(at)


def offer_menu(widget: QWidget, commands: Callable[[], Mapping[str, Callable[[], object]]]) -> None:
    """Give a widget a context menu. The commands are asked for each time that it opens."""
    area = widget.viewport() if isinstance(widget, QAbstractScrollArea) else widget
    widget.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
    widget.customContextMenuRequested.connect(
        lambda point: popup(widget, commands(), area.mapToGlobal(point))
    )


class TabBar(QTabBar):
    """A tab bar that is four pixels taller than the style asks for."""

    def tabSizeHint(self, index: int) -> QSize:
        return super().tabSizeHint(index) + QSize(0, 4)


class Tabs(QTabWidget):
    """A frameless tab widget with the taller `TabBar`."""

    def __init__(self) -> None:
        super().__init__()
        self.setTabBar(TabBar(self, expanding=False))
        self.setDocumentMode(True)
