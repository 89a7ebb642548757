"""Rules that explain the errors of Keras's load_model and load_weights."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Evidence
from savedmodel_explorer.analysis.explaining.facts import Cause, Facts, Rule, contradicted, likely
from savedmodel_explorer.analysis.keras_releases.objections import models_with_needless_lists
from savedmodel_explorer.analysis.keras_releases.packages import HUB, package_of_entry
from savedmodel_explorer.analysis.loaders.loader import LoaderName
from savedmodel_explorer.analysis.restore.keras_groups import numbered_groups, ordered_groups
from savedmodel_explorer.base.text import counted, listed, shape_text, shorten
from savedmodel_explorer.formats.keras.keras_file import KerasForm
from savedmodel_explorer.locating.location import ModelKind
from savedmodel_explorer.model.keras.config import as_dict
from savedmodel_explorer.model.keras.entries import ConfigPart, config_parts, stored_code
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.refs import LayerRef, ObjectRef
from savedmodel_explorer.schema.keras_table import is_stock_class, newest_keras

_DAMAGE = (Code.LFS_POINTER, Code.MODEL_FILE_CORRUPT, Code.INDEX_CORRUPT, Code.CHECKSUM_MISMATCH)


def _model_config_parts(facts: Facts) -> Iterator[ConfigPart]:
    if facts.document:
        yield from config_parts(facts.document.objects.config(ROOT))


def _make_layer_evidence(parts: Iterable[ConfigPart]) -> list[Evidence]:
    layers = dict.fromkeys(part.layer for part in parts if part.layer)
    return [Evidence("/".join(layer), LayerRef(layer)) for layer in layers]


def _writer(facts: Facts) -> str:
    """Name the release of Keras that wrote the file."""
    version = facts.document.keras_version if facts.document else ""
    return f"Keras {version}" if version else "a Keras that it does not name"


def _own_generation(facts: Facts) -> LoaderName:
    """Return the loader of the generation that wrote the file, or Keras 2 if it names none."""
    version = facts.document.keras_version if facts.document else ""
    file = facts.keras_file
    # Keras 3's to_json writes no version, but unlike Keras 2's it writes the model's module.
    is_keras_3_json = file and file.form == KerasForm.ARCHITECTURE and "module" in file.config
    is_from_keras_3 = version.startswith("3") or is_keras_3_json
    return LoaderName.KERAS_3 if is_from_keras_3 else LoaderName.KERAS_2


def _explain_unsupported_format(facts: Facts, _: re.Match[str]) -> Cause:
    if facts.location.kind != ModelKind.KERAS:
        message = f"{facts.what}, and Keras 3 loads only .keras and .h5 files as models."
        return facts.loaded_with(message, LoaderName.KERAS_2, LoaderName.KERAS_3)
    file = facts.keras_file
    if file and (not file.config or file.form == KerasForm.ARCHITECTURE):
        return facts.loaded_with(f"{facts.location.title} is only a part of a model.")
    return facts.finding(Code.WRONG_SUFFIX) or contradicted(f"{facts.what} with a fitting name")


def _explain_unknown_argument(facts: Facts, match: re.Match[str]) -> Cause:
    # Each wording of the error captures the argument in a group of its own.
    argument = next(group for group in match.groups() if group)
    users = [
        part for part in _model_config_parts(facts) if argument in as_dict(part.value.get("config"))
    ]
    # Other classes may have the argument and take it, so the class that the error names decides.
    named = set(re.findall(r"\w+", match[0]))
    users = [part for part in users if str(part.value.get("class_name")) in named] or users
    if not users:
        return contradicted(f"no layer of {facts.location.title} has the argument {argument}")
    message = f"The file is from {_writer(facts)}, which writes the argument {argument}. "
    message += "The Keras that read it does not take that."
    cause = facts.loaded_with(message, _own_generation(facts), evidence=_make_layer_evidence(users))
    if cause.command:
        cause.fix = f"Use {_writer(facts)} or a later release of that generation, as below."
    return cause


def _explain_slash_in_name(facts: Facts, _: re.Match[str]) -> Cause:
    users = []
    for part in _model_config_parts(facts):
        name = as_dict(part.value.get("config")).get("name")
        # Keras 3 lets a loss or a metric have a slash in its name.
        if not part.is_training and "/" in str(name):
            users.append(part)
    if not users:
        return contradicted(f"no layer or model in {facts.location.title} has a slash in its name")
    message = "Keras 2 allowed a slash in the name of a layer or a model, and Keras 3 does not."
    return facts.loaded_with(message, LoaderName.KERAS_2, evidence=_make_layer_evidence(users))


def _explain_listed_output(facts: Facts, _: re.Match[str]) -> Cause | None:
    """Blame a model whose one output is stored in a list, or return None if there is none.

    A call with too many inputs gives the same text, so this rule needs the file's proof.
    """
    config = facts.document.objects.config(ROOT) if facts.document else None
    makers = models_with_needless_lists(config)
    if not makers:
        return None
    message = (
        f"The one output of {makers[0].name} is stored in a list, which Keras 3.11 and later keep."
    )
    # `edit --fix` writes the mended copy, in which the output is taken out of its list.
    return Cause(f"{message} The next layer then gets a list.", "Load a mended copy.")


def _explain_other_generation(facts: Facts, _: re.Match[str]) -> Cause:
    if not facts.keras_file:
        return contradicted(f"{facts.what}, and no Keras file")
    message = f"The file is from {_writer(facts)}, and the other generation of Keras read it. "
    return facts.loaded_with(f"{message}No custom class is involved.", _own_generation(facts))


def _explain_unknown_name(facts: Facts, match: re.Match[str]) -> Cause | None:
    # A registered class is stored as "package>name".
    _, _, name = match.group(1).rpartition(">")
    # These are Keras's own classes, which only the other generation fails to find.
    if name in ("Functional", "Sequential", "DTypePolicy"):
        return _explain_other_generation(facts, match)
    in_any_package = re.compile(rf"(.*>)?{re.escape(name)}")

    def names_it(value: Any) -> bool:
        items = value if isinstance(value, list) else [value]
        return any(isinstance(item, str) and in_any_package.fullmatch(item) for item in items)

    users = [part for part in _model_config_parts(facts) if any(map(names_it, part.value.values()))]
    if not users:
        return contradicted(f"the configuration of {facts.location.title} does not name {name}")
    packages = (package_of_entry(part.value) for part in users)
    if package := next(filter(None, packages), None):
        message = f"{name} is a class of {package.name}, which the program did not give to Keras."
        loader = LoaderName.KERAS_2 if package.needs_keras_2 else _own_generation(facts)
        keras = "tf_keras" if loader == LoaderName.KERAS_2 else "Keras 3"
        return Cause(
            message,
            f"Install {package.name}, and load it with {keras}.",
            _make_layer_evidence(users),
            facts.loaders[loader].code,
        )
    generation = 3 if _own_generation(facts) == LoaderName.KERAS_3 else 2
    is_stock = is_stock_class(name) or newest_keras(generation).has_function(name)
    if all(part.is_training for part in users):
        message = f"{name} is needed only for training, as a loss, metric or optimizer."
        path = str(facts.location.shown_path)
        keras = "keras" if generation == 3 else "tf_keras"
        code = f"{keras}.models.load_model({path!r}, compile=False)"
        return Cause(message, "Pass compile=False, or pass it in custom_objects.", command=code)
    if is_stock:
        whose = f"belongs to {_writer(facts)}, and the Keras that read the file lacks it"
    else:
        whose = "is the author's own, and the file holds only its name"
    return facts.loaded_with(
        f"{name} {whose}.", _own_generation(facts), evidence=_make_layer_evidence(users)
    )


def _explain_not_a_zip(facts: Facts, _: re.Match[str]) -> Cause:
    # Keras words this error as "File not found", even for a file that exists but is no zip.
    but = f"{facts.what} that opens" if facts.document else "the file is there"
    return facts.finding(Code.WRONG_SUFFIX, *_DAMAGE) or contradicted(but)


def _explain_not_hdf5(facts: Facts, _: re.Match[str]) -> Cause:
    if facts.document and not facts.keras_file:
        return facts.loaded_with(f"{facts.what}, and not an HDF5 file.")
    if cause := facts.finding(*_DAMAGE, Code.WRONG_SUFFIX):
        return cause
    if (file := facts.keras_file) and file.form == KerasForm.ARCHITECTURE:
        message = f"{file.files[0].name} is an architecture in JSON, and not an HDF5 file."
        return facts.loaded_with(message)
    return contradicted("the file is whole")


def _explain_no_config(facts: Facts, _: re.Match[str]) -> Cause:
    file = facts.keras_file
    if file and file.form == KerasForm.ARCHITECTURE:
        architecture, *weights = (path.name for path in file.files)
        if not weights:
            return contradicted(f"{architecture} is an architecture in JSON, and holds no weights")
        message = f"{weights[0]} is from save_weights, and its architecture is in {architecture}."
        return facts.loaded_with(message)
    if not file or file.config:
        return contradicted(f"{facts.what}, and not weights alone")
    return facts.loaded_with("The file is from save_weights, so it has no architecture.")


def _explain_other_weights(facts: Facts, match: re.Match[str]) -> Cause:
    if cause := facts.finding(
        Code.VARIABLES_MISMATCH, Code.WINDOWS_NAMES, Code.SHARD_MISSING, Code.WRONG_SUFFIX
    ):
        return cause
    if not facts.document or not facts.keras_file:
        return contradicted(f"{facts.what}, and no Keras file")
    # The older layout lists its layers in order, and the newer one numbers them by class.
    if facts.keras_file.has_named_weights:
        groups = ordered_groups(facts.document)
    else:
        groups = numbered_groups(facts.document)
    evidence = []
    for path, group in groups.items():
        shapes = listed(shape_text(weight.shape) for weight in group.weights)
        evidence.append(Evidence(f"{path}: {shapes}", ObjectRef(group.weights[0].node)))
    message = f"The file has weights for {counted(len(groups), 'layer')}, and the model has other "
    message += "layers. They pair by class and order, and not by name."
    fix = "Build the model that was saved. Match it against a file of yours to list each clash."
    if re.search(r"(with|expected) 0 layers", match.string):
        message = "The model has no weights yet."
        fix = "Call or build it before load_weights."
    return likely(message, fix, evidence)


def _explain_lambda_code(facts: Facts, match: re.Match[str]) -> Cause:
    users = [part for part in _model_config_parts(facts) if list(stored_code(part.value))]
    if not users:
        return contradicted(f"{facts.location.title} holds no Lambda code")
    message = "A Lambda layer is stored as Python bytecode, "
    if "marshal" in match.group():
        fix = "Use the Python release that saved it, or load its weights into the author's code."
        return Cause(
            f"{message}which another Python cannot read.", fix, _make_layer_evidence(users)
        )
    return facts.loaded_with(
        f"{message}which safe mode refuses.",
        _own_generation(facts),
        evidence=_make_layer_evidence(users),
    )


def _explain_hub_handle(facts: Facts, match: re.Match[str]) -> Cause:
    users = [part for part in _model_config_parts(facts) if package_of_entry(part.value) == HUB]
    handles = [str(part.value["config"]["handle"]) for part in users]
    named = [handle for handle in handles if handle in match.string]
    if not named:
        return contradicted(f"no KerasLayer of {facts.location.title} has that handle")
    message = f"The file holds only the address of a Hub model, {shorten(named[0])}, "
    if "does not exist" in match.group():
        message += "and there is no SavedModel there."
    else:
        message += "and that folder is empty or incomplete."
    fix = "Put the Hub model at that path. If it is a download cache, delete it and load again."
    return Cause(message, fix, _make_layer_evidence(users))


def _explain_loss_reduction(facts: Facts, _: re.Match[str]) -> Cause:
    if not any(part.value.get("reduction") == "auto" for part in _model_config_parts(facts)):
        return contradicted(f"no loss of {facts.location.title} has reduction=auto")
    message = "Keras 2 saved a loss object with reduction=auto, which Keras 3 does not know."
    code = f"keras.models.load_model({str(facts.location.shown_path)!r}, compile=False)"
    fix = "Pass compile=False, and compile the model again to train it."
    return Cause(message, fix, command=code)


KERAS_RULES = (
    Rule(
        "hub-handle",
        r"(?s)deserializing class 'KerasLayer'.{0,2000}?(does not exist|contains neither)",
        _explain_hub_handle,
    ),
    Rule("loss-reduction", r"Received: reduction=auto", _explain_loss_reduction),
    Rule("format-not-supported", r"File format not supported", _explain_unsupported_format),
    Rule(
        "unknown-argument",
        r"Unrecognized keyword arguments[^:\n]{0,80}: [{\[]'(\w+)'"
        r"|unexpected keyword argument '(\w+)'"
        r"|not understood:', '(\w+)'|not recognized: {'(\w+)'",
        _explain_unknown_argument,
    ),
    Rule("slash-in-name", r"cannot contain character `/`", _explain_slash_in_name),
    Rule(
        "other-keras",
        r"its parent module \S*keras\S* cannot be imported",
        _explain_other_generation,
    ),
    Rule(
        "unknown-object",
        r"(?:Could not locate (?:class|function)|Unknown (?:layer"
        r"|(?:loss|metric|activation) function"
        r"|optimizer|initializer|regularizer|constraint):) '?([\w>]+)",
        _explain_unknown_name,
    ),
    Rule(
        "listed-output",
        r"expects 1 (?:named )?input\(s\).*received 2 input|Invalid dtype: tuple",
        _explain_listed_output,
    ),
    Rule("not-a-zip", r"accessible `?\.keras`? zip file", _explain_not_a_zip),
    Rule("not-hdf5", r"file signature not found|truncated file: eof", _explain_not_hdf5),
    Rule("weights-only", r"No model config found|No model found in config", _explain_no_config),
    Rule(
        "other-weights",
        r"objects could not be loaded|expected \d+ variables, but received"
        r"|Layer count mismatch|weight file containing \d+ layers",
        _explain_other_weights,
    ),
    Rule(
        "lambda-code",
        r"deserialization of a `?(?:Lambda|lambda)|bad marshal data",
        _explain_lambda_code,
    ),
)
