"""Write the calls that load and try a Hugging Face folder or a keras-hub preset."""

import re

from savedmodel_explorer.analysis.loaders.loader import LoaderName, Loading
from savedmodel_explorer.formats.keras.pretrained import TASK, Publisher, adapter_in
from savedmodel_explorer.model.card import card_of
from savedmodel_explorer.model.document import Document

_PLAIN_NAME = re.compile(r"[A-Z][A-Za-z0-9]*")
_TASKS = re.compile(r"(Text|Image)Classifier$|(Causal|Masked|Seq2Seq)LM$")
"""Matches the task at the end of a keras-hub class's name, as CausalLM in GPT2CausalLM."""
_CALL_ANY_BACKBONE = """def ones(tensor):
    return np.ones([1, *(size or 8 for size in tensor.shape[1:])], tensor.dtype)
outputs = model(keras.tree.map_structure(ones, model.input))"""
"""Code that calls a model on a batch of one, with an arbitrary 8 for any other open size."""


def _transformers_code(document: Document) -> str:
    name = card_of(document).architecture.removeprefix("TF")
    # The name comes from a file, and goes into code only if it is a plain class name.
    name = name if _PLAIN_NAME.fullmatch(name) else "AutoModel"
    path = str(document.location.shown_path)
    # Release 5 of transformers has no TensorFlow classes.
    return (
        '# pip install "transformers<5" tf-keras\nimport transformers\n'
        f"model = transformers.TF{name}.from_pretrained({path!r})"
    )


def _preset_code(document: Document) -> str:
    folder = document.location.shown_path
    task = _TASKS.search(card_of(document).architecture)
    # A preset without a task.json holds only a backbone.
    if TASK not in document.members:
        kind = "Backbone"
    elif task:
        kind = task[0]
    else:
        kind = "Task"
    lines = ["import keras_hub", f"model = keras_hub.models.{kind}.from_preset({str(folder)!r})"]
    if adapter := adapter_in(document.members):
        backbone = "model" if kind == "Backbone" else "model.backbone"
        lines.append(f"{backbone}.load_lora_weights({str(folder / adapter)!r})")
    return "\n".join(lines)


def pretrained_loaders(document: Document, failure: Loading | None) -> dict[LoaderName, Loading]:
    """Say what the two generations of Keras make of the folder. Neither's plain call takes it.

    The generation that the folder's library needs gets that library's code. It gets `failure`
    instead if a check found that the files do not load, or could not read them.
    """
    if document.publisher == Publisher.TRANSFORMERS:
        why = "a Hugging Face folder is loaded by transformers, which needs tf-keras"
        own = Loading(False, why, ("transformers",), _transformers_code(document))
        return {LoaderName.KERAS_3: Loading(False, why), LoaderName.KERAS_2: failure or own}
    why = "a preset is loaded by keras_hub, which needs Keras 3"
    own = Loading(False, why, ("keras_hub",), _preset_code(document))
    return {LoaderName.KERAS_3: failure or own, LoaderName.KERAS_2: Loading(False, why)}


def pretrained_call(document: Document) -> str:
    """Write Python that calls the loaded model, whose inputs only its library knows."""
    if document.publisher == Publisher.TRANSFORMERS:
        return "outputs = model(model.dummy_inputs)"
    return f"import keras\n{_CALL_ANY_BACKBONE}"
