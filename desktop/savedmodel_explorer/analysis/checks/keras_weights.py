"""Check a Keras file's weights against what its configuration calls for."""

from collections.abc import Iterator

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import (
    Context,
    Evidence,
    Finding,
    NotRun,
    summarize_evidence,
)
from savedmodel_explorer.base.text import counted, listed, shape_text
from savedmodel_explorer.model.keras.config import TRANSPARENT_WRAPPERS
from savedmodel_explorer.model.keras.weight_shapes import has_no_weights
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Layer, every_layer
from savedmodel_explorer.model.network.tracing import is_traceable
from savedmodel_explorer.model.refs import LayerRef, ObjectRef
from savedmodel_explorer.schema import dtypes

_OTHER_STORAGE = ("lora_rank", "quantization_config")
"""With either of these settings, a layer may store other weights than its usual ones."""
_OWN_CODE = "only its code defines a layer"


def _find_misfits(layer: Layer, path: tuple[str, ...]) -> Iterator[Evidence]:
    """Yield evidence that a layer's own weights are of the wrong number or shape."""
    stored, needed = layer.own_weights, layer.needed_weights or {}
    if len(stored) != len(needed):
        counts = f"needs {counted(len(needed), 'weight')}, and the file has {len(stored)}"
        yield Evidence(f"{'/'.join(path)} {counts}", LayerRef(path))
        return
    for weight in stored:
        # The slashes keep "kernel" from matching the end of "recurrent_kernel".
        matching = (name for name in needed if f"/{weight.name}".endswith(f"/{name}"))
        name = next(matching, None)
        if name and not dtypes.accepts(needed[name], weight.shape):
            sizes = f"{shape_text(needed[name])}, and the file has {shape_text(weight.shape)}"
            yield Evidence(f"{weight.name} must be {sizes}", ObjectRef(weight.node))


def _may_store_otherwise(layer: Layer) -> bool:
    is_quantized = "quantiz" in str(layer.settings.get("dtype")).lower()
    # This class may store a kernel_scale beside its kernel and bias.
    is_ternary = layer.class_name == "TernaryDense"
    return is_quantized or is_ternary or any(map(layer.settings.get, _OTHER_STORAGE))


def _why_unchecked(layer: Layer, is_placed: bool, is_stored_elsewhere: bool) -> str:
    """Say why a layer's weights cannot be compared with its configuration, or return "".

    `is_placed` says that it is certain which stored weights are this layer's. `is_stored_elsewhere`
    says that it needs weights and has none, while another layer of its name has some.
    """
    stored, needed = layer.own_weights, layer.needed_weights
    if needed is None:
        return _OWN_CODE if stored else ""
    if stored and layer.config and has_no_weights(layer.config.kind):
        return "a layer of this class usually has none"
    if stored and len(stored) != len(needed) and _may_store_otherwise(layer):
        return "they are quantized or adapted, and then stored in other forms"
    if is_stored_elsewhere:
        return "a shared layer's weights are stored under its first use"
    if not is_placed and any(_find_misfits(layer, ())):
        return "only code says in which order the file stores them"
    return ""


def _has_only_plain_weights(layer: Layer) -> bool:
    """Say whether a leaf stores just its usual weights, or a parent adds none to its layers'."""
    if not layer.layers:
        return layer.needed_weights is not None and not _may_store_otherwise(layer)
    # These wrappers can have weights of their own, such as SpectralNormalization's vector.
    return is_traceable(layer) and layer.class_name not in TRANSPARENT_WRAPPERS


def _find_count_misfit(layer: Layer) -> Iterator[Evidence]:
    """Yield evidence that a layer, with all inside it, has the wrong number of weights.

    This works even where the order of the stored weights could not be followed.
    """
    # An object that only the stored weights show has no settings that could call for any.
    configured = [inner for _, inner in every_layer([layer]) if inner.config]
    parts = [inner for inner in configured if not inner.is_input and not inner.is_op]
    leaves = [part for part in parts if not part.layers]
    may_be_shared = len({leaf.name for leaf in leaves}) < len(leaves)
    if may_be_shared or not all(map(_has_only_plain_weights, parts)):
        return
    needed = sum(len(leaf.needed_weights or ()) for leaf in leaves)
    if needed != len(layer.weights):
        counts = f"needs {counted(needed, 'weight')}, and the file has {len(layer.weights)}"
        yield Evidence(f"{layer.name} {counts}", LayerRef((layer.name,)))


def _inside_custom_layers(model: Layer) -> Iterator[Layer]:
    for _, layer in every_layer(model.layers):
        if not is_traceable(layer):
            yield from (inner for _, inner in every_layer(layer.layers))


def weights_fit(context: Context) -> Iterator[Finding]:
    """Report the layers whose stored weights differ in number or shape from their settings."""
    document = context.document
    file = document.keras_file
    if not file or not file.config or not file.has_weights:
        return
    context.require_index()
    if context.report.has(Code.INVALID_CONFIG):
        raise NotRun("the configuration is faulty")
    if file.links:
        raise NotRun("some weights are behind links")
    if file.version.startswith("1."):
        raise NotRun("Keras 1 laid its weights out in other ways")
    network = network_of(document)
    model = network.model
    # A model that was never built has no weights yet.
    if not model.weights and not any(known.shape for known in network.inputs.values()):
        return
    # Inside these layers the stored order did not place the weights, so their total is checked.
    by_name = [layer for layer in model.layers if layer.node in document.objects.placed_by_name]
    misfits: list[Evidence] = []
    for layer in by_name:
        misfits += _find_count_misfit(layer)
    doubtful = set(_inside_custom_layers(model))
    doubtful.update(inner for _, inner in every_layer(by_name))
    layers = list(every_layer(model.layers))
    names_with_weights = {layer.name for _, layer in layers if layer.own_weights}
    unchecked: dict[str, list[str]] = {}
    for path, layer in layers:
        is_placed = layer not in doubtful
        lacks_weights = bool(layer.needed_weights) and not layer.own_weights
        is_stored_elsewhere = lacks_weights and layer.name in names_with_weights
        if why := _why_unchecked(layer, is_placed, is_stored_elsewhere):
            unchecked.setdefault(why, []).append("/".join(path))
        elif layer.needed_weights is not None:
            misfits += _find_misfits(layer, path)
            if any(shape is None or None in shape for shape in layer.needed_weights.values()):
                unchecked.setdefault("some of their sizes are not known", []).append("/".join(path))
    for why, paths in unchecked.items():
        context.report.not_run[f"weights of {listed(paths, 2)}"] = why
    if misfits:
        message = f"The configuration and the weights disagree: {summarize_evidence(misfits)}."
        fix = "Take the configuration and the weights from one save."
        yield Finding(Code.VARIABLES_MISMATCH, message, misfits, fix)
