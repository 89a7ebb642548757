"""This module finds what a Keras configuration makes Keras do. Stored code is never loaded."""

import base64
import json
import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from savedmodel_explorer import jobs
from savedmodel_explorer.analysis.safety.op_effects import EFFECTS, OPAQUE_OPS
from savedmodel_explorer.analysis.safety.risk import Risk, RiskKind, When
from savedmodel_explorer.formats.keras.hdf5_tensor import Hdf5Tensor
from savedmodel_explorer.formats.keras.keras_file import KerasForm
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import as_dict
from savedmodel_explorer.model.keras.entries import config_parts, stored_code
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.refs import LayerRef, ObjectRef
from savedmodel_explorer.schema import op_table
from savedmodel_explorer.text import shorten

KERAS_3, KERAS_2 = "keras3", "keras2"
_OWN_PACKAGES = ("keras", "tf_keras", "keras_hub", "keras_cv", "keras_nlp", "builtins", "__main__")
_PLAIN_FUNCTIONS = re.compile(
    r"builtins|__main__|\w+(\.(src|api|_v2|keras|legacy))*"
    r"\.(activations|constraints|initializers|losses|metrics|optimizers|regularizers|ops|backend)"
    r"(\..*)?"
)
_LOOKUPS = ("StringLookup", "IntegerLookup", "TextVectorization", "IndexLookup")
_OP_LAYERS = ("TFOpLambda", "SlicingOpLambda", "ClassMethod", "InstanceMethod")
_TENSORFLOW_CALLS = {
    r"io\.(decode|encode|parse|serialize|deserialize|extract|is_jpeg).*": None,
    r"(io\.)?write_\w+|(io\.)?gfile\..*|[pP]rint|summary\..*": RiskKind.WRITES_FILE,
    r"\w+Reader": RiskKind.READS_FILE,
    r"(io\.)?(read_file|match\w+)|io\..*|data\..*|train\..*|lookup\..*": RiskKind.READS_FILE,
    r"py_func\w*|numpy_function|load_\w+|saved_model\..*|keras\.(utils|models)\..*": (
        RiskKind.RUNS_CODE
    ),
    # These namespaces only compute. Of any other, nothing is known.
    r"(__operators__|audio|bitwise|debugging|dtypes|experimental\.numpy|image|linalg|losses|manip"
    r"|math|nn|quantization|ragged|random|sets|signal|sparse|spectral|strings"
    r"|keras\.(activations|backend|losses|metrics))\..*|\w*|[A-Z]\w*Tensor(\.\w+)?": None,
    r"(?s).*": RiskKind.OPAQUE,
}
_UNSAFE_BUILT_INS = re.compile(
    r"eval|exec|compile|open|__import__|(get|set|del)attr|globals|locals|vars|input|breakpoint"
)
_MOST_STRINGS = 40


def readable_strings(stored: Any) -> tuple[str, ...]:
    """Keras 1 stored the bytes of a function as they are, and later ones store base64."""
    while isinstance(stored, dict | list) and stored:
        if isinstance(stored, list):
            stored = stored[0]
        else:
            stored = next(filter(None, map(stored.get, ("config", "code", "value", "items"))), "")
    data = str(stored or "").encode(errors="replace")
    if re.fullmatch(rb"[\w+/=\s-]+", data):
        with suppress(ValueError):
            data = base64.b64decode(data)
    # A name follows its length, in one byte or in four. Nothing else is made of the bytes.
    marks = re.finditer(rb"(?s)(?:[zZ\xda\xfa\x8c](.)|([^\0]\0\0\0))(?=[ -~]{2})", data)
    texts = (
        data[mark.end() : mark.end() + (mark[1] or mark[2])[0]] for mark in islice(marks, 2000)
    )
    words = (shorten(text.decode(), 120) for text in texts if re.fullmatch(rb"[ -~]{2,}", text))
    return tuple(islice(dict.fromkeys(words), _MOST_STRINGS))


def _called_op(class_name: str, settings: dict[str, Any]) -> tuple[str, RiskKind | None]:
    if class_name == "TensorFlowOpLayer":
        name = f"raw_ops.{as_dict(settings.get('node_def')).get('op')}"
    else:
        name = str(settings.get("function") or settings.get("cls_symbol") or "")
        name = re.sub(r"^(tf\.)?(compat\.v[12]\.)*", "", name)
    if (op := name.removeprefix("raw_ops.")) != name:
        is_opaque = op in OPAQUE_OPS or not op_table.facts_of(op)
        return name, EFFECTS[op].kind if op in EFFECTS else RiskKind.OPAQUE if is_opaque else None
    kinds = (kind for pattern, kind in _TENSORFLOW_CALLS.items() if re.fullmatch(pattern, name))
    return name, next(kinds, None)


def _is_plain_function(module: str, name: str) -> bool:
    """Keras files a user's own function under builtins, where Python's own are found too."""
    is_pythons = module == "builtins" and _UNSAFE_BUILT_INS.fullmatch(name)
    return bool(_PLAIN_FUNCTIONS.fullmatch(module)) and not is_pythons


def _entry_risks(entry: dict[str, Any], risk: Risk) -> Iterator[Risk]:
    """`risk` has the place, and the loaders that refuse stored code in this kind of file."""
    class_name, module = str(entry.get("class_name")), entry.get("module")
    settings = as_dict(entry.get("config"))
    name = str(entry.get("config")) if class_name == "function" else class_name
    is_function = module and (class_name == "function" or name[:1].islower())
    only_keras_3 = partial(replace, risk, refused_by=(KERAS_3,))
    if isinstance(module, str) and module.partition(".")[0] not in ("", *_OWN_PACKAGES):
        message = f"Loading imports the module {shorten(module)}, which runs its code."
        yield only_keras_3(kind=RiskKind.IMPORTS_MODULE, message=message, target=module)
    elif isinstance(module, str) and is_function and not _is_plain_function(module, name):
        target = shorten(f"{module}.{name}")
        message = f"It names the function {target}, which is no part of a network."
        yield replace(risk, message=message, target=target, refused_by=())
    path = settings.get("filepath" if class_name == "TFSMLayer" else "vocabulary")
    if class_name in _LOOKUPS and isinstance(path, str):
        message = f"{class_name} reads its vocabulary from {shorten(path)}."
        yield only_keras_3(kind=RiskKind.READS_FILE, message=message, target=path)
    elif class_name == "TFSMLayer":
        message = f"TFSMLayer loads and runs the SavedModel at {shorten(str(path))}."
        yield only_keras_3(message=message, target=str(path))
    elif class_name == "TorchModuleWrapper":
        message = "TorchModuleWrapper holds a pickle, which can run any code."
        yield only_keras_3(message=message, strings=readable_strings(settings.get("module")))
    elif class_name in (*_OP_LAYERS, "TensorFlowOpLayer"):
        function, kind = _called_op(class_name, settings)
        if kind:
            message = f"{class_name} calls tf.{shorten(function)}."
            yield only_keras_3(kind=kind, when=When.CALL, message=message)


def _risks_in(config: Any, owner: Risk, is_model: bool) -> Iterator[Risk]:
    for part in config_parts(config):
        where = "/".join(part.layer) or (f"the {part.key}" if part.is_training else owner.where)
        ref = LayerRef(part.layer) if part.layer and is_model else owner.ref
        risk = replace(owner, where=where, ref=ref)
        for code in stored_code(part.value):
            message = "It holds Python bytecode, which can do anything that you can."
            yield replace(risk, message=message, strings=readable_strings(code))
        if "class_name" in part.value:
            yield from _entry_risks(part.value, risk)


def _saved_configs(document: Document) -> Iterator[tuple[int, str]]:
    for record in document.keras_metadata.nodes if document.keras_metadata else ():
        yield record.node_id, record.metadata
    nodes = document.meta.object_graph_def.nodes if document.meta else ()
    for node, message in enumerate(jobs.each(nodes)):
        if message.user_object.metadata:
            yield node, message.user_object.metadata


def _saved_model_risks(document: Document) -> Iterator[Risk]:
    assets = {asset.filename for asset in document.assets if asset.path}
    for node, text in _saved_configs(document):
        ref = ObjectRef(node) if document.objects.has(node) else None
        owner = Risk(RiskKind.RUNS_CODE, When.LOAD, f"node {node}", "", ref=ref)
        try:
            config = json.loads(text)
        except (ValueError, RecursionError):
            yield replace(owner, kind=RiskKind.OPAQUE, message="Its configuration is not JSON.")
            continue
        owner = replace(owner, where=str(as_dict(config).get("name") or owner.where))
        # Keras 3 loads no SavedModel, and tf.saved_model.load reads no configuration.
        for risk in _risks_in(config, owner, node == ROOT):
            if risk.kind != RiskKind.READS_FILE or risk.target not in assets:
                yield replace(risk, refused_by=(KERAS_3,))


def config_risks(document: Document) -> list[Risk]:
    if not (file := document.keras_file):
        # A model's record repeats those of its layers, and has their whole paths.
        distinct: dict[Hashable, Risk] = {}
        for risk in _saved_model_risks(document):
            name = risk.where.rpartition("/")[2]
            distinct.setdefault((name, risk.message, risk.strings), risk)
        return list(distinct.values())
    has_safe_mode = file.form in (KerasForm.ARCHIVE, KerasForm.FOLDER)
    refusers = (KERAS_3, KERAS_2) if has_safe_mode else (KERAS_3,)
    owner = Risk(RiskKind.RUNS_CODE, When.LOAD, "the model", "", refused_by=refusers)
    return list(dict.fromkeys(_risks_in(file.config, owner, True)))


def storage_risks(document: Document) -> Iterator[Risk]:
    """HDF5 can keep a group or the values of a weight in any other file."""
    if not (file := document.keras_file):
        return
    stored = (tensor for tensor in file.tensors if isinstance(tensor, Hdf5Tensor))
    outside = {tensor.key: tensor.facts.outside for tensor in stored if tensor.facts.refusal}
    for key, path in (file.links | outside).items():
        if path:
            message = f"HDF5 takes it from another file, {shorten(path)}."
            yield Risk(RiskKind.READS_FILE, When.LOAD, key, message, path, None, (KERAS_3,))
        else:
            message = "It is a link, or is stored in a way that is not read here."
            yield Risk(RiskKind.OPAQUE, When.LOAD, key, message)
