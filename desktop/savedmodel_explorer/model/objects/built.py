"""Build a tree from slash-separated names, for the files that store no object graph."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.message import Message

from savedmodel_explorer.base import jobs
from savedmodel_explorer.formats.tensor import Tensor, TensorStore
from savedmodel_explorer.model.objects.graph import (
    ROOT,
    Edge,
    ObjectGraph,
    ObjectInfo,
    ObjectKind,
    Slot,
)
from savedmodel_explorer.model.ops.computation import Computation
from savedmodel_explorer.model.ops.view import VARIABLE_OPS
from savedmodel_explorer.schema import dtypes


@dataclass(slots=True)
class BuiltNode:
    """One node of a made-up tree, with its children by name."""

    info: ObjectInfo
    children: dict[str, int] = field(default_factory=dict)
    message: Message | None = None
    key: str | None = None
    config: Any = None


class BuiltObjects(ObjectGraph):
    """An object graph that is made up node by node, where the file stores none."""

    stored = False

    def __init__(self) -> None:
        self.nodes = [BuiltNode(ObjectInfo(ObjectKind.SCOPE))]
        self.other_paths: dict[str, int] = {}
        self.known_slots: list[Slot] = []

    def node_at(self, names: Sequence[str], below: int = ROOT) -> int:
        """Give the node at a path, and make it and any scopes above it if need be."""
        for name in names:
            children = self.nodes[below].children
            if name not in children:
                children[name] = len(self.nodes)
                self.nodes.append(BuiltNode(ObjectInfo(ObjectKind.SCOPE)))
            below = children[name]
        return below

    def add_tensor(self, names: Sequence[str], tensor: Tensor, below: int = ROOT) -> None:
        """Make the node at a path a variable that holds this tensor."""
        node = self.nodes[self.node_at(names, below)]
        node.info = ObjectInfo(ObjectKind.VARIABLE, "", tensor.key, tensor.dtype, tensor.shape)
        node.key = tensor.key

    def __len__(self) -> int:
        return len(self.nodes)

    def _read_edges(self) -> list[Sequence[Edge]]:
        return [list(node.children.items()) for node in self.nodes]

    def _read_slots(self) -> list[Slot]:
        return self.known_slots

    def info(self, node: int) -> ObjectInfo:
        return self.nodes[node].info

    def message(self, node: int) -> Message | None:
        return self.nodes[node].message

    def keys(self, node: int) -> Sequence[str]:
        key = self.nodes[node].key
        return () if key is None else (key,)

    def config(self, node: int) -> Any:
        return self.nodes[node].config


def scope_tree(
    computation: Computation | None, tensors: TensorStore | None, restored_from: dict[str, str]
) -> BuiltObjects:
    """Build a tree from the slash-separated names of the top-level ops and of the tensors.

    `restored_from` gives the key of each variable op that a saver restores.
    """
    tree = BuiltObjects()
    claimed = set()
    for op in jobs.each(computation.graph.node if computation else ()):
        node = tree.nodes[tree.node_at(op.name.split("/"))]
        node.message = op
        node.info = ObjectInfo(ObjectKind.OP, op.op, op.name)
        if op.op in (*VARIABLE_OPS, "Placeholder"):
            dtype, shape = op.attr.get("dtype"), op.attr.get("shape")
            node.info.dtype = dtypes.dtype_name(dtype.type) if dtype else ""
            node.info.shape = dtypes.shape_of(shape.shape) if shape else None
            if op.op == "Placeholder" and computation and computation.hides_unknown_shapes:
                # So old a graph writes an unknown shape like a scalar's.
                node.info.shape = node.info.shape or None
        if op.op in VARIABLE_OPS:
            node.info.kind, node.info.class_name = ObjectKind.VARIABLE, ""
        elif op.op == "Const" and (value := op.attr.get("value")):
            dtype_name = dtypes.dtype_name(value.tensor.dtype)
            value_shape = dtypes.shape_of(value.tensor.tensor_shape)
            node.info = ObjectInfo(ObjectKind.CONSTANT, "", op.name, dtype_name, value_shape)
        key = restored_from.get(op.name, op.name)
        # A constant can have a key too, since a bare GraphDef's tensors are its constants.
        if node.info.kind != ObjectKind.OP and tensors and key in tensors:
            node.key = key
            claimed.add(key)
    if tensors:
        for key in jobs.each(tensors):
            if key not in claimed:
                tree.add_tensor(key.split("/"), tensors[key])
    return tree
