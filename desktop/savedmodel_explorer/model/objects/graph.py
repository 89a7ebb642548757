"""Every kind of file is turned into this graph of objects."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from sys import intern
from types import MappingProxyType
from typing import Any, NamedTuple

from google.protobuf.message import Message

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.base.text import Shape, type_text

ROOT = 0
Edge = tuple[str, int]
"""A name and a node id, which in a damaged file may be out of range."""
_NO_PARENT = -1
_MANY_CHILDREN = 1000
"""Reading more edges of one node than this is slow enough to need steps of the job."""
_MOST_OPTIMIZER_EDGES = 64
"""A node with more edges is taken for no optimizer, which saves reading the names of long lists."""


class ObjectKind(StrEnum):
    """What a node of the object graph stands for."""

    OBJECT = "object"
    LAYER = "layer"
    OPTIMIZER = "optimizer"
    METRIC = "metric"
    LIST = "list"
    DICT = "dict"
    VARIABLE = "variable"
    CONSTANT = "constant"
    FUNCTION = "function"
    TRACE = "concrete function"
    ASSET = "asset"
    RESOURCE = "resource"
    CAPTURED = "captured tensor"
    ITERATOR = "iterator"
    SCOPE = "name scope"
    OP = "op"


CONTAINERS = (ObjectKind.LIST, ObjectKind.DICT)


class Slot(NamedTuple):
    """A variable, `node`, that an optimizer keeps under a name for one trained variable."""

    optimizer: int
    variable: int
    name: str
    node: int


@dataclass(slots=True)
class ObjectInfo:
    """The kind, class, name and type of one object."""

    kind: ObjectKind
    class_name: str = ""
    name: str = ""
    """The object's own name, as opposed to those of the edges that lead to it."""
    dtype: str = ""
    shape: Shape = None
    trainable: bool | None = None

    @property
    def type_text(self) -> str:
        return type_text(self.dtype, self.shape) if self.dtype else ""


class ObjectGraph(ABC):
    """A model's objects as numbered nodes, with named edges between them.

    Node 0 is the root. Edges may form cycles, and many may lead to one node.
    """

    stored = True
    """False for a tree that was made up from names."""
    has_layers = False
    """True for a made-up tree whose nodes are layers, and not name scopes."""
    other_paths: Mapping[str, int] = MappingProxyType({})
    """Further paths that lead to nodes, though no edges spell them."""
    tied: Mapping[int, int] = MappingProxyType({})
    """A map from each node that stores a weight once more to that weight's node."""
    placed_by_name: Collection[int] = ()
    """The layers whose weights went to their inner layers by name, since the order did not tell."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _read_edges(self) -> list[Sequence[Edge]]: ...

    @abstractmethod
    def _read_slots(self) -> list[Slot]: ...

    @abstractmethod
    def info(self, node: int) -> ObjectInfo:
        """Return a node's kind, class, name and type."""

    @abstractmethod
    def message(self, node: int) -> Message | None:
        """Return the record that the file holds for a node, if any."""

    @abstractmethod
    def keys(self, node: int) -> Sequence[str]:
        """List the keys that a node's values are stored under. The index may lack them."""

    def config(self, node: int) -> Any:
        """Return a node's Keras configuration, if it has one."""
        return None

    def is_container(self, node: int) -> bool:
        """Say whether a node is a list, tuple or dict, without reading the checkpoint's index."""
        return False

    def is_variable(self, node: int) -> bool:
        return self.info(node).kind == ObjectKind.VARIABLE

    def has(self, node: int) -> bool:
        """Say whether a node id is in range, which in a damaged file it may not be."""
        return 0 <= node < len(self)

    @once
    def edges(self) -> list[Sequence[Edge]]:
        """The children of every node, in stored order."""
        return self._read_edges()

    @once
    def slots(self) -> list[Slot]:
        return self._read_slots()

    @once
    def slots_of(self) -> dict[int, list[Slot]]:
        """List each slot under both its optimizer and its variable."""
        found: dict[int, list[Slot]] = {}
        for slot in self.slots:
            for holder in {slot.optimizer, slot.variable}:
                found.setdefault(holder, []).append(slot)
        return found

    @once
    def _parent_index(self) -> tuple[list[int], dict[int, list[int]]]:
        """Return each node's first parent, and the later parents of the nodes that have some.

        Most nodes have one parent, so this saves a list for each.
        """
        first = [_NO_PARENT] * len(self)
        later: dict[int, list[int]] = {}
        for parent, edges in enumerate(jobs.each(self.edges)):
            if not edges:
                continue
            for child in {child for _, child in edges if self.has(child)}:
                if first[child] == _NO_PARENT:
                    first[child] = parent
                else:
                    later.setdefault(child, []).append(parent)
        return first, later

    def parents(self, node: int) -> list[Edge]:
        """List the edges into a node, as (name, parent)."""
        if not self.has(node):
            return []
        first, later = self._parent_index
        if first[node] == _NO_PARENT:
            return []
        incoming: list[Edge] = []
        for parent in (first[node], *later.get(node, ())):
            incoming += [(name, parent) for name, child in self.edges[parent] if child == node]
        return incoming

    def child(self, node: int, name: str) -> int | None:
        """Return the node that an edge of this name leads to, if there is a valid one."""
        for edge_name, child in self.edges[node]:
            if edge_name == name and self.has(child):
                return child
        return None


class StoredGraph(ObjectGraph):
    """What the object graphs of a SavedModel and of a checkpoint have in common."""

    def __init__(self, nodes: Any) -> None:
        self._nodes = nodes
        self._count = len(nodes)
        self._infos: list[ObjectInfo | None] = [None] * len(nodes)

    def __len__(self) -> int:
        return self._count

    def has(self, node: int) -> bool:
        # This is asked for every edge, so it saves the base class's call of __len__.
        return 0 <= node < self._count

    def info(self, node: int) -> ObjectInfo:
        if (info := self._infos[node]) is None:
            info = self._infos[node] = self._read_info(node)
        return info

    @abstractmethod
    def _read_info(self, node: int) -> ObjectInfo: ...

    @once
    def _edges_and_slots(self) -> tuple[list[Sequence[Edge]], list[Slot]]:
        """Read the edges and the slots in one pass, since each visit to a message is costly."""
        edges: list[Sequence[Edge]] = []
        slots: list[Slot] = []
        for holder, node in enumerate(jobs.each(self._nodes)):
            if children := node.children:
                if len(children) > _MANY_CHILDREN:
                    children = jobs.each(children)
                edges.append([(intern(edge.local_name), edge.node_id) for edge in children])
            else:
                edges.append(())
            if references := node.slot_variables:
                slots += [
                    Slot(
                        holder,
                        slot.original_variable_node_id,
                        slot.slot_name,
                        slot.slot_variable_node_id,
                    )
                    for slot in references
                ]
        return edges, slots

    def _read_edges(self) -> list[Sequence[Edge]]:
        edges, _ = self._edges_and_slots
        return edges

    def _read_slots(self) -> list[Slot]:
        _, slots = self._edges_and_slots
        return slots

    def _looks_like_optimizer(self, node: int) -> bool:
        """Tell an optimizer by what it holds, since most are stored as plain objects."""
        if node in self.slots_of and any(slot.optimizer == node for slot in self.slots_of[node]):
            return True
        if len(self.edges[node]) > _MOST_OPTIMIZER_EDGES:
            return False
        # Newer optimizers hold these under private names, such as _iterations.
        names = {name.lstrip("_") for name, _ in self.edges[node]}
        counts_steps = bool(names & {"iter", "iterations"})
        return counts_steps and bool(names & {"learning_rate", "variables", "decay"})
