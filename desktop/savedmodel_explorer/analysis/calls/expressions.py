"""Read inputs that are typed as literals or NumPy calls, without passing them to `eval`."""

import ast
import math
import re
from typing import Any

import numpy as np

from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.formats import limits

MOST_ELEMENTS = 2**28
_EXPRESSION_HELP = "Use literals, or np.zeros, ones, full, array, arange, eye, linspace or random."
_TAKE_A_SHAPE = ("zeros", "ones", "full")
_ERROR_LOCATION = re.compile(r" on line| \(<unknown>")
"""Matches where Python's message goes on to name a line, which means nothing to the user."""


def _require_few_elements(*shape: Any) -> None:
    elements = math.prod(int(size) for size in np.ravel(shape))
    limits.require_within(None, "elements", elements, MOST_ELEMENTS)


def _arange_length(args: list[Any], options: dict[str, Any]) -> Any:
    """Return about how many elements np.arange makes."""
    names = ("stop",) if len(args) == 1 and "stop" not in options else ("start", "stop", "step")
    given = {"start": 0, "step": 1} | dict(zip(names, args, strict=False)) | options
    return abs((given["stop"] - given["start"]) / given["step"])


def _argument(args: list[Any], options: dict[str, Any], position: int, keyword: str) -> Any:
    """Return an argument that is given by position or by keyword, or None if it is left out."""
    return args[position] if position < len(args) else options.get(keyword)


def _numpy_call(
    name: str, args: list[Any], options: dict[str, Any], rng: np.random.Generator
) -> Any:
    """Call np.`name`, if that is allowed and the size that it asks for is not too large.

    A `num` or `size` that is left out is checked as 1.
    """
    if name in _TAKE_A_SHAPE:
        _require_few_elements(args[0] if args else options["shape"])
    elif name == "eye":
        rows = _argument(args, options, 0, "N")
        _require_few_elements(rows, _argument(args, options, 1, "M") or rows)
    elif name == "arange":
        _require_few_elements(_arange_length(args, options))
    elif name == "linspace":
        _require_few_elements(_argument(args, options, 2, "num") or 1)
    elif name in ("random.rand", "random.randn", "random.random"):
        if name == "random.random" and "size" in options:
            args = [options.pop("size")]
        if options:
            raise ValueError(f"np.{name} takes no {next(iter(options))}")
        _require_few_elements(*args)
        shape = tuple(np.ravel(args).astype(int))
        return rng.standard_normal(shape) if name == "random.randn" else rng.random(shape)
    elif name in ("random.randint", "random.uniform", "random.normal"):
        _require_few_elements(_argument(args, options, 2, "size") or 1)
        # A Generator has these functions as methods, and calls randint "integers".
        method = name.removeprefix("random.").replace("randint", "integers")
        return getattr(rng, method)(*args, **options)
    elif name not in ("array", "asarray"):
        raise ValueError(f"np.{name} is not allowed")
    return getattr(np, name)(*args, **options)


def _build_value(node: ast.expr, rng: np.random.Generator) -> Any:
    if isinstance(node, ast.List | ast.Tuple):
        items = [_build_value(item, rng) for item in node.elts]
        return items if isinstance(node, ast.List) else tuple(items)
    if isinstance(node, ast.Name) and node.id in ("object", "int", "float", "bool"):
        return np.dtype(node.id)
    if isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("np", "numpy"):
        if node.attr in ("nan", "inf", "pi"):
            return getattr(math, node.attr)
        return np.dtype(node.attr)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.UAdd):
        operand = _build_value(node.operand, rng)
        return -operand if isinstance(node.op, ast.USub) else +operand
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
        return ast.literal_eval(node)
    args = [_build_value(argument, rng) for argument in node.args]
    options = {str(keyword.arg): _build_value(keyword.value, rng) for keyword in node.keywords}
    if node.func.attr in ("reshape", "astype") and isinstance(node.func.value, ast.Call):
        array = np.asarray(_build_value(node.func.value, rng))
        return getattr(array, node.func.attr)(*args, **options)
    module, _, name = ast.unparse(node.func).partition(".")
    if module not in ("np", "numpy"):
        raise ValueError(f"{ast.unparse(node.func)} is not allowed")
    return _numpy_call(name, args, options, rng)


def parse_expression(text: str, seed: int = 0) -> Any:
    """Build the value of a literal or an allowed NumPy call. `seed` is for random calls."""
    try:
        return _build_value(ast.parse(text.strip(), mode="eval").body, np.random.default_rng(seed))
    # Only the limit on the number of elements raises this.
    except ExplorerError:
        raise wrong_call(f"{text!r} is too large", "Use a smaller shape.") from None
    except (
        SyntaxError,
        ValueError,
        TypeError,
        LookupError,
        ArithmeticError,
        RecursionError,
        MemoryError,
    ) as error:
        reason = _ERROR_LOCATION.split(str(error))[0]
        raise wrong_call(
            f"{text!r} is not an allowed expression ({reason})", _EXPRESSION_HELP
        ) from None
