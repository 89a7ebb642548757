"""The page that the window shows while nothing is open."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.host import Host
from savedmodel_explorer.gui.loading import model_request
from savedmodel_explorer.gui.pages.messages import centred
from savedmodel_explorer.gui.pages.page import Page
from savedmodel_explorer.gui.widgets.basics import (
    STRETCH,
    Label,
    button,
    column,
    heading,
    icon_label,
    row,
)
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.model.refs import FileRef
from savedmodel_explorer.presentation.rows.outline import Entry
from savedmodel_explorer.presentation.tone import Tone


class _DropTarget(QWidget):
    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(theme.colour(Tone.MUTED), 1, Qt.PenStyle.DashLine))
        painter.setBrush(self.palette().base())
        painter.drawRoundedRect(QRectF(self.rect()).adjusted(1, 1, -1, -1), 12, 12)
        painter.end()


class WelcomePage(Page):
    """A drop target with buttons to open a model, above the list of recent ones."""

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        offers = {"Open…": "open", "Example": "example"}
        if host.settings.last_tabs:
            offers["Restore Last Tabs"] = "restore_tabs"
        buttons = [button(text, partial(host.run_command, name)) for text, name in offers.items()]
        kinds = "A SavedModel, a checkpoint, a Keras file, a serving folder or an archive"
        lines = (
            [icon_label("app", 72)],
            [heading("Drop a model here", 1.5)],
            [Label(kinds, Tone.MUTED)],
            buttons,
        )
        target = _DropTarget()
        target.setLayout(
            column(*(row(STRETCH, *line, STRETCH) for line in lines), margin=28, spacing=12)
        )
        self.recent = OutlineView("Recent models", ("Recent", "Folder"), muted=[1], link_column=0)
        self.recent.setRootIsDecorated(False)
        self.recent.opened.connect(self._open)
        self.setLayout(centred(column(target, self.recent, spacing=16), width=620))

    def _open(self, entry: Entry) -> None:
        self.host.open_request(model_request(entry.payload, self.host.settings.show_raw))

    def settings_changed(self) -> None:
        """List the recent models. The window also calls this to fill the list at first."""
        paths = map(Path, self.host.settings.recent)
        # The view shows an entry as a link only if it has a ref.
        entries = [
            Entry((path.name, str(path.parent)), ref=FileRef(path), payload=path, icon="folder")
            for path in paths
        ]
        self.recent.show_entries(entries)
        self.recent.setVisible(bool(entries))
