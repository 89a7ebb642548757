"""Build the object tree of a Keras file: its layers, and under each the weights that it loads."""

from savedmodel_explorer.formats.keras.keras_file import KerasFile
from savedmodel_explorer.model.objects.keras_by_order import place_by_order
from savedmodel_explorer.model.objects.keras_by_path import place_by_path
from savedmodel_explorer.model.objects.keras_objects import KerasObjects
from savedmodel_explorer.model.objects.keras_slots import attach_slots


def keras_tree(file: KerasFile) -> KerasObjects:
    """Build a Keras file's tree, placing weights as its loader does and slots under them."""
    tree = KerasObjects(file)
    # Although the older layout names its weights, its loader hands them out in stored order.
    if file.has_named_weights:
        place_by_order(tree)
    else:
        place_by_path(tree)
    attach_slots(tree, tree.configs)
    return tree
