"""A kernel for each op that is computed.

Importing a module registers its kernels in `KERNELS`. No kernel writes a file, runs a model's
Python or uses the network. Only a model's assets can be read.
"""

from savedmodel_explorer.inference.kernels import (
    arithmetic,
    boxes,
    convolution,
    draws,
    examples,
    images,
    indexing,
    lists,
    products,
    resources,
    shaping,
    signals,
    sparse,
    strings,
    table,
)

KERNELS = table.KERNELS
__all__ = [
    "KERNELS",
    "arithmetic",
    "boxes",
    "convolution",
    "draws",
    "examples",
    "images",
    "indexing",
    "lists",
    "products",
    "resources",
    "shaping",
    "signals",
    "sparse",
    "strings",
]
