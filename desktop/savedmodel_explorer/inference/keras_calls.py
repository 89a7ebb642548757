"""Rebuild the arguments of a layer's call from a Keras configuration, with tensors in place."""

from collections.abc import Callable
from typing import Any

import numpy as np

from savedmodel_explorer.inference.declaring import Value
from savedmodel_explorer.model.keras.config import Source, as_dict, as_list, as_source, untupled
from savedmodel_explorer.schema import dtypes

Fetch = Callable[[Source], Value]
_CONSTANT_POSITION = 2
"""Keras 2 writes a constant as ["_CONSTANT_VALUE", -1, value, keywords]."""
_KEYWORDS_POSITION = 3
"""Keras 2 writes a tensor as [layer, call, output, keywords]."""


def filled(value: Any, fetch: Fetch) -> Any:
    """Replace each mention of a tensor, and each stored constant, by an array."""
    value = untupled(value)
    if source := as_source(value):
        return fetch(source)
    if isinstance(value, list):
        if len(value) > _CONSTANT_POSITION and value[0] == "_CONSTANT_VALUE":
            return filled(value[_CONSTANT_POSITION], fetch)
        return [filled(item, fetch) for item in value]
    if as_dict(value).get("class_name") in ("__tensor__", "__numpy__"):
        stored = as_dict(value.get("config"))
        return np.array(stored.get("value"), dtypes.numpy_dtype(str(stored.get("dtype"))))
    if isinstance(value, dict):
        return {key: filled(item, fetch) for key, item in value.items()}
    return value


def _first_mention(node: Any) -> Any:
    """Descend through nested lists and dicts to the first tensor of a Keras 2 call."""
    mention = node
    while True:
        items = list(mention.values()) if isinstance(mention, dict) else as_list(mention)
        if not items or not isinstance(items[0], list | dict):
            return mention
        mention = items[0]


def call_arguments(node: Any, fetch: Fetch, keeps_lists: bool) -> tuple[list[Any], dict[str, Any]]:
    """Return a call's arguments by position and by keyword.

    Keras 2 wraps a layer's only tensor in a list, unless the layer `keeps_lists`, as ops do.
    """
    if isinstance(node, dict) and "args" in node and "kwargs" in node:
        # Keras 3 stores the arguments as they were passed.
        arguments = [filled(item, fetch) for item in as_list(node["args"])]
        return arguments, filled(as_dict(node["kwargs"]), fetch)
    # Each tensor of Keras 2's first argument is a list, which ends in the call's keywords.
    mention = _first_mention(node)
    has_keywords = len(as_list(mention)) > _KEYWORDS_POSITION
    keywords = filled(as_dict(mention[_KEYWORDS_POSITION]), fetch) if has_keywords else {}
    first = filled(node, fetch)
    is_wrapped = isinstance(first, list) and len(first) == 1 and not keeps_lists
    return [first[0] if is_wrapped else first], keywords


def flattened(value: Any) -> list[Any]:
    """List the leaves of nested lists and dicts, in the order in which Keras numbers them."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in flattened(item)]
    return [value]


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply a function to each array in nested lists and dicts."""
    if isinstance(value, dict):
        return {key: mapped(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mapped(function, item) for item in value]
    return function(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value
