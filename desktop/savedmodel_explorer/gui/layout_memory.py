"""Remember the window's geometry and its splitters."""

from PySide6.QtCore import QByteArray, QTimer
from PySide6.QtWidgets import QSplitter

from savedmodel_explorer.gui.host import Host

_SAVE_DELAY_MS = 400
"""How long a splitter must rest before it is saved, so that one drag writes the settings once."""


def recall(host: Host, name: str) -> QByteArray:
    """Return the Qt state that the settings hold under a name, which is empty if there is none."""
    # Damaged settings can hold a lone surrogate, which JSON allows and UTF-8 does not.
    return QByteArray.fromBase64(host.settings.layout.get(name, "").encode(errors="ignore"))


def store(host: Host, name: str, state: QByteArray) -> None:
    """Save a Qt state in the settings under a name."""
    text = bytes(state.toBase64().data()).decode()
    host.settings.change(layout=host.settings.layout | {name: text})


def keep(splitter: QSplitter, name: str, host: Host) -> None:
    """Restore a splitter's sizes, and save them whenever the user has moved it."""
    orientation = splitter.orientation()
    splitter.restoreState(recall(host, name))
    splitter.setOrientation(orientation)  # The stored state holds an orientation too.
    save_timer = QTimer(splitter, singleShot=True, interval=_SAVE_DELAY_MS)
    save_timer.timeout.connect(lambda: store(host, name, splitter.saveState()))
    splitter.splitterMoved.connect(lambda *_: save_timer.start())
