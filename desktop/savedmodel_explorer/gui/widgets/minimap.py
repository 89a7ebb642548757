"""The minimap shows the whole picture, and where the view is in it."""

from PySide6.QtCore import QEvent, QObject, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPixmap, QTransform
from PySide6.QtWidgets import QGraphicsView, QWidget

from savedmodel_explorer.analysis.pictures.layout import Picture
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.widgets.painting import box_rect
from savedmodel_explorer.presentation.picture_style import ROLE_COLOURS

_WIDEST = 130
_SHORTEST_SIDE = 44
_GAP = 8
_MOST_HEIGHT_SHARE = 0.45
"""The share of the view's height that the map can take."""
_OVERFLOW = 1.1
"""The map appears once the picture is this many times as large as the part in sight."""


class Minimap(QWidget):
    """A thumbnail in a view's corner, shown while the picture does not fit. A click pans."""

    def __init__(self, view: QGraphicsView) -> None:
        super().__init__(view)
        self._view = view
        self._picture = Picture()
        self._drawn: QPixmap | None = None
        self.setAccessibleName("Minimap")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        for bar in (view.horizontalScrollBar(), view.verticalScrollBar()):
            bar.valueChanged.connect(lambda _: self.update())
            bar.rangeChanged.connect(lambda *_: self._fit_to_view())
        view.viewport().installEventFilter(self)
        self.hide()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # A scroll bar appears only after its range has changed, and then takes some of the room.
        if event.type() == QEvent.Type.Resize:
            self._fit_to_view()
        return False

    def show_picture(self, picture: Picture) -> None:
        self._picture = picture
        self._drawn = None
        self._fit_to_view()

    def _visible_area(self) -> QRectF:
        return self._view.mapToScene(self._view.viewport().rect()).boundingRect()

    def _fit_to_view(self) -> None:
        whole = self._view.sceneRect()
        room = self._view.viewport().rect()
        seen = self._visible_area()
        is_too_tall = whole.height() > _OVERFLOW * seen.height()
        is_too_wide = whole.width() > _OVERFLOW * seen.width()
        self.setVisible(is_too_tall or is_too_wide)
        tallest = _MOST_HEIGHT_SHARE * room.height()
        scale = min(_WIDEST / max(1, whole.width()), tallest / max(1, whole.height()))
        width = max(_SHORTEST_SIDE, round(whole.width() * scale))
        height = max(_SHORTEST_SIDE, round(whole.height() * scale))
        self.setGeometry(room.right() - width - _GAP, _GAP, width, height)
        self.update()

    def _scene_to_map(self) -> QTransform:
        """Return the transform from the picture's coordinates to the map's.

        Each axis has its own scale, so that a very long picture is stretched enough to be seen.
        """
        whole = self._view.sceneRect()
        scale = QTransform.fromScale(self.width() / whole.width(), self.height() / whole.height())
        return scale.translate(-whole.x(), -whole.y())

    def _draw(self) -> QPixmap:
        drawn = QPixmap(self.size() * self.devicePixelRatioF())
        drawn.setDevicePixelRatio(self.devicePixelRatioF())
        drawn.fill(self.palette().base().color())
        with QPainter(drawn) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setTransform(self._scene_to_map())
            for placed in self._picture.boxes:
                holds_other_boxes = bool(placed.box.inside)
                if not holds_other_boxes:
                    painter.fillRect(box_rect(placed), QColor(ROLE_COLOURS[placed.box.role]))
        return drawn

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._drawn or self._drawn.deviceIndependentSize().toSize() != self.size():
            self._drawn = self._draw()
        frame = QRectF(self.rect()).adjusted(0, 0, -1, -1)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._drawn)
            painter.setPen(theme.colour("rule"))
            painter.drawRect(frame)
            painter.setPen(theme.colour("text"))
            painter.drawRect(self._scene_to_map().mapRect(self._visible_area()).intersected(frame))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self._drawn = None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        map_to_scene, _is_invertible = self._scene_to_map().inverted()
        self._view.centerOn(map_to_scene.map(event.position()))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)
