"""Say what each stored value is for: a weight, optimizer state, a copy, and so on."""

import math
import re
import struct
from collections import defaultdict, deque
from dataclasses import dataclass, field
from enum import StrEnum

import google_crc32c

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.formats.checkpoint.shard import ShardTensor
from savedmodel_explorer.formats.checkpoint.table import masked
from savedmodel_explorer.formats.tensor import BLOCK_BYTES, Tensor
from savedmodel_explorer.locating.location import ModelKind
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.bookkeeping import ALL_VARIABLES
from savedmodel_explorer.model.objects.graph import ROOT, ObjectInfo, ObjectKind
from savedmodel_explorer.model.objects.spanning_tree import NOWHERE, SpanningTree
from savedmodel_explorer.model.ops.view import VARIABLE_OPS
from savedmodel_explorer.model.walks import drain
from savedmodel_explorer.schema import dtypes


class Role(StrEnum):
    """The purpose for which a value is stored."""

    WEIGHT = "weight"
    OPTIMIZER = "optimizer"
    METRIC = "metric"
    DUPLICATE = "duplicate"
    STATE = "state"


_OPTIMIZERS = "Adam(W|ax)?|Nadam|(Proximal)?Adagrad|Adadelta|RMS[Pp]rop|Momentum|Ftrl|SGD|LAMB"
_OPTIMIZER = rf"({_OPTIMIZERS})(_[0-9]+)?"
_OPTIMIZER_STATE = re.compile(
    rf"(^|/){_OPTIMIZER}(/Variable(_[0-9]+)?)?$|(^|/)beta[12]_power(_[0-9]+)?$|/adam_[mv]$"
    r"|_slot_v[rc]?$|\.OPTIMIZER_SLOT|^optimizer/.*\.ATTRIBUTES/"
)
"""Matches the names that are optimizer state for certain, such as dense/kernel/Adam_1.

BERT's optimizer ends its names in adam_m and adam_v, and T5's in _slot_v, _slot_vr and _slot_vc.
"""
_UNDER_OPTIMIZER = re.compile(rf"(?:^|/)(?:{_OPTIMIZER}|optimizer)/(?P<rest>.+)")
"""Matches a name inside a scope that is named like an optimizer, such as Adam/iter."""
_NUMBERED_SLOT = re.compile(r"(m|v|vhat|moment|accumulator|delta_accumulator)_[0-9]+(_[0-9]+)?")
"""Matches a slot that has its weight's number instead of its name, such as m_3."""
_LORA_RANK = "lora/vars/rank"
"""The key under which a keras-hub adapter stores its rank, which is a setting and no weight."""
_COUNTERS = ("save_counter", "global_step", "step", "seed_generator_state", "_state_var")
"""The names of integers that count, or that are the state of a random generator."""
_SMALLEST_COPY = 64
"""The fewest elements of a copy. Smaller tensors are often equal by chance or initialization."""
_ONES = {
    "float8_e4m3fn": b"\x38",
    "float8_e5m2": b"\x3c",
    "bfloat16": b"\x80\x3f",
    "float16": struct.pack("<e", 1),
    "float32": struct.pack("<f", 1),
    "float64": struct.pack("<d", 1),
    "complex64": struct.pack("<ff", 1, 0),
    "complex128": struct.pack("<dd", 1, 0),
}
"""The number 1.0 in little-endian bytes."""


@dataclass(slots=True)
class Value:
    """One stored tensor, or a variable that has none, with its object and its purpose."""

    node: int
    info: ObjectInfo
    role: Role
    key: str | None = None
    nbytes: int = 0
    elements: int = 0
    copy_of: int | None = None
    """For a DUPLICATE, the node whose values it repeats."""
    is_parameter: bool = False
    """Whether it counts as a parameter.

    A weight that merely equals another does. One that is stored a second time does not.
    """


@dataclass
class Inventory:
    """All the values of a model, and the bytes that they take."""

    values: list[Value] = field(default_factory=list)
    """The values, in tree order."""
    node_of_key: dict[str, int] = field(default_factory=dict)
    bytes_below: list[int] = field(default_factory=list)
    """For each node, its own stored bytes and those of all below it in the tidy tree."""

    def with_role(self, *roles: Role) -> list[Value]:
        return [value for value in self.values if value.role in roles]


def _find_optimizers_and_metrics(document: Document, infos: list[ObjectInfo]) -> dict[int, Role]:
    graph, tree = document.objects, document.tree
    holders: dict[int, Role] = {}
    for node, info in enumerate(infos):
        if node == ROOT:
            continue
        # An optimizer of the author's own may be known only by the attribute that holds it.
        is_named_optimizer = graph.stored and tree.edge_name[node] == "optimizer"
        if info.kind == ObjectKind.METRIC:
            holders[node] = Role.METRIC
        elif info.kind == ObjectKind.OPTIMIZER or is_named_optimizer:
            holders[node] = Role.OPTIMIZER
    for node, edges in enumerate(graph.edges):
        if tree.edge_name[node] in ("metrics", "_metrics") and graph.stored:
            for _, child in edges:
                # A metric is an object that holds variables. A bare variable here stays a weight.
                if graph.has(child) and graph.edges[child]:
                    holders[child] = Role.METRIC
    return holders


def _training_roles(document: Document, infos: list[ObjectInfo]) -> dict[int, Role]:
    """Give a role to each node that belongs to an optimizer or a metric."""
    roles = {slot.node: Role.OPTIMIZER for slot in document.objects.slots}
    holders = _find_optimizers_and_metrics(document, infos)
    if not holders:
        return roles
    # An optimizer also points at the weights that it trains, but the model reaches those itself.
    model_nodes = _reachable(document, ROOT, avoided=set(holders))
    for holder, role in holders.items():
        # A metric's variables are its own, even where the model lists them too.
        avoided = model_nodes if role == Role.OPTIMIZER else {ROOT}
        for node in _reachable(document, holder, avoided):
            roles.setdefault(node, role)
    return roles


def _reachable(document: Document, start: int, avoided: set[int]) -> set[int]:
    """Find a node and all that it leads to, without entering the `avoided`."""
    graph = document.objects
    seen = {start}
    pending = deque([start])
    for node in jobs.each(drain(pending)):
        for name, child in graph.edges[node]:
            if child in seen or child in avoided:
                continue
            # Under this edge an optimizer lists the weights that it trains, and does not own.
            if graph.has(child) and name != "_trainable_variables":
                seen.add(child)
                pending.append(child)
    return seen


def _is_optimizer_state(document: Document, info: ObjectInfo, name: str) -> bool:
    """Tell from its name whether a value is an optimizer's.

    A layer may be named like an optimizer, so a scope of that name is not enough.
    """
    if _OPTIMIZER_STATE.search(name):
        return True
    if not (under := _UNDER_OPTIMIZER.search(name)):
        return False
    # Keras keeps scalars there, and slots that spell out the name of their weight.
    weight = under["rest"].rpartition("/")[0]
    node = document.tree.find(weight) if weight else None
    is_slot = node is not None and document.objects.is_variable(node)
    return is_slot or info.shape == () or bool(_NUMBERED_SLOT.fullmatch(under["rest"]))


@once_per_owner
def _idle_ops(document: Document) -> set[str]:
    """Name the ops outside the forward pass, if the graph has variables.

    Some constants of such a graph only initialize or train its variables.
    """
    view, flows = document.ops, document.flows
    if not view or not flows:
        return set()
    if not any(op.op in VARIABLE_OPS for op in view.computation.graph.node):
        return set()
    return {step.op.name for step in flows.every_step if not flows.whole_graph.is_forward(step)}


def _is_rnn_state(tree: SpanningTree, node: int, info: ObjectInfo) -> bool:
    """Say whether a variable is what a stateful RNN carries from one batch to the next."""
    # The states lie in a list, which holds further lists if the cells are stacked.
    holder = node
    while tree.edge_name[holder].isdigit():
        holder = tree.parent[holder]
    edge = tree.edge_name[holder]
    is_keras_2_state = edge == "states" and tree.edge_name[tree.parent[holder]] == "keras_api"
    # Keras 3 gives each state this name. An export has it only in the list of all variables.
    has_state_name = info.name.rpartition("/")[2] == "rnn_state"
    is_keras_3_state = has_state_name and edge in ("states", ALL_VARIABLES)
    return is_keras_2_state or is_keras_3_state


def _role_by_name(document: Document, node: int, info: ObjectInfo, key: str | None) -> Role:
    if key == _LORA_RANK:
        return Role.STATE
    is_tree_of_name_scopes = not document.objects.stored and not document.objects.has_layers
    if is_tree_of_name_scopes:
        if info.kind == ObjectKind.CONSTANT:
            is_float_array = bool(info.shape) and dtypes.is_inexact(info.dtype)
            is_weight = is_float_array and info.name not in _idle_ops(document)
            return Role.WEIGHT if is_weight else Role.STATE
        if _is_optimizer_state(document, info, key or info.name):
            return Role.OPTIMIZER
        if key is None and document.tensors and document.kind != ModelKind.GRAPH_DEF:
            # A variable with no stored value is local, or one part of a partitioned variable.
            # That does not follow in a GraphDef, which stores the value of no variable.
            return Role.STATE
    # A type with no fixed size, such as string, holds no weights.
    if info.kind != ObjectKind.VARIABLE or not dtypes.item_size(info.dtype):
        return Role.STATE
    tree = document.tree
    if dtypes.is_inexact(info.dtype):
        return Role.STATE if _is_rnn_state(tree, node, info) else Role.WEIGHT
    is_counter = tree.edge_name[node] in _COUNTERS or info.name.endswith(_COUNTERS)
    return Role.STATE if is_counter else Role.WEIGHT


def is_uniform(tensor: Tensor) -> bool:
    """Say whether a tensor is all zeros or all ones, from its checksum and without reading it.

    Ones are recognized only in integers and in the types of _ONES. A damaged tensor, or
    one that is not in a bundle's data file, counts as uniform, so that none is taken for a copy.
    """
    if not isinstance(tensor, ShardTensor) or tensor.problem():
        return True
    integer_one = b"\1".ljust(dtypes.item_size(tensor.dtype), b"\0")
    for element in (b"\0", _ONES.get(tensor.dtype, integer_one)):
        block = element * (min(tensor.nbytes, BLOCK_BYTES) // len(element))
        crc = 0
        for start in range(0, tensor.nbytes, BLOCK_BYTES):
            crc = google_crc32c.extend(crc, block[: tensor.nbytes - start])
        if masked(crc) == tensor.checksum:
            return True
    return False


def _mark_duplicates(document: Document, values: list[Value]) -> None:
    """Give the role DUPLICATE to each weight that stores another one's values again."""
    tree = document.tree
    tensors = document.tensors
    # A Keras 3 export lists a second copy of each weight here. Without that list this is None.
    copy_list = document.objects.child(ROOT, ALL_VARIABLES)
    alike: dict[object, list[Value]] = defaultdict(list)
    for value in jobs.each(values):
        # Vectors may be equal without being copies, as the biases of two untrained LSTMs are.
        is_large_matrix = value.elements >= _SMALLEST_COPY and len(value.info.shape or ()) > 1
        # With such a list, even a small weight has a copy.
        if value.role == Role.WEIGHT and (is_large_matrix or copy_list is not None):
            tensor = tensors.get(value.key or "") if tensors else None
            # Where no tensor is stored, only the type and the shape can be compared.
            identity = tensor.identity if tensor else (value.info.dtype, value.info.shape)
            # A tensor with no identity gets a group of its own.
            alike[identity or value.node].append(value)
    for group in alike.values():
        if len(group) == 1:
            continue
        originals = [value for value in group if tree.parent[value.node] != copy_list]
        listed_again = [value for value in group if tree.parent[value.node] == copy_list]
        originals.sort(key=lambda value: value.info.name)
        listed_again.sort(key=lambda value: value.info.name)
        # The order of that list varies between exports, so the copies are paired by name.
        pairs = list(zip(originals, listed_again, strict=False))
        for _, copy in pairs:
            copy.is_parameter = False
        first = group[0]
        # Large equal matrices are copies wherever they lie, unless they are all zeros or ones.
        if tensors and first.key and first.elements >= _SMALLEST_COPY:
            stored = tensors[first.key]
            if len(stored.shape) > 1 and not is_uniform(stored):
                pairs = [(first, other) for other in group[1:]]
        for original, copy in pairs:
            copy.role, copy.copy_of = Role.DUPLICATE, original.node


@once_per_owner
def inventory(document: Document) -> Inventory:
    """List a document's values with their roles, and total their bytes up the tree."""
    graph = document.objects
    tree = document.tree
    tensors = document.tensors
    infos = [graph.info(node) for node in jobs.each(range(len(graph)))]
    roles = _training_roles(document, infos)
    result = Inventory(bytes_below=[0] * len(graph))
    for node in jobs.each(tree.order):
        info = infos[node]
        keys: list[str | None] = [key for key in graph.keys(node) if tensors and key in tensors]
        if not keys and info.kind == ObjectKind.VARIABLE:
            # A variable is listed even if no tensor is stored for it.
            keys = [None]
        for key in keys:
            # Several nodes may name one key, whose bytes must count only once.
            if key in result.node_of_key:
                continue
            role = roles.get(node) or _role_by_name(document, node, info, key)
            value = Value(node, info, role, is_parameter=role == Role.WEIGHT)
            if tensors and key is not None:
                tensor = tensors[key]
                value.key = key
                # A damaged index may state a negative size.
                value.nbytes = max(0, tensor.nbytes)
                value.elements = tensor.size
                result.node_of_key[key] = node
            elif info.shape is not None:
                # A variable with an unknown size counts as empty.
                value.elements = math.prod(size or 0 for size in info.shape)
            result.values.append(value)
            result.bytes_below[node] += value.nbytes
    _mark_duplicates(document, result.values)
    if graph.tied:
        for value in result.values:
            if value.node in graph.tied:
                value.role, value.copy_of = Role.DUPLICATE, graph.tied[value.node]
                value.is_parameter = False
    for node in reversed(tree.order):
        parent = tree.parent[node]
        if parent != NOWHERE:
            result.bytes_below[parent] += result.bytes_below[node]
    return result
