"""Find objects and ops by any part of their path, name, kind or type."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, islice
from typing import NamedTuple

from savedmodel_explorer.analysis.browsing import naming
from savedmodel_explorer.analysis.browsing.mentions import mentions_in
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import every_layer
from savedmodel_explorer.model.network.naming import shown_name, value_names
from savedmodel_explorer.model.objects.graph import ROOT, ObjectKind
from savedmodel_explorer.model.refs import (
    TOP_LEVEL,
    FunctionRef,
    LayerRef,
    ObjectRef,
    OpRef,
    Ref,
    SignatureRef,
    TokenRef,
)

MOST_HITS = 300
# The next three keep one kind of hit from crowding out the kinds that are listed after it.
_MOST_WORD_END_HITS = 50
_MOST_LAYERS = MOST_HITS // 3
_MOST_TOKENS = 20
_PATH_TAIL = 300
"""Only so much of a path is searched, so that depth cannot square the cost."""


class Hit(NamedTuple):
    """One search result, with the texts of its row."""

    ref: Ref
    name: str
    kind: str
    detail: str


class _Lines:
    """All lines as one string, which `str.find` scans far faster than a loop could."""

    def __init__(self, lines: Iterable[str]) -> None:
        folded = [line.lower().replace("\n", " ") for line in jobs.each(lines)]
        self._starts = array("q", accumulate((len(line) + 1 for line in folded), initial=0))
        """The offset of each line, and then the length of the text, as 64-bit integers."""
        self._text = "\n".join([*folded, ""])

    def matching(self, words: list[str]) -> Iterator[int]:
        """Yield the numbers of the lines that hold every word."""
        text, starts, line = self._text, self._starts, 0
        while line < len(starts) - 1:
            # Leap to the first line that could hold them all.
            positions = [text.find(word, starts[line]) for word in words]
            if min(positions) < 0:
                return
            furthest = bisect_right(starts, max(positions)) - 1
            line_text = text[starts[furthest] : starts[furthest + 1]]
            if all(word in line_text for word in words):
                yield furthest
            line = furthest + 1


def _object_texts(document: Document) -> Iterator[str]:
    """Yield the line to search for each object, in tree order.

    A tab ends each path and name, so that a search can ask for the end of one.
    """
    graph, tree, names = document.objects, document.tree, value_names(document)
    paths: dict[int, str] = {}
    for node in tree.order:
        parent, info = tree.parent[node], graph.info(node)
        # The root adds nothing to a path, and neither does a missing parent, whose id is negative.
        above = paths[parent] if parent > ROOT else ""
        path = f"{above}/{tree.step_name(node)}"[-_PATH_TAIL:]
        # A path is kept only if that of a child or a slot may start with it.
        if graph.edges[node] or node in graph.slots_of:
            paths[node] = path
        # The leading slash lets a layer's or a value's name match as the end of a path does.
        name = info.name if info.kind == ObjectKind.LAYER else names.get(node, "")
        named = f"/{name[-_PATH_TAIL:]}\t" if name else ""
        yield f"{path}\t{named}{info.name}\t{info.kind} {info.class_name} {info.type_text}"


@once_per_owner
def _object_lines(document: Document) -> _Lines:
    return _Lines(_object_texts(document))


@once_per_owner
def _op_lines(document: Document) -> tuple[_Lines, list[tuple[str, str, str]]]:
    """Return a line to search for each op, and the function, name and kind of each."""
    computation = document.computation
    ops = []
    if computation:
        # Without an object graph, the top-level ops are in the tree already.
        top = [TOP_LEVEL] if document.objects.stored else []
        for function in (*top, *computation.positions):
            jobs.step()
            ops += [(function, op.name, op.op) for op in computation.ops(function)]
    return _Lines([f"{name}\t{kind}" for _, name, kind in jobs.each(ops)]), ops


def prepare(document: Document) -> None:
    """Build the index of objects ahead of the first keystroke."""
    _object_lines(document)


def _find_first_lines(lines: _Lines, words: list[str], count: int) -> list[int]:
    return list(islice(lines.matching(words), count))


def _find_signatures(document: Document, words: list[str]) -> list[Hit]:
    hits = []
    for signature in document.public_signatures:
        text = " ".join([signature.key, *signature.inputs, *signature.outputs]).lower()
        if all(word in text for word in words):
            hits.append(Hit(SignatureRef(signature.key), signature.key, "signature", ""))
    return hits


def find_objects(document: Document, query: str) -> list[Hit]:
    """Find the signatures and objects that match every word, with exact object names first."""
    words = query.lower().split()
    if not words:
        return []
    hits = _find_signatures(document, words)
    lines, tree = _object_lines(document), document.tree
    found = []
    if len(words) == 1:
        # Objects whose last name is the word come first, then those whose name ends in it.
        found += _find_first_lines(lines, [f"/{words[0]}\t"], MOST_HITS)
        found += _find_first_lines(lines, [f"{words[0]}\t"], _MOST_WORD_END_HITS)
    found += _find_first_lines(lines, words, MOST_HITS)
    distinct = list(dict.fromkeys(found))
    for line in distinct[:MOST_HITS]:
        node = tree.order[line]
        info = document.objects.info(node)
        path = shown_name(document, node)
        # The object's own name is shown in place of its type where only that explains the match.
        by_name = any(word not in path.lower() and word in info.name.lower() for word in words)
        detail = info.name if by_name or not info.dtype else info.type_text
        hits.append(Hit(ObjectRef(node), path, info.class_name or info.kind, detail))
    return hits


def find_ops(document: Document, query: str, most: int = MOST_HITS) -> list[Hit]:
    """Find functions by name, and ops by name or type inside every function."""
    words = query.lower().split()
    if not words or not document.computation:
        return []
    functions = [
        name
        for name in document.computation.positions
        if all(word in name.lower() for word in words)
    ]
    # Functions are listed first, and must not push the ops out of sight.
    most_functions = most // 4
    hits = [Hit(FunctionRef(name), name, "function", "") for name in functions[:most_functions]]
    lines, ops = _op_lines(document)
    for line in _find_first_lines(lines, words, most):
        function, name, kind = ops[line]
        hits.append(Hit(OpRef(function, name), name, kind, f"in {naming.function_title(function)}"))
    return hits


@once_per_owner
def _layer_lines(document: Document) -> tuple[_Lines, list[Hit]]:
    """Return a line to search and a hit for each layer that is not found as an object."""
    layers = jobs.each(every_layer(network_of(document).model.layers))
    own = [(path, layer) for path, layer in layers if layer.node is None and not layer.is_op]
    hits = [
        Hit(LayerRef(path), "/".join(path), layer.class_name or "layer", "")
        for path, layer in jobs.each(own)
    ]
    return _Lines([f"{layer.name} {layer.class_name}" for _, layer in own]), hits


def _find_layers(document: Document, words: list[str]) -> Iterator[Hit]:
    if not words:
        return iter(())
    lines, hits = _layer_lines(document)
    return (hits[line] for line in lines.matching(words))


def _find_tokens(document: Document, token: str) -> Iterator[Hit]:
    # The readers of vocabularies are not loaded until a search needs them.
    from savedmodel_explorer.model.vocabularies.listing import vocabularies_of

    for number, vocabulary in enumerate(vocabularies_of(document)):
        # A damaged vocabulary gives no hits, and the others are still searched.
        with suppress(ExplorerError):
            tokens = vocabulary.tokens
            for position in tokens.containing(token)[:_MOST_TOKENS]:
                detail = f"id {tokens.ids[position]} in {vocabulary.name}"
                yield Hit(
                    TokenRef(number, tokens.ids[position]), tokens.texts[position], "token", detail
                )


def find_the_rest(document: Document, query: str, objects: list[Hit], most_ops: int) -> list[Hit]:
    """Add layers, tokens and ops to the objects found, and put exact names first.

    A query that matches nothing may be a pasted error, so the things that it names are listed.
    """
    hits = [*objects, *islice(_find_layers(document, query.lower().split()), _MOST_LAYERS)]
    hits += [*_find_tokens(document, query.strip()), *find_ops(document, query, most_ops)]
    if not hits:
        named = mentions_in(document, query)
        hits = [Hit(mention.ref, mention.text, "named in the text", "") for mention in named]
    wanted = query.strip().lower()
    exact = [hit for hit in hits if hit.name.lower() == wanted]
    return exact + [hit for hit in hits if hit.name.lower() != wanted]
