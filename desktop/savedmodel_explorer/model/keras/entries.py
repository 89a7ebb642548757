"""Walk all of a Keras configuration, whatever holds each part of it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from savedmodel_explorer.base import jobs
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.keras.config import as_dict

_CODE_IN_BASE64 = ("4w", "Yw")
"""How a marshalled code object begins in base64, with and without marshal's reference flag."""
_JSON_CONTAINERS = (dict, list)
_TRAINING_KEYS = ("compile_config", "training_config")


class ConfigPart(NamedTuple):
    """One JSON object, anywhere in a configuration."""

    value: dict[str, Any]
    layer: tuple[str, ...]
    """The names of the layers around the object, without the model's."""
    key: str
    """The key under which the object, or the list that holds it, is stored."""
    is_training: bool
    """Whether the object is part of how the model was compiled, such as a loss or an optimizer."""


def config_parts(config: Any) -> Iterator[ConfigPart]:
    """Yield every JSON object of a configuration, depth first and in stored order."""
    stack: list[tuple[Any, tuple[str, ...], str, bool]] = [(config, (), "", False)]
    while stack:
        value, layer, key, is_training = stack.pop()
        if isinstance(value, list):
            inner = (item for item in reversed(value) if isinstance(item, _JSON_CONTAINERS))
            stack += [(item, layer, key, is_training) for item in inner]
        elif isinstance(value, dict):
            jobs.step()
            if key in ("layers", "layer", "backward_layer") and "class_name" in value:
                name = value.get("name") or as_dict(value.get("config")).get("name")
                # Only the innermost names are kept, or deep nesting would cost quadratic time.
                layer = (*layer[-limits.LAYER_NESTING :], str(name or value["class_name"]))
            yield ConfigPart(value, layer, key, is_training)
            stack += [
                (item, layer, name, is_training or name in _TRAINING_KEYS)
                for name, item in reversed(value.items())
                if isinstance(item, _JSON_CONTAINERS)
            ]


def _is_marshalled(stored: Any) -> bool:
    """Say whether a value is a function as Keras 2 stores one: code, defaults and closure."""
    # The three are a tuple, which JSON holds as a list or under the "items" of a "__tuple__".
    items = stored.get("items") if isinstance(stored, dict) else stored
    code = items[0] if isinstance(items, list) and len(items) == 3 else None
    return isinstance(code, str) and code.startswith(_CODE_IN_BASE64)


def stored_code(value: dict[str, Any]) -> Iterator[Any]:
    """Yield each piece of Python bytecode that one JSON object holds, as it is stored."""
    if value.get("class_name") == "__lambda__":
        yield value
    # Keras 2 marks the bytecode under a key such as "function" with "function_type": "lambda".
    for key, kind in value.items():
        if kind == "lambda" and key.endswith("_type"):
            yield value.get(key.removesuffix("_type"))
    # Bytecode counts even if its type is not "lambda", since mending the type would make it run.
    for key in ("function", "output_shape"):
        if key in value and value.get(f"{key}_type") != "lambda" and _is_marshalled(value[key]):
            yield value[key]
