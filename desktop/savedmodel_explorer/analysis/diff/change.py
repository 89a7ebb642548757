"""Describe one difference between two models."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from savedmodel_explorer.base.text import USUAL_ENDING
from savedmodel_explorer.model.refs import Ref


class Area(StrEnum):
    """The part of a model that a change is in. Changes are listed in this order."""

    SIGNATURE = "signature"
    OBJECT = "object"
    TENSOR = "tensor"
    OP = "op"
    ASSET = "asset"
    METADATA = "metadata"


AREAS = list(Area)


class ChangeKind(StrEnum):
    """What happened to a thing between the old model and the new."""

    ADDED = "added"
    REMOVED = "removed"
    CHANGED = "changed"
    RENAMED = "renamed"


@dataclass
class Change:
    """One difference between two models, with its old and new text."""

    area: Area
    change: ChangeKind
    name: str
    old: str = ""
    new: str = ""
    breaking: bool = False
    details: list[tuple[str, str, str]] = field(default_factory=list)
    """Fields or lines, each with its old and new text."""
    figures: dict[str, Any] = field(default_factory=dict)
    """For a tensor whose values differ, the measures that `value_difference` gives."""
    old_ref: Ref | None = None
    new_ref: Ref | None = None
    weight: str = ""
    """The readable name of a tensor, whose `name` is its stored key."""

    @property
    def title(self) -> str:
        """The name to show for the changed thing."""
        return self.weight or self.name.removesuffix(USUAL_ENDING)

    @property
    def summary(self) -> str:
        """The change in one line, with its title, its kind and both texts."""
        line = f"{self.title} {self.change}"
        if self.old and self.new:
            return f"{line}: {self.old} -> {self.new}"
        if text := self.old or self.new:
            return f"{line}: {text}"
        return line
