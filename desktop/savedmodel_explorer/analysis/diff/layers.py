"""Compare the wiring of two Keras models, and across formats their layers too."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping

from savedmodel_explorer.analysis.diff.change import Area, Change, ChangeKind
from savedmodel_explorer.analysis.diff.objects import flattened
from savedmodel_explorer.analysis.diff.pairing import NO_NODE, Pairing
from savedmodel_explorer.analysis.diff.renumbering import pair_renumbered
from savedmodel_explorer.base import jobs
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Feed, Layer
from savedmodel_explorer.model.refs import LayerRef

_LayerPairs = list[tuple[Layer, Layer]]
_Path = tuple[str, ...]
_Details = list[tuple[str, str, str]]
_REMOVED_LAYER = object()
"""Stands for the new name of a layer that has no counterpart, and equals no name."""
_FORMAT_NOISE = re.compile(
    r"\.(module|registered_name|build_config\b.*)$|^(dtype|batch_\w*shape|build_input_shape)\b"
)
"""Matches the settings that each format spells in its own way.

The weights and the shapes show any real change in them.
"""


def _pair_inner_layers(old: Layer, new: Layer, nodes: Mapping[int, int]) -> _LayerPairs:
    """Pair the layers directly inside two layers: by their objects, and the rest by name."""
    by_node = {layer.node: layer for layer in new.layers if layer.node is not None}
    pairs = {}
    for layer in old.layers:
        # Node 0 is the root and never an inner layer, so `or` replaces only None.
        new_node = nodes.get(layer.node or NO_NODE)
        if new_node is not None and new_node in by_node:
            pairs[layer] = by_node[new_node]
    taken = set(pairs.values())
    ours = {layer.name: layer for layer in old.layers if layer not in pairs}
    theirs = {layer.name: layer for layer in new.layers if layer not in taken}
    by_name = [(ours[was], theirs[now]) for was, now in pair_renumbered(ours, theirs)]
    return [*pairs.items(), *by_name]


def _feeds(layer: Layer) -> list[Feed]:
    return [feed for call in layer.calls for feed in call]


def _feed_text(feed: Feed) -> str:
    text = feed.source
    if feed.call:
        text += f" (call {feed.call + 1})"
    if feed.output:
        text += f" output {feed.output}"
    return text


def _feeds_text(feeds: Iterable[Feed]) -> str:
    return ", ".join(_feed_text(feed) for feed in feeds)


class _Wiring:
    """A comparison of the feeds between the layers directly inside two paired layers.

    A source that is no layer is the input of a Sequential model. Its name is made up, so it is
    compared as None.
    """

    def __init__(self, old: Layer, new: Layer, new_name: dict[str, str]) -> None:
        self._old_layers = {layer.name for layer in old.layers}
        self._new_layers = {layer.name for layer in new.layers}
        self._new_name = new_name

    def _old_key(self, feed: Feed) -> object:
        if feed.source not in self._old_layers:
            return None, feed.output, feed.call
        return self._new_name.get(feed.source, _REMOVED_LAYER), feed.output, feed.call

    def _new_key(self, feed: Feed) -> object:
        if feed.source not in self._new_layers:
            return None, feed.output, feed.call
        return feed.source, feed.output, feed.call

    def compare(self, title: str, old: list[Feed], new: list[Feed]) -> _Details:
        """Return one row of details if the feeds come from other tensors now, and else none."""
        if [self._old_key(feed) for feed in old] == [self._new_key(feed) for feed in new]:
            return []
        return [(title, _feeds_text(old), _feeds_text(new))]


def _input_feeds(model: Layer) -> list[Feed]:
    """List the input layers that a model's configuration names."""
    config = model.config or LayerConfig(None)
    return [Feed(source.layer) for source in config.ends("input_layers")]


def _setting_details(old: Layer, new: Layer) -> _Details:
    before, after = (
        {"class": layer.class_name} | dict(flattened(layer.settings)) for layer in (old, new)
    )
    details = []
    for name, was in before.items():
        # A setting that only one of the formats writes is no change.
        now = after.get(name, was)
        if was != now and not _FORMAT_NOISE.search(name):
            details.append((name, was, now))
    return details


def layer_changes(old: Document, new: Document, pairing: Pairing) -> Iterator[Change]:
    """Yield the changes in wiring, and across formats in layers and their settings.

    Within one format, the objects tell all but the wiring.
    """
    # Each format lays out its objects in its own way, so across formats layers pair by name.
    nodes = {} if pairing.across_formats else pairing.nodes
    pending: deque[tuple[_Path, _Path, Layer, Layer]] = deque()
    pending.append(((), (), network_of(old).model, network_of(new).model))
    while pending:
        old_path, new_path, ours, theirs = pending.popleft()
        pairs = _pair_inner_layers(ours, theirs, nodes)
        new_name = {before.name: after.name for before, after in pairs}
        wiring = _Wiring(ours, theirs, new_name)
        ends = [
            ("model inputs", _input_feeds(ours), _input_feeds(theirs)),
            ("model outputs", list(ours.results.values()), list(theirs.results.values())),
        ]
        # Signatures already tell of the outermost model's inputs and outputs.
        if old_path or not old.signatures:
            details: _Details = []
            for title, old_feeds, new_feeds in ends:
                details += wiring.compare(title, old_feeds, new_feeds)
            yield from _report_details(old_path, new_path, details)
        for before, after in jobs.each(pairs):
            before_path, after_path = (*old_path, before.name), (*new_path, after.name)
            details = wiring.compare("fed by", _feeds(before), _feeds(after))
            if pairing.across_formats:
                details += _setting_details(before, after)
            yield from _report_details(before_path, after_path, details)
            if before.layers or after.layers:
                pending.append((before_path, after_path, before, after))
        if pairing.across_formats:
            yield from _report_unpaired(ChangeKind.REMOVED, old_path, ours, set(new_name))
            yield from _report_unpaired(ChangeKind.ADDED, new_path, theirs, set(new_name.values()))


def _report_details(old_path: _Path, new_path: _Path, details: _Details) -> Iterator[Change]:
    if details:
        name = "/".join(old_path) or "root"
        change = Change(Area.OBJECT, ChangeKind.CHANGED, name, details=details)
        change.old_ref = LayerRef(old_path) if old_path else None
        change.new_ref = LayerRef(new_path) if new_path else None
        yield change


def _report_unpaired(
    kind: ChangeKind, path: _Path, holder: Layer, paired: set[str]
) -> Iterator[Change]:
    for layer in holder.layers:
        if layer.name in paired:
            continue
        ref = (*path, layer.name)
        change = Change(Area.OBJECT, kind, "/".join(ref))
        if kind == ChangeKind.REMOVED:
            change.old, change.old_ref = layer.class_name, LayerRef(ref)
        else:
            change.new, change.new_ref = layer.class_name, LayerRef(ref)
        yield change
