"""This is the JSON of `request`."""

import math

from savedmodel_explorer.analysis.calls import snippets
from savedmodel_explorer.analysis.calls.rest import rest_request
from savedmodel_explorer.analysis.calls.sample import Call
from savedmodel_explorer.presentation.answers.basics import Json, shape_json
from savedmodel_explorer.text import bytes_text


def _default_json(value: bytes | float) -> str | float:
    if isinstance(value, bytes):
        return bytes_text(value)
    return value if math.isfinite(value) else repr(value)


def request_json(call: Call) -> Json:
    request = rest_request(call)
    answer: Json = {"url": request.url, "body": request.body, "notes": request.notes}
    if call.examples:
        answer["features"] = {
            name: {
                "dtype": feature.dtype,
                "shape": shape_json(feature.shape),
                "required": feature.required,
                "default": feature.default and [_default_json(value) for value in feature.default],
            }
            for name, feature in call.examples.features.items()
        }
    answer["snippets"] = {name: write(call) for name, (_, write) in snippets.FORMATS.items()}
    return answer | {"problems": []}
