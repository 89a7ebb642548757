"""Pair the names of two models, allowing for those that Keras has renumbered."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from savedmodel_explorer.base.text import natural_key

_NUMBERING = re.compile(r"(?<=[A-Za-z0-9])(_[0-9]+)+(?![A-Za-z0-9])")
"""Matches the numbers at the end of a word, such as the "_2" of "dense_2/kernel"."""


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
