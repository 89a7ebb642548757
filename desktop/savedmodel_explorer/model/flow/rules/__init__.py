"""Give the types of each op's outputs. A new rule is one decorated function."""

# Importing these modules is what registers their rules.
from savedmodel_explorer.model.flow.rules import (
    arithmetic,
    containers,
    folding,
    networks,
    rearranging,
    sources,
)

__all__ = ["arithmetic", "containers", "folding", "networks", "rearranging", "sources"]
