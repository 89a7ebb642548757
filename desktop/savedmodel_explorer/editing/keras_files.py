"""Mend the configuration in the draft of a Keras file."""

import copy

from savedmodel_explorer.analysis.keras_releases.objections import Judge, models_with_needless_lists
from savedmodel_explorer.analysis.keras_releases.refusals import can_drop_arguments
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.editing.draft import Draft
from savedmodel_explorer.formats.keras.keras_file import KerasForm
from savedmodel_explorer.schema.keras_table import newest_keras


def drop_spare_arguments(draft: Draft) -> str:
    """Leave out the arguments that Keras 3 refuses and that do nothing, and say which.

    The text is empty where there are none.
    """
    if not (file := draft.document.keras_file) or not can_drop_arguments(file):
        return ""
    is_legacy = file.form == KerasForm.HDF5
    config = copy.deepcopy(draft.changed_config or file.config)
    dropped = set()
    for entry, argument in Judge(newest_keras(3), is_legacy).spare_arguments(config):
        del entry["config"][argument]
        dropped.add(f"{entry['class_name']}.{argument}")
    if not dropped:
        return ""
    draft.changed_config = config
    return f"Left out, as Keras 3 refuses them and they do nothing: {listed(sorted(dropped))}."


def unwrap_single_outputs(draft: Draft) -> str:
    """Store a nested model's one output without its list. The text is empty if none has one."""
    # This too is a repair for Keras 3, so it suits the same kinds of file as dropping arguments.
    if not (file := draft.document.keras_file) or not can_drop_arguments(file):
        return ""
    config = copy.deepcopy(draft.changed_config or file.config)
    models = models_with_needless_lists(config)
    for model in models:
        stored = model.entry["config"]
        stored["output_layers"] = stored["output_layers"][0]
    if not models:
        return ""
    draft.changed_config = config
    names = listed(model.name for model in models)
    return f"The output of {names} is out of its list of one, which Keras refuses from 3.11 on."
