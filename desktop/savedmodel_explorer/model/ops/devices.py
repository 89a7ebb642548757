"""Say which device names a plain machine with one CPU lacks."""

import re
from functools import lru_cache

_OTHER_TASK = re.compile(r"/job:(?!localhost(/|$))|/(task|replica):0*[1-9]")
_DEVICE = re.compile(r"(?:^|/)(?:device:)?(?!job:|task:|replica:)(\w+)(?::(\d+|\*))?$")


@lru_cache(256)
def is_foreign(device: str, in_function: bool) -> bool:
    """Say whether an op's device is one that a plain machine with one CPU cannot supply.

    Inside a function, TensorFlow moves an op off a device that its own task lacks.
    """
    if _OTHER_TASK.search(device):
        return True
    if in_function or not (named := _DEVICE.search(device)):
        return False
    return named[1].upper() != "CPU" or (named[2] or "0").strip("0*") != ""
