"""This module builds the object tree of a Keras file, in which each weight has its own name."""

import re
from collections import Counter
from itertools import groupby
from typing import Any

from savedmodel_explorer import jobs
from savedmodel_explorer.formats import limits
from savedmodel_explorer.formats.keras.keras_file import KerasFile
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.model.keras.config import LayerConfig, as_list
from savedmodel_explorer.model.keras.weight_names import (
    ATTENTION_PARTS,
    RECURRENT,
    class_of_group,
    group_name,
    names_for,
    weight_order,
)
from savedmodel_explorer.model.objects.built import BuiltObjects
from savedmodel_explorer.model.objects.graph import ROOT, ObjectInfo, ObjectKind
from savedmodel_explorer.model.objects.keras_slots import attach_slots
from savedmodel_explorer.text import natural_key

_LAYER_LISTS = ("layers", "_layer_checkpoint_dependencies")
"""Keras 2.13 and 2.14 use the second."""
_OPTIMIZERS = ("optimizer", "optimizer_weights")


class KerasObjects(BuiltObjects):
    has_layers = True

    def __init__(self, file: KerasFile) -> None:
        super().__init__()
        self.file = file
        self.groups: dict[int, str] = {}
        """Each layer that the configuration lists is here with the path of its group."""
        self.root_config = LayerConfig(file.config, file.version.startswith("1."))


class _Builder:
    def __init__(self, file: KerasFile) -> None:
        self.file, self.tree = file, KerasObjects(file)
        self.by_name = file.has_named_weights
        self.top = "model_weights" if "model_weights" in file.groups else ""
        self.node_of_group = {"": ROOT, self.top: ROOT}
        self.paths = {ROOT: ""}
        self.configs: dict[int, LayerConfig] = {}

    def _child(self, parent: int, name: str) -> int:
        node = self.tree.place([name], parent)
        self.paths.setdefault(node, f"{self.paths[parent]}{name}/"[-1000:])
        return node

    def add_layers(self) -> None:
        root, nodes = self.tree.root_config, self.tree.nodes
        pending = [(ROOT, self.top, root, 0)] if self.file.config else []
        for node, group, config, depth in jobs.each(pending):
            nodes[node].info = ObjectInfo(ObjectKind.LAYER, config.class_name, config.name)
            nodes[node].config, self.configs[node] = config.entry, config
            seen: Counter[str] = Counter()
            inner: list[tuple[LayerConfig, list[str]]] = []
            for layer in config.layers if depth < limits.LAYER_NESTING else ():
                # An op such as `x + y` has no group, and does not count towards those of layers.
                base = "" if layer.is_op else group_name(layer.class_name.rpartition(">")[2])
                numbered = f"{base}_{seen[base]}" if seen[base] else base
                seen[base] += 1
                inner.append((layer, [f"{holder}/{numbered}" for holder in _LAYER_LISTS]))
            if depth < limits.LAYER_NESTING:
                inner += [(layer, [attribute]) for attribute, layer in config.wrapped.items()]
            for layer, places in inner:
                paths = [
                    f"{group}/{p}".lstrip("/") for p in ([layer.name] if self.by_name else places)
                ]
                path = next((path for path in paths if path in self.file.groups), paths[0])
                child = self.node_of_group[path] = self._child(node, layer.name or "cell")
                self.tree.groups[child] = path
                pending.append((child, path, layer, depth + 1))

    def _node_for(self, group: str) -> int:
        if group not in self.node_of_group:
            node, path = ROOT, ""
            for name in group.split("/"):
                path = f"{path}/{name}" if path else name
                if path in self.node_of_group:
                    node = self.node_of_group[path]
                elif name not in ("vars", *_LAYER_LISTS):
                    node = self.node_of_group[path] = self._add_group(node, name, path)
            return node
        return self.node_of_group[group]

    def _add_group(self, parent: int, name: str, path: str) -> int:
        steps, holder = path.split("/"), self.tree.nodes[parent].info
        if parent == ROOT and name in _OPTIMIZERS:
            node = self._child(ROOT, "optimizer")
            self.tree.nodes[node].info = ObjectInfo(ObjectKind.OPTIMIZER, name=name)
            return node
        stored_name = str(self.file.groups.get(f"{path}/vars", {}).get("name", ""))
        class_name, own_name = class_of_group(stored_name), stored_name or name
        if len(steps) > 1 and steps[-2] in _LAYER_LISTS:
            class_name = class_of_group(name)
        elif name == "cell" and RECURRENT.fullmatch(holder.class_name):
            class_name = f"{holder.class_name}Cell"
            own_name = stored_name or group_name(class_name)
        elif name.lstrip("_") in ATTENTION_PARTS:
            class_name, own_name = "EinsumDense", stored_name or ATTENTION_PARTS[name.lstrip("_")]
        elif name.endswith("ward_layer"):
            class_name = class_of_group(stored_name.partition("_")[2])
        taken = self.tree.nodes[parent].children.get(own_name)
        # Two layers of a subclassed model may have one name, but never one attribute.
        node = self._child(parent, name if taken and not self.by_name else own_name)
        if self.tree.nodes[node].info.kind == ObjectKind.SCOPE:
            kind = ObjectKind.LAYER if class_name and not self.by_name else ObjectKind.OBJECT
            kind = ObjectKind.METRIC if "metrics" in steps or "_metrics" in steps else kind
            self.tree.nodes[node].info = ObjectInfo(
                kind, class_name if kind == ObjectKind.LAYER else "", own_name
            )
            if name == "cell" and parent in self.configs:
                self.configs[node] = self.configs[parent]
        return node

    def _names(self, node: int, count: int) -> list[str] | None:
        config = self.configs.get(node)
        kind = config.kind if config else self.tree.nodes[node].info.class_name
        return names_for(kind, config.settings if config else None, count)

    def _add(self, node: int, name: str, tensor: Tensor, other_path: str) -> None:
        name = tensor.key if name in self.tree.nodes[node].children else name
        self.tree.add_tensor([name], tensor, node)
        self.tree.other_paths[other_path] = self.tree.nodes[node].children[name]

    def add_numbered_weights(self) -> None:
        groups: dict[str, list[Tensor]] = {}
        for tensor in sorted(self.file.tensors, key=lambda tensor: natural_key(tensor.key)):
            groups.setdefault(tensor.key.rpartition("/")[0].replace("\\", "/"), []).append(tensor)
        for group, tensors in jobs.each(sorted(groups.items(), key=_in_attention_order)):
            node = self._node_for(group)
            numbers = [tensor.key.rpartition("/")[2] for tensor in tensors]
            is_whole = numbers == list(map(str, range(len(tensors))))
            names = self._names(node, len(tensors)) if is_whole else None
            for tensor, number, name in zip(tensors, numbers, names or numbers, strict=True):
                self._add(node, name, tensor, self.paths[node] + number)

    def _holder(self, layer: int, scopes: list[str]) -> int:
        """A variable's name repeats scopes that the tree has already, under any number."""
        nodes, node = self.tree.nodes, layer
        for place, scope in enumerate(scopes):
            children = nodes[node].children
            known = (children.get(name) for name in (scope, _unnumbered(scope)))
            if (child := next((c for c in known if c and nodes[c].key is None), None)) is not None:
                node = child
                continue
            later = {name for step in scopes[place:] for name in (step, _unnumbered(step))}
            config = self.configs.get(node)
            is_plain = config and weight_order(config.kind, {}) and "_cell" not in scope
            if not is_plain and nodes[node].info.name not in later and later.isdisjoint(children):
                node = self._add_group(node, scope, scope)
        only = self.configs[node].wrapped.get("layer") if node in self.configs else None
        return nodes[node].children.get(only.name, node) if only else node

    def add_named_weights(self) -> None:
        by_key = {tensor.key: tensor for tensor in self.file.tensors}
        listed = [
            f"{self.top}/{name}".lstrip("/")
            for name in _listed(self.file.groups[self.top], "layer_names")
        ]
        for group in jobs.each(dict.fromkeys([*listed, *self.file.groups])):
            names = _listed(self.file.groups.get(group, {}), "weight_names")
            tensors = {
                name: by_key.pop(f"{group}/{name}") for name in names if f"{group}/{name}" in by_key
            }
            if not tensors:
                continue
            layer = self._node_for(group)
            # Keras 1 ends a name in _W or _b, and some files have only param_0.
            is_plain = not any("/" in name for name in tensors)
            known = self._names(layer, len(tensors)) if is_plain else None
            for place, (name, tensor) in enumerate(tensors.items()):
                *scopes, last = name.split("/")
                own_name = known[place] if known else last.removesuffix(":0")
                self._add(self._holder(layer, scopes), own_name, tensor, _as_stored(tensor.key))
        for key, tensor in by_key.items():
            group, _, name = key.rpartition("/")
            self._add(self._node_for(group), name.removesuffix(":0"), tensor, _as_stored(key))


def _unnumbered(scope: str) -> str:
    return re.sub(r"_[0-9]+$", "", scope)


def _in_attention_order(item: tuple[str, object]) -> int:
    """The file sorts groups by name, but the query comes first in the layer."""
    part = item[0].removesuffix("/vars").rpartition("/")[2].lstrip("_")
    return list(ATTENTION_PARTS).index(part) if part in ATTENTION_PARTS else 0


def _listed(attributes: dict[str, Any], name: str) -> list[str]:
    """Keras splits a long list over attributes that end in a number."""
    parts = sorted(
        (key for key in attributes if re.fullmatch(f"{name}[0-9]*", key)), key=natural_key
    )
    return [str(item) for key in parts for item in as_list(attributes[key])]


def named_weight_keys(file: KerasFile) -> dict[str, list[str]]:
    """In the older layout, give the keys of each of the model's own layers, in stored order."""
    top = "model_weights/" if "model_weights" in file.groups else ""
    layers = [*_listed(file.groups[top[:-1]], "layer_names"), "top_level_model_weights"]
    return {
        layer: [
            f"{top}{layer}/{name}"
            for name in _listed(file.groups.get(top + layer, {}), "weight_names")
        ]
        for layer in layers
    }


def _as_stored(key: str) -> str:
    """This path, which follows the file's groups, leads to a weight too."""
    steps = (
        key.removeprefix("model_weights/").replace("optimizer_weights/", "optimizer/").split("/")
    )
    return "/".join(step for step, _ in groupby(steps))


def keras_tree(file: KerasFile) -> KerasObjects:
    builder = _Builder(file)
    builder.tree.nodes[ROOT].info = ObjectInfo(ObjectKind.OBJECT)
    builder.add_layers()
    if builder.by_name:
        builder.add_named_weights()
    else:
        builder.add_numbered_weights()
    attach_slots(builder.tree, builder.configs)
    return builder.tree
