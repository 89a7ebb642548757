"""Put the optimizer state of a Keras file under the weights that it belongs to."""

import re
from collections import deque
from collections.abc import Iterator, Mapping

from savedmodel_explorer.model.keras.config import LayerConfig, as_dict
from savedmodel_explorer.model.keras.weight_names import NEVER_TRAINED
from savedmodel_explorer.model.objects.built import BuiltObjects
from savedmodel_explorer.model.objects.graph import ROOT, ObjectKind, Slot
from savedmodel_explorer.schema import dtypes

_Runs = list[tuple[str, ...]]
"""The slot names of an optimizer, in the runs in which it stores them.

A run holds its slots for the first weight, then those for the second, and so on.
"""
_SKIPPED_WORDS = 2
"""A slot's key starts with the two words of optimizer_weights."""
_MOST_WORDS = 32
"""Later words of a key are ignored, since every slice of its words is tried as a weight's path."""


def _list_slot_runs(optimizer: LayerConfig) -> _Runs:
    settings = optimizer.settings
    # A registered class is stored as "package>Class".
    match optimizer.class_name.rpartition(">")[2]:
        case "Adam" | "AdamW" | "Nadam" | "Lamb":
            runs: _Runs = [("momentum", "velocity")]
            if settings.get("amsgrad"):
                runs.append(("velocity_hat",))
        case "RMSprop":
            runs = [("velocity",)]
            if settings.get("momentum"):
                runs.append(("momentum",))
            if settings.get("centered"):
                runs.append(("average_gradient",))
        case "SGD" | "Lion":
            runs = [("momentum",)]
        case "Adagrad":
            runs = [("accumulator",)]
        case "Adadelta":
            runs = [("accumulated_grad", "accumulated_delta_var")]
        case "Adamax":
            runs = [("momentum", "norm")]
        case "Ftrl":
            runs = [("accumulator", "linear")]
        case _:
            runs = []
    return runs


def _list_trained_weights(tree: BuiltObjects, configs: Mapping[int, LayerConfig]) -> dict[int, str]:
    """List the trainable weights in the model's order, each with its path."""
    trained = {}
    stack = [(ROOT, "")]
    while stack:
        node, path = stack.pop()
        built, name = tree.nodes[node], path.rpartition("/")[2]
        if built.key is not None:
            if dtypes.is_inexact(built.info.dtype) and not NEVER_TRAINED.search(name):
                trained[node] = path.lstrip("/")
        elif built.info.kind not in (ObjectKind.OPTIMIZER, ObjectKind.METRIC):
            config = configs.get(node)
            # A Normalization layer's statistics are adapted, and no optimizer trains them.
            if not config or (config.is_trainable and config.kind != "Normalization"):
                for child_name, child in reversed(built.children.items()):
                    stack.append((child, f"{path}/{child_name}"))
    return trained


def _match_slots_by_order(
    tree: BuiltObjects, optimizer: int, trained: dict[int, str], runs: _Runs
) -> Iterator[Slot]:
    """Pair an optimizer's numbered variables with the weights, but only if every shape fits."""
    stored = [child for name, child in tree.nodes[optimizer].children.items() if name.isdigit()]
    wanted: list[tuple[int, str]] = []
    for run in runs:
        for weight in trained:
            wanted += [(weight, name) for name in run]
    # One or two scalars come before the slots: a step count and a learning rate.
    leading = len(stored) - len(wanted)
    shapes = [tree.info(node).shape for node in stored]
    if not wanted or leading not in (1, 2) or shapes[:leading] != [()] * leading:
        return
    if shapes[leading:] == [tree.info(weight).shape for weight, _ in wanted]:
        for (weight, name), node in zip(wanted, stored[leading:], strict=True):
            yield Slot(optimizer, weight, name, node)


def _match_slots_by_name(
    tree: BuiltObjects, optimizer: int, trained: dict[int, str]
) -> Iterator[Slot]:
    """Pair an optimizer's variables with the weights whose paths are in their keys.

    A key holds the weight's path, with the slot's name before or after it.
    """
    # A key may join the names of a path with slashes or with underscores.
    by_words = {path.replace("/", "_"): weight for weight, path in trained.items()}
    pending = deque([optimizer])
    while pending:
        node = pending.popleft()
        pending += tree.nodes[node].children.values()
        key = (tree.nodes[node].key or "").removesuffix(":0")
        words = re.split("[/_]", key)[_SKIPPED_WORDS:_MOST_WORDS]
        for start, end in _spans(len(words)):
            weight = by_words.get("_".join(words[start:end]))
            if weight is not None and tree.info(weight).shape == tree.info(node).shape:
                # If no name follows the path, it is the word after the optimizer's: Adam/m/PATH.
                name = "_".join(words[end:] or words[1:2])
                yield Slot(optimizer, weight, name, node)
                break


def _spans(length: int) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of every slice of a list, leftmost and then longest first."""
    for start in range(length):
        for end in range(length, start, -1):
            yield start, end


def attach_slots(tree: BuiltObjects, configs: Mapping[int, LayerConfig]) -> None:
    """Turn the optimizer's variables into slots of their weights, unless two would clash."""
    below = tree.nodes[ROOT].children.values()
    optimizer = next((node for node in below if tree.info(node).kind == ObjectKind.OPTIMIZER), None)
    if optimizer is None:
        return
    trained = _list_trained_weights(tree, configs)
    entry = configs[ROOT].entry if configs else {}
    stored = as_dict(entry.get("compile_config")).get("optimizer")
    runs = _list_slot_runs(LayerConfig(stored))
    slots = list(_match_slots_by_order(tree, optimizer, trained, runs))
    if not slots:
        slots = list(_match_slots_by_name(tree, optimizer, trained))
    has_clash = len({(slot.variable, slot.name) for slot in slots}) < len(slots)
    if has_clash:
        return
    tree.known_slots = slots
    _detach_from_optimizer(tree, optimizer, {slot.node for slot in slots})


def _detach_from_optimizer(tree: BuiltObjects, optimizer: int, moved: set[int]) -> None:
    """Remove the edges that lead from an optimizer to these nodes. Their paths stay as aliases."""
    # These aliases start with the optimizer's usual name, even where a layer has taken that name.
    pending = deque([(optimizer, "optimizer")])
    while pending:
        node, path = pending.popleft()
        children = tree.nodes[node].children
        for name, child in list(children.items()):
            if child in moved:
                tree.other_paths[f"{path}/{name}"] = children.pop(name)
            else:
                pending.append((child, f"{path}/{name}"))
