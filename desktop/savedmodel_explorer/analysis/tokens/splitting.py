"""Split a sentence as a model does. A graph's own ops are computed, as far as its lookup table."""

from functools import partial

import numpy as np

from savedmodel_explorer.analysis.predicting.prediction import Source, compute_within
from savedmodel_explorer.base.text import bytes_text
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import EntryPoint, Flow
from savedmodel_explorer.model.opening import read_document
from savedmodel_explorer.model.refs import OpRef
from savedmodel_explorer.model.vocabularies.vocabulary import Tokenize, Vocabulary

_SPLITTING_OPS = ("StringSplit", "StringSplitV2", "UnicodeDecode")
_TOKENS = "tokens"
"""The key of the one output of a flow that ends at a lookup."""


def _flow_to_table(document: Document, lookup: OpRef) -> Flow | None:
    """Find the part of a signature that splits one input into the keys of this lookup."""
    if not (flows := document.flows):
        return None
    for signature in document.public_signatures:
        whole = flows.of_signature(signature.key)
        for step in whole.forward:
            # Tin is the dtype of a lookup's keys.
            if step.op.ref != lookup or step.attribute("Tin") != "string":
                continue
            # An entry point can name only stored tensors, and the keys may lie in an inlined call.
            # So the flow starts with no outputs, and is given the keys afterwards.
            entry = EntryPoint(signature.key, whole.entry.inputs, {})
            part = Flow(flows.inliner, flows.types, entry)
            # A lookup's inputs are the table, the keys and the default.
            keys = step.inputs[1]
            part.outputs = {_TOKENS: keys}
            needed = set(part.forward)
            part.inputs = {key: fed for key, fed in part.inputs.items() if fed.step in needed}
            if len(part.inputs) == 1 and any(one.kind in _SPLITTING_OPS for one in needed):
                return part
    return None


def split_in_graph(question: tuple[Source, OpRef, str]) -> list[str]:
    """List the tokens that reach a lookup. This is the worker process's side."""
    from savedmodel_explorer.formats.tensor import object_array
    from savedmodel_explorer.inference.failures import cannot_predict
    from savedmodel_explorer.inference.graph_engine import GraphEngine
    from savedmodel_explorer.inference.kernels.table import State

    source, lookup, text = question
    document = read_document(*source)
    if not (flow := _flow_to_table(document, lookup)):
        raise cannot_predict(["a model that has changed since it was opened"], "Reload it.")
    engine = GraphEngine(document, flow)
    if obstacles := list(engine.obstacles()):
        raise cannot_predict(obstacles, "Look its tokens up one by one.")
    (key,) = flow.inputs
    shape = document.signatures[flow.entry.key].inputs[key].shape
    # Bytes of a command line that are not UTF-8 arrive as surrogates, which cannot be encoded.
    sentence = object_array([text.encode(errors="replace")])
    rank = 1 if shape is None else len(shape)
    fed = sentence.reshape([1] * rank)
    tokens = engine.run({key: fed}, State())[_TOKENS]
    return [bytes_text(token) for token in np.ravel(tokens)]


def _split_by_graph(
    source: Source, vocabulary: Vocabulary, text: str
) -> list[tuple[str, int | None]]:
    tokens = compute_within("split_in_graph", (source, vocabulary.ref, text), source)
    known = vocabulary.tokens
    ids = dict(zip(known.texts, known.ids, strict=True))
    return [(token, ids.get(token, vocabulary.unknown_id)) for token in tokens]


def tokenizer_of(document: Document, vocabulary: Vocabulary) -> Tokenize | None:
    """Return a function from a text to its tokens and ids, if the model's way is known."""
    if isinstance(vocabulary.ref, OpRef) and _flow_to_table(document, vocabulary.ref):
        return partial(_split_by_graph, Source.of(document), vocabulary)
    return vocabulary.tokenize
