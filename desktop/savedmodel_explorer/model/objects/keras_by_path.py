"""Place numbered weights, as in a .keras file, in the layers whose paths the loader looks up."""

from collections import Counter, deque

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import natural_key
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.keras.output_shapes import has_rule
from savedmodel_explorer.model.keras.weight_names import (
    ATTENTION_PARTS,
    RECURRENT,
    class_of_group,
    group_name,
    names_by_shape,
    names_for,
)
from savedmodel_explorer.model.objects.graph import ROOT, ObjectInfo, ObjectKind
from savedmodel_explorer.model.objects.keras_objects import KerasObjects

_LAYER_LISTS = ("layers", "_layer_checkpoint_dependencies")
"""The names of the group that lists a model's layers. Some Keras 2 releases use the second."""
_PIPELINE_LIST = "_pipeline_layers"
"""The name of the group that lists the layers of a Pipeline."""
_METRICS = ("metrics", "_metrics", "_compile_metrics", "compiled_metrics", "_loss_tracker")


def _joined(group: str, name: str) -> str:
    return f"{group}/{name}" if group else name


def expected_groups(config: LayerConfig) -> dict[LayerConfig, list[str]]:
    """List where the loader may look for each inner layer: by its class and count, or attribute."""
    seen: Counter[str] = Counter()
    groups = {layer: [attribute] for attribute, layer in config.wrapped.items()}
    for layer in config.layers:
        # An op such as `x + y` has no group, and does not count towards those of layers.
        # The same holds for the input of a Sequential model.
        is_sequential_input = layer.kind == "InputLayer" and not config.is_functional
        if not layer.is_op and not is_sequential_input:
            # A registered class is stored as "Package>Name".
            base = group_name(layer.class_name.rpartition(">")[2])
            numbered = f"{base}_{seen[base]}" if seen[base] else base
            seen[base] += 1
            groups[layer] = [f"{holder}/{numbered}" for holder in (*_LAYER_LISTS, _PIPELINE_LIST)]
    return groups


class _Placer:
    """The builder that gives the groups and the tensors of a file their nodes in the tree."""

    def __init__(self, tree: KerasObjects) -> None:
        self._tree = tree
        self._groups = tree.file.groups
        self._node_of_group = {"": ROOT}
        self._in_containers: set[int] = set()
        """The nodes whose groups lie in a list or a dict."""
        self._is_numbered = any(path.endswith("vars") for path in self._groups)
        """Whether the file keeps its weights in groups named "vars", as Keras's own layout does."""
        self._subgroups: dict[str, list[str]] = {}
        for path in sorted(self._groups, key=natural_key):
            if path and not path.endswith("/vars") and path != "vars":
                self._subgroups.setdefault(path.rpartition("/")[0], []).append(path)

    def _is_container(self, group: str) -> bool:
        """Say whether a group is a list or dict, which unlike a layer has no group of variables."""
        return self._is_numbered and f"{group}/vars" not in self._groups

    def _stored_name(self, group: str) -> str:
        return str(self._groups.get(f"{group}/vars", {}).get("name", ""))

    def _layer_groups(self, group: str) -> list[str]:
        """List the groups of the objects directly inside one, through any lists and dicts."""
        found = []
        pending = self._subgroups.get(group, [])[::-1]
        while pending:
            path = pending.pop()
            if self._is_container(path):
                pending += self._subgroups.get(path, [])[::-1]
            else:
                found.append(path)
        return found

    def bind_configured_layers(self) -> None:
        """Find the group of each layer that the configuration lists."""
        tree = self._tree
        pending = deque([(ROOT, "")] if tree.configs else [])
        while pending:
            jobs.step()
            node, group = pending.popleft()
            expected = expected_groups(tree.configs[node])
            by_name = {self._stored_name(path): path for path in self._layer_groups(group)}
            for config, candidates in expected.items():
                if (child := tree.node_of_config.get(config)) is None:
                    continue
                paths = [_joined(group, candidate) for candidate in candidates]
                path = next((path for path in paths if path in self._groups), None)
                # A subclass's attribute may lead to the layer before the list of layers does.
                if path is None:
                    same_name = by_name.get(config.name)
                    is_taken = same_name in self._node_of_group
                    path = None if is_taken else same_name
                # A layer that has no group in the file gets the path where it would usually be.
                path = path or paths[0]
                tree.groups[child] = path
                self._node_of_group[path] = child
                pending.append((child, path))

    def _node_for(self, group: str) -> int:
        """Return the node of a group, and make it and those around it if need be."""
        node = ROOT
        path = ""
        # A list or dict gets no node, so its name is carried on to the next group that does.
        # The optimizer and the group asked for get one even if they look like containers.
        containers: list[str] = []
        for name in group.split("/"):
            path = _joined(path, name)
            if path in self._node_of_group:
                node = self._node_of_group[path]
                containers = []
            elif self._is_container(path) and path not in (group, "optimizer"):
                containers.append(name)
            else:
                node = self._add_group(node, containers, name, path)
                self._node_of_group[path] = node
                containers = []
        return node

    def _add_group(self, parent: int, containers: list[str], name: str, path: str) -> int:
        tree = self._tree
        if path == "optimizer":
            return tree.add_optimizer(name)
        class_name, own_name = self._find_class_and_name(parent, containers, name, path)
        steps = [step for step in containers if step not in _LAYER_LISTS]
        # Two layers of a subclassed model may have one name, but never one path.
        if own_name in tree.nodes[parent].children:
            own_name = "/".join([*steps, name])
        if own_name in tree.nodes[parent].children:
            own_name = path
        kind = ObjectKind.LAYER if self._is_numbered else ObjectKind.OBJECT
        if any(step in _METRICS for step in path.split("/")):
            kind, class_name = ObjectKind.METRIC, ""
        node = tree.add_holder(parent, own_name, ObjectInfo(kind, class_name, own_name))
        if containers:
            self._in_containers.add(node)
        return node

    def _find_class_and_name(
        self, parent: int, containers: list[str], name: str, path: str
    ) -> tuple[str, str]:
        """Return a group's class, where its path tells that, and its name."""
        stored = self._stored_name(path)
        holder = self._tree.nodes[parent].info
        if containers:
            return class_of_group(name), stored or name
        if name == "cell" and RECURRENT.fullmatch(holder.class_name):
            return f"{holder.class_name}Cell", stored or group_name(f"{holder.class_name}Cell")
        config = self._tree.configs.get(parent)
        if name == "cell" and config and config.kind == "RNN":
            cell = LayerConfig(config.settings.get("cell"))
            return cell.class_name, stored or cell.name or name
        if name.lstrip("_") in ATTENTION_PARTS and holder.class_name.endswith("Attention"):
            return "EinsumDense", stored or ATTENTION_PARTS[name.lstrip("_")]
        return "", stored or name

    def _weight_names(self, node: int, tensors: list[Tensor]) -> list[str] | None:
        """Name a layer's numbered weights by its class or their shapes, or return None."""
        config = self._tree.configs.get(node)
        class_name = self._tree.info(node).class_name
        if config:
            return names_for(config.kind, config.settings, len(tensors))
        if class_name:
            return names_for(class_name, None, len(tensors))
        # A list names its layers by class, so one that is unknown there is the author's own.
        is_own = node == ROOT or node in self._in_containers
        is_layer = self._tree.info(node).kind == ObjectKind.LAYER
        if is_own or not is_layer:
            return None
        return names_by_shape([tensor.shape for tensor in tensors])

    def add_weights(self) -> None:
        """Add each tensor of the file under the node of its group."""
        tree = self._tree
        by_group: dict[str, list[Tensor]] = {}
        for tensor in sorted(tree.file.tensors, key=lambda tensor: natural_key(tensor.key)):
            by_group.setdefault(_owner_group(tensor.key), []).append(tensor)
        aliases = []
        for group in jobs.each(sorted(by_group, key=_attention_part_rank)):
            node = self._node_for(group)
            tensors = by_group[group]
            numbers = [tensor.key.rpartition("/")[2] for tensor in tensors]
            # A position tells a weight's name only if the numbers run from 0 without a gap.
            is_whole = numbers == list(map(str, range(len(tensors))))
            names = self._weight_names(node, tensors) if is_whole else None
            # This wrapper keeps the kernel of its layer as a variable of its own too.
            has_alias = tree.info(node).class_name == "SpectralNormalization" and len(tensors) == 2
            if has_alias:
                names = ["kernel", "vector_u"]
            for tensor, number, name in zip(tensors, numbers, names or numbers, strict=True):
                path_by_number = tree.paths[node] + number
                weight = tree.add_weight(node, name, tensor, path_by_number)
                if has_alias and name == "kernel":
                    aliases.append((weight, group))
        # The wrapped layer's nodes exist only now. Its first weight is the kernel.
        for weight, group in aliases:
            inner = self._node_of_group.get(f"{group}/layer")
            originals = tree.nodes[inner].children.values() if inner else ()
            if original := next(iter(originals), None):
                tree.tied[weight] = original

    def add_layers_without_weights(self) -> None:
        """Add a node for each inner layer that no configuration lists, but that has a group."""
        tree = self._tree
        pending = deque([""])
        while pending:
            group = pending.popleft()
            node = self._node_for(group)
            config = tree.configs.get(node)
            info = tree.info(node)
            # The weightless parts of a built-in class, an optimizer or a metric are not listed.
            is_built_in = has_rule(info.class_name)
            if is_built_in or info.kind in (ObjectKind.OPTIMIZER, ObjectKind.METRIC):
                continue
            # A built-in wrapper holds only what it wraps, but a custom class may make more layers.
            config_lists_all = bool(config and (config.layers or (config.kind and config.wrapped)))
            for path in self._layer_groups(group):
                is_unlisted_layer = bool(self._stored_name(path)) and not config_lists_all
                # Keras stores a group for an input layer too, but that is no layer to list.
                if path in self._node_of_group or (
                    is_unlisted_layer and "/input_layer" not in path
                ):
                    pending.append(path)


def _owner_group(key: str) -> str:
    """Return the group of the object that owns a tensor: layers/dense for layers/dense/vars/0."""
    # The added slash lets the model's own "vars" be removed like any layer's.
    # A file that Keras 2.13 to 2.15 wrote on Windows has backslashes in its names.
    group, _, _ = f"/{key}".replace("\\", "/").rpartition("/")
    return group.removesuffix("/vars").removeprefix("/")


def _attention_part_rank(group: str) -> int:
    """Return a sort key that puts an attention layer's parts in its own order, query first.

    The file sorts its groups by name. Every other group ranks 0, and so keeps its order.
    """
    part = group.rpartition("/")[2].lstrip("_")
    return list(ATTENTION_PARTS).index(part) if part in ATTENTION_PARTS else 0


def place_by_path(tree: KerasObjects) -> None:
    """Add a file's numbered weights to the tree, with the layers that only its groups show."""
    placer = _Placer(tree)
    placer.bind_configured_layers()
    placer.add_weights()
    placer.add_layers_without_weights()
