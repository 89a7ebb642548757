"""Read TensorFlow SavedModels and checkpoints without TensorFlow. See docs/python-api.md."""

from savedmodel_explorer.api import Model, open
from savedmodel_explorer.errors import ExplorerError

__all__ = ["ExplorerError", "Model", "open"]
__version__ = "0.1.0"
