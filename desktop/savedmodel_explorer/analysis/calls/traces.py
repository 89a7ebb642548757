"""Write the Python call that picks each trace of a loaded tf.function."""

import ast
import itertools
import re
from collections.abc import Iterator

from savedmodel_explorer.model.objects.functions import TENSOR_SPEC, Function, Trace

_OTHER_CALL = re.compile(r"\b(?!zeros)\w+\(")
"""Matches a call of anything but tf.zeros.

A sparse value or a named tuple is printed as a call too, and one that this module cannot write.
"""


def _tensor_specs(trace: Trace) -> Iterator[re.Match[str]]:
    for argument in trace.arguments:
        yield from TENSOR_SPEC.finditer(argument.text)


def _write_call(expression: str, trace: Trace, keywords: list[str] | None, free_size: int) -> str:
    """Write a call of `expression` with zeros that fit a trace, or return "" if none can be."""

    def zeros(spec: re.Match[str]) -> str:
        shape_text, dtype = spec.groups()
        shape = [free_size if size is None else size for size in ast.literal_eval(shape_text) or ()]
        return f"tf.zeros({shape}, tf.{dtype})"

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
    fixed: set[int | None] = set()
    if len(function.traces) > 1:
        for trace in function.traces:
            for spec in _tensor_specs(trace):
                shape_text, _ = spec.groups()
                fixed.update(ast.literal_eval(shape_text) or ())
    # A size that no trace fixes cannot pick a narrower trace by chance.
    free_size = next(size for size in itertools.count(1) if size not in fixed)
    return [
        _write_call(expression, trace, function.keywords, free_size) if expression else ""
        for trace in function.traces
    ]
