"""A document is one opened model. It reads the graph file at once, and the rest on first use.

The code for each part is imported on first use too, since a short command needs little of it.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from google.protobuf.message import DecodeError, Message

from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage, files
from savedmodel_explorer.formats.files import Stamp
from savedmodel_explorer.locating.location import Location, ModelKind
from savedmodel_explorer.model.parts import Part, Salvaged
from savedmodel_explorer.model.signatures import INIT_KEY, Signature, read_signatures
from savedmodel_explorer.schema import messages

if TYPE_CHECKING:
    from savedmodel_explorer.formats.keras.keras_file import KerasFile
    from savedmodel_explorer.formats.keras.pretrained import Publisher
    from savedmodel_explorer.formats.members import Member
    from savedmodel_explorer.formats.tensor import TensorStore
    from savedmodel_explorer.model.assets import Asset
    from savedmodel_explorer.model.flow.flow import Flows
    from savedmodel_explorer.model.objects.checkpoint import CheckpointObjects
    from savedmodel_explorer.model.objects.graph import ObjectGraph
    from savedmodel_explorer.model.objects.saved import SavedObjects
    from savedmodel_explorer.model.objects.spanning_tree import SpanningTree
    from savedmodel_explorer.model.ops import saver
    from savedmodel_explorer.model.ops.computation import Computation
    from savedmodel_explorer.model.ops.paths import Paths
    from savedmodel_explorer.model.ops.reach import Reach, Run
    from savedmodel_explorer.model.ops.tables import LookupTable
    from savedmodel_explorer.model.ops.view import OpsView
    from savedmodel_explorer.model.stores import StoredValues

_WEIGHTS_FILE = re.compile(r"\.(h5|npz|h5\.index\.json|weights\.json)$")
M = TypeVar("M", bound=Message)


class Document:
    """One opened model, which builds its objects, flows and tensors on first use."""

    def __init__(
        self,
        where: Location,
        model: messages.SavedModel,
        meta_index: int = 0,
        keras: KerasFile | None = None,
        graph_damage: ExplorerError | None = None,
    ) -> None:
        self.location = where
        self.kind = where.kind
        self.model = model
        """The SavedModel message. A bare graph is wrapped in one, and a checkpoint's is empty."""
        self.meta_index = meta_index
        self.meta = model.meta_graphs[meta_index] if model.meta_graphs else None
        self.keras_file = keras
        self._graph_damage = graph_damage

    @once
    def _stored(self) -> StoredValues:
        from savedmodel_explorer.model.stores import StoredValues

        return StoredValues(self.location, self.meta, self.keras_file)

    def damage(self, part: Part) -> ExplorerError | None:
        """Say what is wrong with a part, which is read now if that has not happened yet."""
        match part:
            case Part.GRAPH:
                return self._graph_damage
            case Part.TENSORS:
                return self._stored.tensors.damage
            case Part.OBJECTS:
                return self._stored.object_graph.damage
            case Part.CARD:
                return self.keras_file.card_problem if self.keras_file else None
            case Part.FINGERPRINT:
                return self._fingerprint.damage
            case Part.KERAS_METADATA:
                return self._keras_metadata.damage
            case Part.DEBUG_INFO:
                return self._debug_info.damage

    def problems(self, *parts: Part) -> list[ExplorerError]:
        """List the errors of those of the parts that are damaged."""
        return [error for part in parts if (error := self.damage(part))]

    def require(self, *parts: Part) -> None:
        """Raise the error of the first of the parts that is damaged."""
        if problems := self.problems(*parts):
            raise problems[0].copy()

    @property
    def graph_file(self) -> Path:
        """The file to name for the graph, which a damaged export may lack."""
        where = self.location
        if where.file:
            return where.file
        return where.path / "saved_model.pb" if self.is_saved_model else where.path

    @property
    def is_saved_model(self) -> bool:
        return self.kind == ModelKind.SAVED_MODEL

    @property
    def is_servable(self) -> bool:
        """Say whether a server takes the model, and finds its meta graphs by tag."""
        return self.is_saved_model

    @property
    def owns_its_folder(self) -> bool:
        """Say whether every file in the model's folder belongs to it, assets included."""
        return self.is_saved_model

    @property
    def keeps_weights_as_constants(self) -> bool:
        return self.kind == ModelKind.GRAPH_DEF

    @property
    def holds_only_values(self) -> bool:
        """Say whether the file is only values, for a program to restore into its own model."""
        return self.kind == ModelKind.CHECKPOINT

    @property
    def has_keras_config(self) -> bool:
        """Say whether a Keras configuration, and no graph, defines its computation."""
        return bool(self.keras_file and self.keras_file.config)

    @property
    def has_keras_weights(self) -> bool:
        return bool(self.keras_file and self.keras_file.has_weights)

    @property
    def is_architecture_only(self) -> bool:
        return bool(self.keras_file and not self.keras_file.has_weights)

    @property
    def is_called_directly(self) -> bool:
        """Say whether Python can call the model, though it has no signatures."""
        return self.has_keras_config or self.keeps_weights_as_constants or bool(self.publisher)

    @property
    def publisher(self) -> Publisher | None:
        """Name the library that loads the model, if it is the folder of a pretrained one."""
        return self.keras_file.publisher if self.keras_file else None

    @property
    def side_files(self) -> dict[str, Member]:
        """Return a pretrained model's files that hold no weights, such as its tokenizer's."""
        members = self.members.items() if self.publisher else ()
        return {name: member for name, member in members if not _WEIGHTS_FILE.search(name)}

    @property
    def strangers(self) -> list[str]:
        """Name the files in a pretrained model's folder that are no part of it, and not read."""
        return self.keras_file.strangers if self.keras_file else []

    @once
    def has_compiled_code(self) -> bool:
        """Say whether some of the work is compiled, as in a JAX export. That code is not read."""
        from savedmodel_explorer.schema.op_table import COMPILED_OPS

        return not self.declared_ops.isdisjoint(COMPILED_OPS)

    @once
    def declared_ops(self) -> set[str]:
        """Return the kinds of op that can be learned without parsing any function.

        A meta graph lists those of its functions too. Without that list, only the top level counts.
        """
        if not self.meta:
            return set()
        listed = {op.name for op in self.meta.meta_info_def.stripped_op_list.op}
        return listed or {op.op for op in self.meta.graph_def.node}

    @property
    def has_flat_variable_lists(self) -> bool:
        """Say whether the objects are only lists of variables, as in a Keras 3 export."""
        from savedmodel_explorer.model.objects.bookkeeping import ALL_VARIABLES
        from savedmodel_explorer.model.objects.graph import ROOT

        return (
            self.saved_objects is not None and self.objects.child(ROOT, ALL_VARIABLES) is not None
        )

    @property
    def saved_objects(self) -> SavedObjects | None:
        """Return the objects if they are a SavedModel's, which include functions and constants."""
        from savedmodel_explorer.model.objects.saved import SavedObjects

        # Without a graph the answer is None, so the objects need not be built to find that out.
        graph = self.objects if self.meta else None
        return graph if isinstance(graph, SavedObjects) else None

    @property
    def tags(self) -> list[str]:
        """The tags of the chosen meta graph."""
        return list(self.meta.meta_info_def.tags) if self.meta else []

    @property
    def tensorflow_version(self) -> str:
        return self.meta.meta_info_def.tensorflow_version if self.meta else ""

    @property
    def keras_version(self) -> str:
        from savedmodel_explorer.model.objects.graph import ROOT

        if self.keras_file:
            return self.keras_file.version
        has_object_graph = self.meta and self.meta.object_graph_def.nodes
        config = self.objects.config(ROOT) if has_object_graph else None
        return str(config.get("keras_version", "")) if isinstance(config, dict) else ""

    @property
    def json_records(self) -> dict[str, Any]:
        """Return the parts of the file that are no protobuf messages, by title."""
        file = self.keras_file
        if file is None:
            return {}
        records: dict[str, Any] = {
            "Keras configuration": file.config,
            "HDF5 attributes": file.groups,
        }
        if file.card:
            records["Description"] = file.card
        return records

    @once
    def signatures(self) -> dict[str, Signature]:
        return read_signatures(self.meta) if self.meta else {}

    @property
    def public_signatures(self) -> list[Signature]:
        """The signatures without TensorFlow's internal init op and train op."""
        return [signature for signature in self.signatures.values() if not signature.is_internal]

    @once
    def computation(self) -> Computation | None:
        """The stored graph and its library of functions, if there is a graph."""
        from savedmodel_explorer.model.ops.computation import Computation

        return Computation(self.meta.graph_def, self.graph_file) if self.meta else None

    @once
    def assets(self) -> list[Asset]:
        from savedmodel_explorer.model.assets import read_assets

        return read_assets(self.meta, self.location.folder) if self.meta else []

    @property
    def tensors(self) -> TensorStore | None:
        """The stored values by key, or None if there are none or they cannot be opened."""
        return self._stored.tensors.value

    @property
    def checkpoint_objects(self) -> CheckpointObjects | None:
        """The object graph that is stored among the tensors, if there is one."""
        return self._stored.object_graph.value

    @once
    def objects(self) -> ObjectGraph:
        """The stored object graph, or else a tree made from Keras layers or from names."""
        from savedmodel_explorer.model.objects.built import scope_tree
        from savedmodel_explorer.model.objects.saved import SavedObjects

        if self.keras_file:
            from savedmodel_explorer.model.objects.keras import keras_tree

            return keras_tree(self.keras_file)
        if self.meta and self.meta.object_graph_def.nodes:
            # A lambda that held `self` would form a cycle, which only garbage collection frees.
            stored = self._stored
            return SavedObjects(
                self.meta,
                self.keras_metadata,
                lambda: stored.object_graph.value,
                lambda: stored.tensors.value or (),
            )
        # A damaged graph file may have lost its objects, and then the checkpoint's stand in.
        if (not self.meta or self._graph_damage) and self.checkpoint_objects:
            return self.checkpoint_objects
        restored_from = {
            restored.variable: restored.key
            for restored in self.restored_keys
            # The key of a slice names the whole tensor, of which this variable is only a part.
            if not restored.slice_spec
        }
        return scope_tree(self.computation, self.tensors, restored_from)

    @once
    def tree(self) -> SpanningTree:
        """Return the tree without bookkeeping, whose paths are the ones that people are shown."""
        from savedmodel_explorer.model.objects.bookkeeping import tidy_tree

        return tidy_tree(self.objects)

    @once
    def raw_tree(self) -> SpanningTree:
        """Return the tree of every edge, whose paths are those that TensorFlow makes keys from."""
        from savedmodel_explorer.model.objects.spanning_tree import SpanningTree

        return SpanningTree(self.objects)

    @once
    def ops(self) -> OpsView | None:
        """The stored ops with their edges and calls resolved, if there is a graph."""
        from savedmodel_explorer.model.ops.view import OpsView

        return OpsView(self.meta, self.computation) if self.meta and self.computation else None

    @once
    def flows(self) -> Flows | None:
        """The inlined, typed graph of each entry point, if there is a graph."""
        from savedmodel_explorer.model.flow.flow import Flows

        return Flows(self.ops, self.signatures.values()) if self.ops else None

    @once
    def paths(self) -> Paths | None:
        """The finder of where the paths that ops open come from, if there is a graph."""
        from savedmodel_explorer.model.ops.paths import Paths

        return Paths(self.ops, self.assets) if self.ops else None

    @once
    def tables(self) -> list[LookupTable]:
        """The lookup tables that some op of the graph fills or reads."""
        from savedmodel_explorer.model.ops.tables import lookup_tables

        return lookup_tables(self.ops) if self.ops else []

    @once
    def runs(self) -> dict[str, Run]:
        """Return the signatures, and under INIT_KEY the op that runs at load."""
        from savedmodel_explorer.model.ops import saver
        from savedmodel_explorer.model.ops.reach import Run

        runs = {
            signature.key: Run(signature.fetched, signature.fed)
            for signature in self.public_signatures
        }
        if self.meta and (init := saver.init_op(self.meta)):
            runs[INIT_KEY] = Run([init])
        return runs

    @once
    def served(self) -> Reach | None:
        """Return the ops that the signatures and the init op need."""
        from savedmodel_explorer.model.ops.reach import Reach

        return Reach(self.ops, self.runs) if self.ops else None

    def reach_of(self, key: str) -> Reach | None:
        """Return the ops that one of `runs` needs, or None if there is no such run."""
        from savedmodel_explorer.model.ops.reach import Reach

        return Reach(self.ops, {key: self.runs[key]}) if self.ops and key in self.runs else None

    @once
    def restore_reach(self) -> Reach | None:
        """The ops that the saver's restore op needs, if the graph names one."""
        from savedmodel_explorer.model.ops.reach import Reach, Run

        if self.meta and self.ops and (restore := self.meta.saver_def.restore_op_name):
            return Reach(self.ops, {"restore": Run([restore])})
        return None

    @once
    def restored_keys(self) -> list[saver.RestoredKey]:
        """The checkpoint keys that the saver's restore op reads."""
        from savedmodel_explorer.model.ops import saver

        if self.ops and self.restore_reach:
            return saver.restored_keys(self.ops, self.restore_reach)
        return []

    @once
    def files(self) -> dict[Path, Stamp]:
        """Everything in a SavedModel's folder; for the other kinds, their own files."""
        if self.is_saved_model:
            return files.files_below(self.location.path)
        paths = [] if self.location.is_folder else [self.location.path]
        if self.tensors:
            paths += self.tensors.files
        return {path: stamp for path in paths if (stamp := files.stamp_of(path))}

    @once
    def members(self) -> dict[str, Member]:
        """Return the files inside a model that is a folder or an archive, by name."""
        from savedmodel_explorer.formats.members import folder_members

        if self.is_saved_model:
            return folder_members(self.location.path, self.files)
        return self.keras_file.members if self.keras_file else {}

    @once
    def contents(self) -> dict[Path, Stamp]:
        """Return the files, followed by an archive's members as if the archive were a folder."""
        contents = dict(self.files)
        if self.keras_file:
            for member in self.keras_file.members.values():
                if member.stamp:
                    # A member that is read in place has the stamp of the whole archive.
                    contents.setdefault(member.shown, member.stamp._replace(size=member.size))
        return contents

    def member_at(self, path: Path) -> Member:
        """Return the member that a path names, or else the plain file at that path."""
        from savedmodel_explorer.formats.members import file_member

        inside = path.is_relative_to(self.location.path)
        name = path.relative_to(self.location.path).as_posix() if inside else ""
        return self.members.get(name) or file_member(path)

    @property
    def keras_metadata(self) -> messages.KerasSavedMetadata | None:
        return self._keras_metadata.value

    @property
    def fingerprint(self) -> messages.FingerprintDef | None:
        return self._fingerprint.value

    @property
    def debug_info(self) -> messages.GraphDebugInfo | None:
        if self.meta and self.meta.graph_def.HasField("debug_info"):
            return self.meta.graph_def.debug_info
        return self._debug_info.value

    @once
    def _keras_metadata(self) -> Salvaged[messages.KerasSavedMetadata]:
        return self._read_optional_message(Part.KERAS_METADATA, messages.KerasSavedMetadata)

    @once
    def _fingerprint(self) -> Salvaged[messages.FingerprintDef]:
        return self._read_optional_message(Part.FINGERPRINT, messages.FingerprintDef)

    @once
    def _debug_info(self) -> Salvaged[messages.GraphDebugInfo]:
        return self._read_optional_message(Part.DEBUG_INFO, messages.GraphDebugInfo)

    def _read_optional_message(self, part: Part, kind: type[M]) -> Salvaged[M]:
        path = self.location.path / part
        # A dangling link passes this test, so that it is reported as damage.
        if not self.is_saved_model or not os.path.lexists(path):
            return Salvaged()
        try:
            data = files.read_whole(path)
            return Salvaged(kind.FromString(data))
        except ExplorerError as error:
            return Salvaged(None, error.copy())
        except DecodeError:
            # The three optional files share this code, which the API's list of problems shows.
            # The checks do not pass it on, and choose a finding's code by the part.
            return Salvaged(None, damage.diagnose(path, data, "stale-metadata", "is damaged"))

    def close(self) -> None:
        """Remove any temporary copy now, rather than when the last reference goes."""
        members = self.keras_file.members.values() if self.keras_file else ()
        for unpacked in {self.location.unpacked, *(member.unpacked for member in members)}:
            if unpacked:
                unpacked.remove()
