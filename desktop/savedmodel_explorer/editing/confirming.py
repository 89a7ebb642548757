"""Pair the calls of an edited copy with those of its source, and have the engine compare them."""

from savedmodel_explorer.analysis.predicting.copies import (
    Confirmation,
    Correspondence,
    confirm_copy,
)
from savedmodel_explorer.analysis.predicting.prediction import Source
from savedmodel_explorer.editing.draft import Draft
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.cached import network_of


def _calls(draft: Draft, copy: Document) -> list[Correspondence]:
    if draft.calls:
        return draft.calls
    if not copy.has_keras_config:
        return list(draft.signatures.values())
    network = network_of(copy)
    inputs, outputs = ({key: key for key in keys} for keys in (network.inputs, network.outputs))
    return [Correspondence(None, None, inputs, outputs)]


def confirm(draft: Draft, copy: Document) -> Confirmation:
    """Have the engine say whether a written copy computes what the draft's source does."""
    return confirm_copy(Source.of(draft.document), Source.of(copy), _calls(draft, copy))
