"""Show a picture that can be zoomed, panned and picked in. Only what is on screen is drawn."""

import math
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import (
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPainterPathStroker,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QGraphicsScene, QGraphicsView, QToolTip

from savedmodel_explorer.analysis.pictures.diagram import Arrow, Box, BoxLabel, BoxRole
from savedmodel_explorer.analysis.pictures.layout import Picture, PlacedArrow, PlacedBox
from savedmodel_explorer.gui.widgets import painting
from savedmodel_explorer.gui.widgets.minimap import Minimap
from savedmodel_explorer.model.refs import EdgeRef
from savedmodel_explorer.presentation.drawing import Emphasis
from savedmodel_explorer.presentation.markup import tooltip

ZOOM_IN = 1.25
ZOOM_OUT = 0.8
_WHEEL_ZOOM = 1.0015
"""The zoom factor for each eighth of a degree that the wheel turns."""
_LEAST_ZOOM = 0.002
_READABLE_ZOOM = 0.8
_MOST_FITTED_ZOOM = 1.2
_MOST_ZOOM = 4.0
_MARGIN = 24
_FIT_SLACK = 4
"""How many pixels of the view a fitted picture leaves unused."""
_SCROLL_BAR_ROOM = 20
_OVERHANG = 4
"""A box or arrow this near to a repainted area is drawn too, since its outline may reach in."""
_HEAD_HEIGHT = 40
"""How much of a box's top the arrow keys bring into sight. An open box can outgrow the view."""
_ARROW_REACH = 5
"""How far from an arrow the pointer can be and still be on it."""
_CLICK_SLACK = 4
"""How many pixels the pointer can move in a click, before that counts as a drag."""
_SAME_POSITION = 1
"""Coordinates that differ by no more than this count as level with each other."""
_UPSTREAM_COLOUR, _DOWNSTREAM_COLOUR, _PICKED_COLOUR = "link", "value", "text"
"""The theme's names for the colours of the arrows that stand out."""
_DIRECTIONS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}


def _name_of(box: Box) -> str:
    """Name a box for one end of an edge. The title of a layer's box is usually its class."""
    return box.layers[0].name if len(box.layers) == 1 else box.title


_Ends = tuple[str, str]
"""The ids of an arrow's source and target."""


def _arrows_reached(box_id: str, arrows: list[_Ends], upstream: bool) -> list[_Ends]:
    """List the arrows on all paths into a box if `upstream`, or else on all paths out of it."""
    steps_from: dict[str, list[tuple[_Ends, str]]] = defaultdict(list)
    for arrow in arrows:
        source, target = arrow
        if upstream:
            steps_from[target].append((arrow, source))
        else:
            steps_from[source].append((arrow, target))
    reached = []
    pending = deque([box_id])
    while pending:
        # A box's steps are removed as they are taken, so that a cycle ends.
        for arrow, next_box in steps_from.pop(pending.popleft(), ()):
            reached.append(arrow)
            pending.append(next_box)
    return reached


def _top_left_box(picture: Picture) -> PlacedBox | None:
    """Return the leftmost box of the top row, or None for an empty picture."""

    def rank(placed: PlacedBox) -> tuple[bool, float]:
        is_off_top_row = placed.y > _SAME_POSITION
        return is_off_top_row, placed.x

    return min(picture.boxes, key=rank, default=None)


class Canvas(QGraphicsView):
    """A view of a laid-out picture, whose boxes and arrows can be picked."""

    picked = Signal(object)
    toggled = Signal(object)
    followed = Signal(object)
    """The target of a label that was followed, or the ref of a box that was opened."""
    backed_out = Signal()
    edge_picked = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.picture = Picture()
        self.emphasis = Emphasis()
        self._pressed_at = QPoint()
        # The scene stays empty, and serves only for scrolling. `drawBackground` paints it all.
        self.setScene(QGraphicsScene(self))
        self.setAccessibleName("Graph")
        self.setFrameShape(QGraphicsView.Shape.NoFrame)
        self.setDragMode(QGraphicsView.DragMode.ScrollHandDrag)
        self.setMouseTracking(True)
        self.minimap = Minimap(self)

    @property
    def selected(self) -> str | None:
        """The id of the selected box, if there is one."""
        return self.emphasis.selected

    def _highlight(self, box_id: str | None) -> None:
        """Highlight a box, with one colour for what feeds it and another for what it feeds."""
        self.emphasis.selected = box_id
        self.emphasis.arrows = {}
        if box_id:
            arrows = [(placed.arrow.source, placed.arrow.target) for placed in self.picture.arrows]
            for arrow in _arrows_reached(box_id, arrows, upstream=True):
                self.emphasis.arrows[arrow] = _UPSTREAM_COLOUR
            for arrow in _arrows_reached(box_id, arrows, upstream=False):
                self.emphasis.arrows[arrow] = _DOWNSTREAM_COLOUR
        self.viewport().update()

    def show_heats(
        self, heats: Mapping[str, float] | None, flags: Mapping[str, tuple[str, str]] | None = None
    ) -> None:
        """Colour the boxes by heat, or by role for None, and put flags beside some."""
        self.emphasis.heats = heats
        self.emphasis.flags = flags or {}
        self.viewport().update()

    @property
    def zoom(self) -> float:
        """The scale of the picture, where 1 is its natural size."""
        return self.transform().m11()

    def whole_area(self) -> QRectF:
        """Return the picture's rectangle with its margin, in scene coordinates."""
        area = QRectF(0, 0, self.picture.width, self.picture.height)
        return area.adjusted(-_MARGIN, -_MARGIN, _MARGIN, _MARGIN)

    def placed(self, box_id: str | None) -> PlacedBox | None:
        """Return the box with this id and its position, or None if it is not drawn."""
        return next((placed for placed in self.picture.boxes if placed.box.id == box_id), None)

    def show_picture(
        self, picture: Picture, selected: str | None, keep_view: bool, keep_zoom: bool = False
    ) -> None:
        """Replace the picture, and bring the selected box or the first into sight.

        With `keep_view`, the selected box stays where it is on the screen. With `keep_zoom`, the
        view moves but its scale stays.
        """
        before = self.placed(selected) if keep_view else None
        centre = self.mapToScene(self.viewport().rect().center())
        self.picture = picture
        self._highlight(selected)
        self.setSceneRect(self.whole_area())
        after = self.placed(selected)
        if before and after:
            self.centerOn(centre + QPointF(after.x - before.x, after.y - before.y))
        elif not keep_view:
            if not keep_zoom:
                self._set_zoom(self._opening_zoom())
            first = after or _top_left_box(picture)
            if first:
                fits = self.whole_area().width() * self.zoom < self.width()
                self.centerOn(picture.width / 2 if fits else first.x + first.width / 2, first.y)
        self.minimap.show_picture(picture)

    def _fitting_zoom(self) -> float:
        area = self.whole_area()
        across = (self.width() - _FIT_SLACK) / area.width()
        down = (self.height() - _FIT_SLACK) / area.height()
        return min(_MOST_FITTED_ZOOM, across, down)

    def _opening_zoom(self) -> float:
        """Return the zoom that fits the picture, or else its width, while it stays readable."""
        whole = self._fitting_zoom()
        if whole >= _READABLE_ZOOM:
            return whole
        across = min(1.0, (self.width() - _SCROLL_BAR_ROOM) / self.whole_area().width())
        return max(across, _READABLE_ZOOM)

    def _set_zoom(self, zoom: float) -> None:
        zoom = min(_MOST_ZOOM, max(_LEAST_ZOOM, zoom))
        self.setTransform(QTransform.fromScale(zoom, zoom))

    def zoom_by(self, factor: float) -> None:
        self._set_zoom(self.zoom * factor)

    def fit(self) -> None:
        """Zoom so that the whole picture is in sight."""
        self._set_zoom(self._fitting_zoom())

    def select(self, placed: PlacedBox) -> None:
        """Mark a box and the arrows that lead to and from it, and emit `picked`."""
        self._highlight(placed.box.id)
        self.picked.emit(placed.box)

    def drawBackground(self, painter: QPainter, area: QRectF | QRect) -> None:
        background = self.palette().base().color()
        painter.fillRect(area, background)
        exposed = QRectF(area).adjusted(-_OVERHANG, -_OVERHANG, _OVERHANG, _OVERHANG)
        painting.PicturePainter(painter, background, self.emphasis).paint(self.picture, exposed)

    def _box_and_label_at(self, position: QPoint) -> tuple[PlacedBox | None, BoxLabel | None]:
        point = self.mapToScene(position)
        x, y = point.x(), point.y()
        hits = [
            box
            for box in self.picture.boxes
            if 0 <= y - box.y <= box.height and 0 <= x - box.x <= box.width
        ]
        placed = max(hits, key=lambda box: box.depth, default=None)
        if not placed:
            return None, None
        first_label_line = 1 if placed.box.subtitle else 0
        for line, label in enumerate(placed.box.labels, first_label_line):
            if painting.line_rect(placed, line).contains(point):
                return placed, label
        return placed, None

    def _arrow_at(self, position: QPoint) -> PlacedArrow | None:
        point = self.mapToScene(position)
        stroker = QPainterPathStroker()
        stroker.setWidth(2 * _ARROW_REACH)
        for arrow in self.picture.arrows:
            heights = [y for _, y in arrow.points]
            if min(heights) - _ARROW_REACH <= point.y() <= max(heights) + _ARROW_REACH:
                on_label = arrow.label_box and QRectF(*arrow.label_box).contains(point)
                if on_label or stroker.createStroke(painting.arrow_path(arrow)).contains(point):
                    return arrow
        return None

    def _pick_arrow(self, arrow: Arrow) -> None:
        self._highlight(None)
        self.emphasis.arrows = {(arrow.source, arrow.target): _PICKED_COLOUR}
        source = self.placed(arrow.source)
        target = self.placed(arrow.target)
        if not source or not target:
            return
        source_end = (_name_of(source.box), source.box.ref)
        target_end = (_name_of(target.box), target.box.ref)
        # An arrow with no label takes its type from an input or output at one of its ends.
        port_types = (box.subtitle for box in (source.box, target.box) if box.role == BoxRole.PORT)
        self.edge_picked.emit(EdgeRef(source_end, target_end, arrow.label or next(port_types, "")))

    def _is_on_toggle(self, placed: PlacedBox, position: QPoint) -> bool:
        area = painting.toggle_rect(placed)
        return placed.box.can_toggle and area.contains(self.mapToScene(position))

    def _open(self, placed: PlacedBox) -> None:
        targets: list[Any] = [label.target for label in placed.box.labels if label.target]
        if placed.box.can_toggle:
            self.toggled.emit(placed.box)
        elif targets:
            self.followed.emit(targets[0])
        elif placed.box.ref:
            self.followed.emit(placed.box.ref)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at = event.position().toPoint()
        # The context menu is about the box that is under the pointer.
        if event.button() == Qt.MouseButton.RightButton:
            self._highlight(None)
            placed, _label = self._box_and_label_at(self._pressed_at)
            if placed:
                self.select(placed)
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        if event.buttons() == Qt.MouseButton.NoButton:
            position = event.position().toPoint()
            placed, label = self._box_and_label_at(position)
            if (label and label.target) or (placed and self._is_on_toggle(placed, position)):
                shape = Qt.CursorShape.PointingHandCursor
            else:
                shape = Qt.CursorShape.OpenHandCursor
            self.viewport().setCursor(shape)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        position = event.position().toPoint()
        placed, label = self._box_and_label_at(position)
        dragged = (position - self._pressed_at).manhattanLength() > _CLICK_SLACK
        if dragged or event.button() != Qt.MouseButton.LeftButton:
            return
        may_be_on_arrow = not placed or placed.box.inside  # Arrows also run inside an open box.
        if may_be_on_arrow and (arrow := self._arrow_at(position)):
            self._pick_arrow(arrow.arrow)
        elif not placed:
            self._highlight(None)
        elif label and label.target:
            self.followed.emit(label.target)
        elif self._is_on_toggle(placed, position):
            self.toggled.emit(placed.box)
        else:
            self.select(placed)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        # A release comes next. With the press put far outside the view, it is not taken as a click.
        self._pressed_at = QPoint(-99, -99)
        position = event.position().toPoint()
        placed, label = self._box_and_label_at(position)
        # On a link or a toggle, the first click of the two has already acted.
        if placed and not (label and label.target) and not self._is_on_toggle(placed, position):
            self._open(placed)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            super().wheelEvent(event)
            return
        self.setTransformationAnchor(QGraphicsView.ViewportAnchor.AnchorUnderMouse)
        self.zoom_by(_WHEEL_ZOOM ** event.angleDelta().y())
        self.setTransformationAnchor(QGraphicsView.ViewportAnchor.AnchorViewCenter)

    def _neighbour(self, dx: int, dy: int) -> PlacedBox | None:
        """Return the nearest box in a direction, or the topmost box if none is selected."""
        boxes = self.picture.boxes
        here = self.placed(self.selected)
        if not here:
            return min(boxes, key=lambda placed: (placed.y, placed.x), default=None)

        def distance(other: PlacedBox) -> float:
            """Return how far off a box is. Sideways counts double, and behind is infinite."""
            right = other.x + other.width / 2 - here.x - here.width / 2
            down = other.y - here.y
            ahead = right * dx + down * dy
            # One of dx and dy is 0, so swapping them measures along the other axis.
            aside = right * dy + down * dx
            return ahead + 2 * abs(aside) if ahead > _SAME_POSITION else math.inf

        # Up and down follow the edges, and go by distance only where there is none.
        joined: set[str] = set()
        if dy != 0:
            for placed_arrow in self.picture.arrows:
                ends = (placed_arrow.arrow.source, placed_arrow.arrow.target)
                if self.selected in ends:
                    joined.update(ends)
        joined_ahead = [
            placed for placed in boxes if placed.box.id in joined and distance(placed) < math.inf
        ]
        nearest = min(joined_ahead or boxes, key=distance)
        return nearest if distance(nearest) < math.inf else None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        if key in _DIRECTIONS:
            if placed := self._neighbour(*_DIRECTIONS[key]):
                self.select(placed)
                self.ensureVisible(QRectF(placed.x, placed.y, placed.width, _HEAD_HEIGHT))
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            if placed := self.placed(self.selected):
                self._open(placed)
        elif key == Qt.Key.Key_Backspace:
            self.backed_out.emit()
        elif event.text() in ("+", "=", "-"):
            self.zoom_by(ZOOM_OUT if event.text() == "-" else ZOOM_IN)
        else:
            super().keyPressEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() != QEvent.Type.ToolTip or not isinstance(event, QHelpEvent):
            return super().viewportEvent(event)
        placed, label = self._box_and_label_at(event.pos())
        text = ""
        if label:
            text = label.text
        elif placed:
            text = placed.box.tooltip or placed.box.title
        may_be_on_arrow = not placed or placed.box.inside
        if may_be_on_arrow and (arrow := self._arrow_at(event.pos())):
            text = arrow.arrow.label
        QToolTip.showText(event.globalPos(), tooltip(text), self)
        return True
