"""Judge a REST body by the rules of TensorFlow Serving, as its source gives them."""

import base64
import json
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from savedmodel_explorer.analysis.calls.rest import REST_DTYPES
from savedmodel_explorer.analysis.calls.sample import (
    Call,
    SampleInput,
    choose_signature,
    sample_call,
)
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import listed, shape_text, shorten
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.examples import Feature
from savedmodel_explorer.model.keras.config import as_dict
from savedmodel_explorer.model.signatures import DEFAULT_KEY, Encoding, Port
from savedmodel_explorer.schema import dtypes

_LAYOUTS = ("instances", "inputs", "examples")
_INTEGER_RANGES = {"int64": (-(2**63), 2**63), "uint64": (0, 2**64), "uint32": (0, 2**32)}
_MOST_FAULTS = 50


class Fault(NamedTuple):
    """One thing that is wrong with a request, and the input that it concerns, if any."""

    input: str | None
    message: str


def _describe_value(value: Any) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return shorten(json.dumps(value), 40)


def _is_b64(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["b64"] and isinstance(value["b64"], str)


def _has_keys(value: Any) -> bool:
    return isinstance(value, dict) and not _is_b64(value)


def _decode_base64(text: str) -> bytes:
    """Decode base64 as the server does, which takes white space and missing padding."""
    packed = re.sub(r"[ \t-\r]", "", text)
    padding = "" if "=" in packed else "=" * (-len(packed) % 4)
    return base64.b64decode(packed + padding, validate=True)


def _string_fault(sample: SampleInput, value: Any) -> str:
    try:
        data = _decode_base64(value["b64"]) if _is_b64(value) else None
    except ValueError:
        return "is not valid base64"
    if sample.examples and data is None:
        return (
            f'is {_describe_value(value)}, and must be a serialized tf.Example, as {{"b64": ...}}'
        )
    if data is None and not isinstance(value, str):
        return f"is {_describe_value(value)}, and must be a string"
    if sample.role.is_image and not sample.role.is_base64 and data is None:
        return 'is text, and must be the bytes of an image, as {"b64": ...}'
    return ""


def _element_fault(sample: SampleInput, value: Any) -> str:
    if sample.dtype == "string":
        return _string_fault(sample, value)
    wanted: tuple[type, ...]
    if sample.dtype == "bool":
        wanted = (bool,)
    elif "int" in sample.dtype:
        wanted = (int,)
    else:
        wanted = (int, float)
    if type(value) not in wanted:
        return f"is {_describe_value(value)}, and must be {sample.dtype}"
    low, high = _INTEGER_RANGES.get(sample.dtype, (-(2**31), 2**31))
    if "int" in sample.dtype and not low <= value < high:
        return f"is {_describe_value(value)}, which is too large for {sample.dtype}"
    lookup = sample.role.indexes
    if lookup and lookup.rows and value >= lookup.rows:
        return f"is {value}, and {lookup.weight.name} has only {lookup.rows:,} rows"
    return ""


def _tensor_fault(
    sample: SampleInput, port: Port, parts: Sequence[tuple[str, Any]], is_rows: bool
) -> str:
    """`parts` has one value for a column, and one for each row, each with its place in the body."""
    shape = []
    first = parts[0][1]
    while isinstance(first, list):
        shape.append(len(first))
        first = first[0] if first else None
    pending = [(where, value, 0) for where, value in reversed(parts)]
    while pending:
        where, value, depth = pending.pop()
        if depth == len(shape):
            if fault := _element_fault(sample, value):
                return f"{where} {fault}."
        elif not isinstance(value, list) or len(value) != shape[depth]:
            has = f"has {len(value):,} values" if isinstance(value, list) else "is no list"
            return f"{where} {has}, where the first of its kind has {shape[depth]:,}."
        elif depth + 1 < len(shape) or any(_element_fault(sample, item) for item in value):
            inner = reversed(list(enumerate(value)))
            pending += [(f"{where}[{index}]", item, depth + 1) for index, item in inner]
    whole = (len(parts), *shape) if is_rows else tuple(shape)
    if sample.role.is_condition and whole and port.shape in (None, ()):
        return f'{sample.key} decides a condition and must be one value. Send it under "inputs".'
    most = sample.role.longest
    if most and len(whole) == 2 and whole[1] > most:
        return f"{sample.key} is {whole[1]:,} tokens long, and the model has {most:,} positions."
    if dtypes.accepts(port.shape, whole):
        return ""
    text = f"{sample.key} has the shape {shape_text(whole)}, and must be {port.type_text}."
    if port.shape and dtypes.accepts(port.shape[1:], whole):
        return f"{text} Put it in one more list, for the batch."
    if port.shape and dtypes.accepts(port.shape[1:], whole[1:]):
        return f"{text} The batch size is fixed."
    return f'{text} Each item of "instances" is one example.' if is_rows else text


def _key_faults(call: Call, given: Collection[str], where: str, is_rows: bool) -> Iterator[Fault]:
    keys = call.signature.inputs
    for key in (key for key in keys if key not in given):
        yield Fault(key, f"{where} lacks the input {key}.")
    # The columnar form passes over keys that it does not know.
    if is_rows or any(key not in given for key in keys):
        for key in (key for key in given if key not in keys):
            yield Fault(key, f"{where} has {shorten(key)}, and the inputs are: {listed(keys, 20)}.")


def _predict_faults(call: Call, layout: str, data: Any) -> Iterator[Fault]:
    signature = call.signature
    is_rows = layout == "instances"
    if not signature.inputs:
        yield Fault(None, "REST refuses a signature without inputs; use gRPC.")
        return
    if is_rows and not (isinstance(data, list) and data):
        yield Fault(None, '"instances" must be a list with at least one item.')
        return
    for key, port in (*signature.inputs.items(), *signature.outputs.items()):
        if port.encoding != Encoding.DENSE or dtypes.base_dtype(port.dtype) not in REST_DTYPES:
            yield Fault(key, f"REST cannot carry {key}, which is {port.type_text}; use gRPC.")
    if is_rows and (flat := [key for key, port in signature.outputs.items() if port.shape == ()]):
        yield Fault(None, f'The output {flat[0]} has no rows, so the body must use "inputs".')
    columns: dict[str, list[tuple[str, Any]]] = {key: [] for key in signature.inputs}
    items = (
        [(f"instances[{n}]", row) for n, row in enumerate(data)] if is_rows else [("inputs", data)]
    )
    for where, item in jobs.each(items):
        if _has_keys(item) != _has_keys(items[0][1]):
            yield Fault(None, f"{where} is not in the form of the first row, as every row must be.")
            return
        if _has_keys(item):
            if faults := list(_key_faults(call, item, where, is_rows)):
                yield from faults
                if call.examples:
                    yield Fault(call.examples.key, "Features go inside a serialized tf.Example.")
                return
            for key, column in columns.items():
                column.append((f"{where}.{key}", item[key]))
        elif len(columns) == 1:
            next(iter(columns.values())).append((where, item))
        else:
            yield Fault(None, f"{where} must be an object with the keys {listed(columns, 20)}.")
            return
    for sample in (sample for sample in call.inputs if sample.dtype in REST_DTYPES):
        if fault := _tensor_fault(
            sample, signature.inputs[sample.key], columns[sample.key], is_rows
        ):
            yield Fault(sample.key, fault)


def _feature_fault(feature: Feature, value: Any) -> str:
    """The spelling of a JSON number picks the feature's type."""
    values = value if isinstance(value, list) else [value]
    wanted = {"string": str, "int64": int}.get(feature.dtype, float)
    for item in values:
        if (str if _is_b64(item) else type(item)) is not wanted:
            advice = " Write it with a decimal point." if wanted is float else ""
            return f"is {_describe_value(item)}, and must be {feature.dtype}.{advice}"
    size = shapes.product(feature.shape) if feature.shape is not None else None
    return "" if size in (None, len(values)) else f"has {len(values)} values, and needs {size}."


def _example_faults(call: Call, body: dict[str, Any]) -> Iterator[Fault]:
    examples = body["examples"]
    outputs = set(call.signature.outputs)
    has_outputs = outputs == {"outputs"} or outputs <= {"classes", "scores"}
    if list(call.signature.inputs) != ["inputs"] or not has_outputs:
        yield Fault(
            None, f'{call.signature.key} is no classify or regress signature; use "inputs".'
        )
    elif not (isinstance(examples, list) and examples and all(type(e) is dict for e in examples)):
        yield Fault(None, '"examples" must be a list of objects.')
    else:
        features = call.examples.features if call.examples else {}
        for number, example in enumerate(examples):
            given = as_dict(body.get("context")) | example
            for name, feature in features.items():
                if name not in given and feature.required:
                    yield Fault(name, f"examples[{number}] lacks the feature {name}.")
                elif name in given and (fault := _feature_fault(feature, given[name])):
                    yield Fault(name, f"examples[{number}].{name} {fault}")


def request_faults(document: Document, text: bytes | str) -> list[Fault]:
    """List the first faults of a REST body against the model's signatures, or [] for none."""
    offered = [signature.key for signature in document.public_signatures]
    choose_signature(document, None)
    try:
        body = json.loads(text.decode("utf-8-sig") if isinstance(text, bytes) else text)
    except UnicodeDecodeError:
        return [
            Fault(None, "The body is not UTF-8, as the server needs. PowerShell writes UTF-16.")
        ]
    except (ValueError, RecursionError) as error:
        return [Fault(None, f"The body is not valid JSON: {error}.")]
    layouts = [key for key in _LAYOUTS if key in body] if isinstance(body, dict) else []
    if len(layouts) != 1:
        return [Fault(None, 'The body must be an object with one of "instances" and "inputs".')]
    key = body.get("signature_name", "")
    if key == "":
        key = DEFAULT_KEY
    if not isinstance(key, str) or key not in offered:
        return [
            Fault(
                None, f"There is no signature {_describe_value(key)}. Use: {listed(offered, 20)}."
            )
        ]
    call = sample_call(document, key)
    layout = layouts[0]
    faults = (
        _example_faults(call, body)
        if layout == "examples"
        else _predict_faults(call, layout, body[layout])
    )
    return list(islice(faults, _MOST_FAULTS))
