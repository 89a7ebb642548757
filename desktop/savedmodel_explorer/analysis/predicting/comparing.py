"""Run two models on one input, and measure how far apart they are at each layer."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from savedmodel_explorer.analysis.calls import inputs
from savedmodel_explorer.analysis.calls.given import Given
from savedmodel_explorer.analysis.diff.change import pair_renumbered
from savedmodel_explorer.analysis.predicting.prediction import Comparison, Gap, LayerPath
from savedmodel_explorer.analysis.predicting.runner import Runner
from savedmodel_explorer.analysis.tensors.statistics import as_real
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.formats.tensor import Array
from savedmodel_explorer.inference.binding import HALF_TYPES

_TOLERANCE, _HALF_TOLERANCE = 1e-4, 2e-2
"""The shares of a tensor's largest value below which rounding alone stays."""
LayerValues = Mapping[LayerPath, list[Array]]


def tolerance_for(dtype_names: Iterable[str]) -> float:
    """Return the relative error that rounding explains, which is larger for half-width types."""
    return _TOLERANCE if set(dtype_names).isdisjoint(HALF_TYPES) else _HALF_TOLERANCE


def relative_error(first: Array, second: Array) -> float:
    """Return the largest difference over the largest finite value. Equal NaNs are no difference."""
    if object in (first.dtype, second.dtype):
        return float(not np.array_equal(first, second))
    a, b = (x if x.dtype.kind == "c" else as_real(x) for x in (first, second))
    finite = np.isfinite(a) & np.isfinite(b)
    if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
        return float("inf")
    a, b = a[finite], b[finite]
    largest = max(np.abs(a).max(initial=0), np.abs(b).max(initial=0))
    error = float(np.abs(a - b).max(initial=0) / largest) if largest else 0.0
    # Whole numbers are never rounded, so the least difference counts.
    return 1.0 if first.dtype.kind in "iub" and not np.array_equal(first, second) else error


def _error(ours: list[Array], theirs: list[Array]) -> float | None:
    """One format may show more of a layer's outputs than another, such as a mask."""
    fewer, more = sorted((ours, theirs), key=len)
    errors = [
        min((relative_error(a, b) for b in more if a.shape == b.shape), default=None) for a in fewer
    ]
    known = [error for error in errors if error is not None]
    return max(known, default=None)


def _paired_paths(
    ours: Iterable[LayerPath], theirs: Iterable[LayerPath]
) -> Iterator[tuple[LayerPath, LayerPath]]:
    """Pair layers level by level, by their names, or by their order if they were renumbered."""
    children: list[dict[LayerPath, dict[str, None]]] = [{}, {}]
    for side, paths in zip(children, (ours, theirs), strict=True):
        for path in paths:
            for depth, name in enumerate(path):
                side.setdefault(path[:depth], {})[name] = None
    pending: list[tuple[LayerPath, LayerPath]] = [((), ())]
    for mine, other in pending:
        for a, b in pair_renumbered(children[0].get(mine, ()), children[1].get(other, ())):
            pending.append(((*mine, a), (*other, b)))
            yield pending[-1]


def _paired_keys(ours: Iterable[str], theirs: Iterable[str]) -> dict[str, str]:
    """Pair the ends of two models by key. Formats name them differently, so then by order."""
    mine, other = list(ours), list(theirs)
    pairs = {key: key for key in mine if key in other}
    left = [[key for key in keys if key not in pairs] for keys in (mine, other)]
    if len(left[0]) != len(left[1]):
        return pairs
    return pairs | dict(zip(*left, strict=True))


def compare(
    feeds: Mapping[str, Array], layers: LayerValues, outputs: Mapping[str, Array], other: Runner
) -> Comparison:
    """Run the other model on the same feeds, and compare it with what the first one gave."""
    taken = [sample.key for sample in other.call.inputs]
    keys = _paired_keys(feeds, taken)
    if len(keys) != len(taken):
        cause = f"The other model takes {listed(taken)}, and this one {listed(feeds)}"
        raise wrong_call(cause, "Compare models that take the same inputs.")
    given = Given({theirs: feeds[ours] for ours, theirs in keys.items()})
    partner = {b: a for a, b in _paired_paths(layers, other.layers or layers) if a in layers}
    errors: dict[LayerPath, tuple[LayerPath, float | None]] = {}
    seen: dict[LayerPath, None] = {}
    types = {array.dtype.name for arrays in layers.values() for array in arrays}

    def see(path: LayerPath, arrays: list[Array]) -> None:
        seen[path] = None
        types.update(array.dtype.name for array in arrays)
        if path in partner and arrays and layers[partner[path]]:
            errors[partner[path]] = path, _error(layers[partner[path]], arrays)

    results = other.run(inputs.feeds(other.call, given).arrays, see)
    tolerance = tolerance_for(types)

    def gap(path: LayerPath, other_path: LayerPath, error: float | None) -> Gap:
        return Gap(path, other_path, error, error is None or error > tolerance)

    ends = _paired_keys(outputs, results)
    compared = {other_path for other_path, _ in errors.values()}
    alone = [*(p for p in layers if p not in errors), *(p for p in seen if p not in compared)]
    alone += [(key,) for key in outputs if key not in ends]
    alone += [(key,) for key in results if key not in ends.values()]
    return Comparison(
        [gap(path, *errors[path]) for path in layers if path in errors],
        [gap((a,), (b,), _error([outputs[a]], [results[b]])) for a, b in ends.items()],
        list(dict.fromkeys("/".join(path) for path in alone)),
        tolerance,
    )


def worse_of(first: Comparison, second: Comparison) -> Comparison:
    """Merge the comparisons of two portions of a batch, with the larger gap at each place."""

    def merged(ours: list[Gap], theirs: list[Gap]) -> list[Gap]:
        worst: dict[LayerPath, Gap] = {}
        for gap in (*ours, *theirs):
            both = (worst.get(gap.path, gap), gap)
            worst[gap.path] = max(both, key=lambda one: (one.differs, one.error or 0))
        return list(worst.values())

    layers, outputs = merged(first.layers, second.layers), merged(first.outputs, second.outputs)
    return Comparison(layers, outputs, first.unpaired, first.tolerance)
