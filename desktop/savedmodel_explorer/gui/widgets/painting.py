"""A laid-out picture is drawn here, for the screen and for export alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPainterPath, QPen, QPolygonF

from savedmodel_explorer.analysis.pictures import layout
from savedmodel_explorer.analysis.pictures.diagram import BoxRole
from savedmodel_explorer.analysis.pictures.layout import (
    PADDING,
    TITLE_LINE,
    TOGGLE_WIDTH,
    Picture,
    PlacedArrow,
    PlacedBox,
)
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.tasks import window_is_busy
from savedmodel_explorer.presentation.picture_style import (
    CHIP_TONES,
    ROLE_COLOURS,
    arrow_head,
    arrow_pieces,
    box_colours,
    corner_radius,
    line_area,
    title_area,
)
from savedmodel_explorer.presentation.tone import Tone
from savedmodel_explorer.text import printable

_LEGIBLE_ZOOM = 0.3


def box_rect(placed: PlacedBox) -> QRectF:
    return QRectF(placed.x, placed.y, placed.width, placed.height)


def toggle_rect(placed: PlacedBox) -> QRectF:
    left = placed.x + placed.width - TOGGLE_WIDTH - PADDING / 2
    return QRectF(left, placed.y + 0.6 * PADDING, TOGGLE_WIDTH, TITLE_LINE)


def line_rect(placed: PlacedBox, line: int) -> QRectF:
    return QRectF(*line_area(placed, line))


def arrow_path(placed: PlacedArrow) -> QPainterPath:
    path = QPainterPath(QPointF(*placed.points[0]))
    for piece in arrow_pieces(placed):
        if piece[1:]:
            path.cubicTo(*piece[0], *piece[1], *piece[2])
        else:
            path.lineTo(*piece[0])
    return path


@dataclass
class Emphasis:
    """It says what stands out in a picture. Each arrow is known by its two ends."""

    selected: str | None = None
    arrows: dict[tuple[str, str], str] = field(default_factory=dict)
    """Each has the name of its colour."""
    heats: Mapping[str, float] | None = None


def _font(pixels: int, bold: bool = False) -> QFont:
    font = theme.font(bold=bold)
    font.setPixelSize(pixels)
    # Hinted glyphs change width with the zoom, and would outgrow their boxes.
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    return font


class PicturePainter:
    def __init__(self, painter: QPainter, background: QColor, emphasis: Emphasis) -> None:
        self._painter, self._background, self._emphasis = painter, background, emphasis
        self._title, self._small = _font(layout.TITLE_PIXELS, True), _font(layout.SMALL_PIXELS)
        self._ink, self._muted = theme.colour("text"), theme.colour(Tone.MUTED)
        self._legible = painter.worldTransform().m11() >= _LEGIBLE_ZOOM
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    def paint(self, picture: Picture, area: QRectF) -> None:
        left, top, right, bottom = area.left(), area.top(), area.right(), area.bottom()
        boxes = [
            b
            for b in picture.boxes
            if b.y < bottom and b.y + b.height > top and b.x < right and b.x + b.width > left
        ]
        for placed in sorted((b for b in boxes if b.box.inside), key=lambda b: b.depth):
            self._box(placed)
        arrows = [
            arrow
            for arrow in picture.arrows
            for xs, ys in [zip(*arrow.points, strict=True)]
            if min(ys) - 20 < bottom and max(ys) + 20 > top
            if min(xs) < right and max(xs) + 160 > left
        ]
        for arrow in arrows:
            self._arrow(arrow)
        for arrow in arrows if self._legible else ():
            self._label(arrow)
        for placed in (b for b in boxes if not b.box.inside):
            self._box(placed)

    def _text(self, area: QRectF, text: str, font: QFont, ink: QColor, right: bool = False) -> None:
        fitted = QFontMetricsF(font).elidedText(
            printable(text[:200]), Qt.TextElideMode.ElideMiddle, area.width()
        )
        side = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
        self._painter.setFont(font)
        self._painter.setPen(ink)
        self._painter.drawText(area, side | Qt.AlignmentFlag.AlignVCenter, fitted)

    def _box(self, placed: PlacedBox) -> None:
        window_is_busy()
        painter, box, area = self._painter, placed.box, box_rect(placed)
        heats = self._emphasis.heats
        heat = None if heats is None else round(heats.get(box.id, 0), 2)
        edge, fill = box_colours(box.role, bool(box.inside), heat, self._background.name())
        pen = QPen(QColor(edge), 1.2)
        if box.id == self._emphasis.selected:
            pen = QPen(self._ink, 2.4)
        elif box.role == BoxRole.MORE:
            pen.setStyle(Qt.PenStyle.DashLine)
        painter.setPen(pen)
        painter.setBrush(QColor(fill))
        radius = corner_radius(placed)
        # A stack of cards says at a glance that a block repeats.
        for shift in (6, 3) if box.badge.startswith("×") and not box.inside else ():
            painter.drawRoundedRect(area.translated(shift, shift), radius, radius)
        painter.drawRoundedRect(area, radius, radius)
        if not self._legible:
            return
        title = QRectF(*title_area(placed, box.can_toggle))
        if box.badge:
            self._text(title, box.badge, self._small, self._ink, right=True)
            title.adjust(0, 0, -QFontMetricsF(self._small).horizontalAdvance(box.badge) - 4, 0)
        self._text(title, box.title, self._title, self._ink)
        if box.subtitle:
            self._text(line_rect(placed, 0), box.subtitle, self._small, self._muted)
        for line, chip in enumerate(box.chips, bool(box.subtitle)):
            place = line_rect(placed, line)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(ROLE_COLOURS[chip.role]))
            painter.drawEllipse(QPointF(place.left() + 3, place.center().y()), 2.6, 2.6)
            ink = theme.colour(CHIP_TONES.get(chip.role, Tone.MUTED))
            self._text(place.adjusted(10, 0, 0, 0), chip.text, self._small, ink)
        if box.can_toggle:
            centre = toggle_rect(placed).center()
            painter.setPen(QPen(self._muted, 1.2))
            painter.setBrush(self._background)
            painter.drawRoundedRect(QRectF(centre.x() - 6, centre.y() - 6, 12, 12), 2, 2)
            strokes = [QPointF(3, 0)] if box.is_open else [QPointF(3, 0), QPointF(0, 3)]
            for step in strokes:
                painter.drawLine(centre - step, centre + step)

    def _arrow(self, placed: PlacedArrow) -> None:
        window_is_busy()
        painter, arrow = self._painter, placed.arrow
        ink = QColor(ROLE_COLOURS[BoxRole.SLOT if arrow.dashed else BoxRole.NEUTRAL])
        tone = None if arrow.dashed else self._emphasis.arrows.get((arrow.source, arrow.target))
        ink = theme.colour(tone) if tone else ink
        style = Qt.PenStyle.DashLine if arrow.dashed else Qt.PenStyle.SolidLine
        painter.strokePath(arrow_path(placed), QPen(ink, 2 if tone else 1.2, style))
        if not self._legible:
            return
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(ink)
        painter.drawPolygon(QPolygonF([QPointF(*point) for point in arrow_head(placed)]))

    def _label(self, placed: PlacedArrow) -> None:
        if not placed.label_box:
            return
        area, text = QRectF(*placed.label_box), placed.arrow.label
        if not placed.sideways:  # other arrows may pass behind it
            width = min(area.width(), QFontMetricsF(self._small).horizontalAdvance(text[:200]))
            veil = QColor(self._background)
            veil.setAlpha(215)
            self._painter.fillRect(QRectF(area.x(), area.y() + 2, width, area.height() - 4), veil)
        self._text(area, text, self._small, self._muted, right=placed.sideways)
