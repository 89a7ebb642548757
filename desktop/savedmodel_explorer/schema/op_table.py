"""This module reads the ops and attributes of stock TensorFlow releases from resources/."""

import json
import re
from functools import cache
from typing import Any, NamedTuple

from savedmodel_explorer.bundled import RESOURCES
from savedmodel_explorer.errors import wrong_call


class Output(NamedTuple):
    name: str
    type_attribute: str
    default_type: int
    count_attribute: str
    """Names the attribute that says how many tensors this output is, if it is a list."""


class Release(NamedTuple):
    name: str
    bit: int
    ignores_unknown_attributes: bool

    def has_op(self, op: str) -> bool:
        return is_stock(op) and bool(_table()["ops"][op][0] & self.bit)

    def lacking_attributes(self, op: str) -> set[str]:
        """Those that only later releases have."""
        masks = _table()["ops"][op][1]
        return {name for name, mask in masks.items() if mask > self.bit and not mask & self.bit}


@cache
def _table() -> Any:
    return json.loads((RESOURCES / "ops.json").read_bytes())


def releases() -> list[Release]:
    """Oldest first."""
    rows = _table()["releases"]
    return [Release(name, 1 << i, lenient) for i, (name, lenient) in enumerate(rows)]


def is_stock(op: str) -> bool:
    return op in _table()["ops"]


def outputs_of(op: str) -> list[Output]:
    return [Output(*row) for row in _table()["ops"][op][2]] if is_stock(op) else []


def version_numbers(version: str) -> tuple[int, int] | None:
    numbers = re.match(r"v?([0-9]{1,4})\.([0-9]{1,4})", version.strip())
    return (int(numbers[1]), int(numbers[2])) if numbers else None


def releases_around(version: str) -> tuple[Release, Release]:
    """The nearest tables at or below, and at or above, a version; the ends serve beyond them."""
    wanted = version_numbers(version)
    if wanted is None:
        raise wrong_call(f"{version!r} is not a TensorFlow version", "Give one such as 2.15.")
    known = [(version_numbers(release.name) or wanted, release) for release in releases()]
    below = [release for numbers, release in known if numbers <= wanted]
    above = [release for numbers, release in known if numbers >= wanted]
    return (below or above[:1])[-1], (above or below[-1:])[0]
