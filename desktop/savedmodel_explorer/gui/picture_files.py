"""Save a picture as a file. Only PNG and PDF load Qt, and neither needs a screen."""

import sys
from pathlib import Path

from savedmodel_explorer.analysis.browsing import resolving
from savedmodel_explorer.analysis.pictures import views
from savedmodel_explorer.analysis.pictures.closed_boxes import ClosedBoxes
from savedmodel_explorer.analysis.pictures.layout import Picture
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.formats import writing
from savedmodel_explorer.locating import guard
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import ModelRef
from savedmodel_explorer.presentation.as_svg import as_svg

SUFFIXES = (".svg", ".png", ".pdf")
_PNG_SCALE = 2
_LONGEST_SIDE = 30_000
"""The longest side of a PNG, in pixels. Qt does not promise to paint beyond 32,768."""
_MOST_PIXELS = 40e6
"""A larger PNG is scaled down, which trades sharpness for memory: a pixel takes four bytes."""
_POINTS_PER_PIXEL = 72 / 96
"""An inch has 72 points in a PDF, and 96 pixels in an SVG."""
_LONGEST_PAGE = 14_000
"""The longest side of a page, in points. It stays below Acrobat's limit of 14,400."""


def _render_svg(svg: bytes, is_pdf: bool) -> bytes:
    """Render an SVG without touching a widget, so that any thread may call this."""
    from PySide6.QtCore import QBuffer, QByteArray, QMarginsF, QSizeF
    from PySide6.QtGui import QGuiApplication, QImage, QPageSize, QPainter, QPdfWriter
    from PySide6.QtSvg import QSvgRenderer

    # Fonts need an application. PySide keeps it alive, so it needs no reference here.
    if not QGuiApplication.instance():
        # On Windows the offscreen platform finds no fonts, and the usual one needs no screen.
        platform_options = [] if sys.platform == "win32" else ["-platform", "offscreen"]
        QGuiApplication(["picture", *platform_options])
    renderer = QSvgRenderer(QByteArray(svg))
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    size = QSizeF(renderer.defaultSize())
    longest = max(size.width(), size.height())
    device: QPdfWriter | QImage
    if is_pdf:
        device = QPdfWriter(buffer)
        scale = min(_POINTS_PER_PIXEL, _LONGEST_PAGE / longest)
        device.setPageSize(QPageSize(size * scale, QPageSize.Unit.Point))
        device.setPageMargins(QMarginsF())
    else:
        scale_at_most_pixels = (_MOST_PIXELS / size.width() / size.height()) ** 0.5
        scale = min(_PNG_SCALE, _LONGEST_SIDE / longest, scale_at_most_pixels)
        device = QImage((size * scale).toSize(), QImage.Format.Format_RGB32)
        device.fill("white")
    with QPainter(device) as painter:
        renderer.render(painter)
    if isinstance(device, QImage):
        # The stub asks for the format as bytes, which PySide refuses at run time.
        device.save(buffer, "PNG")  # type: ignore[call-overload]
    return bytes(buffer.data().data())


def picture_bytes(picture: Picture, suffix: str) -> bytes:
    """Render a picture as SVG, PNG or PDF, as the suffix says."""
    suffix = suffix.lower()
    if suffix not in SUFFIXES:
        raise wrong_call(f"A picture cannot be written as {suffix!r}", f"Use {listed(SUFFIXES)}.")
    svg = as_svg(picture).encode()
    return svg if suffix == ".svg" else _render_svg(svg, suffix == ".pdf")


def save_picture(
    document: Document, path: Path, select: str | None, overwrite: bool
) -> ClosedBoxes:
    """Write a picture of the model, or of the part that `select` names, and return its boxes."""
    guard.require_outside(document.location, path)
    ref = ModelRef() if select is None else resolving.find_ref(document, select)
    if not ref:
        raise wrong_call(f"Nothing here is called {select!r}", "Name a layer, object or signature.")
    picture, closed = views.picture_of(document, ref)
    content = picture_bytes(picture, path.suffix)
    with writing.replacing(path, overwrite) as stream:
        stream.write(content)
    return closed
