"""Write a sample call as a warm-up file. It never goes into the model's folder."""

from pathlib import Path
from typing import Any

from savedmodel_explorer.analysis.calls.rest import served_as
from savedmodel_explorer.analysis.calls.sample import Call
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.formats import writing
from savedmodel_explorer.formats.records import framed
from savedmodel_explorer.locating import guard
from savedmodel_explorer.schema import messages


def warmup_record(call: Call) -> bytes:
    """Serialize a sample call as one framed PredictionLog."""
    # A sample call leaves out the sparse and composite inputs.
    if len(call.inputs) < len(call.signature.inputs):
        raise wrong_call(f"{call.signature.key} takes a composite value", "Warm up another one.")
    log = messages.PredictionLog()
    request = log.predict_log.request
    name, _ = served_as(call.document)
    # A folder's name may not be valid Unicode, which protobuf refuses.
    request.model_spec.name = name.encode(errors="replace").decode()
    request.model_spec.signature_name = call.signature.key
    # A model with a signature has a meta graph, so the empty one is only for mypy.
    meta = call.document.meta or messages.MetaGraphDef()
    for sample in call.inputs:
        tensor = request.inputs[sample.key]
        tensor.dtype = meta.signature_def[call.signature.key].inputs[sample.key].dtype
        # This stores the shape even if it has no dimensions, as a scalar's has none.
        tensor.tensor_shape.SetInParent()
        for size in sample.shape:
            tensor.tensor_shape.dim.add(size=size)
        # A tensor repeats its last value, and without any it is all zeros.
        if sample.dtype == "string" and sample.size:
            tensor.string_val.append(sample.text)
        elif sample.fill:
            # Only a mask has a fill, and only in one of these three types or in float32.
            fields = {"bool": tensor.bool_val, "int64": tensor.int64_val, "int32": tensor.int_val}
            values: Any = fields.get(sample.dtype, tensor.float_val)
            values.append(True if sample.dtype == "bool" else sample.fill)
        elif sample.values:
            # Only a sparse value's shape and a ragged one's row splits have these values.
            integers = tensor.int64_val if sample.dtype == "int64" else tensor.int_val
            integers.extend(sample.values)
    return framed(log.SerializeToString())


def save_warmup(call: Call, file: Path, overwrite: bool) -> None:
    """Write a call's warm-up record to a file, which must lie outside the model."""
    guard.require_outside(call.document.location, file)
    record = warmup_record(call)
    with writing.replacing(file, overwrite) as stream:
        stream.write(record)
