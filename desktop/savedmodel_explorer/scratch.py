"""Temporary folders are removed through here, so that the window can do that off its thread."""

import operator
from collections.abc import Callable
from functools import partial

run_removal: Callable[[Callable[[], object]], object] = operator.call


def remove_folder(folder: str) -> None:
    import shutil

    run_removal(partial(shutil.rmtree, folder, ignore_errors=True))
