"""Pick the few settings of a layer that say most about it."""

import math
from typing import Any

from savedmodel_explorer.base.text import shorten
from savedmodel_explorer.model.network.layer import Layer

_MAIN = {
    "function": "op",  # A layer that wraps an op, such as TFOpLambda, names it here.
    "units": "units",
    "filters": "filters",
    "kernel_size": "kernel",
    "pool_size": "pool",
    "strides": "stride",
    "dilation_rate": "dilation",
    "groups": "groups",
    "depth_multiplier": "multiplier",
    "input_dim": "rows",
    "num_heads": "heads",
    "key_dim": "key size",
    "equation": "equation",
    "rate": "rate",
    "max_value": "max",
    "output_mode": "mode",
    "merge_mode": "merge",
}
"""The settings that are worth showing, each with the word that it is shown by."""
_SILENT_AT_ONE = ("strides", "dilation_rate", "groups", "depth_multiplier")
_LONGEST_TEXT = 40
_MOST_ITEMS = 8


def activation_of(layer: Layer) -> str:
    """Name a layer's activation, or return "" if it has none or a linear one."""
    stored = layer.settings.get("activation")
    if isinstance(stored, dict):
        # A serialized function has its name as its config. An object is named by its class.
        inner = stored.get("config")
        stored = inner if isinstance(inner, str) else stored.get("class_name")
    return shorten(stored, _LONGEST_TEXT) if isinstance(stored, str) and stored != "linear" else ""


def _is_plain(item: Any) -> bool:
    """Say whether an item is a text or a number that JSON can hold, which NaN and Inf are not."""
    return isinstance(item, str | int) or (isinstance(item, float) and math.isfinite(item))


def main_settings(layer: Layer) -> dict[str, Any]:
    """Pick the settings that say most about a layer, by their Keras names.

    The values are plain numbers, lists of them, or text.
    """
    activation = activation_of(layer)
    chosen = {"activation": activation} if activation else {}
    for name in _MAIN:
        if name not in layer.settings:
            continue
        # Only an Embedding's input_dim is shown as rows. A Dense's is the width of its input.
        if name == "input_dim" and layer.class_name != "Embedding":
            continue
        value = layer.settings[name]
        items = value if isinstance(value, list) else [value]
        is_idle = name in _SILENT_AT_ONE and all(item == 1 for item in items)
        if items and all(map(_is_plain, items)) and not is_idle:
            chosen[name] = value
    return chosen


def settings_text(layer: Layer) -> str:
    """Word a layer's main settings in one line, such as "filters 32, kernel 3×3"."""
    parts = []
    for name, value in main_settings(layer).items():
        items = value if isinstance(value, list) else [value]
        text = "×".join(
            f"{item:.4g}" if isinstance(item, float) else str(item) for item in items[:_MOST_ITEMS]
        )
        word = "" if name == "activation" else _MAIN[name]
        parts.append(f"{word} {shorten(text, _LONGEST_TEXT)}".strip())
    return ", ".join(parts)
