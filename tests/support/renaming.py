"""Copy a model, and give its layers names that are meant to mislead."""

import re
import shutil

from google.protobuf.message import Message

from savedmodel_explorer.schema import messages
from support.building import editing, editing_keras

MISLEADING = [
    *("save", "restore", "init", "train", "Adam", "optimizer", "gradients", "loss", "metrics"),
    *("query", "key", "value", "attention", "lstm_cell", "forward_lstm", "while", "cond"),
    *("dropout", "embedding", "batch_normalization", "kernel", "bias", "moving_mean"),
]
_COUNTERS = re.compile(r"(.*?)((_[0-9]+)*)", re.DOTALL)


def new_names(old_names, chance):
    spare = (f"plain{number}x" for number in range(len(old_names)))
    words = [*chance.sample(MISLEADING, len(MISLEADING)), *spare]
    return dict(zip(chance.sample(sorted(old_names), len(old_names)), words, strict=False))


def _with_names(value, names):
    """Rename inside the records that say which layer feeds which."""
    if isinstance(value, list):
        is_reference = len(value) >= 3 and isinstance(value[0], str) and type(value[1]) is int
        if is_reference:
            return [names.get(value[0], value[0]), *_with_names(value[1:], names)]
        return [_with_names(item, names) for item in value]
    if isinstance(value, dict):
        return {key: _with_names(item, names) for key, item in value.items()}
    return value


def _rename_layers(model, chance):
    config = model["config"]
    layers = config.get("layers", [])
    # A custom layer's own settings may lack its name, and a Sequential's entries do.
    old_names = [layer.get("name") or layer["config"]["name"] for layer in layers]
    names = new_names(old_names, chance)
    for layer, name in zip(layers, old_names, strict=True):
        layer["name"] = layer["config"]["name"] = names[name]
        if "inbound_nodes" in layer:
            layer["inbound_nodes"] = _with_names(layer["inbound_nodes"], names)
        _rename_layers(layer, chance)
    for side in {"input_layers", "output_layers"} & config.keys():
        config[side] = _with_names(config[side], names)


def _rename_texts(message, rename):
    for field, value in message.ListFields():
        if field.message_type and field.message_type.GetOptions().map_entry:
            for key in list(value):
                if isinstance(value[key], Message):
                    _rename_texts(value[key], rename)
                elif isinstance(value[key], str):
                    value[key] = rename(value[key])
        elif field.message_type:
            for inner in [value] if isinstance(value, Message) else value:
                _rename_texts(inner, rename)
        elif isinstance(value, str):
            setattr(message, field.name, rename(value))
        elif field.type == field.TYPE_STRING:
            value[:] = [rename(text) for text in value]


def _rename_scopes(holder, graph, layer_names, chance):
    """TensorFlow numbers a scope that it has seen before, and those numbers stay."""
    names = new_names({_COUNTERS.fullmatch(name)[1] for name in layer_names}, chance)

    def rename_scope(match):
        stem, counters, _ = _COUNTERS.fullmatch(match[0]).groups()
        return names.get(stem, stem) + counters

    def rename(text):
        return re.sub(r"[^/^]+(?=/)", rename_scope, text)

    _rename_texts(holder, rename)
    for place, data in enumerate(graph.library.function):
        _rename_texts(function := messages.FunctionDef.FromString(data), rename)
        graph.library.function[place] = function.SerializeToString()


def renamed_copy(source, folder, layer_names, chance):
    """The source is a Keras archive, a frozen graph, or an export whose layers are scopes."""
    copy = folder / source.name
    if source.suffix == ".keras":
        with editing_keras(source, copy) as config:
            _rename_layers(config, chance)
    elif source.suffix == ".pb":
        graph = messages.GraphDef.FromString(source.read_bytes())
        _rename_scopes(graph, graph, layer_names, chance)
        copy.write_bytes(graph.SerializeToString())
    else:
        with editing(shutil.copytree(source, copy)) as meta:
            _rename_scopes(meta, meta.graph_def, layer_names, chance)
    return copy
