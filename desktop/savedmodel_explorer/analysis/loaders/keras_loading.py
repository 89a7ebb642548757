"""Say what a release of Keras makes of a Keras file or of a Keras export."""

import builtins
import keyword
import re

from savedmodel_explorer.analysis.keras_releases.objections import Judge, Objection, Remedy
from savedmodel_explorer.analysis.keras_releases.refusals import keras_objections
from savedmodel_explorer.analysis.loaders.loader import MENDABLE, Loading
from savedmodel_explorer.analysis.loaders.python_loading import why_only_a_session
from savedmodel_explorer.base.text import shorten
from savedmodel_explorer.formats.keras.keras_file import KerasFile, KerasForm
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.bytecode import python_needed
from savedmodel_explorer.model.keras.config import as_dict
from savedmodel_explorer.model.keras.entries import config_parts, stored_code
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.objects.saved import SavedObjects
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.schema.keras_table import KerasRelease

PACKAGES = {2: "tf_keras", 3: "keras"}
"""The package to import for each generation of Keras."""
_OUR_NAMES = ("copy", "hub", "keras", "os", "shutil", "tempfile", "tf", "tf_keras", "tfmot")
"""The names that the written code itself defines."""
_SITE_BUILTINS = ("exit", "quit")
"""The built-in names that the site module adds, and that this process may therefore lack."""
_MOST_REASONS = 3
_MOST_REASON_CHARACTERS = 600


def _python_name(name: str) -> str:
    """Turn a custom object's name into an identifier that is not yet defined.

    A name that is defined would hand the file Python's own function, such as eval.
    """
    plain = re.sub(r"\W", "_", name.rpartition(">")[2], flags=re.ASCII)
    is_taken = keyword.iskeyword(plain) or plain in {*dir(builtins), *_SITE_BUILTINS, *_OUR_NAMES}
    return plain if plain.isidentifier() and not is_taken else f"own_{plain}"


def _load_code(keras: str, path: str, objections: list[Objection]) -> str:
    """Write the call that overcomes the objections, or return "" if no call can.

    `path` is a Python expression.
    """
    remedies = {objection.remedy for objection in objections}
    if remedies & {Remedy.NONE, Remedy.DROP, Remedy.ABSENT_FILE}:
        return ""
    custom_names = dict.fromkeys(
        objection.name for objection in objections if objection.remedy == Remedy.CUSTOM_OBJECT
    )
    packages = dict.fromkeys(
        objection.package
        for objection in objections
        if objection.package and objection.remedy == Remedy.PACKAGE
    )
    pairs = ", ".join(f"{name!r}: {_python_name(name)}" for name in custom_names)
    arguments = [path]
    if pairs:
        arguments.append(f"custom_objects={{{pairs}}}")
    if Remedy.NO_COMPILE in remedies:
        arguments.append("compile=False")
    lines = [f"import {keras}", *dict.fromkeys(package.import_line for package in packages)]
    if pairs:
        lines.append("# Import the custom objects from the author's code first.")
    if Remedy.UNSAFE in remedies:
        arguments.append("safe_mode=False")
        lines.append("# This runs code from the file. Do it only if you trust its author.")
    load = f"model = {keras}.models.load_model({', '.join(arguments)})"
    if scopes := [package.scope for package in packages if package.scope]:
        load = f"with {', '.join(scopes)}:\n    {load}"
    return "\n".join([*lines, load])


def _python_for_bytecode(document: Document) -> str:
    """Name the Python that a Keras file's first stored code needs, or return "" if it has none."""
    config = document.keras_file.config if document.keras_file else None
    for part in config_parts(config):
        for code in stored_code(part.value):
            return python_needed(code)
    return ""


def _judge_loading(document: Document, release: KerasRelease, path: str) -> Loading:
    """Say whether load_model takes a whole model. `path` is a Python expression."""
    objections = keras_objections(document, release)
    # False sorts first, so the objections without a remedy lead.
    worst_first = sorted(objections, key=lambda objection: objection.remedy != Remedy.NONE)
    reasons = list(dict.fromkeys(objection.text for objection in worst_first))[:_MOST_REASONS]
    remedies = {objection.remedy for objection in objections}
    if Remedy.DROP in remedies and Remedy.NONE not in remedies:
        reasons.append(MENDABLE)
    if remedies == {Remedy.NO_COMPILE}:
        reasons.append("it loads with compile=False")
    # Keras registers a custom object as package>name.
    registered = [objection.name for objection in objections if objection.is_custom]
    needs = tuple(dict.fromkeys(name.rpartition(">")[2] for name in registered))
    code = _load_code(PACKAGES[release.generation], path, objections)
    loads: bool | None = not objections
    if code and (python := _python_for_bytecode(document)):
        reasons.append(f"a Lambda's bytecode needs {python}, in the very release that saved it")
        if not objections:
            loads = None  # The outcome depends on the Python that the user has.
    return Loading(loads, shorten("; ".join(reasons), _MOST_REASON_CHARACTERS), needs, code)


def _judge_partial_file(file: KerasFile, release: KerasRelease, path: str) -> Loading:
    """Say how to load a file that has only weights, or only an architecture."""
    package = PACKAGES[release.generation]
    weights = f"model.load_weights({path!r})"
    if not file.config:
        if file.form == KerasForm.SHARDS and release.generation == 2:
            return Loading(False, "only Keras 3 reads sharded weights")
        if file.files[0].name.endswith(".lora.h5"):
            weights = f"model.load_lora_weights({path!r})"
        code = f"model = build_model()  # The author's code makes the layers.\n{weights}"
        return Loading(False, "the file holds weights, and no architecture", code=code)
    why = "load_model does not take an architecture in JSON"
    # Keras 3 needs the model's "module" to find its class, and Keras 2's to_json writes none.
    if release.generation == 3 and "module" not in file.config:
        return Loading(False, f"{why}, and this one is from Keras 2")
    # Unlike an .h5 file, JSON is read in safe mode even by Keras 2.
    if objections := Judge(release, is_legacy=False).objections(file.config):
        return Loading(False, f"{why}, and {objections[0].text}")
    lines = [f"import {package}", f"text = open({path!r}, encoding='utf-8').read()"]
    lines.append(f"model = {package}.models.model_from_json(text)")
    if len(file.files) > 1:
        weights_file = file.files[1]
        lines.append(f"model.load_weights({str(weights_file)!r})")
    return Loading(False, why, code="\n".join(lines))


def keras_file_loading(document: Document, file: KerasFile, release: KerasRelease) -> Loading:
    """Say whether a release of Keras loads a Keras file, and with what code."""
    path = str(document.location.shown_path)
    if not file.config or file.form == KerasForm.ARCHITECTURE:
        return _judge_partial_file(file, release, path)
    if release.generation == 2 and file.form == KerasForm.FOLDER:
        return Loading(False, "only Keras 3 reads an unzipped model")
    suffix_fits = not file.proper_name
    # Keras 2 knows HDF5 by its content.
    if suffix_fits or (release.generation == 2 and file.form == KerasForm.HDF5):
        return _judge_loading(document, release, repr(path))
    # "copy" is the variable that the code below sets to the path of a renamed copy.
    renamed = _judge_loading(document, release, "copy")
    why = "; ".join(filter(None, ("the suffix does not fit the content", renamed.why)))
    # The copy goes into a new folder, so that it replaces no file.
    destination = f"os.path.join(tempfile.mkdtemp(), {file.proper_name!r})"
    copy = f"import os, shutil, tempfile\ncopy = shutil.copyfile({path!r}, {destination})\n"
    code = copy + renamed.code if renamed.code else ""
    return Loading(False, why, renamed.needs, code)


def export_loading(document: Document, release: KerasRelease) -> Loading:
    """Say whether a release of Keras loads a SavedModel as a model, and with what code."""
    path = str(document.location.shown_path)
    graph = document.objects
    if release.generation == 3:
        why = "Keras 3 does not load a SavedModel as a model"
        # TFSMLayer calls tf.saved_model.load, and gives it no tags.
        is_refused = len(document.model.meta_graphs) > 1 or why_only_a_session(document)
        if is_refused or not (signatures := document.public_signatures):
            return Loading(False, why)
        call = f"keras.layers.TFSMLayer({path!r}, call_endpoint={signatures[0].key!r})"
        return Loading(False, f"{why}, only as one layer", code=f"import keras\nlayer = {call}")
    if not isinstance(graph, SavedObjects) or not as_dict(graph.config(ROOT)).get("class_name"):
        return Loading(False, "the export has no Keras metadata, so it gives a plain object")
    if document.damage(Part.KERAS_METADATA):
        return Loading(False, "keras_metadata.pb is damaged")
    return _judge_loading(document, release, repr(path))
