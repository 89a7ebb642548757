"""Say what each stored value is for: a weight, optimizer state, a copy, and so on."""

import math
import re
from collections import defaultdict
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
from savedmodel_explorer.model.ops.view import VARIABLE_OPS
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
"""TensorFlow 1 ends the name of a slot in these ways, whatever its layer is called."""
_UNDER_OPTIMIZER = re.compile(rf"(?:^|/)(?:{_OPTIMIZER}|optimizer)/(?P<rest>.+)")
_NUMBERED_SLOT = re.compile(r"(m|v|vhat|moment|accumulator|delta_accumulator)_[0-9]+(_[0-9]+)?")
_LORA_RANK = "lora/vars/rank"
_COUNTERS = ("save_counter", "global_step", "step", "seed_generator_state", "_state_var")
_SMALLEST_COPY = 64
"""Smaller tensors are too often equal by chance or by initialization."""
_ONES = {"float32": b"\0\0\x80\x3f", "float16": b"\0\x3c", "bfloat16": b"\x80\x3f"}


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
    is_parameter: bool = False
    """A weight that happens to equal another is one too, but one that is listed twice is not."""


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


def _training_roles(document: Document, infos: list[ObjectInfo]) -> dict[int, Role]:
    graph, tree = document.objects, document.tree
    roles = {slot.node: Role.OPTIMIZER for slot in graph.slots}
    holders = {
        node: Role.OPTIMIZER if info.kind != ObjectKind.METRIC else Role.METRIC
        for node, info in enumerate(infos)
        if node != ROOT
        and (
            info.kind in (ObjectKind.OPTIMIZER, ObjectKind.METRIC)
            or (tree.edge_name[node] == "optimizer" and graph.stored)
        )
    }
    for node, edges in enumerate(graph.edges):
        if tree.edge_name[node] in ("metrics", "_metrics") and graph.stored:
            holders |= {c: Role.METRIC for _, c in edges if graph.has(c) and graph.edges[c]}
    if not holders:
        return roles
    # An optimizer also points at the weights that it trains, but the model reaches those itself.
    outside = _reachable(document, [ROOT], set(holders))
    for holder, role in holders.items():
        for node in _reachable(document, [holder], outside if role == Role.OPTIMIZER else {ROOT}):
            roles.setdefault(node, role)
    return roles


def _reachable(document: Document, queue: list[int], closed: set[int]) -> set[int]:
    graph = document.objects
    seen = set(queue)
    for node in jobs.each(queue):
        for name, child in graph.edges[node]:
            known = child in seen or child in closed
            if not known and graph.has(child) and name not in ("_trainable_variables", "keras_api"):
                seen.add(child)
                queue.append(child)
    return seen


def _is_optimizer_state(document: Document, info: ObjectInfo, name: str) -> bool:
    """A layer may be named like an optimizer, so a scope of that name is not enough."""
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
    """Where a graph has variables, some of its constants only start them off or train them."""
    view, flows = document.ops, document.flows
    if (
        not view
        or not flows
        or not any(op.op in VARIABLE_OPS for op in view.computation.graph.node)
    ):
        return set()
    return {step.op.name for step in flows.every_step if not flows.whole_graph.is_forward(step)}


def _role_by_name(document: Document, node: int, info: ObjectInfo, key: str | None) -> Role:
    if key == _LORA_RANK:
        return Role.STATE
    if not document.objects.stored and not document.objects.has_layers:
        if info.kind == ObjectKind.CONSTANT:
            is_weight = info.shape and dtypes.is_inexact(info.dtype)
            return Role.WEIGHT if is_weight and info.name not in _idle_ops(document) else Role.STATE
        if _is_optimizer_state(document, info, key or info.name):
            return Role.OPTIMIZER
        if key is None and document.tensors and document.kind != ModelKind.GRAPH_DEF:
            return Role.STATE  # a local variable, or one part of a partitioned one
    if info.kind != ObjectKind.VARIABLE or not dtypes.item_size(info.dtype):
        return Role.STATE
    tree = document.tree
    if dtypes.is_inexact(info.dtype):
        holder = tree.chain(node)[-3:-1] if tree.edge_name[node].isdigit() else ()
        is_rnn_state = [tree.edge_name[step] for step in holder] == ["keras_api", "states"]
        return Role.STATE if is_rnn_state else Role.WEIGHT
    is_counter = document.tree.edge_name[node] in _COUNTERS or info.name.endswith(_COUNTERS)
    return Role.STATE if is_counter else Role.WEIGHT


def is_uniform(tensor: Tensor) -> bool:
    """Say whether a tensor is all zeros or all ones, from its checksum and without reading it.

    A damaged tensor, or one that is not in a bundle's data file, counts as uniform.
    """
    if not isinstance(tensor, ShardTensor) or tensor.problem():
        return True
    for element in (b"\0", _ONES.get(tensor.dtype, b"\1")):
        block = element * (min(tensor.nbytes, BLOCK_BYTES) // len(element))
        crc = 0
        for start in range(0, tensor.nbytes, BLOCK_BYTES):
            crc = google_crc32c.extend(crc, block[: tensor.nbytes - start])
        if masked(crc) == tensor.checksum:
            return True
    return False


def _mark_duplicates(document: Document, values: list[Value]) -> None:
    tree = document.tree
    tensors = document.tensors
    # A Keras 3 export lists a second copy of each weight here.
    copies = document.objects.child(ROOT, ALL_VARIABLES)
    alike: dict[object, list[Value]] = defaultdict(list)
    for value in jobs.each(values):
        large = value.elements >= _SMALLEST_COPY and len(value.info.shape or ()) > 1
        if value.role == Role.WEIGHT and (large or copies is not None):
            tensor = tensors.get(value.key or "") if tensors else None
            identity = tensor.identity if tensor else (value.info.dtype, value.info.shape)
            alike[identity or value.node].append(value)
    for group in (group for group in alike.values() if len(group) > 1):
        originals = [value for value in group if tree.parent[value.node] != copies]
        listed_again = [value for value in group if tree.parent[value.node] == copies]
        for side in (originals, listed_again):
            side.sort(key=lambda value: value.info.name)
        pairs = list(zip(originals, listed_again, strict=False))
        for _, copy in pairs:
            copy.is_parameter = False
        first = group[0]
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
    stored = Inventory(bytes_below=[0] * len(graph))
    for node in jobs.each(tree.order):
        info = infos[node]
        keys: list[str | None] = [key for key in graph.keys(node) if tensors and key in tensors]
        if not keys and info.kind == ObjectKind.VARIABLE:
            keys = [None]
        for key in keys:
            if key in stored.node_of_key:
                continue
            value = Value(node, info, roles.get(node) or _role_by_name(document, node, info, key))
            if tensors and key is not None:
                tensor = tensors[key]
                value.key = key
                value.nbytes = max(0, tensor.nbytes)
                value.elements = tensor.size
                stored.node_of_key[key] = node
            elif info.shape is not None:
                value.elements = math.prod(size or 0 for size in info.shape)
            value.is_parameter = value.role == Role.WEIGHT
            stored.values.append(value)
            stored.bytes_below[node] += value.nbytes
    _mark_duplicates(document, stored.values)
    if graph.tied:
        for value in stored.values:
            if value.node in graph.tied:
                value.role, value.copy_of = Role.DUPLICATE, graph.tied[value.node]
                value.is_parameter = False
    for node in reversed(tree.order):
        if tree.parent[node] >= 0:
            stored.bytes_below[tree.parent[node]] += stored.bytes_below[node]
    return stored
