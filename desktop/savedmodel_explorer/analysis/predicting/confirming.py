"""Compute a copy and its source on one random input, in the worker process, and compare them."""

from savedmodel_explorer.analysis.calls import inputs
from savedmodel_explorer.analysis.calls.given import Given
from savedmodel_explorer.analysis.predicting.comparing import relative_error, tolerance_for
from savedmodel_explorer.analysis.predicting.copies import Correspondence
from savedmodel_explorer.analysis.predicting.prediction import LayerPath, Source
from savedmodel_explorer.analysis.predicting.runner import Runner
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.tensor import Array
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.opening import read_document


def _agree(source: Runner, copy: Runner, pairs: Correspondence) -> bool:
    by_key = {sample.key: sample for sample in source.call.inputs}
    # The input must suit both, though either may leave a size free that the other fixes.
    for sample in copy.call.inputs:
        own = by_key[pairs.inputs[sample.key]]
        if known := shapes.merged(own.declared, sample.declared):
            least = own.shape if len(own.shape) == len(known) else (1,) * len(known)
            own.shape = tuple(
                a if size is None else size for a, size in zip(least, known, strict=True)
            )
    batch = max((sample.shape[0] for sample in by_key.values() if sample.shape[1:]), default=1)
    for own in (own for own in by_key.values() if own.declared and own.declared[0] is None):
        own.shape = (batch, *own.shape[1:]) if own.shape[1:] else own.shape
    feeds, layer = inputs.feeds(source.call, Given(seed=0)).arrays, list[Array]()

    def keep(path: LayerPath, arrays: list[Array]) -> None:
        if "/".join(path) == pairs.layer:
            layer[:] = arrays

    wanted = source.run(feeds, keep)
    got = copy.run({s.key: feeds[pairs.inputs[s.key]] for s in copy.call.inputs}, lambda *_: None)
    if source.is_random:
        raise ExplorerError("random", None, "It draws random numbers", "")
    both = (
        zip(layer, got.values(), strict=False)
        if pairs.layer
        else ((wanted[pairs.outputs[key]], x) for key, x in got.items())
    )
    results = [
        a.shape == b.shape and relative_error(a, b) <= tolerance_for([a.dtype.name])
        for a, b in both
    ]
    return bool(results) and all(results)


def compare_copy(question: tuple[Source, Source, list[Correspondence]]) -> list[bool | str]:
    """Say for each call whether the two agree, or else why that could not be told."""
    (source, copy), answers = (read_document(*one) for one in question[:2]), list[bool | str]()
    for pairs in question[2]:
        try:
            runners = Runner(source, pairs.source_key), Runner(copy, pairs.copy_key)
            answers.append(_agree(*runners, pairs))
        except ExplorerError as error:
            answers.append(error.brief)
    return answers
