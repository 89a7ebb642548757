"""Write the Python call that picks each trace of a loaded tf.function."""

import ast
import itertools
import re
from collections.abc import Iterator

from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.model.objects.functions import TENSOR_SPEC, Function, Trace

_OTHER_CALL = re.compile(r"\b(?!zeros)\w+\(")
"""Matches a call of anything but tf.zeros.

A sparse value or a named tuple is printed as a call too, and one that this module cannot write.
"""


def _tensor_specs(trace: Trace) -> Iterator[re.Match[str]]:
    for argument in trace.arguments:
        yield from TENSOR_SPEC.finditer(argument.text)


def _shape_of(spec: re.Match[str]) -> Shape:
    shape_text, _ = spec.groups()
    return None if shape_text == "<unknown>" else tuple(ast.literal_eval(shape_text))


def _write_call(
    expression: str, trace: Trace, keywords: list[str] | None, free_size: int, free_rank: int
) -> str:
    """Write a call of `expression` with zeros that fit a trace, or return "" if none can be."""

    def zeros(spec: re.Match[str]) -> str:
        _, dtype = spec.groups()
        shape = _shape_of(spec)
        if shape is None:
            shape = (None,) * free_rank
        sizes = [free_size if size is None else size for size in shape]
        return f"tf.zeros({sizes}, tf.{dtype})"

    values = [TENSOR_SPEC.sub(zeros, argument.text) for argument in trace.arguments]
    names = [argument.name for argument in trace.arguments]
    if not trace.known or any(map(_OTHER_CALL.search, values)):
        return ""
    # A bare concrete function takes its tensors flat, each under a keyword.
    if keywords is not None:
        tensors = [zeros(spec) for spec in _tensor_specs(trace)]
        if len(tensors) != len(keywords):
            return ""
        names, values = keywords, tensors
    if not all(name.isidentifier() for name in names if name):
        return ""
    pairs = zip(names, values, strict=True)
    arguments = [f"{name}={value}" if name else value for name, value in pairs]
    return f"{expression}({', '.join(arguments)})"


def python_calls(expression: str | None, function: Function) -> list[str]:
    """Return a call for each trace, with "" for one that cannot be written."""
    sizes: set[int | None] = set()
    ranks: set[int] = set()
    # A call of a function with only one trace cannot pick the wrong one.
    if len(function.traces) > 1:
        for trace in function.traces:
            for spec in _tensor_specs(trace):
                if (shape := _shape_of(spec)) is not None:
                    sizes.update(shape)
                    ranks.add(len(shape))
    # A size or a rank that no trace fixes cannot pick a narrower trace by chance.
    free_size = next(size for size in itertools.count(1) if size not in sizes)
    free_rank = next(rank for rank in itertools.count() if rank not in ranks)
    return [
        _write_call(expression, trace, function.keywords, free_size, free_rank)
        if expression
        else ""
        for trace in function.traces
    ]
