"""Pair the calls of an edited copy with those of its source, and have the engine compare them."""

from collections.abc import Iterator, Mapping

from savedmodel_explorer.analysis.predicting.copies import (
    Confirmation,
    Correspondence,
    confirm_copy,
    unconfirmed,
)
from savedmodel_explorer.analysis.predicting.prediction import Source
from savedmodel_explorer.editing.draft import Draft
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.signatures import Port


def _by_tensor(ours: Mapping[str, Port], theirs: Mapping[str, Port]) -> dict[str, str]:
    """An edit may change a key, but the tensor behind it keeps its name."""
    keys = {port.name: key for key, port in theirs.items()}
    return {key: keys[port.name] for key, port in ours.items() if port.name in keys}


def calls_between(source: Document, copy: Document) -> Iterator[Correspondence]:
    if copy.has_keras_config:
        network = network_of(copy)
        inputs, outputs = ({key: key for key in keys} for keys in (network.inputs, network.outputs))
        yield Correspondence(None, None, inputs, outputs)
    for signature in copy.public_signatures:
        for earlier in source.public_signatures:
            inputs = _by_tensor(signature.inputs, earlier.inputs)
            outputs = _by_tensor(signature.outputs, earlier.outputs)
            if (len(inputs), len(outputs)) == (len(signature.inputs), len(signature.outputs)):
                yield Correspondence(earlier.key, signature.key, inputs, outputs)
                break


def confirm(draft: Draft, copy: Document) -> Confirmation:
    source = draft.document
    calls = draft.calls or list(calls_between(source, copy))
    if len(calls) < len(copy.public_signatures):
        return unconfirmed("One of its signatures has no counterpart in the source.")
    return confirm_copy(Source.of(source), Source.of(copy), calls)
