"""Every JSON answer is made of these pieces."""

from collections.abc import Iterable
from typing import Any

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.text import Shape

Json = dict[str, Any]


def error_json(error: ExplorerError) -> Json:
    return {"code": error.code, "message": str(error)}


def problems_json(problems: Iterable[ExplorerError]) -> list[Json]:
    return [error_json(error) for error in problems]


def shape_json(shape: Shape) -> list[int | None] | None:
    return None if shape is None else list(shape)
