"""Find resources/, which is inside a built package and at the top of a clone."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
RESOURCES = _PACKAGE / "resources"
if not RESOURCES.is_dir():
    RESOURCES = _PACKAGE.parents[1] / "resources"
EXAMPLE = RESOURCES / "example" / "image-classifier"
MANUAL = RESOURCES.parent / "docs"
