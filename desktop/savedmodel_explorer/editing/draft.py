"""Hold a draft: a model with some edits made in memory, whose values stay in the original."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from savedmodel_explorer.analysis.checks.finding import Report
from savedmodel_explorer.analysis.predicting.copies import Correspondence
from savedmodel_explorer.base import jobs
from savedmodel_explorer.editing.edits import RefusedEdit
from savedmodel_explorer.formats.checkpoint.bundle import Bundle
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.main_graph import graph_document
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.schema import messages


@dataclass
class Plan:
    """The edits that rebuild the graph, which happens after all the others."""

    freezes: bool = False
    signature: str | None = None
    layer: str | None = None


def _identity_map(keys: Iterable[str]) -> dict[str, str]:
    return {key: key for key in keys}


class Draft:
    """The changes made so far to one model, held in memory until the copy is written."""

    def __init__(self, document: Document, report: Report) -> None:
        self.document, self.report = document, report
        self.left_out: set[Path] = set()
        self.new_keys: dict[str, str | None] = {}
        """The new name of each changed stored key, or None if it is left out."""
        self.changed_model: messages.SavedModel | None = None
        self.changed_objects: messages.TrackableObjectGraph | None = None
        self.changed_config: dict[str, Any] | None = None
        self.mends_names = False
        """Whether the backslashes in the names of a Keras file's weights become slashes."""
        self.plan = Plan()
        self.frozen_graph: messages.GraphDef | None = None
        self.is_bare_export = False
        """Whether the copy has only its graph and its variables."""
        self.moved_groups: dict[str, str | None] = {}
        """In a Keras file, these groups of weights get another path, or are left out."""
        self.layer_order: list[str] | None = None
        """For an .h5 file that was cut, the names of the layers that stay, in their new order."""
        self.signatures = {
            signature.key: Correspondence(
                signature.key,
                signature.key,
                _identity_map(signature.inputs),
                _identity_map(signature.outputs),
            )
            for signature in document.public_signatures
        }
        """The source's signature behind each signature of the copy, by the copy's key."""
        self.calls: list[Correspondence] = []
        """The calls of copy and source that must agree, if an edit has rebuilt the graph."""

    def model(self) -> "messages.SavedModel":
        """Return the SavedModel to change, or refuse unless it is a binary saved_model.pb.

        Asking for this marks the graph file as changed.
        """
        document = self.document
        if not document.is_saved_model:
            raise RefusedEdit(
                f"this edit is for a SavedModel, and {document.location.title} is none"
            )
        if document.graph_file.suffix != ".pb":
            name = document.graph_file.name
            raise RefusedEdit(f"only a binary saved_model.pb is rewritten without loss, not {name}")
        return self.any_model()

    def any_model(self) -> "messages.SavedModel":
        """Return the graph to change, whatever kind of file holds it."""
        if self.changed_model is None:
            self.changed_model = messages.SavedModel()
            self.changed_model.CopyFrom(graph_document(self.document).model)
        return self.changed_model

    def edited_document(self) -> Document:
        """Return the graph as it is with the edits so far, over the source's stored values."""
        source = graph_document(self.document)
        if self.changed_model is None:
            return source
        return Document(source.location, self.changed_model, source.meta_index)

    def meta(self) -> "messages.MetaGraphDef":
        """Return the opened meta graph to change, which marks the graph file as changed."""
        return self.model().meta_graphs[self.document.meta_index]

    @property
    def bundle(self) -> Bundle:
        """Return the source's checkpoint, or refuse if its values are stored in another way."""
        if not isinstance(self.document.tensors, Bundle):
            raise RefusedEdit(
                "the values are not in a checkpoint with an index, the one kind written"
            )
        return self.document.tensors

    def objects(self) -> "messages.TrackableObjectGraph":
        """Return the checkpoint's own object graph to change, which marks it as changed."""
        if self.changed_objects is None:
            # `copy_bundle` writes the changed graph only as a little-endian string.
            if self.bundle.header.endianness:
                raise RefusedEdit("the checkpoint is big-endian")
            stored = self.bundle[GRAPH_KEY].array().item()
            self.changed_objects = messages.TrackableObjectGraph.FromString(stored)
        return self.changed_objects

    @property
    def rewrites_values(self) -> bool:
        """Say whether the checkpoint must be written anew, and cannot just be copied."""
        return bool(self.new_keys) or self.changed_objects is not None

    def drop_keys(self, keys: Iterable[str]) -> int:
        """Leave stored keys out of the copy, and return the bytes that this saves."""
        # A dropped key maps to None, and one that no edit has touched is absent.
        not_yet_dropped = [key for key in keys if self.new_keys.get(key, key) is not None]
        self.new_keys |= dict.fromkeys(not_yet_dropped, None)
        return sum(self.bundle[key].nbytes for key in not_yet_dropped)


def edited_functions(graph: "messages.GraphDef") -> Iterator["messages.FunctionDef"]:
    """Yield each function, and write back only those that the caller changes."""
    library = graph.library.function
    for position, data in enumerate(jobs.each(list(library))):
        function = messages.FunctionDef.FromString(data)
        yield function
        # The messages are compared, since even an unchanged one may serialize to other bytes.
        if function != messages.FunctionDef.FromString(data):
            library[position] = function.SerializeToString()


def keep_only(items: Any, wanted: Callable[[Any], object]) -> None:
    """Delete from a repeated field, in place, each item that is not wanted."""
    for position in reversed(range(len(items))):
        if not wanted(items[position]):
            del items[position]


def pick(items: Any, positions: Sequence[int]) -> None:
    """Keep only the items at these positions of a repeated field, in this order."""
    count = len(items)
    # A repeated field of messages takes no assignment, so copies are added at its end.
    items.extend([items[position] for position in positions])
    del items[:count]
