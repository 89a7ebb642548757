"""This module finds the stored values that differ, and measures by how much."""

import math
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from savedmodel_explorer import jobs
from savedmodel_explorer.analysis.diff.change import Area, Change, ChangeKind
from savedmodel_explorer.analysis.tensors.cells import element_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.tensor import Array, Region, Tensor
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.bookkeeping import ALL_VARIABLES
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.refs import TensorRef
from savedmodel_explorer.model.weights import is_uniform
from savedmodel_explorer.schema import dtypes
from savedmodel_explorer.text import type_text

_PIECE = 2**15
"""Elements compared at once: few enough that the temporaries stay in the cache."""


def _widened(values: Array) -> Array:
    return values.astype("complex128" if values.dtype.kind == "c" else "float64")


class Difference(Tensor):
    """New minus old, for two numeric tensors of one shape."""

    def __init__(self, old: Tensor, new: Tensor) -> None:
        self.old, self.new = old, new
        self.key, self.shape, self.nbytes = f"{new.key} (new minus old)", new.shape, new.nbytes
        self.dtype = "complex128" if "complex" in old.dtype + new.dtype else "float64"

    def _read(self, region: Region) -> Array:
        import numpy as np

        with np.errstate(all="ignore"):
            return np.asarray(_widened(self.new.read(region)) - _widened(self.old.read(region)))

    def blocks(self) -> Iterator[Array]:
        import numpy as np

        for old, new in _in_step(self.old, self.new):
            with np.errstate(all="ignore"):
                block = _widened(new) - _widened(old)
            yield block


def can_subtract(old: Tensor, new: Tensor) -> bool:
    return old.shape == new.shape and all(dtypes.item_size(t.dtype) for t in (old, new))


def _in_step(old: Tensor, new: Tensor) -> Iterator[tuple[Array, Array]]:
    """Equally long pieces of both. Both are read to the end, which verifies them."""
    theirs = new.blocks()
    pending: Any = ()
    for block in old.blocks():
        while len(block):
            if not len(pending):
                pending = next(theirs)
            count = min(len(block), len(pending), _PIECE)
            yield block[:count], pending[:count]
            block, pending = block[count:], pending[count:]
    for _ in theirs:
        pass


def value_difference(old: Tensor, new: Tensor) -> dict[str, Any]:
    """For tensors of one shape and dtype. NaN equals NaN, and sizes go by the finite values."""
    import numpy as np

    changed, largest, squares = 0, 0.0, np.zeros(3)
    with np.errstate(all="ignore"):
        for a, b in _in_step(old, new):
            differs = a != b
            if a.dtype != object:
                x, y = _widened(a), _widened(b)
                if not (finite := np.isfinite(gap := y - x)).all():
                    differs &= ~(np.isnan(x) & np.isnan(y))
                    x, y, gap = x[finite], y[finite], gap[finite]
                parts = [np.abs(v) if v.dtype.kind == "c" else v for v in (x, y, gap)]
                squares += [np.einsum("i,i", part, part) for part in parts]
                largest = max(largest, float(np.abs(parts[2]).max(initial=0)))
            changed += int(np.count_nonzero(differs))
        figures: dict[str, Any] = {"elements_changed": changed}
        if dtypes.item_size(old.dtype):
            relative = math.sqrt(squares[2] / max(squares[:2])) if squares[2] else 0.0
            figures["max_abs_difference"] = largest
            figures["relative_difference"] = relative if math.isfinite(relative) else None
    return figures


def figures_text(figures: dict[str, Any], size: int) -> str:
    text = f"{figures['elements_changed']:,} of {size:,} values differ"
    if figures.get("relative_difference") is not None:
        text += f", by at most {figures['max_abs_difference']:.4g}"
        text += f" (relative {figures['relative_difference']:.3g})"
    return text


def _key_pairs(old: Document, new: Document, pairs: dict[int, int]) -> dict[str, str]:
    """Through their objects first, since a key depends on which alias was found first."""
    ours, theirs = set(old.tensors or ()), set(new.tensors or ())
    found: dict[str, str] = {}
    keys_agree = ours == theirs and old.objects.stored
    keys_agree = keys_agree and old.objects.child(ROOT, ALL_VARIABLES) is None
    for node, other in () if keys_agree else jobs.each(pairs.items()):
        before, after = old.objects.keys(node), new.objects.keys(other)
        for a, b in zip(before, after, strict=True) if len(before) == len(after) else ():
            if a in ours and b in theirs:
                found[a] = b
                ours.remove(a)
                theirs.remove(b)
    found |= {key: key for key in ours & theirs}
    gone, fresh = _by_values(old, ours - theirs), _by_values(new, theirs - ours)
    for same, tensor in gone.items():
        if same in fresh and tensor.size > 1 and not any(map(is_uniform, (tensor, fresh[same]))):
            found[tensor.key] = fresh[same].key
    return found


def _by_values(document: Document, keys: set[str]) -> dict[Hashable, Tensor]:
    """The tensors whose checksum tells them from the rest."""
    alike: dict[Hashable, list[Tensor]] = {}
    for tensor in (document.tensors[key] for key in jobs.each(keys) if document.tensors):
        alike.setdefault(tensor.identity, []).append(tensor)
    return {same: group[0] for same, group in alike.items() if same and len(group) == 1}


def _pair_change(old: Tensor, new: Tensor, read_values: bool) -> Change | None:
    types = type_text(old.dtype, old.shape), type_text(new.dtype, new.shape)
    if types[0] != types[1]:
        return Change(Area.TENSOR, ChangeKind.CHANGED, old.key, *types)
    old.require_readable()
    new.require_readable()
    known = old.identity is not None and new.identity is not None
    if known and old.identity == new.identity:
        return None
    if known and (not read_values or old.dtype == "variant"):
        return Change(Area.TENSOR, ChangeKind.CHANGED, old.key, new="other values")
    figures = value_difference(old, new)
    if not figures["elements_changed"]:
        return None
    if not old.shape and dtypes.item_size(old.dtype):
        was, now = (element_text(side.array()[()]) for side in (old, new))
        return Change(Area.TENSOR, ChangeKind.CHANGED, old.key, was, now, figures=figures)
    return Change(
        Area.TENSOR,
        ChangeKind.CHANGED,
        old.key,
        new=figures_text(figures, old.size),
        figures=figures,
    )


def tensor_changes(
    old: Document,
    new: Document,
    pairs: dict[int, int],
    problems: list[ExplorerError],
    read_values: bool,
) -> Iterator[Change]:
    ours: Mapping[str, Tensor] = old.tensors or {}
    theirs: Mapping[str, Tensor] = new.tensors or {}
    keys = _key_pairs(old, new, pairs)
    jobs.begin("Comparing values", sum(s.size for d in (old, new) for s in d.files.values()))
    for key in jobs.each(key for key in ours if key != GRAPH_KEY):
        tensor, other = ours[key], keys.get(key)
        if other is None:
            text = type_text(tensor.dtype, tensor.shape)
            yield Change(Area.TENSOR, ChangeKind.REMOVED, key, text, old_ref=TensorRef(key))
            continue
        changes = [Change(Area.TENSOR, ChangeKind.RENAMED, key, key, other)] if other != key else []
        if key.startswith(ALL_VARIABLES) and other.startswith(ALL_VARIABLES):
            changes = []
        try:
            changes += filter(None, [_pair_change(tensor, theirs[other], read_values)])
        except ExplorerError as error:
            problems.append(error.copy())
        for change in changes:
            change.old_ref, change.new_ref = TensorRef(key), TensorRef(other)
            yield change
    taken = {GRAPH_KEY, *keys.values()}
    for key in (key for key in theirs if key not in taken):
        text = type_text(theirs[key].dtype, theirs[key].shape)
        yield Change(Area.TENSOR, ChangeKind.ADDED, key, new=text, new_ref=TensorRef(key))
