"""Paint a picture's drawing commands on the screen."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPainterPath, QPen, QPolygonF

from savedmodel_explorer.analysis.pictures import layout
from savedmodel_explorer.analysis.pictures.layout import Picture, PlacedArrow, PlacedBox, Point
from savedmodel_explorer.base.text import printable
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.tasks import ask_workers_to_pause
from savedmodel_explorer.presentation import drawing
from savedmodel_explorer.presentation.picture_style import arrow_pieces, line_area, toggle_area

_LEGIBLE_ZOOM = 0.3
"""Below this zoom, only the shapes are drawn."""
_LABEL_WIDTH, _LABEL_HEIGHT = 160, 20
"""How far an arrow's label can reach beyond the arrow."""
_LONGEST_TEXT = 200
"""Only this many characters of a text are measured and fitted, however long it is."""


def box_rect(placed: PlacedBox) -> QRectF:
    """Return the rectangle of a whole box, in the picture's coordinates."""
    return QRectF(placed.x, placed.y, placed.width, placed.height)


def toggle_rect(placed: PlacedBox) -> QRectF:
    """Return the rectangle of the button that opens or closes a box."""
    return QRectF(*toggle_area(placed))


def line_rect(placed: PlacedBox, line: int) -> QRectF:
    """Return the rectangle of one line below a box's title."""
    return QRectF(*line_area(placed, line))


def _path(start: Point, pieces: list[list[Point]]) -> QPainterPath:
    path = QPainterPath(QPointF(*start))
    for piece in pieces:
        is_curve = len(piece) > 1
        if is_curve:
            first_handle, second_handle, end = piece
            path.cubicTo(*first_handle, *second_handle, *end)
        else:
            path.lineTo(*piece[0])
    return path


def arrow_path(placed: PlacedArrow) -> QPainterPath:
    """Return an arrow's lines and curves as a Qt path, without its head."""
    return _path(placed.points[0], list(arrow_pieces(placed)))


def _font(pixels: int, bold: bool = False) -> QFont:
    font = theme.font(bold=bold)
    font.setPixelSize(pixels)
    # Hinted glyphs change width with the zoom, and would outgrow their boxes.
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    return font


def _pen(pen: drawing.Pen | None) -> QPen:
    if pen is None:
        return QPen(Qt.PenStyle.NoPen)
    style = Qt.PenStyle.DashLine if pen.is_dashed else Qt.PenStyle.SolidLine
    return QPen(QColor(pen.colour), pen.width, style)


def _in_sight(picture: Picture, area: QRectF) -> tuple[list[PlacedBox], list[PlacedArrow]]:
    left, top, right, bottom = area.left(), area.top(), area.right(), area.bottom()
    boxes = [
        box
        for box in picture.boxes
        if box.y < bottom
        and box.y + box.height > top
        and box.x < right
        and box.x + box.width > left
    ]
    arrows = []
    for arrow in picture.arrows:
        xs, ys = zip(*arrow.points, strict=True)
        overlaps_vertically = min(ys) - _LABEL_HEIGHT < bottom and max(ys) + _LABEL_HEIGHT > top
        # The label of an upright arrow stands on its right, so that side gets the extra width.
        if overlaps_vertically and min(xs) < right and max(xs) + _LABEL_WIDTH > left:
            arrows.append(arrow)
    return boxes, arrows


class PicturePainter:
    """An adapter that carries out drawing commands with a QPainter, in the theme's colours."""

    def __init__(self, painter: QPainter, background: QColor, emphasis: drawing.Emphasis) -> None:
        self._painter = painter
        self._title = _font(layout.TITLE_PIXELS, bold=True)
        self._small = _font(layout.SMALL_PIXELS)
        zoom = painter.worldTransform().m11()
        self._style = drawing.Style(
            theme.colours(),
            background.name(),
            has_buttons=True,
            is_legible=zoom >= _LEGIBLE_ZOOM,
            emphasis=emphasis,
        )
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    def paint(self, picture: Picture, area: QRectF) -> None:
        """Draw the boxes and arrows that reach into `area`."""
        for command in drawing.drawing_commands(*_in_sight(picture, area), self._style):
            ask_workers_to_pause()
            self._draw_command(command)

    def _draw_command(self, command: drawing.Command) -> None:
        painter = self._painter
        match command:
            case drawing.Rectangle():
                fill = QColor(command.fill)
                fill.setAlphaF(command.opacity)
                painter.setPen(_pen(command.pen))
                painter.setBrush(fill)
                painter.drawRoundedRect(QRectF(*command.area), command.radius, command.radius)
            case drawing.Line():
                painter.strokePath(_path(command.start, command.pieces), _pen(command.pen))
            case drawing.Polygon():
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(command.fill))
                painter.drawPolygon(QPolygonF([QPointF(*point) for point in command.points]))
            case drawing.Text():
                self._draw_text(command)

    def _draw_text(self, command: drawing.Text) -> None:
        font = self._title if command.is_title else self._small
        area = QRectF(*command.area)
        fitted = QFontMetricsF(font).elidedText(
            printable(command.text[:_LONGEST_TEXT]), Qt.TextElideMode.ElideMiddle, area.width()
        )
        side = Qt.AlignmentFlag.AlignRight if command.at_right else Qt.AlignmentFlag.AlignLeft
        self._painter.setFont(font)
        self._painter.setPen(QColor(command.colour))
        self._painter.drawText(area, side | Qt.AlignmentFlag.AlignVCenter, fitted)
