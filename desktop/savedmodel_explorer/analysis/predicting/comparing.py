"""Run two models on one input, and measure how far apart they are at each layer."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from savedmodel_explorer.analysis.calls import inputs
from savedmodel_explorer.analysis.calls.given import Given
from savedmodel_explorer.analysis.diff.renumbering import pair_renumbered
from savedmodel_explorer.analysis.predicting.prediction import Comparison, Gap, LayerPath
from savedmodel_explorer.analysis.predicting.runner import Runner
from savedmodel_explorer.analysis.tensors.statistics import as_real
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.formats.tensor import Array
from savedmodel_explorer.inference.binding import HALF_TYPES

_TOLERANCE, _HALF_TOLERANCE = 1e-4, 2e-2
"""The most error that rounding explains, as a share of a tensor's largest value."""
LayerValues = Mapping[LayerPath, list[Array]]


def tolerance_for(dtype_names: Iterable[str]) -> float:
    """Return the relative error that rounding explains, which is larger for half-width types."""
    return _TOLERANCE if set(dtype_names).isdisjoint(HALF_TYPES) else _HALF_TOLERANCE


def relative_error(first: Array, second: Array) -> float:
    """Return the largest difference over the largest finite value. Equal NaNs are no difference."""
    if object in (first.dtype, second.dtype):
        return 0.0 if np.array_equal(first, second) else 1.0
    # Complex values stay as they are, since `as_real` would drop their phase.
    a = first if first.dtype.kind == "c" else as_real(first)
    b = second if second.dtype.kind == "c" else as_real(second)
    finite = np.isfinite(a) & np.isfinite(b)
    if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
        return float("inf")
    a, b = a[finite], b[finite]
    largest = max(np.abs(a).max(initial=0), np.abs(b).max(initial=0))
    error = float(np.abs(a - b).max(initial=0) / largest) if largest else 0.0
    # Whole numbers are never rounded, so the least difference counts.
    return 1.0 if first.dtype.kind in "iub" and not np.array_equal(first, second) else error


def _layer_error(ours: list[Array], theirs: list[Array]) -> float | None:
    """Return the worst relative error between two layers' outputs, or None if no shapes match.

    One format may show more of a layer's outputs than another, such as a mask. So each output of
    the layer that has fewer is compared with the closest output of the same shape.
    """
    fewer, more = sorted((ours, theirs), key=len)
    errors = []
    for array in fewer:
        candidates = [relative_error(array, other) for other in more if other.shape == array.shape]
        if candidates:
            errors.append(min(candidates))
    return max(errors, default=None)


def _child_names(paths: Iterable[LayerPath]) -> dict[LayerPath, dict[str, None]]:
    """Map the path of each parent to the names of its children, as an ordered set."""
    children: dict[LayerPath, dict[str, None]] = {}
    for path in paths:
        for depth, name in enumerate(path):
            children.setdefault(path[:depth], {})[name] = None
    return children


def _paired_paths(
    ours: Iterable[LayerPath], theirs: Iterable[LayerPath]
) -> Iterator[tuple[LayerPath, LayerPath]]:
    """Pair layers level by level, by their names, or by their order if they were renumbered."""
    our_children, their_children = _child_names(ours), _child_names(theirs)
    pending: deque[tuple[LayerPath, LayerPath]] = deque([((), ())])
    while pending:
        our_parent, their_parent = pending.popleft()
        our_names = our_children.get(our_parent, ())
        their_names = their_children.get(their_parent, ())
        for our_name, their_name in pair_renumbered(our_names, their_names):
            pair = (*our_parent, our_name), (*their_parent, their_name)
            pending.append(pair)
            yield pair


def _paired_keys(ours: Iterable[str], theirs: Iterable[str]) -> dict[str, str]:
    """Pair the inputs or the outputs of two models by key, and the rest by their order.

    Formats name them differently. The rest stay unpaired if their numbers differ.
    """
    our_keys, their_keys = list(ours), list(theirs)
    pairs = {key: key for key in our_keys if key in their_keys}
    our_rest = [key for key in our_keys if key not in pairs]
    their_rest = [key for key in their_keys if key not in pairs]
    if len(our_rest) != len(their_rest):
        return pairs
    return pairs | dict(zip(our_rest, their_rest, strict=True))


def compare(
    feeds: Mapping[str, Array], layers: LayerValues, outputs: Mapping[str, Array], other: Runner
) -> Comparison:
    """Run the other model on the same feeds, and compare it with what the first one gave."""
    taken = [sample.key for sample in other.call.inputs]
    input_keys = _paired_keys(feeds, taken)
    if len(input_keys) != len(taken):
        cause = f"The other model takes {listed(taken)}, and this one {listed(feeds)}"
        raise wrong_call(cause, "Compare models that take the same inputs.")
    given = Given({theirs: feeds[ours] for ours, theirs in input_keys.items()})
    # A graph without layers reports its ops, which are then paired with ours of the same path.
    pairs = _paired_paths(layers, other.layers or layers)
    our_path_of = {theirs: ours for ours, theirs in pairs if ours in layers}
    # For each of our layers that was compared, this holds the path of theirs and the error.
    errors: dict[LayerPath, tuple[LayerPath, float | None]] = {}
    their_paths: dict[LayerPath, None] = {}
    types = {array.dtype.name for arrays in layers.values() for array in arrays}

    def compare_layer(their_path: LayerPath, arrays: list[Array]) -> None:
        their_paths[their_path] = None
        types.update(array.dtype.name for array in arrays)
        our_path = our_path_of.get(their_path)
        if our_path is not None and arrays and layers[our_path]:
            errors[our_path] = their_path, _layer_error(layers[our_path], arrays)

    results = other.run(inputs.feeds(other.call, given).arrays, compare_layer)
    tolerance = tolerance_for(types)

    def gap(path: LayerPath, other_path: LayerPath, error: float | None) -> Gap:
        return Gap(path, other_path, error, differs=error is None or error > tolerance)

    output_keys = _paired_keys(outputs, results)
    layer_gaps = [gap(path, *errors[path]) for path in layers if path in errors]
    output_gaps = [
        gap((ours,), (theirs,), _layer_error([outputs[ours]], [results[theirs]]))
        for ours, theirs in output_keys.items()
    ]
    compared = {their_path for their_path, _ in errors.values()}
    unpaired = ["/".join(path) for path in layers if path not in errors]
    unpaired += ["/".join(path) for path in their_paths if path not in compared]
    unpaired += [key for key in outputs if key not in output_keys]
    unpaired += [key for key in results if key not in output_keys.values()]
    return Comparison(layer_gaps, output_gaps, list(dict.fromkeys(unpaired)), tolerance)


def worse_of(first: Comparison, second: Comparison) -> Comparison:
    """Merge the comparisons of two parts of a batch, with the larger gap at each path."""

    def merged(ours: list[Gap], theirs: list[Gap]) -> list[Gap]:
        worst: dict[LayerPath, Gap] = {}
        for gap in (*ours, *theirs):
            both = (worst.get(gap.path, gap), gap)
            worst[gap.path] = max(both, key=lambda one: (one.differs, one.error or 0))
        return list(worst.values())

    layers, outputs = merged(first.layers, second.layers), merged(first.outputs, second.outputs)
    return Comparison(layers, outputs, first.unpaired, first.tolerance)
