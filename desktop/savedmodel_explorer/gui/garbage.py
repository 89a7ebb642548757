"""Garbage is collected on the window's thread alone.

A collection on a worker could destroy a widget there, which Qt does not survive.
"""

import gc
from functools import cache

from PySide6.QtCore import QTimer

_ROUTINE_MS = 3000
_SOON_MS = 200
_OBJECTS_WORTH_COLLECTING = 5000
_OBJECTS_OF_A_NEW_MODEL = 200_000
"""So many new objects at once are taken for a model that has just been read."""
_YOUNG_COLLECTIONS_IN_A_ROW = 20
"""After this many collections of generation 0, one collection takes in generation 1."""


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
        elif new_objects > _OBJECTS_OF_A_NEW_MODEL:
            # Scanning them would stall the window. This moves them to the oldest generation.
            gc.freeze()
            gc.unfreeze()
        elif new_objects > _OBJECTS_WORTH_COLLECTING:
            generation = 0 if young_collections < _YOUNG_COLLECTIONS_IN_A_ROW else 1
            gc.collect(generation)
        self._full_wanted = False
        self.setInterval(_ROUTINE_MS)


collector = cache(Collector)
"""Return the program's one collector, which the first call makes."""
