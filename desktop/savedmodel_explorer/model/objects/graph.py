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
    """The layers for which the stored order did not tell which layer inside gets which weight."""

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
        """Say whether a node is a list, tuple or dict, sooner than `info` and without the index."""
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
    def _holders(self) -> tuple[list[int], dict[int, list[int]]]:
        """Most nodes have one parent, so only those after the first get a list."""
        first = [-1] * len(self)
        later: dict[int, list[int]] = {}
        for parent, edges in enumerate(jobs.each(self.edges)):
            if not edges:
                continue
            for child in {child for _, child in edges if self.has(child)}:
                if first[child] < 0:
                    first[child] = parent
                else:
                    later.setdefault(child, []).append(parent)
        return first, later

    def parents(self, node: int) -> list[Edge]:
        """List the edges into a node, as (name, parent)."""
        if not self.has(node):
            return []
        first, later = self._holders
        holders = (first[node], *later.get(node, ())) if first[node] >= 0 else ()
        return [(name, by) for by in holders for name, child in self.edges[by] if child == node]

    def child(self, node: int, name: str) -> int | None:
        """Return the node that an edge of this name leads to, if there is a valid one."""
        return next((c for n, c in self.edges[node] if n == name and self.has(c)), None)


class StoredGraph(ObjectGraph):
    """What the object graphs of a SavedModel and of a checkpoint have in common."""

    def __init__(self, nodes: Any) -> None:
        self._nodes = nodes
        self._count = len(nodes)
        self._infos: list[ObjectInfo | None] = [None] * len(nodes)

    def __len__(self) -> int:
        return self._count

    def has(self, node: int) -> bool:
        return 0 <= node < self._count

    def info(self, node: int) -> ObjectInfo:
        if (info := self._infos[node]) is None:
            info = self._infos[node] = self._read_info(node)
        return info

    @abstractmethod
    def _read_info(self, node: int) -> ObjectInfo: ...

    @once
    def _links(self) -> tuple[list[Sequence[Edge]], list[Slot]]:
        """One pass gives both, since visiting a message costs as much as reading it."""
        edges: list[Sequence[Edge]] = []
        slots: list[Slot] = []
        for holder, node in enumerate(jobs.each(self._nodes)):
            if children := node.children:
                many = jobs.each(children) if len(children) > 1000 else children
                edges.append([(intern(edge.local_name), edge.node_id) for edge in many])
            else:
                edges.append(())
            if references := node.slot_variables:
                slots += [
                    Slot(holder, s.original_variable_node_id, s.slot_name, s.slot_variable_node_id)
                    for s in references
                ]
        return edges, slots

    def _read_edges(self) -> list[Sequence[Edge]]:
        return self._links[0]

    def _read_slots(self) -> list[Slot]:
        return self._links[1]

    def _looks_like_optimizer(self, node: int) -> bool:
        """Most optimizers are stored as plain objects, so go by what they hold."""
        if node in self.slots_of and any(s.optimizer == node for s in self.slots_of[node]):
            return True
        if len(self.edges[node]) > 64:
            return False
        names = {name.lstrip("_") for name, _ in self.edges[node]}
        counts_steps = bool(names & {"iter", "iterations"})
        return counts_steps and bool(names & {"learning_rate", "variables", "decay"})
