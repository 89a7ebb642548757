"""Find what in a Keras configuration makes every Keras refuse it."""

import json
from collections import Counter, deque
from collections.abc import Iterator
from typing import Any

from savedmodel_explorer.base.text import counted, shorten
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.keras.functional import CallKey

_COUNTS = ("units", "filters", "output_dim", "num_heads", "key_dim", "depth_multiplier")
_WINDOWS = ("kernel_size", "pool_size", "dilation_rate")
_INPUT_COUNTS = {"Subtract": 2, "Dot": 2, "Dense": 1, "Conv1D": 1, "Conv2D": 1, "Conv3D": 1}


def _is_count(value: Any) -> bool:
    """Say whether Keras takes a value as a count. Keras 2 takes 0, and truncates a float."""
    return type(value) in (int, float) and value >= 0


def _setting_faults(layer: LayerConfig) -> Iterator[str]:
    for name in (*_COUNTS, *_WINDOWS):
        if name not in layer.settings:
            continue
        value = layer.settings[name]
        sizes = value if name in _WINDOWS and isinstance(value, list) else [value]
        if not all(map(_is_count, sizes)):
            yield f"has {name}={shorten(json.dumps(value), 40)}, which must be a whole number"


def _arity_faults(layer: LayerConfig) -> Iterator[str]:
    wanted = _INPUT_COUNTS.get(layer.kind)
    if not wanted:
        return
    for call in layer.calls:
        given = sum(not source.is_mask for source in call.sources)
        # A call with no tensor at all is not judged, and a constant may stand in place of one.
        has_too_few = 0 < given < wanted and not call.arguments
        if given > wanted or has_too_few:
            yield f"is called on {counted(given, 'tensor')}, and takes {wanted}"


def _find_stuck_layers(model: LayerConfig) -> list[str]:
    """Name the layers of which no call can ever be made, since each waits for another."""
    waiting: dict[CallKey, set[str]] = {}
    readers: dict[str, list[CallKey]] = {}
    for layer in model.layers:
        for number, call in enumerate(layer.calls):
            waiting[layer.name, number] = {source.layer for source in call.sources}
            for name in waiting[layer.name, number]:
                readers.setdefault(name, []).append((layer.name, number))
    ready = [layer.name for layer in model.layers if not layer.calls]
    ready += [name for (name, _), sources in waiting.items() if not sources]
    reached = set()
    while ready:
        name = ready.pop()
        reached.add(name)
        for reader, number in readers.pop(name, ()):
            waiting[reader, number].discard(name)
            if not waiting[reader, number]:
                ready.append(reader)
    return [layer.name for layer in model.layers if layer.name not in reached]


def _wiring_faults(model: LayerConfig) -> Iterator[tuple[str, str]]:
    """Yield each fault after its layer's name, which is "" for a fault of the model itself."""
    names = Counter(layer.name for layer in model.layers)
    absent: list[tuple[str, str]] = []
    for layer in model.layers:
        for call in layer.calls:
            absent += [
                (layer.name, f"is fed by {source.layer}, which is no layer of the model")
                for source in call.sources
                if source.layer not in names
            ]
    for side in ("input", "output"):
        for end in model.ends(f"{side}_layers"):
            if end.layer not in names:
                absent.append(("", f"has {end.layer} as an {side}, and no such layer"))
    yield from absent
    yield from ((name, "is the name of two layers") for name, count in names.items() if count > 1)
    # A layer that is fed by an absent one is stuck too, and would be taken for part of a cycle.
    if not absent and (stuck := _find_stuck_layers(model)):
        yield stuck[0], "needs its own output"


def config_faults(model: LayerConfig) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield each fault with the path of its layer, at any depth."""
    pending: deque[tuple[tuple[str, ...], LayerConfig]] = deque([((), model)])
    while pending:
        path, layer = pending.popleft()
        if layer.is_functional:
            for name, fault in _wiring_faults(layer):
                yield ((*path, name) if name else path), fault
        if layer.is_stock:
            yield from ((path, fault) for fault in (*_setting_faults(layer), *_arity_faults(layer)))
        if len(path) < limits.LAYER_NESTING:
            pending += [((*path, inner.name), inner) for inner in layer.inner]
