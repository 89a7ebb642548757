"""This module reads a checkpoint's own object graph."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import takewhile

from google.protobuf.message import DecodeError

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage
from savedmodel_explorer.formats.checkpoint.shard_strings import StringTensor
from savedmodel_explorer.formats.tensor import TensorStore
from savedmodel_explorer.model.lazy import once
from savedmodel_explorer.model.objects.graph import ObjectInfo, ObjectKind, StoredGraph
from savedmodel_explorer.schema import messages

GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
VARIABLE_VALUE = "VARIABLE_VALUE"
_KINDS = {"ITERATOR": ObjectKind.ITERATOR, "table": ObjectKind.RESOURCE}


class CheckpointObjects(StoredGraph):
    def __init__(self, graph: "messages.TrackableObjectGraph", tensors: TensorStore) -> None:
        super().__init__(graph.nodes)
        self._graph, self._tensors = graph, tensors

    def message(self, node: int) -> "messages.TrackableObjectGraph.TrackableObject":
        return self._graph.nodes[node]

    @once
    def _sorted_keys(self) -> list[str]:
        return sorted(self._tensors)

    def stored_under(self, key: str) -> list[str]:
        """A table or an iterator adds suffixes to the key that the graph names."""
        if not key or key in self._tensors:
            return [key]
        known = self._sorted_keys
        later = (known[i] for i in range(bisect_left(known, key), len(known)))
        return list(takewhile(lambda other: other.startswith(key), later)) or [key]

    def keys(self, node: int) -> Sequence[str]:
        attributes = self._graph.nodes[node].attributes
        keys: list[str] = []
        for attribute in attributes:
            keys += self.stored_under(attribute.checkpoint_key)
        return keys

    def _read_info(self, node: int) -> ObjectInfo:
        for attribute in self._graph.nodes[node].attributes:
            if attribute.name == VARIABLE_VALUE:
                info = ObjectInfo(ObjectKind.VARIABLE, name=attribute.full_name)
                if tensor := self._tensors.get(attribute.checkpoint_key):
                    info.dtype, info.shape = tensor.dtype, tensor.shape
                return info
            for prefix, kind in _KINDS.items():
                if attribute.name.startswith(prefix):
                    return ObjectInfo(kind)
        if self._looks_like_optimizer(node):
            return ObjectInfo(ObjectKind.OPTIMIZER)
        edges = self.edges[node]
        is_list = bool(edges) and all(name.isdigit() for name, _ in edges[:64])
        return ObjectInfo(ObjectKind.LIST if is_list else ObjectKind.OBJECT)


def read_checkpoint_objects(tensors: TensorStore) -> CheckpointObjects | None:
    stored = tensors.get(GRAPH_KEY)
    if not isinstance(stored, StringTensor):
        return None
    try:
        graph = messages.TrackableObjectGraph.FromString(stored.scalar())
    except DecodeError:
        cause = "holds an object graph that is not valid protobuf"
        raise ExplorerError(
            "invalid-object-graph", stored.shard.path, cause, damage.COPY_AGAIN
        ) from None
    return CheckpointObjects(graph, tensors) if graph.nodes else None
