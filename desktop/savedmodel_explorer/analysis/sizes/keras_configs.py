"""Share out the bytes of a Keras configuration, so that a large setting is named."""

import json
from collections.abc import Iterator
from typing import Any

from savedmodel_explorer.base import jobs
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import LayerConfig

_LISTED_BYTES = 1024
_HOLDING_LAYERS = ("layer", "backward_layer", "cell")


def _large_settings(config: LayerConfig) -> Iterator[tuple[str, int]]:
    pending = [config]
    for layer in jobs.each(pending):
        for setting, value in layer.settings.items():
            size = 0 if setting in _HOLDING_LAYERS else len(json.dumps(value))
            if size >= _LISTED_BYTES:
                yield f"{setting} of {layer.name or 'the model'}", size
        if len(pending) < limits.LAYERS:
            pending += [*layer.layers, *layer.wrapped.values()]


def config_settings(config: dict[str, Any]) -> Iterator[tuple[str, int]]:
    """Yield a name and a size for each large setting, at any depth."""
    return _large_settings(LayerConfig(config))


def metadata_settings(document: Document) -> Iterator[tuple[str, int, int]]:
    """Yield a name, a size and a node for each large setting in the Keras metadata.

    A model's record repeats the settings of its layers.
    """
    if not document.keras_metadata:
        return
    for record in document.keras_metadata.nodes:
        if len(record.metadata) >= _LISTED_BYTES and document.objects.has(record.node_id):
            config = LayerConfig(document.objects.config(record.node_id))
            for name, size in _large_settings(config):
                is_own = name.endswith(f" of {config.name}")
                yield name if is_own else f"{name}, again in {config.name}", size, record.node_id
