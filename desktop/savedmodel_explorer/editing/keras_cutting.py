"""Cut a Keras model at a layer: its configuration, and the paths of its weights."""

import copy
from collections.abc import Iterator
from typing import Any

from savedmodel_explorer.analysis.predicting.copies import Correspondence
from savedmodel_explorer.base.text import counted, listed
from savedmodel_explorer.editing.draft import Draft
from savedmodel_explorer.editing.edits import RefusedEdit
from savedmodel_explorer.formats.keras.keras_file import KerasForm
from savedmodel_explorer.model.keras.config import LayerConfig, Source
from savedmodel_explorer.model.keras.functional import CallGraph, CallKey, declared_inputs
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Layer, Network, every_layer
from savedmodel_explorer.model.objects.keras_by_path import expected_groups
from savedmodel_explorer.model.walks import sources_first


def find_layer(network: Network, name: str) -> tuple[tuple[str, ...], Layer]:
    """Find a layer by its path, or else by a name that only one layer has."""
    every = list(every_layer(network.model.layers))
    found = [(path, layer) for path, layer in every if "/".join(path) == name]
    if not found:
        found = [(path, layer) for path, layer in every if layer.name == name]
    if len(found) != 1:
        paths = listed("/".join(path) for path, _ in found)
        raise RefusedEdit(
            f"the name {name} may be any of {paths}" if found else f"there is no layer {name}"
        )
    path, layer = found[0]
    if layer.is_input:
        raise RefusedEdit(f"the layer {name} is an input, so nothing would be left")
    return path, layer


def _in_keras_order(graph: CallGraph, end: CallKey) -> tuple[list[str], set[CallKey]]:
    """Order the needed layers as Keras will, since it finds their weights by that order.

    The deepest come first, and those of one depth as a walk back from the output meets them.
    Return their names, and the calls that the output needs.
    """
    met: dict[str, int] = {}

    def parents(call: CallKey) -> list[CallKey]:
        name, number = call
        met.setdefault(name, len(met))
        calls = graph.by_name[name].calls
        return list(map(graph.call_of, calls[number].sources)) if calls else []

    calls = sources_first([end], parents)
    # A depth is the longest distance to the output. A shared layer takes its deepest call's.
    call_depths: dict[CallKey, int] = {}
    layer_depths: dict[str, int] = {}
    for call in reversed(calls):
        name, _ = call
        depth = max(call_depths.get(call, 0), layer_depths.get(name, 0))
        call_depths[call] = depth
        layer_depths[name] = depth
        for parent in parents(call):
            call_depths[parent] = max(depth + 1, call_depths.get(parent, 0))
    return sorted(met, key=lambda name: (-layer_depths[name], met[name])), set(calls)


def _keep_inputs(ends: Any, kept: list[str]) -> Any:
    """Filter a model's stored input_layers down to the kept layers.

    Each end is a list that starts with its layer's name. A sole end may be stored bare.
    """
    if isinstance(ends, dict):
        return {key: end for key, end in ends.items() if end[0] in kept}
    is_sole_end = isinstance(ends[0], str)
    return ends if is_sole_end else [end for end in ends if end[0] in kept]


def _cut_functional(model: LayerConfig, name: str, output_count: int) -> None:
    """End a Functional model at a layer's last used call, and keep only what that needs."""
    graph = CallGraph(model)
    stored = model.entry["config"]
    mentions: list[Source] = []
    for layer in model.layers:
        for call in layer.calls:
            mentions += call.sources
    mentions += model.ends("output_layers")
    last = max(
        (source for source in mentions if source.layer == name), key=lambda source: source.call
    )
    order, calls = _in_keras_order(graph, graph.call_of(last))
    for layer_name in order:
        layer = graph.by_name[layer_name]
        needed = sorted(number for other, number in calls if other == layer.name)
        # Other layers name a call by its number, so only a layer's last calls can be dropped.
        if layer.calls and needed != list(range(len(needed))):
            raise RefusedEdit(f"the cut needs only a later call of the shared layer {layer.name}")
        del layer.entry.get("inbound_nodes", [])[len(needed) :]
    stored["layers"] = [graph.by_name[other].entry for other in order]
    stored["input_layers"] = _keep_inputs(stored["input_layers"], order)
    stored["output_layers"] = [[name, last.call, position] for position in range(output_count)]


def _cut(entry: dict[str, Any], path: tuple[str, ...], output_count: int) -> None:
    """Make the layer at a path the end of a model's stored entry, which changes in place."""
    model = LayerConfig(entry)
    names = [layer.name for layer in model.layers]
    if model.is_custom or path[0] not in names:
        raise RefusedEdit(f"only code says how {model.name or 'the model'} calls {path[0]}")
    inner = model.layers[names.index(path[0])]
    if len(path) > 1:
        before = declared_inputs(inner).keys()
        _cut(inner.entry, path[1:], output_count)
        # `inner` remembers its layers from before the cut, so the entry is read anew.
        if len(inner.calls) > 1 or declared_inputs(LayerConfig(inner.entry)).keys() != before:
            raise RefusedEdit(f"the model {inner.name} is shared, or would lose an input")
    if model.is_functional:
        _cut_functional(model, path[0], output_count)
    else:
        # The oldest files store the list of layers as the whole configuration.
        stored = entry["config"] if isinstance(entry["config"], list) else entry["config"]["layers"]
        del stored[names.index(path[0]) + 1 :]
    for training in ("compile_config", "training_config"):
        entry.pop(training, None)


def _moves(
    old: LayerConfig, new: LayerConfig, old_prefix: str, new_prefix: str
) -> Iterator[tuple[str, str | None]]:
    """Yield each group of a .keras file that may hold a layer, with its path in the copy.

    The path is None for a layer that the copy leaves out.
    """
    kept_by_name = {layer.name: (layer, groups) for layer, groups in expected_groups(new).items()}
    for layer, groups in expected_groups(old).items():
        for number, group in enumerate(groups):
            source = old_prefix + group
            if layer.name not in kept_by_name:
                yield source, None
                continue
            kept, new_groups = kept_by_name[layer.name]
            target = new_prefix + new_groups[number]
            yield source, target
            # A layer's groups are alternatives, of which a file has one. Trying each at every depth
            # would multiply the paths, so inner layers are moved only below the first, the usual
            # one. With another, the copy gives other values than its source, and is refused.
            if number == 0 and layer.layers:
                yield from _moves(layer, kept, f"{source}/", f"{target}/")


def _count_left_out(old: LayerConfig, new: LayerConfig) -> int:
    """Count the dropped layers at any depth. A model that is dropped whole counts as one."""
    kept = {layer.name: layer for layer in new.layers}
    return sum(
        _count_left_out(layer, kept[layer.name]) if layer.name in kept else 1
        for layer in old.layers
    )


def cut_keras_model(draft: Draft, name: str) -> str:
    """Make a layer's result the model's only output, and drop the layers it does not need."""
    file = draft.document.keras_file
    network = network_of(draft.document)
    # Only an earlier cut can have filled `draft.calls` by now.
    if not file or not file.config or draft.calls:
        raise RefusedEdit("only a whole model is cut, and only once")
    path, last = find_layer(network, name)
    # An .h5 file has one flat list of a nested model's weights, which the writer leaves as it is.
    if file.form == KerasForm.HDF5 and len(path) > 1:
        raise RefusedEdit(f"an .h5 file is cut only at one of its outer layers, such as {path[0]}")
    config = copy.deepcopy(draft.changed_config or file.config)
    draft.changed_config = config
    output_count = len(last.outputs) if last.outputs else 1
    _cut(config, path, output_count)
    old, new = LayerConfig(file.config), LayerConfig(config)
    if file.form == KerasForm.HDF5:
        draft.layer_order = [layer.name for layer in new.layers]
        gone = (layer.name for layer in old.layers if layer.name not in draft.layer_order)
        draft.moved_groups = dict.fromkeys(
            ["optimizer_weights", *(f"model_weights/{name}" for name in gone)]
        )
    else:
        moves = dict(_moves(old, new, old_prefix="", new_prefix=""))
        draft.moved_groups = moves | {"optimizer": None, "metrics": None}
    inputs = {key: key for key in network.inputs}
    draft.calls = [
        Correspondence(
            source_key=None, copy_key=None, inputs=inputs, outputs={}, layer="/".join(path)
        )
    ]
    left_out = counted(_count_left_out(old, new), "layer")
    return f"The copy gives only what the layer {name} gives, which leaves out {left_out}."
