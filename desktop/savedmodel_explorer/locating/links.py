"""Say which of a model's files are links that lead out of it."""

import os
from pathlib import Path


def outside_target(path: Path, folder: Path, graph_file: Path) -> Path | None:
    """Return where a path really leads, or None if that is inside the model's folder.

    In a hub's cache every file is a link into one folder of blobs, which counts as inside.
    """
    target = Path(os.path.realpath(path))
    store = Path(os.path.realpath(graph_file)).parent
    is_blob = store.name == "blobs" and target.parent == store
    return None if is_blob or target.is_relative_to(os.path.realpath(folder)) else target
