"""Compute a copy and its source on one random input, in the worker process, and compare them."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from savedmodel_explorer.analysis.calls import inputs
from savedmodel_explorer.analysis.calls.given import Given
from savedmodel_explorer.analysis.calls.sample import Call, SampleInput
from savedmodel_explorer.analysis.predicting.comparing import relative_error, tolerance_for
from savedmodel_explorer.analysis.predicting.copies import Confirmation, Correspondence, unconfirmed
from savedmodel_explorer.analysis.predicting.prediction import LayerPath, Source
from savedmodel_explorer.analysis.predicting.runner import Runner
from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.tensor import Array
from savedmodel_explorer.inference.failures import CALL_FAILS
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.opening import read_document

_SAME = Confirmation(True, "On a random input, the copy computes the same as its source.")


def _feeds_with(call: Call, wanted: Mapping[str, tuple[int, ...]]) -> dict[str, Array]:
    """Make random inputs. Some have the wanted shapes, and the free sizes of the rest follow."""
    samples = [replace(one, shape=wanted[one.key]) for one in call.inputs if one.key in wanted]
    chosen = inputs.feeds(replace(call, inputs=samples), Given(seed=0)).arrays
    return inputs.feeds(call, Given(chosen, seed=0)).arrays


def _ignore_layer(path: LayerPath, arrays: list[Array]) -> None:
    pass


def _unchanged(size: int) -> int:
    return size


def _doubled(size: int) -> int:
    return 2 * size


def _halved(size: int) -> int:
    """Halve a size. A small one grows instead, since 1 would fit any size by broadcasting."""
    return size // 2 if size >= 4 else size + 1


def _fill_sizes(
    sample: SampleInput, declared: Shape, vary: Callable[[int], int] = _unchanged
) -> tuple[int, ...]:
    """Fill the free sizes of a declared shape from a sample of the source's input.

    A size that the source fixes, and `declared` leaves free, goes through `vary`.
    """
    if declared is None:
        return sample.shape
    if sample.declared is None or len(sample.declared) != len(declared):
        return tuple(size or 1 for size in declared)
    sizes = []
    for size, old_size, sample_size in zip(declared, sample.declared, sample.shape, strict=True):
        if size:
            sizes.append(size)
        elif old_size:
            sizes.append(vary(old_size))
        else:
            sizes.append(sample_size)
    return tuple(sizes)


def _require_callable(copy: Runner, changed: Mapping[str, tuple[SampleInput, Shape]]) -> None:
    """Call the copy on its new shapes. A freed size must take a larger value or a smaller one."""
    for vary in (_doubled, _halved):
        wanted = {
            key: _fill_sizes(source_input, shape, vary)
            for key, (source_input, shape) in changed.items()
        }
        try:
            copy.run(_feeds_with(copy.call, wanted), _ignore_layer)
            return
        except ExplorerError as error:
            if vary is _halved or error.code != CALL_FAILS:
                raise


def _compare_values(
    source: Runner, copy: Runner, pairs: Correspondence, feeds: dict[str, Array]
) -> Confirmation:
    layer_values: list[Array] = []

    def keep_layer(path: LayerPath, arrays: list[Array]) -> None:
        nonlocal layer_values
        if "/".join(path) == pairs.layer:
            layer_values = arrays

    outputs = source.run(feeds, keep_layer)
    given = Given({sample.key: feeds[pairs.inputs[sample.key]] for sample in copy.call.inputs})
    got = copy.run(inputs.feeds(copy.call, given).arrays, _ignore_layer)
    # A runner learns this only by running.
    if source.is_random:
        return unconfirmed("It draws random numbers.")
    wanted = layer_values if pairs.layer else [outputs[pairs.outputs[key]] for key in got]
    if len(wanted) != len(got):
        return unconfirmed("The two give different numbers of values.")
    for a, b in zip(wanted, got.values(), strict=True):
        if a.shape != b.shape or relative_error(a, b) > tolerance_for([a.dtype.name]):
            name = pairs.copy_key or "the model"
            text = f"On a random input, {name} gives other values than in the source."
            return Confirmation(False, text)
    return _SAME


def _confirm_call(source: Runner, copy: Runner, pairs: Correspondence) -> Confirmation:
    by_key = {sample.key: sample for sample in source.call.inputs}
    changed: dict[str, tuple[SampleInput, Shape]] = {}
    for sample in copy.call.inputs:
        source_input = by_key[pairs.inputs[sample.key]]
        if source_input.declared != sample.declared:
            changed[sample.key] = source_input, sample.declared
    try:
        if changed:
            _require_callable(copy, changed)
    except ExplorerError as error:
        if error.code != CALL_FAILS:
            raise
        return Confirmation(False, f"The copy cannot be called with its new shapes. {error.brief}")
    try:
        common = {
            source_input.key: _fill_sizes(source_input, shapes.merged(source_input.declared, shape))
            for source_input, shape in changed.values()
        }
    except ValueError:
        # `shapes.merged` raises this where the old and the new shape disagree.
        return unconfirmed("It runs, but no input suits both it and its source.")
    return _compare_values(source, copy, pairs, _feeds_with(source.call, common))


def compare_copy(question: tuple[Source, Source, list[Correspondence]]) -> list[Confirmation]:
    """Say for each call whether the two agree, or else why that could not be told."""
    where_source, where_copy, calls = question
    source = read_document(*where_source)
    copy = read_document(*where_copy)
    answers: list[Confirmation] = []
    for pairs in calls:
        try:
            source_runner = Runner(source, pairs.source_key)
            copy_runner = Runner(copy, pairs.copy_key)
            answers.append(_confirm_call(source_runner, copy_runner, pairs))
        except ExplorerError as error:
            answers.append(unconfirmed(error.brief))
    return answers
