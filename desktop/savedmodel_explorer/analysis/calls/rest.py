"""Write a TensorFlow Serving REST request. Nothing is ever sent."""

import base64
import math
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from savedmodel_explorer.analysis.calls.sample import Call, SampleInput
from savedmodel_explorer.base.text import listed, shape_text
from savedmodel_explorer.locating.folder_search import is_version
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.examples import Feature
from savedmodel_explorer.model.signatures import Encoding
from savedmodel_explorer.schema import dtypes

MOST_INLINE_ELEMENTS = 4096
"""A larger sample is too long to read or paste, so code builds it instead."""
_CHANGING_ROWS = re.compile(r"Where|NonMaxSuppression.*|Unique.*|DynamicPartition")
"""Matches the ops whose number of rows depends on the values, and not on the batch size."""
REST_DTYPES = {"bool", "string", "float32", "float64", "int8", "uint8", "int16", "int32"}
REST_DTYPES |= {"uint32", "int64", "uint64"}


@dataclass
class Rest:
    """A sample REST request, with notes on what a server may refuse."""

    url: str
    layout: str
    """The key that holds the data: instances, inputs or examples."""
    body: dict[str, Any] | None
    """The JSON body, or None when it would be too large to spell out."""
    notes: list[str] = field(default_factory=list)


def served_as(document: Document) -> tuple[str, int | None]:
    """Give the model's name and version, as a serving layout would."""
    path = document.location.shown_path
    if is_version(path.name):
        return path.parent.name or "model", int(path.name)
    is_generic_name = path.name == "saved_model"
    name = path.parent.name if is_generic_name else path.name
    return name.removesuffix(".zip").removesuffix(".tgz").removesuffix(".tar.gz") or "model", None


def _why_not_rows(call: Call) -> str:
    """Say why a server could refuse the row layout, "instances", or return ""."""
    signature = call.signature
    ports = [*signature.inputs.items(), *signature.outputs.items()]
    if not signature.inputs:
        return "the signature has no inputs"
    if flat := [key for key, port in ports if not port.shape or port.encoding != Encoding.DENSE]:
        return f"no first dimension is known for {listed(flat, 2)}"
    sizes = {port.shape[0] for _, port in ports if port.shape}
    if sizes == {0}:
        return "the batch size is 0"
    # Only the parts of a sparse or ragged value have `values`, and their lengths are no batch size.
    has_sparse_or_ragged = any(sample.values for sample in call.inputs)
    if len(sizes) > 1 or has_sparse_or_ragged:
        return "the first dimensions differ"
    # A server demands one first dimension of all the outputs, which a single output always meets.
    reach = call.document.reach_of(signature.key) if len(signature.outputs) > 1 else None
    if reach and any(reach.ops(_CHANGING_ROWS.fullmatch)):
        return "the outputs may get first dimensions of their own"
    return ""


def json_string(data: bytes, binary: bool) -> Any:
    """Return bytes as plain text, or as {"b64": ...} if they are binary or not ASCII."""
    if not binary and data.isascii():
        return data.decode()
    return {"b64": base64.b64encode(data).decode()}


def json_element(sample: SampleInput) -> Any:
    """Return the one JSON value that a sample is filled with."""
    if sample.dtype == "string":
        # A sample with text holds an image or a record. The suffix "_bytes" marks binary data by
        # convention, although a server takes base64 for a string input of any name.
        is_binary = bool(sample.text) or sample.key.endswith("_bytes")
        return json_string(sample.text, is_binary)
    if sample.dtype == "bool":
        return bool(sample.fill)
    return float(sample.fill) if dtypes.is_inexact(sample.dtype) else sample.fill


def is_large(inputs: list[SampleInput], most: int) -> bool:
    """Say whether the inputs have more than `most` elements in all.

    Empty rows take room in text too, so a zero dimension counts as one.
    """
    return sum(math.prod(size or 1 for size in sample.shape) for sample in inputs) > most


def _fill_nested_lists(element: Any, shape: tuple[int, ...]) -> Any:
    for size in reversed(shape):
        element = [element] * size
    return element


def json_value(sample: SampleInput) -> Any:
    """Return a whole sample as nested lists."""
    return sample.all_values() or _fill_nested_lists(json_element(sample), sample.shape)


def _feature_element(value: Any) -> Any:
    if isinstance(value, bytes):
        return json_string(value, binary=False)
    # Standard JSON has no NaN or Inf, which a feature may have as its default.
    return value if math.isfinite(value) else 0.0


def _feature_value(feature: Feature) -> Any:
    values = [_feature_element(value) for value in feature.sample]
    return values[0] if feature.shape == () else values


def _notes(call: Call) -> list[str]:
    """List what a user must know before sending a call's sample over REST."""
    ports = [*call.signature.inputs.items(), *call.signature.outputs.items()]
    notes = []
    if split := [key for key, port in ports if port.encoding != Encoding.DENSE]:
        notes.append(
            f"Sparse or composite, which a server cannot pass as one tensor: {listed(split, 2)}."
        )
    dense = [
        (key, dtypes.base_dtype(port.dtype))
        for key, port in ports
        if port.encoding == Encoding.DENSE
    ]
    if odd := [f"{key} ({dtype})" for key, dtype in dense if dtype not in REST_DTYPES]:
        notes.append(f"REST cannot carry {listed(odd)}; use gRPC.")
    if not call.signature.inputs:
        notes.append("REST refuses a signature without inputs; use gRPC.")
    if empty := [sample.key for sample in call.inputs if 0 in sample.shape[:-1]]:
        notes.append(f"JSON cannot give the sizes after a zero in {listed(empty, 2)}; use gRPC.")
    # An input of unknown rank is a scalar only if it decides a condition, so that is no guess.
    scalars = {sample.key for sample in call.inputs if not sample.shape}
    inputs = ((key, port) for key, port in call.signature.inputs.items() if key not in scalars)
    if free := [key for key, port in inputs if port.shape is None or None in port.shape[1:]]:
        guessed = [sample for sample in call.inputs if sample.key in free]
        sizes = [f"{sample.key} is {shape_text(sample.shape)}" for sample in guessed]
        notes.append(
            f"Unknown dimensions are made up: {listed(sizes, 2)}. The model may need others."
        )
    for sample in call.inputs:
        if note := value_note(sample):
            notes.append(note)
    _, version = served_as(call.document)
    if version is None:
        notes.append("A server needs the model in a folder that is named by a number, such as 1.")
    return notes


def value_note(sample: SampleInput) -> str:
    """Say what the graph asks of an input, beyond its type."""
    role = sample.role
    if role.indexes and role.indexes.rows:
        rows = f"0 to {role.indexes.rows - 1:,}"
        length = f" Send at most {role.longest:,}." if role.longest else ""
        return (
            f"{sample.key} takes ids from {rows}, the rows of {role.indexes.weight.name}.{length}"
        )
    if role.is_mask:
        return f"{sample.key} is a mask: 1 for each real token, and 0 for padding."
    if role.is_condition:
        return f"{sample.key} decides a condition, so it is one value for the whole request."
    if role.is_image:
        return f"{sample.key} is decoded as an image. The sample is a small grey JPEG."
    return ""


def rest_request(call: Call) -> Rest:
    """Build the URL and body for a call, in rows unless a server could refuse those."""
    signature = call.signature
    name, version = served_as(call.document)
    verb = signature.method_name.rpartition("/")[2]
    verb = verb if verb in ("classify", "regress") else "predict"
    versioned = "" if version is None else f"/versions/{version}"
    # A folder's name may hold bytes that are not UTF-8, at which `quote` would raise.
    quoted_name = quote(name, safe="", errors="replace")
    url = f"http://localhost:8501/v1/models/{quoted_name}{versioned}:{verb}"
    request = Rest(url, layout="examples", body=None, notes=_notes(call))
    if verb != "predict":
        features = call.examples.features if call.examples else {}
        request.body = {
            "signature_name": signature.key,
            "examples": [{key: _feature_value(feature) for key, feature in features.items()}],
        }
        if not features:
            request.notes.append("The features could not be read from the graph; fill them in.")
        return request
    reason = _why_not_rows(call)
    request.layout = "inputs" if reason else "instances"
    # A signature without inputs has a note of its own already.
    if reason and call.signature.inputs:
        request.notes.append(f'Rows ("instances") could be refused, because {reason}.')
    if is_large(call.inputs, MOST_INLINE_ELEMENTS):
        request.notes.append("The input is too large to spell out, so code builds it.")
    elif reason:
        columns = {sample.key: json_value(sample) for sample in call.inputs}
        request.body = {"signature_name": signature.key, "inputs": columns}
    else:
        row = {
            sample.key: _fill_nested_lists(json_element(sample), sample.shape[1:])
            for sample in call.inputs
        }
        batch_size = call.inputs[0].shape[0]
        request.body = {"signature_name": signature.key, "instances": [row] * batch_size}
    return request
