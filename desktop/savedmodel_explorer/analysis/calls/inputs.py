"""A test run's inputs come from files, defaults, or expressions that are never evaluated."""

import ast
import math
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from savedmodel_explorer.analysis.calls.sample import Call, SampleInput
from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.formats import files, limits
from savedmodel_explorer.formats.tensor import Array, object_array
from savedmodel_explorer.schema import dtypes, messages
from savedmodel_explorer.text import listed, shape_text

_MOST_ELEMENTS = 2**28
_EXPRESSION_HELP = "Use literals, or np.zeros, ones, full, array, arange, eye, linspace or random."
_EXAMPLE_HELP = 'Write key=[{"age": [22.0], "city": ["Oslo"]}].'
_SHAPED = ("zeros", "ones", "full")


def _assignments(text: str) -> list[tuple[str, str]]:
    pairs = [part.partition("=") for part in text.split(";") if part.strip()]
    if not all(sign for _, sign, _ in pairs):
        raise wrong_call(f"{text!r} is not a list of inputs", "Write key=value;key=value.")
    return [(key.strip(), value.strip()) for key, _, value in pairs]


def _bounded(*shape: Any) -> None:
    limits.require_within(
        None, "elements", math.prod(int(n) for n in np.ravel(shape)), _MOST_ELEMENTS
    )


def _numpy_call(
    name: str, args: list[Any], options: dict[str, Any], rng: np.random.Generator
) -> Any:
    if name in _SHAPED:
        _bounded(args[0] if args else options["shape"])
    elif name == "eye":
        _bounded(max(args[:2]), max(args[:2]))
    elif name == "arange":
        start, stop, step = [0, *args, 1] if len(args) == 1 else [*args, 1][:3]
        _bounded(abs((stop - start) / step))
    elif name == "linspace":
        _bounded(options.get("num", args[2] if args[2:] else 50))
    elif name in ("random.rand", "random.randn", "random.random"):
        _bounded(*args)
        shape = tuple(np.ravel(args).astype(int))
        return rng.standard_normal(shape) if name.endswith("n") else rng.random(shape)
    elif name in ("random.randint", "random.uniform", "random.normal"):
        _bounded(options.get("size", args[2] if args[2:] else 1))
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
        reason = str(error).partition(" on line")[0]
        raise wrong_call(
            f"{text!r} is not an allowed expression ({reason})", _EXPRESSION_HELP
        ) from None


def load_array(source: str) -> Array:
    """`file.npy`, `file.npz` or `file.npz[name]`."""
    picked = None if Path(source).exists() else re.fullmatch(r"(.+)\[([^\[\]]+)\]", source)
    path = Path(picked[1] if picked else source)
    with files.opened(path) as file:
        try:
            loaded = np.load(file.stream, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return loaded
            with loaded:
                name = picked[2] if picked else loaded.files[0] if len(loaded.files) == 1 else None
                if name not in loaded.files:
                    fix = f"Write {path.name}[NAME], with one of: {listed(loaded.files)}."
                    raise ExplorerError("wrong-call", path, "needs the name of an array", fix)
                return np.asarray(loaded[name])
        except (ValueError, EOFError, MemoryError, zipfile.BadZipFile):
            cause = "is not a plain .npy or .npz file; pickles and object arrays are refused"
            raise ExplorerError("wrong-call", path, cause, "Write it with numpy.save.") from None


def given_inputs(sources: str, expressions: str, seed: int = 0) -> dict[str, Any]:
    """They come from the values of --inputs and --input_exprs."""
    given: dict[str, Any] = {key: load_array(source) for key, source in _assignments(sources)}
    return given | {key: parse_expression(text, seed) for key, text in _assignments(expressions)}


def _feature(slot: "messages.Feature", name: str, values: Any) -> None:
    kinds = {type(value) for value in values} if isinstance(values, list) else {None}
    if kinds <= {str, bytes}:
        slot.bytes_list.value.extend(v.encode() if isinstance(v, str) else v for v in values)
    elif kinds <= {int} and all(abs(value) < 2**63 for value in values):
        slot.int64_list.value.extend(values)
    elif kinds <= {int, float}:
        slot.float_list.value.extend(map(float, values))
    else:
        raise wrong_call(f"The feature {name} is not a list of numbers or of texts", _EXAMPLE_HELP)


def given_examples(text: str) -> dict[str, list[bytes]]:
    """This reads the value of --input_examples, and serializes each tf.Example."""
    given: dict[str, list[bytes]] = {}
    for key, source in _assignments(text):
        records = parse_expression(source)
        if not isinstance(records, list) or not all(isinstance(row, dict) for row in records):
            raise wrong_call(f"The examples of {key} are not a list of dictionaries", _EXAMPLE_HELP)
        given[key] = []
        for record in records:
            example = messages.SequenceExample()
            for name, values in record.items():
                _feature(example.context.feature[str(name)], name, values)
            given[key].append(example.SerializeToString())
    return given


def _default(sample: SampleInput, rng: np.random.Generator | None) -> Array:
    if sample.size > _MOST_ELEMENTS:
        raise wrong_call(f"The input {sample.key} is too large to make up", "Give it as a file.")
    if sample.dtype == "string":
        return object_array([sample.text] * sample.size).reshape(sample.shape)
    if sample.values:
        return np.array(sample.values, dtypes.numpy_dtype(sample.dtype))
    if rng is None or sample.is_part or sample.fill:
        return np.full(sample.shape, sample.fill, dtypes.numpy_dtype(sample.dtype))
    # Integers are often ids, and 0 and 1 are in range for nearly any table.
    values = (
        rng.random(sample.shape)
        if dtypes.is_inexact(sample.dtype)
        else rng.integers(2, size=sample.shape)
    )
    return np.asarray(values).astype(dtypes.numpy_dtype(sample.dtype))


def _converted(value: Any, dtype: str) -> Array:
    if dtype != "string":
        with np.errstate(all="ignore"):
            return np.asarray(value).astype(dtypes.numpy_dtype(dtype), casting="unsafe")
    array = np.asarray(value, object)
    if not all(isinstance(item, str | bytes) for item in array.flat):
        raise ValueError("it holds something other than strings")
    items = [item.encode() if isinstance(item, str) else item for item in array.flat]
    return object_array(items).reshape(array.shape)


def feeds(call: Call, given: dict[str, Any], seed: int | None = None) -> dict[str, Array]:
    """They go by input key. With a seed, those that were not given are random instead of zero."""
    ports = call.signature.inputs
    if unknown := given.keys() - {sample.key for sample in call.inputs}:
        raise wrong_call(
            f"There is no dense input {listed(sorted(unknown))}", f"Use: {listed(ports, 20)}."
        )
    rng = None if seed is None else np.random.default_rng(seed)
    arrays = {}
    for sample in call.inputs:
        port = ports[sample.key]
        if not dtypes.item_size(sample.dtype) and sample.dtype != "string":
            raise wrong_call(
                f"The input {sample.key} is a {sample.dtype}", "Only Python code can feed it."
            )
        if sample.key not in given:
            arrays[sample.key] = _default(sample, rng)
            continue
        try:
            arrays[sample.key] = _converted(given[sample.key], sample.dtype)
        except (ValueError, TypeError, OverflowError) as error:
            raise wrong_call(
                f"The input {sample.key} does not fit ({error})", f"It must be {port.type_text}."
            ) from None
        if not dtypes.accepts(port.shape, arrays[sample.key].shape):
            cause = f"The input {sample.key} has the shape {shape_text(arrays[sample.key].shape)}"
            raise wrong_call(cause, f"It must be {port.type_text}.")
    return arrays
