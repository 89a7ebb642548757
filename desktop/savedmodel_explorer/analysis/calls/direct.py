"""Write Python that calls a frozen graph or a Keras file, neither of which has a signature."""

import re
from collections.abc import Mapping
from typing import Any

from savedmodel_explorer.analysis.calls.roles import is_named_as_mask
from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.runner import run_checks
from savedmodel_explorer.analysis.loaders.loader import best_code
from savedmodel_explorer.analysis.loaders.loaders import loaders_of
from savedmodel_explorer.analysis.loaders.pretrained_loading import pretrained_call
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.model.card import card_of
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import LayerConfig, as_source, untupled
from savedmodel_explorer.model.main_graph import main_flow
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.shapes import TensorType

NO_SERVER = "A server takes only a SavedModel, so there is just a Python snippet."
_NUMPY_DTYPE = re.compile(r"bool|(u?int|float|complex)[0-9]+")
"""Matches the names of the dtypes that NumPy has too."""
_DEEPEST_NESTING = 20


def _array_code(known: TensorType, name: str = "") -> str:
    """Write the NumPy call that makes up a value for an input."""
    shape = [1 if size is None else size for size in known.shape or ()]
    is_numpy = _NUMPY_DTYPE.fullmatch(known.dtype)
    # TensorFlow 1's dropout is fed the share of values to keep, usually as "keep_prob".
    zero_drops_everything = "keep_prob" in name or is_named_as_mask(name)
    if is_numpy and zero_drops_everything:
        return f"np.ones({shape}, {known.dtype!r})"
    if known.dtype == "string":
        return f"np.full({shape}, b'', object)"
    dtype = known.dtype if is_numpy else "float32"
    return f"np.zeros({shape}, {dtype!r})"


def _nested_code(ends: Any, arrays: Mapping[str, str], depth: int = 0) -> str:
    """Write the lists and dicts of a model's `input_layers`, with an array for each layer."""
    ends = untupled(ends)
    if source := as_source(ends):
        return arrays.get(source.layer, "None")
    if depth > _DEEPEST_NESTING or not isinstance(ends, list | dict):
        return "None"
    if isinstance(ends, list):
        return f"[{', '.join(_nested_code(end, arrays, depth + 1) for end in ends)}]"
    pairs = (f"{key!r}: {_nested_code(ends[key], arrays, depth + 1)}" for key in sorted(ends))
    return f"{{{', '.join(pairs)}}}"


def direct_snippet(document: Document) -> str:
    """Write Python that loads a model without signatures and calls it on made-up inputs."""
    report = run_checks(document, quick=True)
    network, loaders = network_of(document), loaders_of(document, report)
    if not (loading := best_code(loaders)):
        first_loader = next(iter(loaders.values()))
        cause = f"No loader takes {document.location.title}: {first_loader.why}"
        raise wrong_call(cause, "See its health.")
    lines = ["import numpy as np", loading, ""]
    if report.has(Code.GRAPH_NOT_FROZEN):
        lines.append("# The file holds no trained values. Restore them from a checkpoint first.")
    if any(known.shape is None for known in network.inputs.values()):
        lines.append("# The file does not give every input's shape. Put yours in.")
    # The default inputs fill the free axes with sizes at which the layers fit.
    inputs = network.default_inputs or network.inputs
    # A graph is loaded as `session`, and anything else as `model`.
    if flow := main_flow(document):
        entry = flow.entry
        feeds = (
            f"    {op_output.name!r}: {_array_code(inputs[key], key)},"
            for key, op_output in entry.inputs.items()
        )
        fetches = [op_output.name for op_output in entry.outputs.values()]
        lines += ["inputs = {", *feeds, "}", f"outputs = session.run({fetches!r}, inputs)"]
    elif card_of(document).publisher and not inputs:
        # The file of a pretrained model gives no inputs here, but its library knows them.
        lines.append(pretrained_call(document))
    elif not inputs:
        lines.append(
            "# The file does not say what the model takes. Call it on an example of yours."
        )
        return "\n".join([*lines, "model.summary()"])
    else:
        arrays = [_array_code(known, name) for name, known in inputs.items()]
        for position, known in enumerate(inputs.values()):
            if known.dtype == "string":  # Keras 3 takes no NumPy array of objects.
                arrays[position] = f"tf.constant({arrays[position]})"
        if any(known.dtype == "string" for known in inputs.values()):
            lines.insert(1, "import tensorflow as tf")
        arguments = arrays[0] if len(arrays) == 1 else f"[{', '.join(arrays)}]"
        config = LayerConfig(document.objects.config(ROOT))
        ends = config.ends("input_layers")
        # A model is called with the same lists and dicts of inputs that it was built on.
        if len(ends) > 1 or any(end.key for end in ends):
            by_layer = dict(zip(inputs, arrays, strict=True))
            arguments = _nested_code(config.settings["input_layers"], by_layer)
        lines.append(f"outputs = model.predict({arguments})")
    return "\n".join([*lines, "print(outputs)"])
