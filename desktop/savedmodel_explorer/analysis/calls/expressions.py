"""Read inputs that are typed as literals or NumPy calls. Nothing is evaluated."""

import ast
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.formats import limits
from savedmodel_explorer.schema import messages

MOST_ELEMENTS = 2**28
_EXPRESSION_HELP = "Use literals, or np.zeros, ones, full, array, arange, eye, linspace or random."
_EXAMPLE_HELP = 'Write key=[{"age": [22.0], "city": ["Oslo"]}].'
_SHAPED = ("zeros", "ones", "full")


def _require_few_elements(*shape: Any) -> None:
    limits.require_within(
        None, "elements", math.prod(int(n) for n in np.ravel(shape)), MOST_ELEMENTS
    )


def _numpy_call(
    name: str, args: list[Any], options: dict[str, Any], rng: np.random.Generator
) -> Any:
    if name in _SHAPED:
        _require_few_elements(args[0] if args else options["shape"])
    elif name == "eye":
        _require_few_elements(max(args[:2]), max(args[:2]))
    elif name == "arange":
        start, stop, step = [0, *args, 1] if len(args) == 1 else [*args, 1][:3]
        _require_few_elements(abs((stop - start) / step))
    elif name == "linspace":
        _require_few_elements(options.get("num", args[2] if args[2:] else 50))
    elif name in ("random.rand", "random.randn", "random.random"):
        _require_few_elements(*args)
        shape = tuple(np.ravel(args).astype(int))
        return rng.standard_normal(shape) if name.endswith("n") else rng.random(shape)
    elif name in ("random.randint", "random.uniform", "random.normal"):
        _require_few_elements(options.get("size", args[2] if args[2:] else 1))
        return getattr(rng, name[7:].replace("randint", "integers"))(*args, **options)
    elif name not in ("array", "asarray"):
        raise ValueError(f"np.{name} is not allowed")
    return getattr(np, name)(*args, **options)


def _value(node: ast.expr, rng: np.random.Generator) -> Any:
    if isinstance(node, ast.List | ast.Tuple):
        items = [_value(item, rng) for item in node.elts]
        return items if isinstance(node, ast.List) else tuple(items)
    if isinstance(node, ast.Name) and node.id in ("object", "int", "float", "bool"):
        return np.dtype(node.id)
    if isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("np", "numpy"):
        return (
            getattr(math, node.attr) if node.attr in ("nan", "inf", "pi") else np.dtype(node.attr)
        )
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
        return ast.literal_eval(node)
    args = [_value(argument, rng) for argument in node.args]
    options = {str(keyword.arg): _value(keyword.value, rng) for keyword in node.keywords}
    if node.func.attr in ("reshape", "astype") and isinstance(node.func.value, ast.Call):
        return getattr(np.asarray(_value(node.func.value, rng)), node.func.attr)(*args)
    module, _, name = ast.unparse(node.func).partition(".")
    if module not in ("np", "numpy"):
        raise ValueError(f"{ast.unparse(node.func)} is not allowed")
    return _numpy_call(name, args, options, rng)


def parse_expression(text: str, seed: int = 0) -> Any:
    """Build the value of a literal or an allowed NumPy call. `seed` is for random calls."""
    try:
        return _value(ast.parse(text.strip(), mode="eval").body, np.random.default_rng(seed))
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
        reason = re.split(r" on line| \(<unknown>", str(error))[0]
        raise wrong_call(
            f"{text!r} is not an allowed expression ({reason})", _EXPRESSION_HELP
        ) from None


def _fill_feature(slot: "messages.Feature", name: str, values: Any) -> None:
    kinds = {type(value) for value in values} if isinstance(values, list) else {None}
    if kinds <= {str, bytes}:
        slot.bytes_list.value.extend(v.encode() if isinstance(v, str) else v for v in values)
    elif kinds <= {int} and all(abs(value) < 2**63 for value in values):
        slot.int64_list.value.extend(values)
    elif kinds <= {int, float}:
        slot.float_list.value.extend(map(float, values))
    else:
        raise wrong_call(f"The feature {name} is not a list of numbers or of texts", _EXAMPLE_HELP)


def serialized_example(record: Mapping[Any, Any]) -> bytes:
    """Serialize a tf.Example from lists of values by feature."""
    example = messages.SequenceExample()
    for name, values in record.items():
        _fill_feature(example.context.feature[str(name)], name, values)
    return example.SerializeToString()


def parse_examples(key: str, text: str) -> list[bytes]:
    """Turn a typed list of dictionaries into serialized tf.Examples for the input `key`."""
    records = parse_expression(text)
    if not isinstance(records, list) or not all(isinstance(row, dict) for row in records):
        raise wrong_call(f"The examples of {key} are not a list of dictionaries", _EXAMPLE_HELP)
    return list(map(serialized_example, records))
