"""A kernel for each op that is computed. None touches a file, Python or the network."""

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
