"""Tell which object of one graph is which of another. Node ids play no part."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from savedmodel_explorer.analysis.diff.renumbering import pair_renumbered
from savedmodel_explorer.base import jobs
from savedmodel_explorer.formats.keras.pretrained import HUB_INDEX, HUB_WEIGHTS
from savedmodel_explorer.locating.location import KIND_NAMES
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.parameters import parameters
from savedmodel_explorer.model.objects.bookkeeping import ALL_VARIABLES
from savedmodel_explorer.model.objects.graph import ROOT, ObjectGraph
from savedmodel_explorer.model.objects.keras_objects import KerasObjects
from savedmodel_explorer.model.parts import Part

NO_NODE = -1
"""A node id that no graph has."""
_VARIABLE_LISTS = ("variables", "trainable_variables", "non_trainable_variables", ALL_VARIABLES)
_FORMAT_WORDS = re.compile(r"(?<=/)\w*cell(_[0-9]+)?/|depthwise_(?=kernel$)")
"""Matches a recurrent cell's scope, such as "lstm_cell_1/", and "depthwise_" before "kernel".

Only some formats and versions of Keras put these words in the name of a weight.
"""


def _children_by_own_name(graph: ObjectGraph, node: int) -> dict[str, int]:
    named = [(graph.info(child).name, child) for _, child in graph.edges[node] if graph.has(child)]
    counts = Counter(name for name, _ in named)
    return {name: child for name, child in named if name and counts[name] == 1}


def _pop_until_empty(queue: deque[int]) -> Iterator[int]:
    while queue:
        yield queue.popleft()


def _pair_objects(old: ObjectGraph, new: ObjectGraph, first: dict[int, int]) -> dict[int, int]:
    """Walk both graphs by edge name, in an order that does not depend on which is which.

    `first` holds the pairs that are settled already, which the walk leaves as they are.
    """
    pairs = {ROOT: ROOT} | first
    taken = {ROOT, *first.values()}
    queue = deque([ROOT])
    # A Keras 3 export keeps no layers, only lists in which a new layer shifts the rest.
    flat = all(graph.child(ROOT, ALL_VARIABLES) is not None for graph in (old, new))
    flat_lists = {old.child(ROOT, name) for name in _VARIABLE_LISTS} if flat else set()

    def link(ours: int, theirs: int) -> None:
        if old.has(ours) and new.has(theirs) and ours not in pairs and theirs not in taken:
            pairs[ours] = theirs
            taken.add(theirs)
            queue.append(ours)

    for node in jobs.each(_pop_until_empty(queue)):
        # A leaf has nothing to pair, and skipping it only saves time.
        if not old.edges[node]:
            continue
        if node in flat_lists:
            # The variables pair by their own names here, and any that remain by position below.
            ours, theirs = _children_by_own_name(old, node), _children_by_own_name(new, pairs[node])
            for before, after in pair_renumbered(ours, theirs):
                link(ours[before], theirs[after])
        ours, theirs = dict(old.edges[node]), dict(new.edges[pairs[node]])
        if old.stored or new.stored:
            common = sorted(ours.keys() & theirs.keys())
            if ALL_VARIABLES in common:
                # The list of all variables goes last, so that the lists with a meaning pair first.
                common.remove(ALL_VARIABLES)
                common.append(ALL_VARIABLES)
            names = [(name, name) for name in common]
        else:
            # In a made-up tree the edges are names of layers or scopes, which Keras renumbers.
            names = pair_renumbered(ours, theirs)
        for before, after in names:
            link(ours[before], theirs[after])
    their_slots = {(slot.optimizer, slot.variable, slot.name): slot.node for slot in new.slots}
    for slot in old.slots:
        optimizer, variable = pairs.get(slot.optimizer, NO_NODE), pairs.get(slot.variable, NO_NODE)
        link(slot.node, their_slots.get((optimizer, variable, slot.name), NO_NODE))
    return pairs


class Pairing(NamedTuple):
    """The new document's node for each node of the old one that has a counterpart."""

    nodes: dict[int, int]
    across_formats: bool
    """Whether the files lay one model out in different ways, so only layers and weights compare."""


def format_of(document: Document) -> str:
    """Name a document's format, telling apart the layouts that share a kind of file."""
    graph = document.objects
    if isinstance(graph, KerasObjects):
        if HUB_INDEX in document.members and HUB_WEIGHTS not in document.members:
            return "Hugging Face shards"
        holds = "model" if graph.file.config else "weights"
        return f"{'legacy HDF5' if graph.file.has_named_weights else 'Keras'} {holds}"
    if document.has_flat_variable_lists:
        return "Keras 3 export"
    return KIND_NAMES[document.kind]


def _pair_weights_by_name(old: Document, new: Document) -> dict[int, int]:
    """Pair the nodes of weights by their readable names, in ever looser spellings.

    A cell is named in some formats and not in others, and so is the model itself.
    """
    ours = {weight.name: weight.node for weight in parameters(old)}
    theirs = {weight.name: weight.node for weight in parameters(new)}
    pairs = {}
    for respell in (_unchanged, _without_format_words, _keep_last_two_parts):
        before = _index_unique_spellings(ours, respell)
        after = _index_unique_spellings(theirs, respell)
        for was, now in pair_renumbered(before, after):
            pairs[ours.pop(before[was])] = theirs.pop(after[now])
    return pairs


def _unchanged(name: str) -> str:
    return name


def _without_format_words(name: str) -> str:
    return _FORMAT_WORDS.sub("", name)


def _keep_last_two_parts(name: str) -> str:
    return "/".join(_without_format_words(name).split("/")[-2:])


def _index_unique_spellings(names: Iterable[str], respell: Callable[[str], str]) -> dict[str, str]:
    """Map each spelling that only one name has to that name."""
    spelled = [(respell(name), name) for name in names]
    counts = Counter(spelling for spelling, _ in spelled)
    return {spelling: name for spelling, name in spelled if counts[spelling] == 1}


def pair_documents(old: Document, new: Document) -> Pairing:
    """Pair the objects of two documents by edge name, and across formats by weight name too."""
    formats = {format_of(old), format_of(new)}
    # Damage can make a file look like another format, since `format_of` goes by its objects.
    is_damaged = any(side.problems(Part.GRAPH, Part.OBJECTS) for side in (old, new))
    across = len(formats) > 1 and not is_damaged
    first = _pair_weights_by_name(old, new) if across else {}
    nodes = _pair_objects(old.objects, new.objects, first)
    # Two files that both hold a graph are compared in full, even if their formats differ.
    return Pairing(nodes, across and not (old.meta and new.meta))
