"""Share out the bytes of a Keras configuration, so that a large setting is named."""

import json
from collections import deque
from collections.abc import Iterator
from typing import Any

from savedmodel_explorer.base import jobs
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import LayerConfig

_LISTED_BYTES = 1024
"""A setting of at least this size gets an item of its own."""
_HOLDING_LAYERS = ("layer", "backward_layer", "cell")
"""The settings that hold a layer or a cell, and so get no item of their own."""


def _every_config(config: LayerConfig) -> Iterator[LayerConfig]:
    """Yield a configuration and those inside it, nearest first, up to the limit on layers."""
    pending = deque([config])
    found = 1
    while pending:
        layer = pending.popleft()
        yield layer
        if found < limits.LAYERS:
            inner = [*layer.layers, *layer.wrapped.values()]
            if layer.kind == "RNN":
                inner += layer.cells
            pending += inner
            found += len(inner)


def _large_settings(config: LayerConfig) -> Iterator[tuple[str, int]]:
    for layer in jobs.each(_every_config(config)):
        for setting, value in layer.settings.items():
            if setting in _HOLDING_LAYERS:
                continue
            size = len(json.dumps(value))
            if size >= _LISTED_BYTES:
                yield f"{setting} of {layer.name or 'the model'}", size


def config_settings(config: dict[str, Any]) -> Iterator[tuple[str, int]]:
    """Yield a name and a size for each large setting, at any depth."""
    return _large_settings(LayerConfig(config))


def metadata_settings(document: Document) -> Iterator[tuple[str, int, int]]:
    """Yield a name, a size and a node for each large setting in the Keras metadata.

    A model's record repeats the settings of its layers, and those get "again in" in their names.
    """
    if not document.keras_metadata:
        return
    for record in document.keras_metadata.nodes:
        if len(record.metadata) >= _LISTED_BYTES and document.objects.has(record.node_id):
            config = LayerConfig(document.objects.config(record.node_id))
            for name, size in _large_settings(config):
                # Each name has the form "SETTING of LAYER".
                is_own = name.endswith(f" of {config.name}")
                title = name if is_own else f"{name}, again in {config.name}"
                yield title, size, record.node_id
