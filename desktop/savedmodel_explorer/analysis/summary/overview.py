"""Say what a document is, in a few facts."""

from dataclasses import dataclass

from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.base.text import counted, size_text
from savedmodel_explorer.locating import location
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.main_graph import graph_document
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import trainable_count
from savedmodel_explorer.model.network.parameters import parameters
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.parts import Part

_FOLDER_NAMES = {"transformers": "Hugging Face folder", "keras_hub": "keras-hub preset"}
WEIGHTS_ADVICE = (
    "This file holds weights alone. To use them, build the model in Keras and call "
    "model.load_weights on it."
)


@dataclass
class Totals:
    """A model's counts of parameters, and its size on disk."""

    parameters: int
    trainable: int | None
    disk_bytes: int
    is_counted: bool = True
    """False where some layer has weights that the file does not tell."""

    @property
    def parameters_text(self) -> str:
        """Word the count of parameters, and say so if it is a lower bound or not known."""
        if not self.is_counted and not self.parameters:
            return "parameters not known"
        return ("" if self.is_counted else "at least ") + counted(self.parameters, "parameter")


def headline(document: Document) -> list[str]:
    """List the facts that cost nothing to learn."""
    facts = [_FOLDER_NAMES.get(document.publisher or "") or location.KIND_NAMES[document.kind]]
    if document.tensorflow_version:
        facts.append(f"TensorFlow {document.tensorflow_version}")
    if document.keras_version:
        facts.append(f"Keras {document.keras_version}")
    if document.tags:
        noun = "tag" if len(document.tags) == 1 else "tags"
        facts.append(f"{noun} {', '.join(document.tags)}")
    return facts


def summary_line(document: Document, known: Totals | None) -> str:
    """Join the headline's facts, and the totals if they are known, into one line."""
    facts = headline(document)
    if known:
        facts += [known.parameters_text, size_text(known.disk_bytes)]
    return ", ".join(facts)


def advice(document: Document) -> str:
    """Say how to use a file that holds Keras weights alone, or return "" for any other."""
    graph = document.objects
    if not graph.has_layers or document.publisher:
        return ""
    is_alone = graph.config(ROOT) is None and not document.damage(Part.TENSORS)
    return WEIGHTS_ADVICE if is_alone else ""


@once_per_owner
def totals(document: Document) -> Totals:
    """Count a document's parameters and its bytes on disk.

    No function is parsed for these, so they are known long before the layers.
    """
    counted_weights = parameters(graph_document(document))
    is_counted = True
    if document.is_architecture_only:
        model = network_of(document).model
        counted_weights, is_counted = model.weights, model.is_counted
    # Compiled code may hold the weights as constants.
    if not counted_weights and document.has_compiled_code:
        is_counted = False
    return Totals(
        parameters=sum(weight.elements for weight in counted_weights),
        trainable=trainable_count(counted_weights) if is_counted else None,
        is_counted=is_counted,
        disk_bytes=sum(stamp.size for stamp in document.files.values()),
    )
