"""Show an array of RGB bytes, as large as there is room for."""

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QWidget

from savedmodel_explorer.formats.tensor import Array
from savedmodel_explorer.gui.widgets.basics import offer_menu


class PictureView(QWidget):
    """An image that is scaled to fit, with a menu to copy it."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.image = QImage()
        self.setAccessibleName(name)
        self.setMinimumSize(QSize(64, 64))
        offer_menu(self, lambda: {"Copy the Picture": self.copy})

    def show_picture(self, pixels: Array | None) -> None:
        """Show an array of height × width × 3 bytes, or hide the view for None."""
        self.setVisible(pixels is not None)
        if pixels is not None:
            height, width, _ = pixels.shape
            data = pixels.tobytes()
            # A QImage only borrows these bytes, and its copy owns them.
            self.image = QImage(data, width, height, 3 * width, QImage.Format.Format_RGB888).copy()
            self.update()

    def copy(self) -> None:
        """Put the image on the clipboard, at its own size."""
        QApplication.clipboard().setImage(self.image)

    def paintEvent(self, event: QPaintEvent) -> None:
        area = QRect(self.rect())
        area.setSize(self.image.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio))
        painter = QPainter(self)
        # Enlarged pixels stay sharp, since they are what the model saw.
        painter.setRenderHint(
            QPainter.RenderHint.SmoothPixmapTransform, area.width() < self.image.width()
        )
        painter.drawImage(area, self.image)
        painter.end()
