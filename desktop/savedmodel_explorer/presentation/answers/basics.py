"""Write the JSON of errors and shapes, which many answers share."""

from collections.abc import Iterable
from typing import Any

from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.errors import ExplorerError

Json = dict[str, Any]


def error_json(error: ExplorerError) -> Json:
    """Give an error's code and its whole message."""
    return {"code": error.code, "message": str(error)}


def problems_json(problems: Iterable[ExplorerError]) -> list[Json]:
    """List the code and the message of each error."""
    return [error_json(error) for error in problems]


def shape_json(shape: Shape) -> list[int | None] | None:
    """List a shape's sizes, with None for an unknown size, or give None for an unknown rank."""
    return None if shape is None else list(shape)
