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


def _doubled(size: int) -> int:
    return 2 * size


def _halved(size: int) -> int:
    """A size of 1 would fit any other by broadcasting, so a small one grows instead."""
    return size // 2 if size >= 4 else size + 1


def _fill_sizes(
    sample: SampleInput, declared: Shape, vary: Callable[[int], int] = int
) -> tuple[int, ...]:
    """Fill the free sizes of a shape from a sample, and vary those that the sample had fixed."""
    if declared is None:
        return sample.shape
    if sample.declared is None or len(sample.declared) != len(declared):
        return tuple(size or 1 for size in declared)
    return tuple(
        size or (vary(was) if was else usual)
        for size, was, usual in zip(declared, sample.declared, sample.shape, strict=True)
    )


def _require_callable(copy: Runner, changed: Mapping[str, tuple[SampleInput, Shape]]) -> None:
    """Call the copy on its new shapes. A freed size must take a larger value or a smaller one."""
    for vary in (_doubled, _halved):
        wanted = {
            key: _fill_sizes(earlier, shape, vary) for key, (earlier, shape) in changed.items()
        }
        try:
            copy.run(_feeds_with(copy.call, wanted), lambda *_: None)
            return
        except ExplorerError as error:
            if vary is _halved or error.code != CALL_FAILS:
                raise


def _compare_values(
    source: Runner, copy: Runner, pairs: Correspondence, feeds: dict[str, Array]
) -> Confirmation:
    layer: list[Array] = []

    def keep(path: LayerPath, arrays: list[Array]) -> None:
        if "/".join(path) == pairs.layer:
            layer[:] = arrays

    outputs = source.run(feeds, keep)
    given = Given({sample.key: feeds[pairs.inputs[sample.key]] for sample in copy.call.inputs})
    got = copy.run(inputs.feeds(copy.call, given).arrays, lambda *_: None)
    if source.is_random:
        return unconfirmed("It draws random numbers.")
    wanted = layer if pairs.layer else [outputs[pairs.outputs[key]] for key in got]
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
    changed = {
        sample.key: (earlier, sample.declared)
        for sample in copy.call.inputs
        if (earlier := by_key[pairs.inputs[sample.key]]).declared != sample.declared
    }
    try:
        if changed:
            _require_callable(copy, changed)
    except ExplorerError as error:
        if error.code != CALL_FAILS:
            raise
        return Confirmation(False, f"The copy cannot be called with its new shapes. {error.brief}")
    try:
        common = {
            earlier.key: _fill_sizes(earlier, shapes.merged(earlier.declared, shape))
            for earlier, shape in changed.values()
        }
    except ValueError:
        return unconfirmed("It runs, but no input suits both it and its source.")
    return _compare_values(source, copy, pairs, _feeds_with(source.call, common))


def compare_copy(question: tuple[Source, Source, list[Correspondence]]) -> list[Confirmation]:
    """Say for each call whether the two agree, or else why that could not be told."""
    source, copy = (read_document(*one) for one in question[:2])
    answers: list[Confirmation] = []
    for pairs in question[2]:
        try:
            runners = Runner(source, pairs.source_key), Runner(copy, pairs.copy_key)
            answers.append(_confirm_call(*runners, pairs))
        except ExplorerError as error:
            answers.append(unconfirmed(error.brief))
    return answers
