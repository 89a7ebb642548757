"""Find the tensors that belong to a model, by its kind."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.checkpoint.bundle import Bundle, index_path
from savedmodel_explorer.formats.checkpoint.legacy import read_legacy_checkpoint
from savedmodel_explorer.formats.proto.tensor_proto import ProtoTensor
from savedmodel_explorer.formats.tensor import ListedStore, TensorStore
from savedmodel_explorer.locating import checkpoint_folder
from savedmodel_explorer.locating.location import Location, ModelKind
from savedmodel_explorer.model.objects.checkpoint import CheckpointObjects, read_checkpoint_objects
from savedmodel_explorer.model.ops.view import VARIABLE_OPS
from savedmodel_explorer.model.parts import Salvaged
from savedmodel_explorer.schema import messages

if TYPE_CHECKING:
    from savedmodel_explorer.formats.keras.keras_file import KerasFile


def open_checkpoint(prefix: Path) -> TensorStore | None:
    """Open the V1 or V2 checkpoint at a prefix, or return None if there is none."""
    if os.path.isfile(prefix) and not os.path.lexists(index_path(prefix)):
        is_v1 = checkpoint_folder.is_legacy_checkpoint(prefix)
        return read_legacy_checkpoint([prefix]) if is_v1 else None
    if os.path.lexists(index_path(prefix)):
        return Bundle(prefix)
    # Only a sharded V1 checkpoint has neither an index nor a file at its prefix.
    folder = checkpoint_folder.read_checkpoint_folder(prefix.parent)
    checkpoint = folder.checkpoints.get(prefix.name)
    if not checkpoint or not checkpoint.legacy:
        return None
    if sharded := checkpoint_folder.LEGACY_SHARD_NAME.fullmatch(checkpoint.files[0].name):
        shard_count = int(sharded[2])
        for shard in range(shard_count):
            path = prefix.with_name(f"{prefix.name}-{shard:05}-of-{shard_count:05}")
            if path not in checkpoint.files:
                fix = "Copy all of the checkpoint's files again."
                raise ExplorerError("shard-missing", path, "is missing or damaged", fix)
    return read_legacy_checkpoint(checkpoint.files)


def _needs_variables(meta: "messages.MetaGraphDef | None") -> bool:
    """Say whether an export must have a checkpoint, as is assumed if its graph is unreadable.

    TensorFlow 2 always writes one, and TensorFlow 1 only for a graph that has variables.
    """
    if meta is None or meta.HasField("object_graph_def"):
        return True
    return meta.HasField("saver_def") and any(op.op in VARIABLE_OPS for op in meta.graph_def.node)


def open_store(
    where: Location, meta: "messages.MetaGraphDef | None", keras: "KerasFile | None"
) -> TensorStore | None:
    """Open the model's tensors, or return None when it rightly has none."""
    if keras:
        listed = ListedStore(keras.tensors, keras.files)
        listed.problem = keras.problem
        listed.links = list(keras.links)
        return listed
    if where.kind == ModelKind.GRAPH_DEF and meta:
        constants = [
            ProtoTensor(op.name, op.attr["value"].tensor, where.path)
            for op in meta.graph_def.node
            if op.op == "Const" and "value" in op.attr
        ]
        return ListedStore(constants, [where.path])
    if where.kind == ModelKind.META_GRAPH:
        # The weights of PREFIX.meta are in the checkpoint at PREFIX.
        # A file with no suffix gives no prefix other than its own path.
        return open_checkpoint(where.path.with_suffix("")) if where.path.suffix else None
    is_export = where.kind == ModelKind.SAVED_MODEL
    prefix = where.path / "variables" / "variables" if is_export else where.path
    store = open_checkpoint(prefix)
    if store or (is_export and not _needs_variables(meta)):
        return store
    fix = (
        "Copy the whole export, with its variables folder (cp -r)."
        if is_export
        else "Copy the .index file that belongs with the data files."
    )
    # The error names the index, or the folder that should hold it if that is missing too.
    lost = index_path(prefix) if os.path.isdir(prefix.parent) else prefix.parent
    # An index always has a suffix, and an export's variables folder has none.
    cause = "is missing" if lost.suffix else "(the folder of weights) is missing"
    raise ExplorerError("variables-missing", lost, cause, fix)


class StoredValues:
    """A model's tensors, and the object graph stored among them, both read on first use."""

    def __init__(
        self, where: Location, meta: "messages.MetaGraphDef | None", keras: "KerasFile | None"
    ) -> None:
        self._open = partial(open_store, where, meta, keras)

    @once
    def tensors(self) -> Salvaged[TensorStore]:
        try:
            store = self._open()
        except ExplorerError as error:
            return Salvaged(None, error.copy())
        return Salvaged(store, store.problem if store else None)

    @once
    def object_graph(self) -> Salvaged[CheckpointObjects]:
        store = self.tensors.value
        try:
            return Salvaged(read_checkpoint_objects(store) if store else None)
        except ExplorerError as error:
            return Salvaged(None, error.copy())
