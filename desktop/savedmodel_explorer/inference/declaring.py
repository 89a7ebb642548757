"""Read which settings a kernel knows from its keyword parameters. Any other one is refused."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, Literal, get_args, get_origin

from savedmodel_explorer.base.text import shorten

Value = Any
"""A value is an array, or the object behind a handle, such as a variable or a list of tensors."""
Function = Callable[..., Value]


class Unsupported(Exception):
    """The engine cannot compute this, though the framework may. The text says what it is."""


def require(condition: object, complaint: str) -> None:
    """Raise ValueError unless the condition holds. Use it for what the framework refuses too."""
    if not condition:
        raise ValueError(complaint)


@cache
def parameters_of(function: Function) -> Mapping[str, inspect.Parameter]:
    """Return all of a function's parameters by name, from a cache."""
    return inspect.signature(function).parameters


@cache
def keywords_of(function: Function) -> dict[str, inspect.Parameter]:
    """Return a function's keyword-only parameters, which are the settings that it knows."""
    parameters = parameters_of(function).values()
    return {one.name: one for one in parameters if one.kind == one.KEYWORD_ONLY}


def unknown_values(function: Function, settings: Mapping[str, Any]) -> Iterator[str]:
    """Name each setting whose value is not among those that its parameter's Literal lists."""
    for name, parameter in parameters_of(function).items():
        is_listed = get_origin(parameter.annotation) is Literal and name in settings
        if is_listed and settings[name] not in get_args(parameter.annotation):
            yield f"{name}={shorten(repr(settings[name]), 60)}"
