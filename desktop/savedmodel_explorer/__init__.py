"""Read TensorFlow models without TensorFlow. See docs/python-api.md."""

from savedmodel_explorer.api import Model, check, diff, explain, match, open, scan, show, timeline
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.version import VERSION

__all__ = [
    "ExplorerError",
    "Model",
    "check",
    "diff",
    "explain",
    "match",
    "open",
    "scan",
    "show",
    "timeline",
]
__version__ = VERSION
