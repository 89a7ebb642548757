"""Remove temporary folders in a way that the window can move off its thread."""

import operator
import shutil
from collections.abc import Callable
from functools import partial

run_removal: Callable[[Callable[[], object]], object] = operator.call
"""The function that runs a removal. The default runs it at once, and the window replaces that."""


def remove_folder(folder: str) -> None:
    """Delete a folder and all in it through `run_removal`, and ignore any error."""
    run_removal(partial(shutil.rmtree, folder, ignore_errors=True))
