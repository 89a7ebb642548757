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
"""The lowest value of each dtype, and one more than its highest."""
_INT32_RANGE = (-(2**31), 2**31)
"""The server checks int8, uint8 and int16 only against this range, as it does int32."""
_ASCII_WHITE_SPACE = re.compile(r"[ \t-\r]")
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
    packed = _ASCII_WHITE_SPACE.sub("", text)
    short_of_a_multiple_of_4 = -len(packed) % 4
    padding = "" if "=" in packed else "=" * short_of_a_multiple_of_4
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
    # isinstance would take true and false for integers.
    if type(value) not in wanted:
        return f"is {_describe_value(value)}, and must be {sample.dtype}"
    low, high = _INTEGER_RANGES.get(sample.dtype, _INT32_RANGE)
    if "int" in sample.dtype and not low <= value < high:
        size = "small" if value < low else "large"
        return f"is {_describe_value(value)}, which is too {size} for {sample.dtype}"
    lookup = sample.role.indexes
    if lookup and lookup.rows and value >= lookup.rows:
        return f"is {value}, and {lookup.weight.name} has only {lookup.rows:,} rows"
    lowest = sample.role.lowest_id
    # A cast rounds a float towards zero, so -0.5 is the id 0.
    if lowest is not None and value <= lowest - 1:
        return f"is {value}, and the lowest id that the model takes is {lowest}"
    return ""


def _shape_of_lists(value: Any) -> list[int]:
    """Return the shape of nested lists, going by the first item at each depth."""
    shape = []
    while isinstance(value, list):
        shape.append(len(value))
        value = value[0] if value else None
    return shape


def _content_fault(sample: SampleInput, parts: Sequence[tuple[str, Any]], shape: list[int]) -> str:
    """Describe the first list that departs from `shape` or element that is unfit, or return ""."""
    # Items go onto the stack in reverse, so that they come off in the order of the body.
    pending = [(where, value, 0) for where, value in reversed(parts)]
    while pending:
        where, value, depth = pending.pop()
        if depth == len(shape):
            if fault := _element_fault(sample, value):
                return f"{where} {fault}."
        elif not isinstance(value, list) or len(value) != shape[depth]:
            has = f"has {len(value):,} values" if isinstance(value, list) else "is no list"
            return f"{where} {has}, where the first of its kind has {shape[depth]:,}."
        # A path is written for each element only where one of them is at fault, to save time.
        elif depth + 1 < len(shape) or any(_element_fault(sample, item) for item in value):
            inner = reversed(list(enumerate(value)))
            pending += [(f"{where}[{index}]", item, depth + 1) for index, item in inner]
    return ""


def _tensor_fault(
    sample: SampleInput, port: Port, parts: Sequence[tuple[str, Any]], is_rows: bool
) -> str:
    """Say what is wrong with the values that a body gives for one input, or return "".

    `parts` has one value for a column, or one for each row, each after its path in the body.
    """
    _, first_value = parts[0]
    shape = _shape_of_lists(first_value)
    if fault := _content_fault(sample, parts, shape):
        return fault
    whole = (len(parts), *shape) if is_rows else tuple(shape)
    is_scalar = whole == ()
    if sample.role.is_condition and not is_scalar and port.shape in (None, ()):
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
    missing = [key for key in keys if key not in given]
    for key in missing:
        yield Fault(key, f"{where} lacks the input {key}.")
    # The columnar form passes over keys that it does not know, but where an input is missing,
    # such a key may be its misspelt name.
    if is_rows or missing:
        unknown = [key for key in given if key not in keys]
        for key in unknown:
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
    items: list[tuple[str, Any]]
    if is_rows:
        items = [(f"instances[{index}]", row) for index, row in enumerate(data)]
    else:
        items = [("inputs", data)]
    _, first_item = items[0]
    for where, item in jobs.each(items):
        if _has_keys(item) != _has_keys(first_item):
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
            [only_column] = columns.values()
            only_column.append((where, item))
        else:
            yield Fault(None, f"{where} must be an object with the keys {listed(columns, 20)}.")
            return
    for sample in call.inputs:
        if sample.dtype not in REST_DTYPES:
            continue  # Its dtype was reported above.
        port = signature.inputs[sample.key]
        if fault := _tensor_fault(sample, port, columns[sample.key], is_rows):
            yield Fault(sample.key, fault)


def _feature_fault(feature: Feature, value: Any) -> str:
    """Say what is wrong with the value of a feature, or return "".

    A server takes the feature's type from the spelling of a JSON number, so 1 is not 1.0.
    """
    values = value if isinstance(value, list) else [value]
    wanted = {"string": str, "int64": int}.get(feature.dtype, float)
    for item in values:
        sent_type = str if _is_b64(item) else type(item)
        if sent_type is not wanted:
            advice = " Write it with a decimal point." if wanted is float else ""
            return f"is {_describe_value(item)}, and must be {feature.dtype}.{advice}"
    size = shapes.product(feature.shape) if feature.shape is not None else None
    return "" if size in (None, len(values)) else f"has {len(values)} values, and needs {size}."


def _is_list_of_objects(value: Any) -> bool:
    """Say whether a JSON value is a list of at least one object, and of nothing else."""
    return isinstance(value, list) and bool(value) and all(type(item) is dict for item in value)


def _example_faults(call: Call, body: dict[str, Any]) -> Iterator[Fault]:
    examples = body["examples"]
    outputs = set(call.signature.outputs)
    fits_regress = outputs == {"outputs"}
    fits_classify = outputs <= {"classes", "scores"}
    if list(call.signature.inputs) != ["inputs"] or not (fits_regress or fits_classify):
        yield Fault(
            None, f'{call.signature.key} is no classify or regress signature; use "inputs".'
        )
    elif not _is_list_of_objects(examples):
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
    choose_signature(document, None)  # This raises if the model has no signature to call.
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
