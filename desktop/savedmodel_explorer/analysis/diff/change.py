"""Describe one difference, and pair names that Keras has renumbered."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from savedmodel_explorer.base.text import USUAL_ENDING, natural_key
from savedmodel_explorer.model.refs import Ref


class Area(StrEnum):
    """The part of a model that a change is in. Changes are listed in this order."""

    SIGNATURE = "signature"
    OBJECT = "object"
    TENSOR = "tensor"
    OP = "op"
    ASSET = "asset"
    METADATA = "metadata"


AREAS = list(Area)


class ChangeKind(StrEnum):
    """What happened to a thing between the old model and the new."""

    ADDED = "added"
    REMOVED = "removed"
    CHANGED = "changed"
    RENAMED = "renamed"


_NUMBERING = re.compile(r"(?<=[A-Za-z0-9])(_[0-9]+)+(?![A-Za-z0-9])")
"""Matches the numbers at the end of a word, such as the "_2" of "dense_2/kernel"."""


@dataclass
class Change:
    """One difference between two models, with its old and new text."""

    area: Area
    change: ChangeKind
    name: str
    old: str = ""
    new: str = ""
    breaking: bool = False
    details: list[tuple[str, str, str]] = field(default_factory=list)
    """Fields or lines, each with its old and new text."""
    figures: dict[str, Any] = field(default_factory=dict)
    """For a tensor whose values differ, the measures that `value_difference` gives."""
    old_ref: Ref | None = None
    new_ref: Ref | None = None
    weight: str = ""
    """The readable name of a tensor, whose `name` is its stored key."""

    @property
    def title(self) -> str:
        """The name to show for the changed thing."""
        return self.weight or self.name.removesuffix(USUAL_ENDING)

    @property
    def summary(self) -> str:
        """The change in one line, with its title, its kind and both texts."""
        line = f"{self.title} {self.change}"
        if self.old and self.new:
            return f"{line}: {self.old} -> {self.new}"
        if text := self.old or self.new:
            return f"{line}: {text}"
        return line


def without_numbering(name: str) -> str:
    """Strip the numbers that Keras appends to the parts of a name.

    dense_2/kernel and dense/kernel are the same layer, built at different times.
    """
    return _NUMBERING.sub("", name)


def _group_by_family(names: Iterable[str]) -> dict[str, list[str]]:
    families: dict[str, list[str]] = defaultdict(list)
    for name in names:
        families[without_numbering(name)].append(name)
    return families


def pair_renumbered(old: Iterable[str], new: Iterable[str]) -> list[tuple[str, str]]:
    """Pair old and new names: in order where a family keeps its size, else by equality.

    A family is all the names that differ only in their numbering.
    """
    old_families, new_families = _group_by_family(old), _group_by_family(new)
    pairs: list[tuple[str, str]] = []
    for family in sorted(old_families.keys() & new_families.keys()):
        ours, theirs = old_families[family], new_families[family]
        if len(ours) == len(theirs):
            pairs += zip(
                sorted(ours, key=natural_key), sorted(theirs, key=natural_key), strict=True
            )
        else:
            pairs += [(name, name) for name in sorted(set(ours) & set(theirs))]
    return pairs


def pair_keys(old: Mapping[str, object], new: Mapping[str, object]) -> list[tuple[str, str]]:
    """Pair equal keys, since clients go by name, and then the rest as likely renames."""
    pairs = [(key, key) for key in old if key in new]
    gone, fresh = old.keys() - new.keys(), new.keys() - old.keys()
    if len(gone) == len(fresh) == 1:
        return [*pairs, (gone.pop(), fresh.pop())]
    return pairs + pair_renumbered(gone, fresh)
