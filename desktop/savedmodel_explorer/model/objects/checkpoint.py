"""Read a checkpoint's own object graph."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from sys import intern

from google.protobuf.message import DecodeError

from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage
from savedmodel_explorer.formats.checkpoint.shard_strings import StringTensor
from savedmodel_explorer.formats.tensor import TensorStore
from savedmodel_explorer.model.objects.graph import ObjectInfo, ObjectKind, StoredGraph
from savedmodel_explorer.schema import messages

GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
VARIABLE_VALUE = "VARIABLE_VALUE"
_Node = messages.TrackableObjectGraph.TrackableObject
_KINDS_BY_PREFIX = {"ITERATOR": ObjectKind.ITERATOR, "table": ObjectKind.RESOURCE}
"""The kind of an object, by the start of the name of an attribute that it stores."""
_EDGES_SAMPLED = 64
"""A node counts as a list if this many of its first edges are named by numbers."""


class _Nodes:
    """A list of objects, parsed on each access. As bytes they take under half the memory."""

    def __init__(self, serialized: Sequence[bytes]) -> None:
        self._serialized = serialized

    def __len__(self) -> int:
        return len(self._serialized)

    def __iter__(self) -> Iterator[_Node]:
        return map(_Node.FromString, self._serialized)

    def __getitem__(self, node: int) -> _Node:
        return _Node.FromString(self._serialized[node])


class CheckpointObjects(StoredGraph):
    """The object graph that a checkpoint stores among its tensors."""

    def __init__(self, serialized: Sequence[bytes], tensors: TensorStore) -> None:
        super().__init__(_Nodes(serialized))
        self._tensors = tensors

    def message(self, node: int) -> _Node:
        message: _Node = self._nodes[node]
        return message

    @once
    def _sorted_keys(self) -> list[str]:
        return sorted(self._tensors)

    def stored_under(self, key: str) -> list[str]:
        """List the stored keys that a key of the graph stands for, or else that key.

        A table or an iterator adds suffixes to the key that the graph names.
        """
        # An empty key is not looked for as a prefix, since it would match every stored key.
        if not key or key in self._tensors:
            return [key]
        known = self._sorted_keys
        start = end = bisect_left(known, key)
        while end < len(known) and known[end].startswith(key):
            end += 1
        return known[start:end] or [key]

    def keys(self, node: int) -> Sequence[str]:
        attributes = self._nodes[node].attributes
        keys: list[str] = []
        for attribute in attributes:
            # The index interns its keys too, so each key is held in memory only once.
            keys += self.stored_under(intern(attribute.checkpoint_key))
        return keys

    def _read_info(self, node: int) -> ObjectInfo:
        for attribute in self._nodes[node].attributes:
            if attribute.name == VARIABLE_VALUE:
                info = ObjectInfo(ObjectKind.VARIABLE, name=attribute.full_name)
                if tensor := self._tensors.get(attribute.checkpoint_key):
                    info.dtype, info.shape = tensor.dtype, tensor.shape
                return info
            for prefix, kind in _KINDS_BY_PREFIX.items():
                if attribute.name.startswith(prefix):
                    return ObjectInfo(kind)
        if self._looks_like_optimizer(node):
            return ObjectInfo(ObjectKind.OPTIMIZER)
        edges = self.edges[node]
        is_list = bool(edges) and all(name.isdigit() for name, _ in edges[:_EDGES_SAMPLED])
        return ObjectInfo(ObjectKind.LIST if is_list else ObjectKind.OBJECT)


def read_checkpoint_objects(tensors: TensorStore) -> CheckpointObjects | None:
    """Parse a checkpoint's object graph, or return None if it has none. Damage raises."""
    stored = tensors.get(GRAPH_KEY)
    if not isinstance(stored, StringTensor):
        return None
    try:
        graph = CheckpointObjects(
            messages.PackedObjectGraph.FromString(stored.scalar()).nodes, tensors
        )
        # Reading the edges parses every object, and so finds any damage now.
        has_objects = bool(graph.edges)
        return graph if has_objects else None
    except DecodeError:
        cause = "holds an object graph that is not valid protobuf"
        raise ExplorerError(
            "invalid-object-graph", stored.shard.path, cause, damage.COPY_AGAIN
        ) from None
