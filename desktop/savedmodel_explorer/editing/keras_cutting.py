"""Cut a Keras model at a layer: its configuration, and the places of its weights."""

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
    found = [pair for pair in every if "/".join(pair[0]) == name]
    if not found:
        found = [pair for pair in every if pair[1].name == name]
    if len(found) != 1:
        paths = listed("/".join(path) for path, _ in found)
        raise RefusedEdit(
            f"the name {name} may be any of {paths}" if found else f"there is no layer {name}"
        )
    if found[0][1].is_input:
        raise RefusedEdit(f"the layer {name} is an input, so nothing would be left")
    return found[0]


def _in_keras_order(graph: CallGraph, end: CallKey) -> tuple[list[str], set[CallKey]]:
    """Order the needed layers as Keras will, since it finds their weights by that order.

    The deepest come first, and those of one depth as a walk back from the output meets them.
    """
    met: dict[str, int] = {}

    def parents(call: CallKey) -> list[CallKey]:
        met.setdefault(call[0], len(met))
        calls = graph.by_name[call[0]].calls
        return list(map(graph.call_of, calls[call[1]].sources)) if calls else []

    calls = sources_first([end], parents)
    of_call: dict[CallKey, int] = {}
    of_layer: dict[str, int] = {}
    for call in reversed(calls):
        depth = max(of_call.get(call, 0), of_layer.get(call[0], 0))
        of_call[call] = of_layer[call[0]] = depth
        for parent in parents(call):
            of_call[parent] = max(depth + 1, of_call.get(parent, 0))
    return sorted(met, key=lambda name: (-of_layer[name], met[name])), set(calls)


def _without_inputs(ends: Any, kept: list[str]) -> Any:
    if isinstance(ends, dict):
        return {key: end for key, end in ends.items() if end[0] in kept}
    return ends if isinstance(ends[0], str) else [end for end in ends if end[0] in kept]


def _cut_functional(model: LayerConfig, name: str, outputs: int) -> None:
    graph = CallGraph(model)
    stored = model.entry["config"]
    mentions = [
        *(s for layer in model.layers for call in layer.calls for s in call.sources),
        *model.ends("output_layers"),
    ]
    last: Source = max(
        (source for source in mentions if source.layer == name), key=lambda source: source.call
    )
    order, calls = _in_keras_order(graph, graph.call_of(last))
    for layer in map(graph.by_name.__getitem__, order):
        needed = sorted(number for other, number in calls if other == layer.name)
        if layer.calls and needed != list(range(len(needed))):
            raise RefusedEdit(f"the cut needs only a later call of the shared layer {layer.name}")
        del layer.entry.get("inbound_nodes", [])[len(needed) :]
    stored["layers"] = [graph.by_name[other].entry for other in order]
    stored["input_layers"] = _without_inputs(stored["input_layers"], order)
    stored["output_layers"] = [[name, last.call, position] for position in range(outputs)]


def _cut(entry: dict[str, Any], path: tuple[str, ...], outputs: int) -> None:
    model = LayerConfig(entry)
    names = [layer.name for layer in model.layers]
    if model.is_custom or path[0] not in names:
        raise RefusedEdit(f"only code says how {model.name or 'the model'} calls {path[0]}")
    inner = model.layers[names.index(path[0])]
    if path[1:]:
        before = declared_inputs(inner).keys()
        _cut(inner.entry, path[1:], outputs)
        if len(inner.calls) > 1 or declared_inputs(LayerConfig(inner.entry)).keys() != before:
            raise RefusedEdit(f"the model {inner.name} is shared, or would lose an input")
    if model.is_functional:
        _cut_functional(model, path[0], outputs)
    else:
        # The oldest files store the list of layers as the whole configuration.
        stored = entry["config"] if isinstance(entry["config"], list) else entry["config"]["layers"]
        del stored[names.index(path[0]) + 1 :]
    for training in ("compile_config", "training_config"):
        entry.pop(training, None)


def _moves(
    old: LayerConfig, new: LayerConfig, above: tuple[str, str]
) -> Iterator[tuple[str, str | None]]:
    """Yield each group of a .keras file that may hold a layer, with its path in the copy."""
    positions = {layer.name: (layer, groups) for layer, groups in expected_groups(new).items()}
    if not old.layers:
        return
    for layer, groups in expected_groups(old).items():
        for number, group in enumerate(groups):
            if layer.name not in positions:
                yield above[0] + group, None
                continue
            kept, new_groups = positions[layer.name]
            target = above[1] + new_groups[number]
            yield above[0] + group, target
            if not number and layer.layers:
                yield from _moves(layer, kept, (f"{above[0]}{group}/", f"{target}/"))


def cut_keras_model(draft: Draft, name: str) -> str:
    """Make a layer's result the model's only output, and drop the layers it does not need."""
    file = draft.document.keras_file
    network = network_of(draft.document)
    if not file or not file.config or draft.calls:
        raise RefusedEdit("only a whole model is cut, and only once")
    path, last = find_layer(network, name)
    if file.form == KerasForm.HDF5 and path[1:]:
        raise RefusedEdit(f"an .h5 file is cut only at one of its outer layers, such as {path[0]}")
    config = draft.changed_config = copy.deepcopy(draft.changed_config or file.config)
    _cut(config, path, len(last.outputs or ()) or 1)
    old, new = LayerConfig(file.config), LayerConfig(config)
    if file.form == KerasForm.HDF5:
        draft.layer_order = [layer.name for layer in new.layers]
        gone = (layer.name for layer in old.layers if layer.name not in draft.layer_order)
        draft.moved_groups = dict.fromkeys(
            ["optimizer_weights", *(f"model_weights/{name}" for name in gone)]
        )
    else:
        draft.moved_groups = dict(_moves(old, new, ("", ""))) | dict.fromkeys(
            ("optimizer", "metrics")
        )
    draft.calls = [
        Correspondence(None, None, {key: key for key in network.inputs}, {}, "/".join(path))
    ]
    left_out = counted(len(old.layers) - len(new.layers), "layer")
    return f"The copy gives only what the layer {name} gives, which leaves out {left_out}."
