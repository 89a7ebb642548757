"""A function for each built-in Keras layer, which calls the same kernels as the ops do.

Importing a module registers its layers in `LAYERS`.
"""

from savedmodel_explorer.inference.layers import (
    applications,
    attention,
    convolution,
    core,
    merging,
    normalization,
    preprocessing,
    recurrent,
    reshaping,
    table,
    text,
)

LAYERS = table.LAYERS
__all__ = [
    "LAYERS",
    "applications",
    "attention",
    "convolution",
    "core",
    "merging",
    "normalization",
    "preprocessing",
    "recurrent",
    "reshaping",
    "text",
]
