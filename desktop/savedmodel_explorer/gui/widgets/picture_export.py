"""This module turns a picture into the bytes of an SVG or PNG file."""

from PySide6.QtCore import QBuffer, QRectF
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtSvg import QSvgGenerator

from savedmodel_explorer.analysis.pictures.layout import Picture
from savedmodel_explorer.gui.widgets.painting import PicturePainter

_LONGEST_SIDE = 30_000
_MOST_PIXELS = 40e6


def picture_bytes(picture: Picture, area: QRectF, background: QColor, svg: bool) -> bytes:
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    device: QSvgGenerator | QImage
    if svg:
        scale, device = 1.0, QSvgGenerator()
        device.setOutputDevice(buffer)
        device.setSize(area.size().toSize())
        device.setViewBox(QRectF(0, 0, area.width(), area.height()))
        device.setTitle("Graph")
        device.setDescription("Made with SavedModel Explorer")
    else:
        by_area = (_MOST_PIXELS / (area.width() * area.height())) ** 0.5
        scale = min(2.0, _LONGEST_SIDE / max(area.width(), area.height()), by_area)
        device = QImage((area.size() * scale).toSize(), QImage.Format.Format_RGB32)
    painter = QPainter(device)
    try:
        painter.scale(scale, scale)
        painter.translate(-area.topLeft())
        painter.fillRect(area.adjusted(-2, -2, 2, 2), background)
        PicturePainter(painter, background, None).paint(picture, area)
    finally:
        painter.end()
    if isinstance(device, QImage):
        device.save(buffer, "PNG")  # type: ignore[call-overload]
    return bytes(buffer.data().data())
