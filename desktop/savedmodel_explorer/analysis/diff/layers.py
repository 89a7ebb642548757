"""Compare the wiring of two Keras models, and across formats their layers too."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from savedmodel_explorer.analysis.diff.change import Area, Change, ChangeKind, pair_renumbered
from savedmodel_explorer.analysis.diff.objects import flattened
from savedmodel_explorer.analysis.diff.pairing import Pairing
from savedmodel_explorer.base import jobs
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Feed, Layer
from savedmodel_explorer.model.refs import LayerRef

_LayerPairs = list[tuple[Layer, Layer]]
_FORMAT_NOISE = re.compile(
    r"\.(module|registered_name|build_config\b.*)$|^(dtype|batch_\w*shape|build_input_shape)\b"
)
"""Formats spell these in their own ways. The weights and the shapes show any real change."""


def _inner_pairs(old: Layer, new: Layer, nodes: Mapping[int, int]) -> _LayerPairs:
    by_node = {layer.node: layer for layer in new.layers if layer.node is not None}
    pairs = {a: by_node[n] for a in old.layers if (n := nodes.get(a.node or -1)) in by_node}
    taken = set(pairs.values())
    ours = {layer.name: layer for layer in old.layers if layer not in pairs}
    theirs = {layer.name: layer for layer in new.layers if layer not in taken}
    return [*pairs.items(), *((ours[a], theirs[b]) for a, b in pair_renumbered(ours, theirs))]


def _feeds(layer: Layer) -> list[Feed]:
    return [feed for call in layer.calls for feed in call]


def _feeds_text(feeds: Iterable[Feed]) -> str:
    return ", ".join(
        feed.source
        + (f" (call {feed.call + 1})" if feed.call else "")
        + (f" output {feed.output}" if feed.output else "")
        for feed in feeds
    )


def _input_feeds(model: Layer, document: Document) -> list[Feed]:
    config = LayerConfig(None if model.node is None else document.objects.config(model.node))
    return [Feed(source.layer) for source in config.ends("input_layers")]


def _setting_details(old: Layer, new: Layer) -> list[tuple[str, str, str]]:
    before, after = (
        {"class": layer.class_name} | dict(flattened(layer.settings)) for layer in (old, new)
    )
    details = []
    for name, was in before.items():
        now = after.get(name, was)
        if was != now and not _FORMAT_NOISE.search(name):
            details.append((name, was, now))
    return details


def layer_changes(old: Document, new: Document, pairing: Pairing) -> Iterator[Change]:
    """Yield the changes in wiring, and across formats in layers and their settings.

    Within one format, the objects tell all but the wiring.
    """
    pending: list[tuple[tuple[str, ...], tuple[str, ...], Layer, Layer]]
    pending = [((), (), network_of(old).model, network_of(new).model)]
    for path, other_path, ours, theirs in pending:
        pairs = _inner_pairs(ours, theirs, {} if pairing.across_formats else pairing.nodes)
        new_name = {a.name: b.name for a, b in pairs}
        siblings = {layer.name for layer in ours.layers}, {layer.name for layer in theirs.layers}
        ends = [
            ("model inputs", _input_feeds(ours, old), _input_feeds(theirs, new)),
            ("model outputs", list(ours.results.values()), list(theirs.results.values())),
        ]
        rewired = partial(_describe_rewiring, new_name, siblings)
        details = [row for end in ends if path or not old.signatures for row in rewired(*end)]
        yield from _report_details(path, other_path, details)
        for before, after in jobs.each(pairs):
            paths = (*path, before.name), (*other_path, after.name)
            details = rewired("fed by", _feeds(before), _feeds(after))
            if pairing.across_formats:
                details += _setting_details(before, after)
            yield from _report_details(*paths, details)
            if before.layers or after.layers:
                pending.append((*paths, before, after))
        if pairing.across_formats:
            yield from _report_unpaired(ChangeKind.REMOVED, path, ours, set(new_name))
            yield from _report_unpaired(
                ChangeKind.ADDED, other_path, theirs, set(new_name.values())
            )


def _describe_rewiring(
    new_name: dict[str, str],
    siblings: tuple[set[str], set[str]],
    title: str,
    old: list[Feed],
    new: list[Feed],
) -> list[tuple[str, str, str]]:
    """A source that is no layer is the input of a Sequential model, whose name is made up."""
    was = [(new_name.get(f.source, 0) if f.source in siblings[0] else None, *f[1:3]) for f in old]
    now = [(f.source if f.source in siblings[1] else None, *f[1:3]) for f in new]
    return [] if was == now else [(title, _feeds_text(old), _feeds_text(new))]


def _report_details(
    path: tuple[str, ...], other_path: tuple[str, ...], details: list[tuple[str, str, str]]
) -> Iterator[Change]:
    if details:
        change = Change(Area.OBJECT, ChangeKind.CHANGED, "/".join(path) or "root", details=details)
        change.old_ref, change.new_ref = (LayerRef(p) if p else None for p in (path, other_path))
        yield change


def _report_unpaired(
    kind: ChangeKind, path: tuple[str, ...], holder: Layer, paired: set[str]
) -> Iterator[Change]:
    for layer in (layer for layer in holder.layers if layer.name not in paired):
        ref = (*path, layer.name)
        change = Change(Area.OBJECT, kind, "/".join(ref))
        if kind == ChangeKind.REMOVED:
            change.old, change.old_ref = layer.class_name, LayerRef(ref)
        else:
            change.new, change.new_ref = layer.class_name, LayerRef(ref)
        yield change
