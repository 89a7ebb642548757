"""Find the nodes, variables and layers that a pasted text names."""

import re
from itertools import islice
from typing import NamedTuple

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import every_layer
from savedmodel_explorer.model.network.naming import value_names
from savedmodel_explorer.model.ops.computation import producer
from savedmodel_explorer.model.refs import (
    TOP_LEVEL,
    FunctionRef,
    LayerRef,
    ObjectRef,
    OpRef,
    Ref,
    SignatureRef,
    TensorRef,
)

_WORD = re.compile(r"[\w.][\w./>-]*(?::\d+)?")
_MOST_WORDS = 5000
_MOST_MENTIONS = 20


class Mention(NamedTuple):
    """A name in a pasted text, and the thing in the model that has it."""

    text: str
    ref: Ref


@once_per_owner
def _names(document: Document) -> dict[str, Ref]:
    names: dict[str, Ref] = {}
    if computation := document.computation:
        for function in jobs.each((*computation.positions, TOP_LEVEL)):
            scoped = (op.name for op in computation.ops(function) if "/" in op.name or not function)
            names |= {name: OpRef(function, name) for name in scoped}
        names |= {name: FunctionRef(name) for name in computation.positions}
    layers = every_layer(network_of(document).model.layers)
    names |= {layer.name: LayerRef(path) for path, layer in layers if not layer.is_op}
    names |= {key: TensorRef(key) for key in document.tensors or ()}
    names |= {name: ObjectRef(node) for node, name in value_names(document).items()}
    return names | {key: SignatureRef(key) for key in document.signatures}


def mentions_in(document: Document, text: str) -> list[Mention]:
    """List the first few things in the model that a text names.

    A message puts the names of the calls before that of an op, so endings count too.
    """
    names = _names(document)
    mentions = {}
    # The frames of a traceback name Python's things, and not the model's.
    lines = (line for line in text.splitlines() if not line.lstrip().startswith('File "'))
    words = dict.fromkeys(word for line in lines for word in _WORD.findall(line))
    for word in islice(words, _MOST_WORDS):
        steps = producer(word).rstrip(".").split("/")[-20:]
        endings = ("/".join(steps[start:]) for start in range(max(1, len(steps) - 1)))
        name = next((ending for ending in endings if ending in names), "")
        if not name:
            continue
        is_quoted = any(f"{quote}{word}{quote}" in text for quote in "'\"`")
        # A plain word, such as "input" or "save", is a name only in quotes.
        if is_quoted or not name.isalpha():
            mentions[name] = Mention(name, names[name])
    return list(mentions.values())[:_MOST_MENTIONS]
