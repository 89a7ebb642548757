"""Rules that explain the errors of loading a SavedModel or restoring a checkpoint."""

import difflib
import re
from collections.abc import Collection

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Evidence
from savedmodel_explorer.analysis.checks.op_uses import uses
from savedmodel_explorer.analysis.checks.runner import damaged_values
from savedmodel_explorer.analysis.diff.renumbering import without_numbering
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
_UNUSED_PATH = re.compile(r"(?<!' for )\(root\)\.(\S*[^\s.])")
"""Captures the path after "(root)." in a warning, without the full stop that ends the sentence.

The line of a slot variable also names its weight, after "' for ". That weight may well have been
restored, so it does not match.
"""
_CHECKPOINT_SUFFIX = re.compile(r"\.(index|data-\d+)")
_MOST_KEYS_COMPARED = 5000
"""This bounds the time that difflib takes, at the risk of missing the nearest key."""
_MOST_NAMED = 3
_LEAST_SIMILARITY = 0.4
"""The ratio from which difflib suggests a key. A lower one gives more hints, and worse ones."""


def _explain_by_finding(*codes: Code, but: str) -> Explain:
    """Make a rule's function that answers with a finding, or else says `but` against the error."""
    return lambda facts, _: facts.finding(*codes) or contradicted(but)


def _explain_foreign_type(facts: Facts, match: re.Match[str]) -> Cause:
    name = match.group(1)
    if not facts.document or name not in foreign_types(facts.document):
        return contradicted(f"no function of {facts.location.title} has the type {name}")
    package = package_of(name) or "the library that defines it"
    message = f"A function takes or gives a {name}, which is no type of TensorFlow's own."
    code = facts.loaders[LoaderName.TENSORFLOW].code
    return Cause(message, f"Import {package} before you load the model.", command=code)


def _explain_only_a_session(facts: Facts, _: re.Match[str]) -> Cause:
    why = why_only_a_session(facts.document) if facts.document else None
    if not why:
        return contradicted("no signature shares an input or returns a reference")
    message = f"In this TensorFlow 1 export {why}, which tf.saved_model.load cannot wrap."
    return facts.loaded_with(message, LoaderName.SESSION)


def _explain_legacy_optimizer(facts: Facts, _: re.Match[str]) -> Cause:
    slots = facts.document.objects.slots if facts.document else []
    if not slots:
        return contradicted("the export has no optimizer with slot variables")
    message = "The export holds a Keras 2 optimizer, which only tf-keras can revive."
    fix = "Install tf_keras, or save an edited copy that leaves the training state out."
    evidence = [Evidence("the optimizer", ObjectRef(slots[0].optimizer))]
    return Cause(message, fix, evidence, facts.loaders[LoaderName.TENSORFLOW].code)


def _explain_no_attribute(facts: Facts, match: re.Match[str]) -> Cause | None:
    # The pattern captures no attribute where the object "is not callable".
    attribute = match.group(1) or "__call__"
    if attribute == "add_slot":
        return None  # That has a rule of its own.
    document = facts.document
    if not document or not document.is_saved_model:
        return contradicted(f"{facts.what}, and no SavedModel that opens")
    node = document.objects.child(ROOT, attribute)
    if node is not None:
        return contradicted("the model has that", [Evidence(attribute, ObjectRef(node))])
    message = f"tf.saved_model.load gives no Keras model, so it has no {attribute}."
    evidence = []
    for signature in document.public_signatures:
        inputs, outputs = ", ".join(signature.inputs), ", ".join(signature.outputs)
        text = f"{signature.key}({inputs}) gives {outputs}"
        evidence.append(Evidence(text, SignatureRef(signature.key)))
    # Keras 2 gives back a Keras model, so a signature is suggested only where that loader fails.
    if not document.public_signatures or facts.loaders[LoaderName.KERAS_2].loads:
        return facts.loaded_with(message, LoaderName.KERAS_2, evidence=evidence)
    first = document.public_signatures[0]
    arguments = ", ".join(f"{key!r}: ..." for key in first.inputs)
    code = f"model.signatures[{first.key!r}](**{{{arguments}}})"
    return Cause(message, "Call one of its signatures.", evidence, code)


def _explain_no_export(facts: Facts, match: re.Match[str]) -> Cause:
    if cause := facts.finding(*_GRAPH_DAMAGE):
        return cause
    if facts.location.kind != ModelKind.SAVED_MODEL:
        return facts.loaded_with(f"{facts.what}, and no SavedModel.")
    if facts.location.unpacked:
        return Cause("The SavedModel is inside an archive.", "Unpack it, and load its folder.")
    # TensorFlow names the folder that it tried as "at: FOLDER/{saved_model.pbtxt|saved_model.pb}".
    if re.search(rf"at: {re.escape(str(facts.location.path))}[/\\]+\{{", match.string):
        return contradicted("that folder holds a SavedModel")
    message = (
        f"The SavedModel is the folder {facts.location.path}, and the program named another path."
    )
    return facts.loaded_with(message, LoaderName.TENSORFLOW)


def _explain_parse_error(facts: Facts, match: re.Match[str]) -> Cause:
    if cause := facts.finding(*_GRAPH_DAMAGE, Code.DEBUG_INFO_CORRUPT):
        return cause
    is_export = facts.location.kind == ModelKind.SAVED_MODEL
    message_type = match.group(1) or ""
    if message_type.endswith(".GraphDef") and is_export:
        message = "saved_model.pb is sound, but it is a SavedModel and was read as a frozen graph."
        return facts.loaded_with(message, LoaderName.TENSORFLOW)
    return contradicted(f"{facts.what} that parses")


def _explain_other_tags(facts: Facts, _: re.Match[str]) -> Cause:
    if cause := facts.finding(*_GRAPH_DAMAGE):
        return cause
    metas = facts.document.model.meta_graphs if facts.document else ()
    if not metas or facts.location.kind != ModelKind.SAVED_MODEL:
        return facts.loaded_with(f"{facts.what}, and has no tags.")
    tag_sets = [list(meta.meta_info_def.tags) for meta in metas]
    message = f"The tags must be exactly one of these sets: {listed(map(str, tag_sets))}."
    code = f"tf.saved_model.load({str(facts.location.shown_path)!r}, tags={tag_sets[0]!r})"
    return Cause(message, "Pass that set as the tags.", command=code)


def _explain_unregistered_op(facts: Facts, match: re.Match[str]) -> Cause:
    kind = match.group(1)
    using = list(uses(facts.document, lambda other: other == kind)) if facts.document else []
    if not using:
        return contradicted(f"the model has no op {kind}")
    evidence = [use.evidence for use in using]
    having = [release.name for release in op_table.releases() if release.has_op(kind)]
    if not having:
        # The check's finding on a custom op says more, such as which package defines it.
        for finding in facts.report.findings:
            if any(kind in item.text for item in finding.evidence):
                return cause_of(finding)
        return Cause(f"{kind} is a custom op.", Code.CUSTOM_OP.fix)
    message = (
        f"{kind} is in TensorFlow {having[0]} to {having[-1]}, and not in the release that ran."
    )
    return Cause(message, Code.RUNTIME_TOO_OLD.fix, evidence)


def _nearest_keys(key: str, stored: Collection[str]) -> list[str]:
    """List the stored keys that differ only in numbering, or else those that look most alike."""
    plain = without_numbering(key)
    if renumbered := [other for other in stored if without_numbering(other) == plain]:
        return renumbered
    _, _, ending = key.rpartition("/")
    candidates = [other for other in stored if other.endswith(ending)] or list(stored)
    return difflib.get_close_matches(
        key, candidates[:_MOST_KEYS_COMPARED], n=_MOST_NAMED, cutoff=_LEAST_SIMILARITY
    )


def _explain_absent_key(facts: Facts, match: re.Match[str]) -> Cause:
    key = match.group(1)
    tensors = facts.document.tensors if facts.document else None
    if not tensors:
        return facts.finding(*_DATA_DAMAGE) or contradicted(f"{facts.what} without stored values")
    if key in tensors:
        return contradicted(f"the checkpoint has {key}", [Evidence(key, TensorRef(key))])
    if cause := facts.finding(Code.VARIABLES_MISMATCH):
        return cause
    nearest = _nearest_keys(key, tensors)
    message = f"The program's variable is named {key}, which the checkpoint lacks."
    if nearest:
        message += f" The nearest key is {nearest[0]}."
    fix = "Build the model once, in a new graph, under the saved names. An edit can rename keys."
    return Cause(message, fix, [Evidence(other, TensorRef(other)) for other in nearest])


def _is_training_state(document: Document, path: str) -> bool:
    """Say whether a dotted path from a warning names optimizer state, a metric or a counter.

    Names decide only where the path leads to no value, as that of a slot variable does.
    """
    node = document.tree.find(path.replace(".", "/"))
    values = weights.inventory(document).values
    role = next((value.role for value in values if value.node == node), None)
    # The save counter's role is plain state, but only a training checkpoint has one.
    if role and path != "save_counter":
        return role in (weights.Role.OPTIMIZER, weights.Role.METRIC)
    # A slot's path goes on with an apostrophe, as in "optimizer's state".
    names = re.split(r"[.']", path)
    return any(name in _TRAINING_NAMES for name in names)


def _explain_unused_value(facts: Facts, match: re.Match[str]) -> Cause:
    paths = list(dict.fromkeys(_UNUSED_PATH.findall(match.string)))
    if not facts.document or not facts.document.tensors:
        return contradicted(f"{facts.what} without stored values")
    if lost := [path for path in paths if not _is_training_state(facts.document, path)]:
        evidence = []
        for path in lost:
            node = facts.document.tree.find(path.replace(".", "/"))
            evidence.append(Evidence(path, None if node is None else ObjectRef(node)))
        named = listed(lost, _MOST_NAMED)
        message = f"The program has no place for {named}, so that is not restored."
        return Cause(message, "Match it against a checkpoint of the program to see why.", evidence)
    if not paths:
        return likely("Some saved values were not used.", "Paste the lines that name them.")
    message = "Only training state was left unused, which is harmless for inference."
    code = "checkpoint.restore(path).expect_partial()"
    return Cause(message, "Say that you expect it.", command=code)


def _explain_bad_data(facts: Facts, match: re.Match[str]) -> Cause:
    if cause := facts.finding(*_DATA_DAMAGE):
        return cause
    if not facts.document or not facts.document.tensors:
        return contradicted(f"{facts.what} without stored values")
    is_about_values = match.group().startswith(("Read less bytes", "Checksum does not match"))
    if not is_about_values:
        prefix = facts.location.shown_path
        message = f"The index is sound. The program must name {prefix}, and no file of it."
        names_a_file = bool(_CHECKPOINT_SUFFIX.search(match.string))
        return Cause(message, "Pass that path, without .index or .data.", is_confirmed=names_a_file)
    damage = damaged_values(facts.document)
    return cause_of(damage[0]) if damage else contradicted("every value passes its checksum")


def _explain_no_versions(facts: Facts, _: re.Match[str]) -> Cause:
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
    Rule(
        "type-not-registered",
        r"The type '([^'\s]+)' has not been registered",
        _explain_foreign_type,
    ),
    Rule(
        "only-a-session",
        r"appears more than once in the input list|has a reference type \w+_ref",
        _explain_only_a_session,
    ),
    Rule("legacy-optimizer", r"no attribute 'add_slot'", _explain_legacy_optimizer),
    Rule(
        "not-a-keras-model",
        r"'(?:_UserObject|AutoTrackable)' object (?:has no attribute '(\w+)'|is not callable)",
        _explain_no_attribute,
    ),
    Rule(
        "no-export-there",
        r"SavedModel file does not exist|Could not find SavedModel",
        _explain_no_export,
    ),
    Rule(
        "does-not-parse",
        r"Error parsing message(?: with type '([\w.]+)')?|Cannot parse file",
        _explain_parse_error,
    ),
    Rule(
        "other-tags",
        r"MetaGraphDef associated with tags|meta graph def matching supplied tags"
        r"|are \d+ MetaGraphs|requires a `?'?tags=?'?`? argument",
        _explain_other_tags,
    ),
    Rule("op-not-registered", r"Op type not registered '([^'\s]+)'", _explain_unregistered_op),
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
    Rule("key-not-found", r"Key (\S+) not found in checkpoint", _explain_absent_key),
    Rule(
        "value-not-used",
        r"Value in checkpoint could not be found|Unresolved object in",
        _explain_unused_value,
    ),
    Rule(
        "bad-data",
        r"Failed to find any matching files|not an sstable|Read less bytes|Checksum does not match",
        _explain_bad_data,
    ),
    Rule("no-versions", r"No versions of servable", _explain_no_versions),
)
