"""This module builds the object tree of a Keras file."""

import re
from collections import Counter
from typing import Any

from savedmodel_explorer.formats.keras.keras_file import KerasFile
from savedmodel_explorer.model.objects.built import BuiltObjects
from savedmodel_explorer.model.objects.graph import ROOT, ObjectInfo, ObjectKind
from savedmodel_explorer.text import natural_key


def layer_settings(config: Any) -> dict[str, Any]:
    inner = config.get("config") if isinstance(config, dict) else None
    return inner if isinstance(inner, dict) else {}


def _layers_of(config: Any) -> list[dict[str, Any]]:
    # The oldest Sequential models store the list itself as their configuration.
    inner = config.get("config")
    layers = inner if isinstance(inner, list) else layer_settings(config).get("layers")
    return [one for one in layers if isinstance(one, dict)] if isinstance(layers, list) else []


def _group_name(class_name: str) -> str:
    """Keras 3 names a layer's group after its class: Conv2D is conv2d, ReLU is re_lu."""
    words = re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", re.sub(r"\W", "", class_name))
    return words.lower()


class _Builder:
    def __init__(self, file: KerasFile) -> None:
        self.file, self.tree = file, BuiltObjects()
        self.by_name = "model_weights" in file.groups or "layer_names" in file.groups.get("", {})
        self.top = "model_weights" if "model_weights" in file.groups else ""
        self.node_of_group = {"": ROOT, self.top: ROOT}

    def add_layers(self) -> None:
        pending = [(ROOT, "", self.file.config)] if self.file.config else []
        for node, group, config in pending:
            name = str(layer_settings(config).get("name", ""))
            self.tree.nodes[node].info = ObjectInfo(
                ObjectKind.LAYER, str(config.get("class_name", "")), name
            )
            self.tree.nodes[node].config = config
            seen: Counter[str] = Counter()
            for position, layer in enumerate(_layers_of(config)):
                own_name = str(layer_settings(layer).get("name", position))
                child = self.tree.place([own_name], node)
                base = _group_name(str(layer.get("class_name", "")))
                inner = f"{group}/layers/{base}" + (f"_{seen[base]}" if seen[base] else "")
                seen[base] += 1
                if self.by_name:
                    inner = f"{group or self.top}/{own_name}"
                self.node_of_group[inner.lstrip("/")] = child
                pending.append((child, inner.lstrip("/"), layer))

    def node_for(self, group: str) -> int:
        node, path = ROOT, ""
        for name in group.split("/") if group else ():
            path = f"{path}/{name}" if path else name
            if path in self.node_of_group:
                node = self.node_of_group[path]
            elif name not in ("vars", "layers") and name != self.tree.nodes[node].info.name:
                node = self.node_of_group[path] = self._add_group(node, name, path)
        return node

    def _add_group(self, parent: int, name: str, path: str) -> int:
        is_optimizer = parent == ROOT and name in ("optimizer", "optimizer_weights")
        own_name = str(self.file.groups.get(f"{path}/vars", {}).get("name", name))
        node = self.tree.place(["optimizer" if is_optimizer else own_name], parent)
        if self.tree.nodes[node].info.kind == ObjectKind.SCOPE:
            kind = ObjectKind.METRIC if "metrics" in path.split("/") else ObjectKind.OBJECT
            self.tree.nodes[node].info = ObjectInfo(
                ObjectKind.OPTIMIZER if is_optimizer else kind, name=own_name
            )
        return node

    def add_weights(self) -> None:
        for tensor in sorted(self.file.tensors, key=lambda one: natural_key(one.key)):
            group, _, name = tensor.key.rpartition("/")
            node = self.node_for(group)
            taken = name in self.tree.nodes[node].children
            self.tree.add_tensor([tensor.key if taken else name], tensor, node)


def keras_tree(file: KerasFile) -> BuiltObjects:
    builder = _Builder(file)
    builder.tree.nodes[ROOT].info = ObjectInfo(ObjectKind.OBJECT)
    builder.add_layers()
    builder.add_weights()
    return builder.tree
