"""Offer to reload changed files. It polls, since shared disks send no events."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from savedmodel_explorer.analysis.training.run import changed_on_disk
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import STRETCH, Label, button, icon_label, row
from savedmodel_explorer.presentation.tone import Tone


class ChangeBanner(QWidget):
    """A bar that appears, once, when the model's files have changed on disk."""

    def __init__(self, session: Session, page: QWidget) -> None:
        super().__init__(page)
        self._session, self._page = session, page
        self.hide()
        self._timer = QTimer(self, interval=2000)
        self._timer.timeout.connect(self.look)
        self._timer.start()

    def look(self) -> None:
        """Check the files on a thread, if the page is in sight and no check is running."""
        document, tasks = self._session.document, self._session.tasks
        if self._page.isVisible() and not tasks.is_running(self):
            work = lambda: changed_on_disk(document)  # noqa: E731
            tasks.start(self, work, self._offer_reload, self._session.complain, quiet=True)

    def _offer_reload(self, changed: bool) -> None:
        if changed and not self.layout():
            self._timer.stop()
            reload = button("Reload", lambda: self._session.host.run_command("reload"))
            text = Label("The files have changed on disk since they were opened.")
            pieces = (
                icon_label(Tone.WARNING, 16),
                text,
                STRETCH,
                reload,
                button("Not Now", self.hide),
            )
            self.setLayout(row(*pieces, margin=6))
            self.show()
