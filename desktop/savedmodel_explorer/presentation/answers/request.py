"""Write the JSON of `request`."""

import math
from collections.abc import Sequence

from savedmodel_explorer.analysis.calls import snippets
from savedmodel_explorer.analysis.calls.direct import NO_SERVER, direct_snippet
from savedmodel_explorer.analysis.calls.rest import rest_request
from savedmodel_explorer.analysis.calls.sample import Call, sample_call
from savedmodel_explorer.analysis.calls.validation import Fault
from savedmodel_explorer.base.text import bytes_text
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.presentation.answers.basics import Json, shape_json


def _default_json(value: bytes | float) -> str | float:
    """Give a feature's default value. Bytes, NaN and infinity become text, as JSON lacks them."""
    if isinstance(value, bytes):
        return bytes_text(value)
    return value if math.isfinite(value) else repr(value)


def _defaults_json(values: Sequence[bytes | float] | None) -> list[str | float] | None:
    return None if values is None else [_default_json(value) for value in values]


def request_json(call: Call) -> Json:
    """Give a sample call's REST request, its tf.Example features and its code in each format."""
    request = rest_request(call)
    answer: Json = {"url": request.url, "body": request.body, "notes": request.notes}
    if call.examples:
        answer["features"] = {
            name: {
                "dtype": feature.dtype,
                "shape": shape_json(feature.shape),
                "required": feature.required,
                "default": _defaults_json(feature.default),
            }
            for name, feature in call.examples.features.items()
        }
    answer["features_by_input"] = {
        sample.key: [*sample.examples.features, *sample.examples.sequences]
        for sample in call.inputs
        if sample.examples
    }
    answer["snippets"] = {name: write(call) for name, (_, write) in snippets.FORMATS.items()}
    # `problems` is always empty here, but is a key of the released JSON.
    return answer | {"problems": []}


def any_request_json(document: Document, key: str | None) -> Json:
    """Describe a request to a signature, or a direct call if no signature is named or needed."""
    if key is None and document.is_called_directly:
        code = {"python": direct_snippet(document)}
        return {"url": None, "body": None, "notes": [NO_SERVER], "snippets": code, "problems": []}
    return request_json(sample_call(document, key))


def faults_json(faults: Sequence[Fault]) -> Json:
    """Say whether a request is accepted, and list what is wrong with it."""
    return {"accepted": not faults, "faults": [fault._asdict() for fault in faults]}
