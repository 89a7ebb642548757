"""Say which device names a plain machine with one CPU lacks."""

import re
from functools import lru_cache

_OTHER_TASK = re.compile(r"/job:(?!localhost(/|$))|/(task|replica):0*[1-9]")
"""Matches a job other than localhost, or a task or replica other than 0."""
_DEVICE = re.compile(r"(?:^|/)(?:device:)?(?!job:|task:|replica:)(\w+)(?::(\d+|\*))?$")
"""Captures the type and the number at the end of a device name, as in /device:GPU:1 or /cpu:*."""


@lru_cache(256)
def is_foreign(device: str, in_function: bool) -> bool:
    """Say whether an op's device is one that a plain machine with one CPU cannot supply.

    Inside a function, TensorFlow moves an op off a device that its own task lacks.
    """
    if _OTHER_TASK.search(device):
        return True
    if in_function or not (named := _DEVICE.search(device)):
        return False
    device_type, number = named.groups(default="0")
    is_first_or_any = number.strip("0*") == ""
    return device_type.upper() != "CPU" or not is_first_or_any
