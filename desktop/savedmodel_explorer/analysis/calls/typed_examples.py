"""Turn typed dictionaries of features into serialized tf.Examples."""

from collections.abc import Mapping
from typing import Any

from savedmodel_explorer.analysis.calls.expressions import parse_expression
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.schema import messages

_EXAMPLE_HELP = 'Write key=[{"age": [22.0], "city": ["Oslo"]}].'
_INT64_LIMIT = 2**63


def _fill_feature(slot: "messages.Feature", name: str, values: Any) -> None:
    # A value that is no list gets the kind None, which leads to the error below.
    kinds = {type(value) for value in values} if isinstance(values, list) else {None}
    if kinds <= {str, bytes}:
        encoded = (value.encode() if isinstance(value, str) else value for value in values)
        slot.bytes_list.value.extend(encoded)
    elif kinds <= {int} and all(abs(value) < _INT64_LIMIT for value in values):
        slot.int64_list.value.extend(values)
    elif kinds <= {int, float}:  # This also takes integers that are too large for an int64.
        slot.float_list.value.extend(map(float, values))
    else:
        raise wrong_call(f"The feature {name} is not a list of numbers or of texts", _EXAMPLE_HELP)


def serialized_example(record: Mapping[Any, Any]) -> bytes:
    """Serialize a tf.Example from lists of values by feature."""
    example = messages.Example()
    for name, values in record.items():
        _fill_feature(example.features.feature[str(name)], name, values)
    return example.SerializeToString()


def parse_examples(key: str, text: str) -> list[bytes]:
    """Turn a typed list of dictionaries into serialized tf.Examples for the input `key`."""
    records = parse_expression(text)
    if not isinstance(records, list) or not all(isinstance(row, dict) for row in records):
        raise wrong_call(f"The examples of {key} are not a list of dictionaries", _EXAMPLE_HELP)
    return list(map(serialized_example, records))
