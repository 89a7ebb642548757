"""Garbage is collected on the window's thread alone.

A collection on a worker could destroy a widget there, which Qt does not survive.
"""

import gc
from functools import cache

from PySide6.QtCore import QTimer

_ROUTINE_MS = 3000
_SOON_MS = 200
_WORTH_COLLECTING = 5000
_A_MODELS_WORTH = 200_000


class Collector(QTimer):
    """A timer that runs the garbage collector on the window's thread."""

    def __init__(self) -> None:
        super().__init__()
        self._full_wanted = False
        self.timeout.connect(self._collect)

    def take_over(self) -> None:
        """Turn Python's automatic collection off, and start collecting on the timer."""
        gc.disable()
        self.start(_ROUTINE_MS)

    def collect_soon(self) -> None:
        """Schedule a full collection.

        A closed page's widgets refer to each other, and hold its document until this runs.
        """
        self._full_wanted = True
        self.start(_SOON_MS)

    def _collect(self) -> None:
        new_objects, young_collections, _ = gc.get_count()
        if self._full_wanted:
            gc.collect()
        elif new_objects > _A_MODELS_WORTH:
            # Scanning a model that was just read would stall the window; this files it as old.
            gc.freeze()
            gc.unfreeze()
        elif new_objects > _WORTH_COLLECTING:
            gc.collect(0 if young_collections < 20 else 1)
        self._full_wanted = False
        self.setInterval(_ROUTINE_MS)


collector = cache(Collector)
