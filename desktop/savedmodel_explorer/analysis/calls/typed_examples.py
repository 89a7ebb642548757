"""Turn typed dictionaries of features into serialized tf.Examples."""

from collections.abc import Mapping
from typing import Any

from savedmodel_explorer.analysis.calls.expressions import parse_expression
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.model.examples import Feature
from savedmodel_explorer.schema import messages

_EXAMPLE_HELP = 'Write key=[{"age": [22.0], "city": ["Oslo"]}].'
_INT64_LIMIT = 2**63
_EXACT_FLOAT_LIMIT = 2**53
"""From here on, a float may be the rounding of another whole number."""


def _is_exact_int64(number: float) -> bool:
    if isinstance(number, int):
        return abs(number) < _INT64_LIMIT
    return number.is_integer() and abs(number) < _EXACT_FLOAT_LIMIT


def _fill_feature(slot: "messages.Feature", name: str, values: Any, dtype: str) -> None:
    """Store a feature's values. `dtype` is what the model parses, or "" if that is unknown."""
    # A value that is no list gets the kind None, which leads to the error below.
    kinds = {type(value) for value in values} if isinstance(values, list) else {None}
    if not kinds:
        return  # An empty list leaves the feature's type unset, which suits any parser.
    wants_integers = dtype == "int64" if dtype else kinds == {int}
    if kinds <= {str, bytes}:
        encoded = (value.encode() if isinstance(value, str) else value for value in values)
        slot.bytes_list.value.extend(encoded)
    elif kinds <= {int, float} and wants_integers and all(map(_is_exact_int64, values)):
        slot.int64_list.value.extend(map(int, values))
    elif kinds <= {int, float}:  # This also takes integers that are too large for an int64.
        slot.float_list.value.extend(map(float, values))
    else:
        raise wrong_call(f"The feature {name} is not a list of numbers or of texts", _EXAMPLE_HELP)


def serialized_example(record: Mapping[Any, Any], features: Mapping[str, Feature]) -> bytes:
    """Serialize a tf.Example from lists of values, with numbers in the types of `features`."""
    example = messages.Example()
    for name, values in record.items():
        dtype = features[name].dtype if name in features else ""
        try:
            _fill_feature(example.features.feature[str(name)], name, values, dtype)
        except OverflowError:
            cause = f"The feature {name} has a number that is too large"
            raise wrong_call(cause, "Use a number that fits a float32.") from None
        except UnicodeEncodeError:
            cause = f"The feature {name!r} has a name or a text that is not valid Unicode"
            raise wrong_call(cause, 'Correct it, or write a value as bytes: b"...".') from None
    return example.SerializeToString()


def parse_examples(key: str, text: str, features: Mapping[str, Feature]) -> list[bytes]:
    """Turn a typed list of dictionaries into serialized tf.Examples for the input `key`."""
    records = parse_expression(text)
    if not isinstance(records, list) or not all(isinstance(row, dict) for row in records):
        raise wrong_call(f"The examples of {key} are not a list of dictionaries", _EXAMPLE_HELP)
    return [serialized_example(record, features) for record in records]
