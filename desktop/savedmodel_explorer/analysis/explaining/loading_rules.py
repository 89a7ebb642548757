"""Rules that explain the errors of loading a SavedModel or restoring a checkpoint."""

import difflib
import re

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Evidence
from savedmodel_explorer.analysis.checks.op_uses import uses
from savedmodel_explorer.analysis.checks.runner import damaged_values
from savedmodel_explorer.analysis.diff.change import without_numbering
from savedmodel_explorer.analysis.explaining.facts import (
    Cause,
    Explain,
    Facts,
    Rule,
    cause_of,
    contradicted,
    likely,
)
from savedmodel_explorer.analysis.loaders.loader import LoaderName
from savedmodel_explorer.analysis.loaders.python_loading import (
    foreign_types,
    package_of,
    why_only_a_session,
)
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.locating.folder_search import is_version
from savedmodel_explorer.locating.location import ModelKind
from savedmodel_explorer.model import weights
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.refs import ObjectRef, SignatureRef, TensorRef
from savedmodel_explorer.schema import op_table

_GRAPH_DAMAGE = (
    Code.LFS_POINTER,
    Code.MODEL_FILE_MISSING,
    Code.MODEL_FILE_CORRUPT,
    Code.NOT_A_SAVED_MODEL,
)
_TRAINING_NAMES = {"optimizer", "metrics", "_metrics", "save_counter"}
_DATA_DAMAGE = (
    Code.LFS_POINTER,
    Code.VARIABLES_MISSING,
    Code.SHARD_MISSING,
    Code.SHARD_TRUNCATED,
    Code.INDEX_CORRUPT,
)


def _explain_by_finding(*codes: Code, but: str) -> Explain:
    return lambda facts, _: facts.finding(*codes) or contradicted(but)


def _foreign_type(facts: Facts, match: re.Match[str]) -> Cause:
    if not facts.document or match[1] not in foreign_types(facts.document):
        return contradicted(f"no function of {facts.location.title} has the type {match[1]}")
    package = package_of(match[1]) or "the library that defines it"
    message = f"A function takes or gives a {match[1]}, which is no type of TensorFlow's own."
    code = facts.loaders[LoaderName.TENSORFLOW].code
    return Cause(message, f"Import {package} before you load the model.", (), code)


def _only_a_session(facts: Facts, _: re.Match[str]) -> Cause:
    if not facts.document or not (why := why_only_a_session(facts.document)):
        return contradicted("no signature shares an input or returns a reference")
    message = f"In this TensorFlow 1 export {why}, which tf.saved_model.load cannot wrap."
    return facts.loaded_with(message, LoaderName.SESSION)


def _add_slot(facts: Facts, _: re.Match[str]) -> Cause:
    slots = facts.document.objects.slots if facts.document else []
    if not slots:
        return contradicted("the export has no optimizer with slot variables")
    message = "The export holds a Keras 2 optimizer, which only tf-keras can revive."
    fix = "Install tf_keras, or save an edited copy that leaves the training state out."
    evidence = [Evidence("the optimizer", ObjectRef(slots[0].optimizer))]
    return Cause(message, fix, evidence, facts.loaders[LoaderName.TENSORFLOW].code)


def _no_attribute(facts: Facts, match: re.Match[str]) -> Cause | None:
    if match[1] == "add_slot":
        return None
    if not (document := facts.document) or not document.is_saved_model:
        return contradicted(f"{facts.what}, and no SavedModel that opens")
    attribute = match[1] or "__call__"
    node = document.objects.child(ROOT, attribute)
    if node is not None:
        return contradicted("the model has that", [Evidence(attribute, ObjectRef(node))])
    message = f"tf.saved_model.load gives no Keras model, so it has no {attribute}."
    evidence = [
        Evidence(
            f"{s.key}({', '.join(s.inputs)}) gives {', '.join(s.outputs)}", SignatureRef(s.key)
        )
        for s in document.public_signatures
    ]
    if not evidence or facts.loaders[LoaderName.KERAS_2].loads:
        return facts.loaded_with(message, LoaderName.KERAS_2, evidence=evidence)
    first = document.public_signatures[0]
    code = (
        f"model.signatures[{first.key!r}](**{{{', '.join(f'{k!r}: ...' for k in first.inputs)}}})"
    )
    return Cause(message, "Call one of its signatures.", evidence, code)


def _no_export(facts: Facts, match: re.Match[str]) -> Cause:
    if cause := facts.finding(*_GRAPH_DAMAGE):
        return cause
    if facts.location.kind != ModelKind.SAVED_MODEL:
        return facts.loaded_with(f"{facts.what}, and no SavedModel.")
    if facts.location.unpacked:
        return Cause("The SavedModel is inside an archive.", "Unpack it, and load its folder.")
    if re.search(rf"at: {re.escape(str(facts.location.path))}[/\\]+\{{", match.string):
        return contradicted("that folder holds a SavedModel")
    message = (
        f"The SavedModel is the folder {facts.location.path}, and the program named another path."
    )
    return facts.loaded_with(message, LoaderName.TENSORFLOW)


def _parse_error(facts: Facts, match: re.Match[str]) -> Cause:
    if cause := facts.finding(*_GRAPH_DAMAGE, Code.DEBUG_INFO_CORRUPT):
        return cause
    is_export = facts.location.kind == ModelKind.SAVED_MODEL
    if (match[1] or "").endswith(".GraphDef") and is_export:
        message = "saved_model.pb is sound, but it is a SavedModel and was read as a frozen graph."
        return facts.loaded_with(message, LoaderName.TENSORFLOW)
    return contradicted(f"{facts.what} that parses")


def _tags(facts: Facts, _: re.Match[str]) -> Cause:
    if cause := facts.finding(*_GRAPH_DAMAGE):
        return cause
    metas = facts.document.model.meta_graphs if facts.document else ()
    if not metas or facts.location.kind != ModelKind.SAVED_MODEL:
        return facts.loaded_with(f"{facts.what}, and has no tags.")
    tag_sets = [list(meta.meta_info_def.tags) for meta in metas]
    message = f"The tags must be exactly one of these sets: {listed(map(str, tag_sets))}."
    code = f"tf.saved_model.load({str(facts.location.shown_path)!r}, tags={tag_sets[0]!r})"
    return Cause(message, "Pass that set as the tags.", (), code)


def _unregistered(facts: Facts, match: re.Match[str]) -> Cause:
    kind = match[1]
    using = list(uses(facts.document, kind.__eq__)) if facts.document else []
    if not using:
        return contradicted(f"the model has no op {kind}")
    evidence = [use.evidence for use in using]
    having = [release.name for release in op_table.releases() if release.has_op(kind)]
    if not having:
        about = (f for f in facts.report.findings if any(kind in e.text for e in f.evidence))
        return next(map(cause_of, about), Cause(f"{kind} is a custom op.", Code.CUSTOM_OP.fix))
    message = (
        f"{kind} is in TensorFlow {having[0]} to {having[-1]}, and not in the release that ran."
    )
    return Cause(message, Code.RUNTIME_TOO_OLD.fix, evidence)


def _absent_key(facts: Facts, match: re.Match[str]) -> Cause:
    key = match[1]
    if not facts.document or not (tensors := facts.document.tensors):
        return facts.finding(*_DATA_DAMAGE) or contradicted(f"{facts.what} without stored values")
    if key in tensors:
        return contradicted(f"the checkpoint has {key}", [Evidence(key, TensorRef(key))])
    if cause := facts.finding(Code.VARIABLES_MISMATCH):
        return cause
    plain = without_numbering(key)
    ending = key.rpartition("/")[2]
    nearest = [other for other in tensors if without_numbering(other) == plain]
    candidates = [other for other in tensors if other.endswith(ending)] or list(tensors)
    nearest = nearest or difflib.get_close_matches(key, candidates[:5000], 3, 0.4)
    message = f"The program's variable is named {key}, which the checkpoint lacks."
    if nearest:
        message += f" The nearest key is {nearest[0]}."
    fix = "Build the model once, in a new graph, under the saved names. An edit can rename keys."
    return Cause(message, fix, [Evidence(other, TensorRef(other)) for other in nearest])


def _is_training_state(document: Document, path: str) -> bool:
    """Names decide only where the path leads to no value, as that of a slot variable does."""
    node = document.tree.find(path.replace(".", "/"))
    role = next((v.role for v in weights.inventory(document).values if v.node == node), None)
    if role and path != "save_counter":
        return role in (weights.Role.OPTIMIZER, weights.Role.METRIC)
    return not _TRAINING_NAMES.isdisjoint(re.split(r"[.']", path))


def _unused_value(facts: Facts, match: re.Match[str]) -> Cause:
    # The line of a slot variable also names its weight, which may well have been restored.
    paths = list(dict.fromkeys(re.findall(r"(?<!' for )\(root\)\.(\S*[^\s.])", match.string)))
    if not facts.document or not facts.document.tensors:
        return contradicted(f"{facts.what} without stored values")
    if lost := [path for path in paths if not _is_training_state(facts.document, path)]:
        nodes = {path: facts.document.tree.find(path.replace(".", "/")) for path in lost}
        evidence = [Evidence(p, None if n is None else ObjectRef(n)) for p, n in nodes.items()]
        message = f"The program has no place for {listed(lost, 3)}, so that is not restored."
        return Cause(message, "Match it against a checkpoint of the program to see why.", evidence)
    if not paths:
        return likely("Some saved values were not used.", "Paste the lines that name them.")
    message = "Only training state was left unused, which is harmless for inference."
    return Cause(
        message, "Say that you expect it.", (), "checkpoint.restore(path).expect_partial()"
    )


def _bad_data(facts: Facts, match: re.Match[str]) -> Cause:
    if cause := facts.finding(*_DATA_DAMAGE):
        return cause
    if not facts.document or not facts.document.tensors:
        return contradicted(f"{facts.what} without stored values")
    if not re.match("Read less|Checksum", match[0]):
        prefix = facts.location.shown_path
        message = f"The index is sound. The program must name {prefix}, and no file of it."
        names_a_file = bool(re.search(r"\.(index|data-\d+)", match.string))
        return Cause(message, "Pass that path, without .index or .data.", is_confirmed=names_a_file)
    damage = damaged_values(facts.document)
    return cause_of(damage[0]) if damage else contradicted("every value passes its checksum")


def _no_versions(facts: Facts, _: re.Match[str]) -> Cause:
    where = facts.location
    if where.kind != ModelKind.SAVED_MODEL:
        return Cause(f"{facts.what}, and a server takes only a SavedModel.", "Export it as one.")
    if is_version(where.path.name):
        message = f"The base path must be the folder that holds the numbers: {where.path.parent}."
        return Cause(message, "Pass that as --model_base_path, as the server sees it.")
    message = (
        f"A server looks only in folders named by a number, and this one is {where.path.name}."
    )
    return Cause(message, "Move the export into a folder named 1, inside the base path.")


LOADING_RULES = (
    Rule("type-not-registered", r"The type '([^'\s]+)' has not been registered", _foreign_type),
    Rule(
        "only-a-session",
        r"appears more than once in the input list|has a reference type \w+_ref",
        _only_a_session,
    ),
    Rule("legacy-optimizer", r"no attribute 'add_slot'", _add_slot),
    Rule(
        "not-a-keras-model",
        r"'(?:_UserObject|AutoTrackable)' object (?:has no attribute '(\w+)'|is not callable)",
        _no_attribute,
    ),
    Rule(
        "no-export-there", r"SavedModel file does not exist|Could not find SavedModel", _no_export
    ),
    Rule(
        "does-not-parse",
        r"Error parsing message(?: with type '([\w.]+)')?|Cannot parse file",
        _parse_error,
    ),
    Rule(
        "other-tags",
        r"MetaGraphDef associated with tags|meta graph def matching supplied tags"
        r"|are \d+ MetaGraphs|requires a `?'?tags=?'?`? argument",
        _tags,
    ),
    Rule("op-not-registered", r"Op type not registered '([^'\s]+)'", _unregistered),
    Rule(
        "needs-a-device",
        r"No OpKernel was registered|Cannot assign a device",
        _explain_by_finding(
            Code.NO_CPU_KERNEL, Code.DEVICE_PINNED, but="no op needs a GPU or names a device"
        ),
    ),
    Rule(
        "never-filled",
        r"Could not find variable|Error while reading resource variable|use uninitialized value",
        _explain_by_finding(
            Code.VARIABLE_NOT_RESTORED,
            *_DATA_DAMAGE,
            but="loading fills each variable that is read",
        ),
    ),
    Rule(
        "table-never-filled",
        r"Table not initialized",
        _explain_by_finding(
            Code.TABLE_NOT_INITIALIZED,
            Code.ASSET_MISSING,
            but="the init op fills each table that is read",
        ),
    ),
    Rule(
        "bad-vocabulary",
        r"HashTable has different value|Invalid vocab_size|Invalid content in",
        _explain_by_finding(Code.VOCABULARY_REFUSED, but="each table takes its file"),
    ),
    Rule("key-not-found", r"Key (\S+) not found in checkpoint", _absent_key),
    Rule(
        "value-not-used",
        r"Value in checkpoint could not be found|Unresolved object in",
        _unused_value,
    ),
    Rule(
        "bad-data",
        r"Failed to find any matching files|not an sstable|Read less bytes|Checksum does not match",
        _bad_data,
    ),
    Rule("no-versions", r"No versions of servable", _no_versions),
)
