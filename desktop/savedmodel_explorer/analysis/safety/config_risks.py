"""Find what a Keras configuration makes Keras do. Stored code is never loaded."""

import json
import re
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from savedmodel_explorer.analysis.safety.callables import suspect_callable, suspect_op_layer
from savedmodel_explorer.analysis.safety.op_effects import is_remote
from savedmodel_explorer.analysis.safety.risk import Risk, RiskKind, When, unread
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.base.text import shorten
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.keras.keras_file import KerasForm
from savedmodel_explorer.formats.keras.pretrained import PRESET_CONFIGS, Publisher, read_json
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.bytecode import stored_bytes
from savedmodel_explorer.model.keras.config import as_dict
from savedmodel_explorer.model.keras.entries import config_parts, stored_code
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.refs import FileRef, LayerRef, ObjectRef

KERAS_3, KERAS_2 = "keras3", "keras2"
_LOOKUPS = ("StringLookup", "IntegerLookup", "TextVectorization", "IndexLookup")
_OP_LAYERS = {"TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer"}
_OP_LAYERS |= {"ClassMethod", "InstanceMethod", "InstanceProperty"}
_CALLABLE_MESSAGES = {
    RiskKind.IMPORTS_MODULE: "Loading imports the module {}, which runs its code.",
    RiskKind.RUNS_CODE: "It names {}, which is no part of a network.",
    RiskKind.OPAQUE: "It names {}, which is not in the table of harmless names.",
}
_HOLDS_BYTECODE = "It holds Python bytecode, which can do anything that you can."
_STRING_LENGTH = re.compile(rb"(?s)(?:[zZ\xda\xfa\x8c]([^\xda\xfa])|([^\0]\0\0\0))(?=[ -~]{2})")
"""Matches the length that marshal or pickle writes before a printable string.

The first group is a length of one byte, after a type code. The second is one of four bytes.
The bytes DA and FA are type codes, and are not taken as lengths. Otherwise the z at the end of one
text would pass for a type code, and the match would swallow the header of the next text.
"""
_PRINTABLE_ASCII = re.compile(rb"[ -~]{2,}")
_KERAS_2_TENSOR = re.compile(r'\[".*?", \d+, \d+')
"""Matches a tensor in the JSON of Keras 2: its layer's name and two numbers, neither negative."""
_MOST_CANDIDATE_STRINGS = 2000
_MOST_STRINGS = 40
_LONGEST_STRING = 120


def readable_strings(stored: Any) -> tuple[str, ...]:
    """List the names and texts in stored code."""
    data = stored_bytes(stored)
    words = []
    # The bytes are only searched, because unmarshalling or unpickling them is not safe.
    for match in islice(_STRING_LENGTH.finditer(data), _MOST_CANDIDATE_STRINGS):
        one_byte, four_bytes = match.groups()
        length = int.from_bytes(one_byte or four_bytes, "little")
        text = data[match.end() : match.end() + length]
        if _PRINTABLE_ASCII.fullmatch(text):
            words.append(shorten(text.decode(), _LONGEST_STRING))
    return tuple(islice(dict.fromkeys(words), _MOST_STRINGS))


def _runs_at_load(entry: dict[str, Any]) -> bool:
    """Say whether a layer is called on constants alone, and so runs while the model is rebuilt."""
    calls = json.dumps(entry.get("inbound_nodes"))
    # Keras 2 writes a constant as it does a tensor, but with the number -1.
    has_tensor = "__keras_tensor__" in calls or _KERAS_2_TENSOR.search(calls)
    return "_CONSTANT_VALUE" in calls and not has_tensor


def _entry_risks(entry: dict[str, Any], risk: Risk) -> Iterator[Risk]:
    """Yield the risks of one serialized class or function.

    Each is a copy of `risk`, which has the loaders that refuse stored code in this kind of file.
    """
    class_name, settings = str(entry.get("class_name")), as_dict(entry.get("config"))
    refused_by_keras_3 = partial(replace, risk, refused_by=(KERAS_3,))
    if suspect := suspect_callable(entry):
        message = _CALLABLE_MESSAGES[suspect.kind].format(shorten(suspect.target))
        # Keras 3 refuses to import a foreign package. Under these three modules, what it refuses
        # depends on the name and on the caller's custom objects, so no refusal is promised.
        is_foreign = not suspect.target.startswith(("keras.", "builtins.", "__main__."))
        found = refused_by_keras_3(kind=suspect.kind, message=message, target=suspect.target)
        yield found if is_foreign else replace(found, refused_by=())
    stock_name = class_name.rpartition(">")[2]
    path = settings.get("filepath" if stock_name == "TFSMLayer" else "vocabulary")
    if stock_name in _LOOKUPS and isinstance(path, str):
        message = f"{stock_name} reads its vocabulary from {shorten(path)}."
        kind = RiskKind.NETWORK if is_remote(path) else RiskKind.READS_FILE
        yield refused_by_keras_3(kind=kind, message=message, target=path)
    elif stock_name == "TFSMLayer":
        message = f"TFSMLayer loads and runs the SavedModel at {shorten(str(path))}."
        yield refused_by_keras_3(message=message, target=str(path))
    elif stock_name == "KerasLayer" and isinstance(handle := settings.get("handle"), str):
        kind = RiskKind.NETWORK if is_remote(handle) else RiskKind.READS_FILE
        action = "downloads and loads" if is_remote(handle) else "loads"
        message = f"Given hub.KerasLayer, Keras {action} the SavedModel at {shorten(handle)}."
        yield replace(risk, kind=kind, message=message, target=handle, refused_by=())
    elif stock_name == "TorchModuleWrapper":
        message = "TorchModuleWrapper holds a pickle, which can run any code."
        yield refused_by_keras_3(message=message, strings=readable_strings(settings.get("module")))
    elif stock_name in _OP_LAYERS and (called := suspect_op_layer(stock_name, settings)):
        message = f"{stock_name} calls {shorten(called.target)}."
        when = When.LOAD if _runs_at_load(entry) else When.CALL
        yield refused_by_keras_3(kind=called.kind, when=when, message=message)


def _risks_in(config: Any, owner: Risk, is_model: bool) -> Iterator[Risk]:
    """Yield the risks in every part of a configuration, as copies of the template `owner`.

    `is_model` says that the configuration is the whole model's, so its layers can be linked to.
    """
    for part in config_parts(config):
        risks = [
            replace(owner, message=_HOLDS_BYTECODE, strings=readable_strings(code))
            for code in stored_code(part.value)
        ]
        if "class_name" in part.value:
            risks += _entry_risks(part.value, owner)
        for risk in risks:
            where = "/".join(part.layer)
            if not where:
                where = f"the {part.key}" if part.is_training else owner.where
            ref = LayerRef(part.layer) if part.layer and is_model else owner.ref
            yield replace(risk, where=where, ref=ref)


def _saved_configs(document: Document) -> Iterator[tuple[int, str]]:
    """Yield the node id and the JSON text of each Keras configuration in an export."""
    if document.keras_metadata:
        for record in document.keras_metadata.nodes:
            yield record.node_id, record.metadata
    nodes = document.meta.object_graph_def.nodes if document.meta else ()
    for node, message in enumerate(jobs.each(nodes)):
        if message.user_object.metadata:
            yield node, message.user_object.metadata


def _saved_model_risks(document: Document) -> Iterator[tuple[int, Risk]]:
    """Yield each risk in an export's Keras metadata, after the node whose record has it."""
    # An asset has no path if its name leads out of the model, and reading it stays a risk.
    assets = {asset.filename for asset in document.assets if asset.path}
    for node, text in _saved_configs(document):
        ref = ObjectRef(node) if document.objects.has(node) else None
        owner = Risk(RiskKind.RUNS_CODE, When.LOAD, f"node {node}", "", ref=ref)
        try:
            config = json.loads(text)
        except (ValueError, RecursionError):
            message = "Its configuration is not JSON."
            yield node, replace(owner, kind=RiskKind.OPAQUE, message=message)
            continue
        owner = replace(owner, where=str(as_dict(config).get("name") or owner.where))
        for risk in _risks_in(config, owner, is_model=node == ROOT):
            reads_own_asset = risk.kind == RiskKind.READS_FILE and risk.target in assets
            if not reads_own_asset:
                # Keras 3 refuses every SavedModel. That leaves tf-keras, since
                # tf.saved_model.load reads no configuration.
                yield node, replace(risk, refused_by=(KERAS_3,))


def _distinct_saved_risks(document: Document) -> Iterator[Risk]:
    """Yield the risks of an export, less those that a model around their layer has given.

    A model's record comes before those of its layers, repeats them, and has their whole paths.
    """
    # Each risk of a named layer maps to the nodes whose records have given it so far.
    reporters: dict[Hashable, set[int]] = {}
    for node, risk in dict.fromkeys(_saved_model_risks(document)):
        name = risk.where.rpartition("/")[2]
        earlier = reporters.setdefault((name, risk.message, risk.target, risk.strings), set())
        holders = document.tree.chain(node) if document.objects.has(node) else ()
        # One record may hold several layers of one name, so a match within it is no repeat.
        if node in earlier or earlier.isdisjoint(holders):
            earlier.add(node)
            yield risk


def _side_risks(document: Document, owner: Risk) -> Iterator[Risk]:
    """Read the side files that a pretrained model's library builds objects from."""
    is_preset = document.publisher == Publisher.KERAS_HUB
    for name, member in document.side_files.items():
        is_config = name in PRESET_CONFIGS if is_preset else name.endswith("config.json")
        if not is_config:
            continue
        risk = replace(owner, where=name, ref=FileRef(member.shown))
        try:
            stored = read_json(member)
        except ExplorerError as error:
            yield unread(error)
            continue
        if is_preset:
            yield from _risks_in(stored, risk, is_model=False)
        elif classes := as_dict(stored).get("auto_map") or as_dict(stored).get("custom_pipelines"):
            target = shorten(json.dumps(classes))
            message = "It names code of the author's, which runs with trust_remote_code=True."
            yield replace(
                risk, message=message, target=target, refused_by=(Publisher.TRANSFORMERS.value,)
            )


@once_per_owner
def config_risks(document: Document) -> list[Risk]:
    """List the risks in a Keras file's configurations, or in an export's Keras metadata."""
    if not (file := document.keras_file):
        return list(_distinct_saved_risks(document))
    has_safe_mode = file.form in (KerasForm.ARCHIVE, KerasForm.FOLDER)
    refusers = (KERAS_3, KERAS_2) if has_safe_mode else (KERAS_3,)
    owner = Risk(RiskKind.RUNS_CODE, When.LOAD, "the model", "", refused_by=refusers)
    risks = [*_risks_in(file.config, owner, is_model=True), *_side_risks(document, owner)]
    return list(dict.fromkeys(risks))
