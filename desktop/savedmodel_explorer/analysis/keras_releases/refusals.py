"""List why a release of Keras refuses a whole model: its configuration, traces and weights."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from savedmodel_explorer.analysis.keras_releases.objections import (
    MODEL_CLASSES,
    Judge,
    Objection,
    Remedy,
)
from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.formats.keras.keras_file import WEIGHTS_NAMES, KerasFile, KerasForm
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import as_dict
from savedmodel_explorer.model.objects.graph import ROOT, ObjectGraph
from savedmodel_explorer.schema.keras_table import KerasRelease, is_stock_class

_LAYER_EDGE = re.compile(r"layer-\d+")
"""Matches the name of an edge from a model to one of its layers, in the object graph."""


def can_drop_arguments(file: KerasFile) -> bool:
    """Say whether a file is of a kind that leaving out spare arguments can mend.

    An archive of Keras 2 is not: Keras 3 refuses it for other reasons too, and Keras 2 needs
    some of those arguments.
    """
    is_from_keras_3 = file.form == KerasForm.ARCHIVE and file.version.startswith("3")
    return is_from_keras_3 or file.form == KerasForm.HDF5


def _is_untraced(graph: ObjectGraph, layer: int) -> bool:
    """Say whether a layer was saved without the trace of its call, which keras_api may hold."""
    holders = (layer, graph.child(layer, "keras_api"))
    trace = "call_and_return_conditional_losses"
    return all(holder is None or graph.child(holder, trace) is None for holder in holders)


def _untraced_layers(document: Document) -> Iterator[Objection]:
    """Yield an objection for each custom layer of an export that was saved without traces.

    Keras rebuilds a model by calling its layers, so it needs a trace where it lacks the class.
    """
    graph = document.objects
    pending = deque([ROOT])
    seen = {ROOT}
    while pending:
        holder = pending.popleft()
        if as_dict(graph.config(holder)).get("class_name") not in MODEL_CLASSES:
            continue
        layers = (node for name, node in graph.edges[holder] if _LAYER_EDGE.fullmatch(name))
        for node in layers:
            # A layer without metadata counts as a stock one, and so draws no objection.
            name = str(as_dict(graph.config(node)).get("class_name", "Layer"))
            if name in MODEL_CLASSES:
                if node not in seen:
                    seen.add(node)
                    pending.append(node)
            elif not is_stock_class(name) and _is_untraced(graph, node):
                text = f"the class {name} is the author's own, and was saved without traces"
                yield Objection(text, Remedy.CUSTOM_OBJECT, name, is_custom=True)


@once_per_owner
def _known_objections(_: Document) -> dict[KerasRelease, list[Objection]]:
    """Return a document's cache of objections, which starts empty."""
    return {}


def keras_objections(document: Document, release: KerasRelease) -> list[Objection]:
    """List the reasons for which a release refuses the model. Each release is asked once."""
    known = _known_objections(document)
    if release not in known:
        known[release] = _find_objections(document, release)
    return list(known[release])


def _find_objections(document: Document, release: KerasRelease) -> list[Objection]:
    if not (file := document.keras_file):
        # An export's layers are rebuilt from their traces, so of its configuration only the
        # settings that the model was compiled with are judged.
        config = as_dict(document.objects.config(ROOT))
        training = {"training_config": config.get("training_config")}
        return [*Judge(release, is_legacy=True).objections(training), *_untraced_layers(document)]
    is_legacy = file.form not in (KerasForm.ARCHIVE, KerasForm.FOLDER)
    objections = Judge(release, is_legacy).objections(file.config)
    # `edit --fix` mends a configuration only for Keras 3, and only in some kinds of file.
    if release.generation != 3 or not can_drop_arguments(file):
        for index, objection in enumerate(objections):
            if objection.remedy == Remedy.DROP:
                objections[index] = replace(objection, remedy=Remedy.NONE)
    h5_name, _json_name, npz_name = WEIGHTS_NAMES
    if npz_name in file.members and h5_name not in file.members:
        objections.append(Objection("it does not read weights in the npz form"))
    if file.has_backslashes:
        # `edit --fix` mends this by turning the backslashes into slashes.
        objections.append(Objection("its weights have Windows names", Remedy.DROP))
    is_older = any(group.startswith("_layer_checkpoint") for group in file.groups)
    if is_older and release.generation == 3:
        objections.append(Objection("its weights are laid out as in Keras 2.13 and 2.14"))
    return objections
