"""Write the Python call that picks each trace of a loaded tf.function."""

import ast
import itertools
import re

from savedmodel_explorer.model.objects.functions import TENSOR_SPEC, Function, Trace

_CONTAINERS_ONLY = re.compile(r"(?!.*\b(?!zeros)\w+\()", re.DOTALL)
"""A sparse value or a named tuple is a call too, and one that this module cannot write."""


def _call(expression: str, trace: Trace, keywords: list[str] | None, free_size: int) -> str:
    def zeros(spec: re.Match[str]) -> str:
        shape = [free_size if size is None else size for size in ast.literal_eval(spec[1]) or ()]
        return f"tf.zeros({shape}, tf.{spec[2]})"

    values = [TENSOR_SPEC.sub(zeros, argument.text) for argument in trace.arguments]
    names = [argument.name for argument in trace.arguments]
    if not trace.known or not all(map(_CONTAINERS_ONLY.match, values)):
        return ""
    if keywords is not None:
        tensors = [zeros(spec) for a in trace.arguments for spec in TENSOR_SPEC.finditer(a.text)]
        if len(tensors) != len(keywords):
            return ""
        names, values = keywords, tensors
    if not all(name.isidentifier() for name in names if name):
        return ""
    pairs = zip(names, values, strict=True)
    return (
        f"{expression}({', '.join(f'{name}={value}' if name else value for name, value in pairs)})"
    )


def python_calls(expression: str | None, function: Function) -> list[str]:
    """Return a call for each trace. It is empty where none can be written."""
    specs = (s for t in function.traces for a in t.arguments for s in TENSOR_SPEC.finditer(a.text))
    fixed = (
        {size for spec in specs for size in ast.literal_eval(spec[1]) or ()}
        if function.traces[1:]
        else set()
    )
    # A size that no trace fixes cannot pick a narrower trace by chance.
    free_size = next(size for size in itertools.count(1) if size not in fixed)
    return [
        _call(expression, trace, function.keywords, free_size) if expression else ""
        for trace in function.traces
    ]
