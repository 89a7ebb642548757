"""Say how a model was compiled for training, where the file stores that."""

import re
from typing import Any

from savedmodel_explorer.base.text import shorten
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import LayerConfig, as_dict, untupled
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.refs import TOP_LEVEL

_OPTIMIZER_OP = re.compile(r"(?:Resource)?(?:Sparse)?Apply([A-Z]\w*)")
"""Matches an op that updates a variable, such as ResourceApplyAdam, and captures the optimizer."""
_DEEPEST_SETTING = 4
"""Lists and dicts that nest deeper are left out, so that no file can exhaust the stack."""


def _describe_setting(value: Any, depth: int = 0) -> str:
    """Give the names in a stored loss, optimizer or metric, or in a collection of them."""
    if isinstance(value, dict) and "class_name" in value:
        # A function is stored with the class "function", and with its name as the config.
        config = value.get("config")
        name = config if isinstance(config, str) else str(value["class_name"])
        # A registered name is stored as "Package>Name".
        return name.rpartition(">")[2]
    if isinstance(value, dict) and depth < _DEEPEST_SETTING:
        return ", ".join(
            f"{key}: {_describe_setting(item, depth + 1)}" for key, item in value.items()
        )
    if isinstance(value, list) and depth < _DEEPEST_SETTING:
        return ", ".join(filter(None, (_describe_setting(item, depth + 1) for item in value)))
    return value if isinstance(value, str) else ""


def training_facts(document: Document) -> dict[str, str]:
    """Give the loss, optimizer, learning rate and metrics as text, as far as they are stored."""
    config = LayerConfig(document.objects.config(ROOT))
    stored = as_dict(config.entry.get("compile_config") or config.entry.get("training_config"))
    optimizer = stored.get("optimizer") or stored.get("optimizer_config")
    settings = as_dict(as_dict(optimizer).get("config"))
    rate = settings.get("learning_rate", settings.get("lr"))
    facts = {
        "loss": _describe_setting(untupled(stored.get("loss"))),
        "optimizer": _describe_setting(optimizer),
        "learning_rate": f"{rate:.6g}" if isinstance(rate, float) else _describe_setting(rate),
        "metrics": _describe_setting(untupled(stored.get("metrics"))),
    }
    # Without Keras's record, a graph's update ops still tell which optimizer it has.
    if not stored and document.ops:
        updates = map(_OPTIMIZER_OP.fullmatch, set(document.ops.body(TOP_LEVEL).kinds))
        facts["optimizer"] = ", ".join(sorted({update[1] for update in updates if update}))
    return {name: shorten(text) for name, text in facts.items() if text}
