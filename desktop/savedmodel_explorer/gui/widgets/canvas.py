"""The canvas zooms, pans and picks in a picture. It draws only what is on screen."""

import math
from collections import defaultdict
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

_MARGIN = 24
_READABLE_ZOOM = 0.8
_DIRECTIONS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}


def _name_of(box: Box) -> str:
    return box.layers[0].name if len(box.layers) == 1 else box.title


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

    def _mark(self, box_id: str | None) -> None:
        """What feeds the box gets one colour, and what it feeds another."""
        pairs = [(placed.arrow.source, placed.arrow.target) for placed in self.picture.arrows]
        self.emphasis.selected = box_id
        self.emphasis.arrows = {}
        for end, tone in ((1, "link"), (0, "value")):
            by_end = defaultdict(list)
            for pair in pairs:
                by_end[pair[end]].append(pair)
            reached = [box_id] if box_id else []
            for box in reached:
                for pair in by_end.pop(box, ()):
                    self.emphasis.arrows[pair] = tone
                    reached.append(pair[1 - end])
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

        With `keep_view`, the selected box stays where it is on the screen.
        """
        before = self.placed(selected) if keep_view else None
        centre = self.mapToScene(self.viewport().rect().center())
        self.picture = picture
        self._mark(selected)
        self.setSceneRect(self.whole_area())
        after = self.placed(selected)
        if before and after:
            self.centerOn(centre + QPointF(after.x - before.x, after.y - before.y))
        elif not keep_view:
            whole = self._fitting_zoom()
            across = min(1.0, (self.width() - 20) / self.whole_area().width())
            if not keep_zoom:
                self._set_zoom(whole if whole >= _READABLE_ZOOM else max(across, _READABLE_ZOOM))
            first = after or min(
                picture.boxes, key=lambda b: (b.y > 1 or b.x > picture.width, b.x), default=None
            )
            if first:
                fits = self.whole_area().width() * self.zoom < self.width()
                self.centerOn(picture.width / 2 if fits else first.x + first.width / 2, first.y)
        self.minimap.show_picture(picture)

    def _fitting_zoom(self) -> float:
        area = self.whole_area()
        return min(1.2, (self.width() - 4) / area.width(), (self.height() - 4) / area.height())

    def _set_zoom(self, zoom: float) -> None:
        zoom = min(4.0, max(0.002, zoom))
        self.setTransform(QTransform.fromScale(zoom, zoom))

    def zoom_by(self, factor: float) -> None:
        self._set_zoom(self.zoom * factor)

    def fit(self) -> None:
        """Zoom so that the whole picture is in sight."""
        self._set_zoom(self._fitting_zoom())

    def select(self, placed: PlacedBox) -> None:
        """Mark a box and the arrows that lead to and from it, and emit `picked`."""
        self._mark(placed.box.id)
        self.picked.emit(placed.box)

    def drawBackground(self, painter: QPainter, area: QRectF | QRect) -> None:
        background = self.palette().base().color()
        painter.fillRect(area, background)
        exposed = QRectF(area).adjusted(-4, -4, 4, 4)
        painting.PicturePainter(painter, background, self.emphasis).paint(self.picture, exposed)

    def _box_and_label_at(self, position: QPoint) -> tuple[PlacedBox | None, BoxLabel | None]:
        point = self.mapToScene(position)
        x, y = point.x(), point.y()
        hits = [
            b for b in self.picture.boxes if 0 <= y - b.y <= b.height and 0 <= x - b.x <= b.width
        ]
        placed = max(hits, key=lambda b: b.depth, default=None)
        if not placed:
            return None, None
        lines = enumerate(placed.box.labels, bool(placed.box.subtitle))
        labels = (
            label for line, label in lines if painting.line_rect(placed, line).contains(point)
        )
        return placed, next(labels, None)

    def _arrow_at(self, position: QPoint) -> PlacedArrow | None:
        point = self.mapToScene(position)
        stroker = QPainterPathStroker()
        stroker.setWidth(10)
        for arrow in self.picture.arrows:
            heights = [y for _, y in arrow.points]
            if min(heights) - 5 <= point.y() <= max(heights) + 5:
                on_label = arrow.label_box and QRectF(*arrow.label_box).contains(point)
                if on_label or stroker.createStroke(painting.arrow_path(arrow)).contains(point):
                    return arrow
        return None

    def _pick_arrow(self, arrow: Arrow) -> None:
        self._mark(None)
        self.emphasis.arrows = {(arrow.source, arrow.target): "text"}
        if (source := self.placed(arrow.source)) and (target := self.placed(arrow.target)):
            ends = [(_name_of(end.box), end.box.ref) for end in (source, target)]
            ports = (end.box.subtitle for end in (source, target) if end.box.role == BoxRole.PORT)
            self.edge_picked.emit(EdgeRef(ends[0], ends[1], arrow.label or next(ports, "")))

    def _is_on_toggle(self, placed: PlacedBox, position: QPoint) -> bool:
        area = painting.toggle_rect(placed)
        return placed.box.can_toggle and area.contains(self.mapToScene(position))

    def _open(self, placed: PlacedBox) -> None:
        targets: list[Any] = [label.target for label in placed.box.labels if label.target]
        if placed.box.can_toggle:
            self.toggled.emit(placed.box)
        elif targets or placed.box.ref:
            self.followed.emit(targets[0] if targets else placed.box.ref)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at = event.position().toPoint()
        # The context menu is about the box that is under the pointer.
        if event.button() == Qt.MouseButton.RightButton:
            self._mark(None)
            if placed := self._box_and_label_at(self._pressed_at)[0]:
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
        dragged = (position - self._pressed_at).manhattanLength() > 4
        if dragged or event.button() != Qt.MouseButton.LeftButton:
            return
        if (not placed or placed.box.inside) and (arrow := self._arrow_at(position)):
            self._pick_arrow(arrow.arrow)
        elif not placed:
            self._mark(None)
        elif label and label.target:
            self.followed.emit(label.target)
        elif self._is_on_toggle(placed, position):
            self.toggled.emit(placed.box)
        else:
            self.select(placed)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._pressed_at = QPoint(-99, -99)  # The release that follows is not another click.
        position = event.position().toPoint()
        placed, label = self._box_and_label_at(position)
        if placed and not (label and label.target) and not self._is_on_toggle(placed, position):
            self._open(placed)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            super().wheelEvent(event)
            return
        self.setTransformationAnchor(QGraphicsView.ViewportAnchor.AnchorUnderMouse)
        self.zoom_by(1.0015 ** event.angleDelta().y())
        self.setTransformationAnchor(QGraphicsView.ViewportAnchor.AnchorViewCenter)

    def _neighbour(self, dx: int, dy: int) -> PlacedBox | None:
        if not (here := self.placed(self.selected)):
            return min(self.picture.boxes, key=lambda b: (b.y, b.x), default=None)

        def distance(other: PlacedBox) -> float:
            x = other.x + other.width / 2 - here.x - here.width / 2
            ahead, aside = x * dx + (other.y - here.y) * dy, x * dy + (other.y - here.y) * dx
            return ahead + 2 * abs(aside) if ahead > 1 else math.inf

        # Up and down follow the edges, and go by distance only where there is none.
        pairs = ((placed.arrow.source, placed.arrow.target) for placed in self.picture.arrows)
        joined = {end for pair in pairs if self.selected in pair for end in pair} if dy else set()
        ahead = [p for p in self.picture.boxes if p.box.id in joined and distance(p) < math.inf]
        nearest = min(ahead or self.picture.boxes, key=distance)
        return nearest if distance(nearest) < math.inf else None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        if key in _DIRECTIONS:
            if placed := self._neighbour(*_DIRECTIONS[key]):
                self.select(placed)
                self.ensureVisible(QRectF(placed.x, placed.y, placed.width, 40))
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            if placed := self.placed(self.selected):
                self._open(placed)
        elif key == Qt.Key.Key_Backspace:
            self.backed_out.emit()
        elif event.text() in ("+", "=", "-"):
            self.zoom_by(0.8 if event.text() == "-" else 1.25)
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
        if (not placed or placed.box.inside) and (arrow := self._arrow_at(event.pos())):
            text = arrow.arrow.label
        QToolTip.showText(event.globalPos(), tooltip(text), self)
        return True
