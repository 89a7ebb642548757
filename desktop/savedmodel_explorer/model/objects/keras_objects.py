"""Hold the object tree of a Keras file, which starts as the layers of its configuration."""

from collections import deque

from savedmodel_explorer.base import jobs
from savedmodel_explorer.formats import limits
from savedmodel_explorer.formats.keras.keras_file import KerasFile
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.objects.built import BuiltObjects
from savedmodel_explorer.model.objects.graph import ROOT, ObjectInfo, ObjectKind

_LONGEST_PATH = 1000
"""Each path repeats its parent's, so without a limit deep nesting would take quadratic memory."""


class KerasObjects(BuiltObjects):
    """The tree of a Keras file's layers, to which the weights are then added."""

    has_layers = True

    def __init__(self, file: KerasFile) -> None:
        super().__init__()
        self.file = file
        self.configs: dict[int, LayerConfig] = {}
        self.node_of_config: dict[LayerConfig, int] = {}
        self.groups: dict[int, str] = {}
        """The path of each layer's group, where it has one in a file of numbered weights."""
        self.tied: dict[int, int] = {}
        """A map from each node that stores a weight once more to that weight's node."""
        self.placed_by_name: set[int] = set()
        """The layers whose weights went to their inner layers by name, and not by order."""
        self.paths = {ROOT: ""}
        """The path of each layer or scope, ending in a slash. A very long one loses its start."""
        self.nodes[ROOT].info = ObjectInfo(ObjectKind.OBJECT)
        if file.config:
            is_keras_1 = file.version.startswith("1.")
            self._add_layers(LayerConfig(file.config, is_keras_1))

    def _add_layers(self, model: LayerConfig) -> None:
        pending = deque([(ROOT, model, 0)])
        while pending:
            jobs.step()
            node, config, depth = pending.popleft()
            self.nodes[node].info = ObjectInfo(ObjectKind.LAYER, config.class_name, config.name)
            self.nodes[node].config = config.entry
            self.configs[node] = config
            self.node_of_config[config] = node
            if depth < limits.LAYER_NESTING:
                for inner in config.layers:
                    pending.append((self.below(node, inner.name), inner, depth + 1))
                for attribute, inner in config.wrapped.items():
                    pending.append((self._add_wrapped(node, attribute, inner), inner, depth + 1))

    def _add_wrapped(self, holder: int, attribute: str, layer: LayerConfig) -> int:
        """Return a wrapped layer's node. It goes by its attribute if another layer has its name."""
        name = layer.name or "layer"
        # Keras gives this mark to a layer that it writes more than once. A child of the same
        # name is then taken to be that layer, and its node is used again.
        is_shared = "shared_object_id" in layer.entry
        is_taken = name in self.nodes[holder].children and not is_shared
        return self.below(holder, attribute if is_taken else name)

    def below(self, parent: int, name: str) -> int:
        """Return a node's child, which is made if it is not there."""
        node = self.node_at([name], parent)
        self.paths.setdefault(node, f"{self.paths[parent]}{name}/"[-_LONGEST_PATH:])
        return node

    def add_holder(self, parent: int, name: str, info: ObjectInfo) -> int:
        """Return the child of that name, which gets this description if it is new."""
        node = self.below(parent, name)
        # A node that was just made is a SCOPE until it is described.
        if self.nodes[node].info.kind == ObjectKind.SCOPE:
            self.nodes[node].info = info
        return node

    def add_optimizer(self, group: str) -> int:
        """Return the optimizer's node. A layer may have taken its usual name."""
        taken = self.nodes[ROOT].children.get("optimizer") in self.configs
        name = "optimizer (state)" if taken else "optimizer"
        return self.add_holder(ROOT, name, ObjectInfo(ObjectKind.OPTIMIZER, name=group))

    def add_weight(self, holder: int, name: str, tensor: Tensor, other_path: str) -> int:
        """Add a tensor under a holder, and return its node, to which `other_path` leads too.

        The tensor goes by its key if the name is taken.
        """
        if name in self.nodes[holder].children:
            name = tensor.key
        self.add_tensor([name], tensor, holder)
        node = self.nodes[holder].children[name]
        self.other_paths[other_path] = node
        return node
