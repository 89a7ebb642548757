"""Do a Keras file's name, members and weights fit what it says that it is?"""

from collections import Counter
from collections.abc import Iterator

from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding, NotRun
from savedmodel_explorer.analysis.keras_releases.objections import Remedy, keras_objections
from savedmodel_explorer.formats import limits
from savedmodel_explorer.formats.keras.keras_file import KerasForm
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.layers.layer import Layer, every_layer
from savedmodel_explorer.model.layers.network import network_of
from savedmodel_explorer.model.refs import LayerRef, ObjectRef
from savedmodel_explorer.schema import dtypes
from savedmodel_explorer.schema.keras_table import newest_keras
from savedmodel_explorer.text import Shape, counted, listed, shape_text

_OTHER_STORAGE = ("lora_rank", "quantization_config")
"""With either of these settings, a layer may store other weights than its usual ones."""


def suffix(context: Context) -> Iterator[Finding]:
    file = context.document.keras_file
    if file and file.proper_name and not context.document.location.unpacked:
        path, is_zip = file.files[0], file.form == KerasForm.ARCHIVE
        content = "a Keras archive" if is_zip else "HDF5 in the older layout"
        content = "numbered weights" if file.proper_name.endswith(".weights.h5") else content
        message = f"{path.name} holds {content}, but Keras 3 picks its reader by the suffix."
        fix = f"Rename it to {file.proper_name}."
        yield Finding("wrong-suffix", message, context.about_files([path]), fix)


def windows_names(context: Context) -> Iterator[Finding]:
    file = context.document.keras_file
    if file and file.has_backslashes:
        message = "Keras wrote this file on Windows, with backslashes in the names of its weights, "
        yield Finding("windows-names", f"{message}so it finds none of them on another system.")


def _misfits(layer: Layer, needed: dict[str, Shape], path: str) -> Iterator[Evidence]:
    stored, ref = layer.own_weights, LayerRef(tuple(path.split("/")))
    if len(stored) != len(needed):
        if not stored or not any(map(layer.settings.get, _OTHER_STORAGE)):
            counts = f"needs {counted(len(needed), 'weight')}, and the file has {len(stored)}"
            yield Evidence(f"{path} {counts}", ref)
        return
    for weight in stored:
        name = next((name for name in needed if f"/{weight.name}".endswith(f"/{name}")), None)
        if name and not dtypes.accepts(needed[name], weight.shape):
            sizes = f"{shape_text(needed[name])}, and the file has {shape_text(weight.shape)}"
            yield Evidence(f"{weight.name} must be {sizes}", ObjectRef(weight.node))


def weights_fit(context: Context) -> Iterator[Finding]:
    document = context.document
    if not (file := document.keras_file) or not file.config or not file.has_weights:
        return
    context.require_index()
    if file.links:
        raise NotRun("some weights are behind links")
    if file.version.startswith("1."):
        raise NotRun("Keras 1 laid its weights out in other ways")
    network = network_of(document)
    layers = [("/".join(path), layer) for path, layer in every_layer(network.model.layers)]
    # A model that was never built has no weights yet, and a shared layer is stored once.
    if not network.model.weights and not any(known.shape for known in network.inputs.values()):
        return
    saved = Counter(layer.name for _, layer in layers if layer.own_weights)
    misfits = [
        evidence
        for path, layer in layers
        if layer.needed_weights and (layer.own_weights or not saved[layer.name])
        for evidence in _misfits(layer, layer.needed_weights, path)
    ]
    if unknown := [p for p, layer in layers if layer.own_weights and layer.needed_weights is None]:
        context.report.not_run[f"weights of {listed(unknown, 2)}"] = "only its code defines a layer"
    if misfits:
        more = f" (and {len(misfits) - 1:,} more)" if len(misfits) > 1 else ""
        message = f"The configuration and the weights disagree: {misfits[0].text}{more}."
        fix = "Take the configuration and the weights from one save."
        yield Finding("variables-mismatch", message, misfits, fix)


def _trains_differently(layer: LayerConfig) -> bool:
    """A frozen batch normalization ignores the flag."""
    is_dropout = "Dropout" in layer.kind and bool(layer.settings.get("rate"))
    return is_dropout or (layer.kind == "BatchNormalization" and layer.is_trainable)


def forced_training(context: Context) -> Iterator[Finding]:
    file = context.document.keras_file
    pending: list[tuple[tuple[str, ...], LayerConfig, bool]]
    pending = [((layer.name,), layer, False) for layer in LayerConfig(file and file.config).layers]
    evidence = []
    for path, layer, is_forced in pending:
        flags = [call.arguments["training"] for call in layer.calls if "training" in call.arguments]
        is_forced = any(flag is True for flag in flags) if flags else is_forced
        if is_forced and _trains_differently(layer):
            evidence.append(Evidence("/".join(path), LayerRef(path)))
        if len(path) < limits.LAYER_NESTING:
            pending += [((*path, inner.name), inner, is_forced) for inner in layer.layers]
    if evidence:
        message = f"The model calls {listed((item.text for item in evidence), 2)} with "
        message += "training=True, so predict answers as in training."
        fix = "Unless that is meant, as for Monte Carlo dropout, build the model without the flag."
        yield Finding("training-mode", message, evidence, fix)


def loadable(context: Context) -> Iterator[Finding]:
    file = context.document.keras_file
    if not file or not file.config or file.problem:
        return
    reasons = []
    for release in map(newest_keras, (3, 2)):
        objections = keras_objections(context.document, release)
        if not (final := [o.text for o in objections if o.remedy == Remedy.NONE]):
            return
        reasons.append(f"Keras {release.name} refuses it: {final[0]}.")
    wrote = f" It was written by Keras {file.version}." if file.version else ""
    yield Finding("no-keras-loads-it", " ".join(reasons) + wrote)
