"""Find the nodes, variables and layers that a pasted text names."""

import re
from collections.abc import Container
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
"""Matches a word that could be a name, with its scopes and any output number, as "a/b_1:0".

The characters are those that TensorFlow allows in an op's name, of which ">" is one.
"""
_MOST_WORDS = 5000
_MOST_SCOPES = 20
"""Only so many of a word's last parts are tried, which bounds the work for a very long one."""
_MOST_MENTIONS = 20


class Mention(NamedTuple):
    """A name in a pasted text, and the thing in the model that has it."""

    text: str
    ref: Ref


@once_per_owner
def _refs_by_name(document: Document) -> dict[str, Ref]:
    """Map every name in the model to its thing. Of two with one name, the later kind wins."""
    names: dict[str, Ref] = {}
    if computation := document.computation:
        for function in jobs.each((*computation.positions, TOP_LEVEL)):
            # Inside a function, a name without a scope is too common to tell one op.
            is_top = function == TOP_LEVEL
            scoped = (op.name for op in computation.ops(function) if is_top or "/" in op.name)
            names |= {name: OpRef(function, name) for name in scoped}
        names |= {name: FunctionRef(name) for name in computation.positions}
    layers = every_layer(network_of(document).model.layers)
    names |= {layer.name: LayerRef(path) for path, layer in layers if not layer.is_op}
    names |= {key: TensorRef(key) for key in document.tensors or ()}
    names |= {name: ObjectRef(node) for node, name in value_names(document).items()}
    return names | {key: SignatureRef(key) for key in document.signatures}


def _longest_known_ending(word: str, names: Container[str]) -> str:
    """Return the longest ending of a scoped name that is in `names`, or "" if none is.

    The last part alone counts only if it is the whole word.
    """
    # The word may end in an output's number, or in the full stop of its sentence.
    name = producer(word).rstrip(".")
    parts = name.split("/")[-_MOST_SCOPES:]
    for start in range(max(1, len(parts) - 1)):
        ending = "/".join(parts[start:])
        if ending in names:
            return ending
    return ""


def mentions_in(document: Document, text: str) -> list[Mention]:
    """List the first few things in the model that a text names.

    A message puts the names of the calls before that of an op, so endings count too.
    """
    names = _refs_by_name(document)
    mentions = {}
    # The frames of a traceback name Python's things, and not the model's.
    lines = (line for line in text.splitlines() if not line.lstrip().startswith('File "'))
    words = dict.fromkeys(word for line in lines for word in _WORD.findall(line))
    for word in islice(words, _MOST_WORDS):
        name = _longest_known_ending(word, names)
        if not name:
            continue
        is_quoted = any(f"{quote}{word}{quote}" in text for quote in "'\"`")
        # A plain word, such as "input" or "save", is a name only in quotes.
        if is_quoted or not name.isalpha():
            mentions[name] = Mention(name, names[name])
    return list(mentions.values())[:_MOST_MENTIONS]
