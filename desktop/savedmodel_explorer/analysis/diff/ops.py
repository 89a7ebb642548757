"""x"""

from typing import Any


def op_changes(old: Any, new: Any) -> list[Any]:
    return []
