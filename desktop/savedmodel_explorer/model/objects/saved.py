"""Read the object graph of a SavedModel, and join it to its checkpoint's."""

import json
from collections.abc import Callable, Iterable, Sequence
from sys import intern
from typing import Any

from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.model.objects.checkpoint import CheckpointObjects
from savedmodel_explorer.model.objects.graph import (
    CONTAINERS,
    ObjectInfo,
    ObjectKind,
    StoredGraph,
)
from savedmodel_explorer.model.objects.pairing import join
from savedmodel_explorer.schema import dtypes, messages

_KINDS = {
    "asset": ObjectKind.ASSET,
    "function": ObjectKind.FUNCTION,
    "bare_concrete_function": ObjectKind.TRACE,
    "constant": ObjectKind.CONSTANT,
    "resource": ObjectKind.RESOURCE,
    "captured_tensor": ObjectKind.CAPTURED,
}
_IDENTIFIERS = {
    "trackable_list_wrapper": ObjectKind.LIST,
    "trackable_tuple_wrapper": ObjectKind.LIST,
    "trackable_dict_wrapper": ObjectKind.DICT,
    "signature_map": ObjectKind.DICT,
    "optimizer": ObjectKind.OPTIMIZER,
    "experimentalOptimizer": ObjectKind.OPTIMIZER,
    "tf_deprecated_optimizer": ObjectKind.OPTIMIZER,
    "_tf_keras_metric": ObjectKind.METRIC,
}
_PLAIN_IDENTIFIERS = ("_generic_user_object", "")


def parsed_json(text: str) -> Any:
    """Parse JSON text, or return None if it is invalid or nests too deep."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


class SavedObjects(StoredGraph):
    """A SavedModel's object graph, with its Keras metadata and its checkpoint's keys."""

    def __init__(
        self,
        meta: "messages.MetaGraphDef",
        keras: "messages.KerasSavedMetadata | None",
        checkpoint: Callable[[], CheckpointObjects | None],
        stored_keys: Callable[[], Iterable[str]],
    ) -> None:
        super().__init__(meta.object_graph_def.nodes)
        self._meta = meta
        self._keras_records = {record.node_id: record for record in keras.nodes} if keras else {}
        self._read_checkpoint_graph = checkpoint
        self._stored_keys = stored_keys
        self._configs: dict[int, Any] = {}

    def message(self, node: int) -> "messages.SavedObject":
        message: messages.SavedObject = self._nodes[node]
        return message

    @once
    def counterparts(self) -> dict[int, int]:
        """Give, for each node, the same object in the checkpoint's graph."""
        return join(self, self._checkpoint_graph) if self._checkpoint_graph else {}

    @once
    def _keys_by_path(self) -> dict[int, list[str]]:
        """Find each node's keys by the paths that they spell, if the checkpoint's graph is lost.

        That graph ends its data file, so an unfinished download loses it first.
        """
        # Few models need this, so the others are spared the import at start-up.
        from savedmodel_explorer.model.objects.key_paths import keys_by_node

        return keys_by_node(self, self._stored_keys())

    @once
    def _checkpoint_graph(self) -> CheckpointObjects | None:
        return self._read_checkpoint_graph()

    def keys(self, node: int) -> Sequence[str]:
        if (checkpoint := self._checkpoint_graph) is None:
            return self._keys_by_path.get(node, ())
        other = self.counterparts.get(node)
        return () if other is None else checkpoint.keys(other)

    def is_variable(self, node: int) -> bool:
        return bool(self._nodes[node].HasField("variable"))

    def is_container(self, node: int) -> bool:
        message = self._nodes[node]
        if not message.HasField("user_object"):
            return False
        return _IDENTIFIERS.get(message.user_object.identifier) in CONTAINERS

    def config(self, node: int) -> Any:
        if node not in self._configs:
            user_object = self.message(node).user_object
            record = self._keras_records.get(node)
            # A record left by an earlier save describes some other object.
            text = record.metadata if record and record.identifier == user_object.identifier else ""
            # Older releases keep the metadata in the object itself.
            text = text or user_object.metadata
            if not text:
                return None
            self._configs[node] = parsed_json(text)
        return self._configs[node]

    def _read_info(self, node: int) -> ObjectInfo:
        message = self.message(node)
        kind = message.WhichOneof("kind")
        if kind == "variable":
            stored = message.variable
            dtype, shape = dtypes.dtype_name(stored.dtype), dtypes.shape_of(stored.shape)
            return ObjectInfo(
                ObjectKind.VARIABLE,
                name=intern(stored.name),
                dtype=dtype,
                shape=shape,
                trainable=stored.trainable,
            )
        if kind == "asset":
            index = message.asset.asset_file_def_index
            assets = self._meta.asset_file_def
            name = assets[index].filename if 0 <= index < len(assets) else ""
            return ObjectInfo(ObjectKind.ASSET, name=name)
        if kind in _KINDS:
            return ObjectInfo(_KINDS[kind])
        return self._user_object_info(node, message)

    def _user_object_info(self, node: int, message: "messages.SavedObject") -> ObjectInfo:
        identifier = message.user_object.identifier
        info = ObjectInfo(_IDENTIFIERS.get(identifier, ObjectKind.OBJECT))
        if identifier == "trackable_tuple_wrapper":
            info.class_name = "tuple"
        elif info.kind == ObjectKind.OBJECT:
            if identifier.startswith("_tf_keras_"):
                info.kind = ObjectKind.LAYER
            elif self._looks_like_optimizer(node):
                info.kind = ObjectKind.OPTIMIZER
            elif identifier not in _PLAIN_IDENTIFIERS:
                info.class_name = identifier
        info.class_name = message.registered_name or info.class_name
        if isinstance(config := self.config(node), dict):
            info.class_name = str(config.get("class_name", info.class_name))
            info.name = str(config.get("name", ""))
        return info
