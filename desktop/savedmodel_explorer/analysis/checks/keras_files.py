"""Check a Keras file's name and settings against what it says that it is."""

from collections import deque
from collections.abc import Iterator

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding
from savedmodel_explorer.analysis.keras_releases.objections import Remedy
from savedmodel_explorer.analysis.keras_releases.refusals import keras_objections
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.formats import limits
from savedmodel_explorer.formats.keras.keras_file import KerasForm
from savedmodel_explorer.inference.keras_training import differs_in_training
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.refs import LayerRef
from savedmodel_explorer.schema.keras_table import newest_keras


def suffix(context: Context) -> Iterator[Finding]:
    """Report a Keras file whose suffix does not fit its content."""
    file = context.document.keras_file
    # A file that came out of an archive is a temporary copy, which is no use renaming.
    if file and file.proper_name and not context.document.location.unpacked:
        path = file.files[0]
        if file.proper_name.endswith(".weights.h5"):
            content = "numbered weights"
        elif file.form == KerasForm.ARCHIVE:
            content = "a Keras archive"
        else:
            content = "HDF5 in the older layout"
        message = f"{path.name} holds {content}, but Keras 3 picks its reader by the suffix."
        fix = f"Rename it to {file.proper_name}."
        yield Finding(Code.WRONG_SUFFIX, message, context.about_files([path]), fix)


def windows_names(context: Context) -> Iterator[Finding]:
    """Report weights that Keras named with backslashes, on Windows."""
    file = context.document.keras_file
    if file and file.has_backslashes:
        message = "Keras wrote this file on Windows, with backslashes in the names of its weights, "
        yield Finding(Code.WINDOWS_NAMES, f"{message}so it finds none of them on another system.")


def forced_training(context: Context) -> Iterator[Finding]:
    """Report the layers that are called with training=True, and answer differently for it."""
    file = context.document.keras_file
    model = LayerConfig(file.config if file else None)
    # Each item is a layer's path, the layer, and whether its parent is forced to train.
    pending: deque[tuple[tuple[str, ...], LayerConfig, bool]] = deque()
    for layer in model.layers:
        pending.append(((layer.name,), layer, False))
    evidence = []
    while pending:
        path, layer, is_forced = pending.popleft()
        flags = [call.arguments["training"] for call in layer.calls if "training" in call.arguments]
        if flags:
            is_forced = any(flag is True for flag in flags)
        if is_forced and any(map(differs_in_training, layer.cells)):
            evidence.append(Evidence("/".join(path), LayerRef(path)))
        if len(path) < limits.LAYER_NESTING:
            # The two halves of a Bidirectional may be one entry, which is looked at only once.
            for inner in {id(inner.entry): inner for inner in layer.inner}.values():
                pending.append(((*path, inner.name), inner, is_forced))
    if evidence:
        message = f"The model calls {listed((item.text for item in evidence), 2)} with "
        message += "training=True, so predict answers as in training."
        fix = "Unless that is meant, as for Monte Carlo dropout, build the model without the flag."
        yield Finding(Code.TRAINING_MODE, message, evidence, fix)


def loadable(context: Context) -> Iterator[Finding]:
    """Report a file that the newest Keras 3 and Keras 2 both refuse, with no remedy."""
    file = context.document.keras_file
    # Damage has findings of its own, and a pretrained model is loaded by its publisher's library.
    if not file or not file.config or file.problem or file.publisher:
        return
    reasons = []
    for generation in (3, 2):
        release = newest_keras(generation)
        objections = keras_objections(context.document, release)
        without_remedy = [objection for objection in objections if objection.remedy == Remedy.NONE]
        if not without_remedy:
            return
        reasons.append(f"Keras {release.name} refuses it: {without_remedy[0].text}.")
    wrote = f" It was written by Keras {file.version}." if file.version else ""
    yield Finding(Code.NO_KERAS_LOADS_IT, " ".join(reasons) + wrote)
