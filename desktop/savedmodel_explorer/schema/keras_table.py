"""Say which classes, arguments and functions each release of Keras has."""

import json
from functools import cache, lru_cache
from typing import Any, NamedTuple

from savedmodel_explorer.base.bundled import RESOURCES
from savedmodel_explorer.schema.op_table import version_numbers

_FIRST_WITH_KERAS_3 = (2, 16)
"""The first TensorFlow release whose Keras is Keras 3."""
_CLASS_ITSELF = ""
"""Among a class's masks, the key of the releases that have the class."""
_ANY_ARGUMENT = "*"
"""Among a class's masks, the key of the releases in which it accepts any argument."""


class KerasRelease(NamedTuple):
    """One recorded release of Keras, with its bit in the table's masks."""

    name: str
    bit: int

    @property
    def generation(self) -> int:
        """The major version, such as 2 or 3."""
        return int(self.name.partition(".")[0])

    def has_class(self, name: str) -> bool:
        return bool(_table()["classes"].get(name, {}).get(_CLASS_ITSELF, 0) & self.bit)

    def takes(self, class_name: str, argument: str) -> bool:
        """Say whether a class accepts an argument in this release."""
        masks = _table()["classes"].get(class_name, {})
        return bool((masks.get(argument, 0) | masks.get(_ANY_ARGUMENT, 0)) & self.bit)

    def has_function(self, name: str) -> bool:
        return bool(_table()["functions"].get(name, 0) & self.bit)

    def refuses_in_h5(self, name: str) -> bool:
        """Say whether this release fails to load an .h5 that names this loss or metric.

        Some releases cannot find a loss or metric by the short name that they wrote.
        """
        return bool(_table()["refused_in_h5"].get(name, 0) & self.bit)


@cache
def _table() -> Any:
    return json.loads((RESOURCES / "keras.json").read_bytes())


def keras_releases() -> list[KerasRelease]:
    """List the recorded releases, oldest first."""
    return [KerasRelease(name, 1 << position) for position, name in enumerate(_table()["releases"])]


def newest_keras(generation: int) -> KerasRelease:
    """Return the last recorded release of a major version."""
    return [release for release in keras_releases() if release.generation == generation][-1]


def stock_classes() -> list[str]:
    """List the classes that any recorded release has."""
    return list(_table()["classes"])


def is_stock_class(name: str) -> bool:
    """Say whether any recorded release has a class of this name."""
    return name in _table()["classes"]


def keras_around(version: str) -> tuple[KerasRelease, KerasRelease]:
    """Give the nearest recorded releases below and above a version of Keras or of TensorFlow.

    Text that is no version counts as older than every release.
    """
    wanted = version_numbers(version) or (0, 0)
    # A version from 2.16 to below 3 is taken for a TensorFlow that comes with Keras 3.
    # It sets only a lower bound on Keras, so a fresh install gets the newest.
    if _FIRST_WITH_KERAS_3 <= wanted < (3, 0):
        return newest_keras(3), newest_keras(3)
    major, _ = wanted
    if major > 2:
        family = [release for release in keras_releases() if release.generation > 2]
    else:
        family = [release for release in keras_releases() if release.generation <= 2]
    # Every release's name has numbers, so `or wanted` is only for mypy.
    below = [release for release in family if (version_numbers(release.name) or wanted) <= wanted]
    above = [release for release in family if (version_numbers(release.name) or wanted) >= wanted]
    lower = below[-1] if below else above[0]
    upper = above[0] if above else below[-1]
    return lower, upper


@lru_cache(1024)
def lasting_arguments(class_name: str) -> frozenset[str]:
    """Return the arguments that a class has in every release, beyond those of any layer."""
    classes = _table()["classes"]
    every_release = 2 ** len(_table()["releases"]) - 1
    lasting = (name for name, mask in classes.get(class_name, {}).items() if mask == every_release)
    return frozenset(lasting) - {*classes["Layer"], _CLASS_ITSELF, _ANY_ARGUMENT}
