"""Offer to reload changed files. The files are polled, since shared disks send no events."""

from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from savedmodel_explorer.analysis.training.run import changed_on_disk
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import STRETCH, Label, button, icon_label, row
from savedmodel_explorer.presentation.tone import Tone

_POLL_EVERY_MS = 2000


class ChangeBanner(QWidget):
    """A bar that appears, once, when the model's files have changed on disk."""

    def __init__(self, session: Session, page: QWidget) -> None:
        super().__init__(page)
        self._session, self._page = session, page
        self.hide()
        self._timer = QTimer(self, interval=_POLL_EVERY_MS)
        self._timer.timeout.connect(self.look)
        self._timer.start()

    def look(self) -> None:
        """Check the files on a thread, if the page is in sight and no check is running."""
        document, tasks = self._session.document, self._session.tasks
        if self._page.isVisible() and not tasks.is_running(self):
            work = partial(changed_on_disk, document)
            tasks.start(self, work, self._offer_reload, self._session.complain, quiet=True)

    def _offer_reload(self, changed: bool) -> None:
        # A direct call of `look` can come after the offer, and a widget takes only one layout.
        was_offered = not self._timer.isActive()
        if changed and not was_offered:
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
