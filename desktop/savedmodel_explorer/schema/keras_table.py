"""Say which classes, arguments and functions each release of Keras has."""

import json
from functools import cache, lru_cache
from typing import Any, NamedTuple

from savedmodel_explorer.bundled import RESOURCES
from savedmodel_explorer.schema.op_table import version_numbers

_FIRST_WITH_KERAS_3 = (2, 16)
"""From this TensorFlow release on, its Keras is Keras 3."""


class KerasRelease(NamedTuple):
    name: str
    bit: int

    @property
    def generation(self) -> int:
        return int(self.name.partition(".")[0])

    def has_class(self, name: str) -> bool:
        return bool(_table()["classes"].get(name, {}).get("", 0) & self.bit)

    def takes(self, class_name: str, argument: str) -> bool:
        masks = _table()["classes"].get(class_name, {})
        return bool((masks.get(argument, 0) | masks.get("*", 0)) & self.bit)

    def has_function(self, name: str) -> bool:
        return bool(_table()["functions"].get(name, 0) & self.bit)

    def refuses_in_h5(self, name: str) -> bool:
        """Some releases cannot find a loss or metric by the short name that they wrote."""
        return bool(_table()["refused_in_h5"].get(name, 0) & self.bit)


@cache
def _table() -> Any:
    return json.loads((RESOURCES / "keras.json").read_bytes())


def keras_releases() -> list[KerasRelease]:
    """The oldest comes first."""
    return [KerasRelease(name, 1 << place) for place, name in enumerate(_table()["releases"])]


def newest_keras(generation: int) -> KerasRelease:
    return [release for release in keras_releases() if release.generation == generation][-1]


def stock_classes() -> list[str]:
    return list(_table()["classes"])


def is_stock_class(name: str) -> bool:
    return name in _table()["classes"]


def keras_around(version: str) -> tuple[KerasRelease, KerasRelease]:
    """Give the nearest tables below and above a release of Keras or of TensorFlow."""
    wanted = version_numbers(version) or (0, 0)
    if _FIRST_WITH_KERAS_3 <= wanted < (3, 0):
        return newest_keras(3), newest_keras(3)
    same = [release for release in keras_releases() if (release.generation > 2) == (wanted[0] > 2)]
    below = [release for release in same if (version_numbers(release.name) or wanted) <= wanted]
    above = [release for release in same if (version_numbers(release.name) or wanted) >= wanted]
    return (below or above[:1])[-1], (above or below[-1:])[0]


@lru_cache(1024)
def lasting_arguments(class_name: str) -> frozenset[str]:
    """Return the arguments that a class has in every release, beyond those of any layer."""
    classes, every_release = _table()["classes"], 2 ** len(_table()["releases"]) - 1
    lasting = (name for name, mask in classes.get(class_name, {}).items() if mask == every_release)
    return frozenset(lasting) - {*classes["Layer"], "*"}
