"""Give the shape and the cost of an op layer, a bare operation in a model such as `x + y`."""

import operator
import re
from collections.abc import Sequence
from functools import reduce
from typing import Any

from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.keras.config import (
    LISTED_CONSTANTS,
    LayerConfig,
    LayerSettings,
    as_dict,
    as_list,
)
from savedmodel_explorer.model.shapes import Dims, Size, product

_ELEMENT_WISE = re.compile(
    r"add(v2)?|sub(tract)?|mul(tiply)?|(true|real|floor)?div(ide)?|pow(er)?|m(ax|in)imum|mod|where"
    r"|(not)?equal|(less|greater)(equal)?|logical(and|or|not)|squareddifference|neg(ative)?|cast"
    r"|abs(olute)?|exp|log(1p)?|r?sqrt|square|sin|cos|tanh|sign|round|floor|ceil|erf|clip(byvalue)?"
    r"|(leaky)?relu6?|[sg]?elu|silu|(hard)?(swish|sigmoid|silu)|soft(plus|sign)|(log)?softmax"
    r"|identity|stopgradient|dropout|(l2)?normalize|biasadd|cumsum|(ones|zeros)like|converttotensor"
)
"""Matches the ops whose result has the broadcast shape of their operands."""
_REDUCTION = re.compile(
    r"(reduce)?(sum|mean|a?max|a?min|prod|std|var(iance)?|all|any)|arg(max|min)"
)
"""Matches the ops that reduce some axes."""
_REARRANGING = re.compile(
    r"concat(enate|v2)?|stack|pack|reshape|transpose|expanddims|squeeze|getitem|stridedslice|split"
    r"|pad|tile|repeat|shape|take|gather|unstack|onehot|flip|reverse|roll|resize|broadcastto"
)
"""Matches the ops that only move or pick values, and so cost nothing."""
_OPERANDS = ("0", "1", "2", "x", "y", "x1", "x2", "bias")
"""The arguments under which a constant operand may be passed. Digits are positions."""


def operation_of(layer: LayerConfig) -> str:
    """Return the op's name as its author would know it."""
    node = as_dict(layer.settings.get("node_def"))
    name = layer.settings.get("function") or node.get("op") or layer.class_name
    return str(name).rpartition(".")[2]


def _normalized_name(layer: LayerConfig) -> str:
    return operation_of(layer).replace("_", "").lower()


def _constant_shape(value: Any) -> Shape:
    """Return the shape of a number, of nested lists, or of an array that Keras 3 has wrapped."""
    if isinstance(value, dict):
        inner = as_dict(value.get("config")).get("value")
        return _constant_shape(inner) if isinstance(inner, list | int | float) else None
    sizes = []
    while isinstance(value, list) and value:
        sizes.append(len(value))
        value = value[0]
    return tuple(sizes)


def _indexed_shape(shape: Dims, key: Any) -> Shape:
    """Return the shape of `x[key]`, where the key holds integers, slices, None or an ellipsis."""
    stored = key if isinstance(key, list) else [key]
    # Keras 3 wraps the start, stop and step of a slice in a configuration.
    indexes = [as_dict(as_dict(index).get("config")) or index for index in stored]
    ellipses = [as_dict(index).get("class_name") == "__ellipsis__" for index in stored]
    indexed_axes = len(stored) - stored.count(None) - ellipses.count(True)
    sizes: list[Size] = []
    remaining = list(shape)
    for index, is_ellipsis in zip(indexes, ellipses, strict=True):
        if is_ellipsis:
            sizes += [remaining.pop(0) for _ in range(len(shape) - indexed_axes)]
        elif index is None:
            sizes.append(1)
        elif isinstance(index, dict):
            size = remaining.pop(0)
            ends = slice(index["start"], index["stop"], index["step"])
            sizes.append(None if size is None else len(range(size)[ends]))
        else:
            operator.index(index)  # This raises TypeError for anything but an integer.
            remaining.pop(0)
    return (*sizes, *remaining)


def _indices_shape(layer: LayerConfig, condition: Shape) -> Shape:
    """Return the shape that `where` gives for a condition alone: the indices at which it holds."""
    # Keras 3's op gives a list with a vector for each axis, which one shape cannot describe.
    if layer.class_name == "Where":
        return None
    return (None, None if condition is None else len(condition))


def op_shape(layer: LayerConfig, inputs: Sequence[Shape], arguments: LayerSettings) -> Shape:
    """Work out the shape that one call of an op layer gives, or None if no rule tells it."""
    key = _normalized_name(layer)
    shape = inputs[0]
    given = layer.settings | arguments
    operands = [value for name, value in arguments.items() if name in _OPERANDS]
    operands += as_dict(layer.settings.get("constants")).values()
    if key == "where" and len(inputs) == 1 and not operands:
        return _indices_shape(layer, shape)
    if given.get("function") == "compat.v1.where":
        # Nothing is broadcast here. The condition may be a vector, which picks whole rows.
        return inputs[-1] if len(inputs) > 1 else None
    # Keras 3 flattens the tensor if its axis is None. TensorFlow's op defaults to the first axis.
    if key == "cumsum" and given.get("axis", 0) is None:
        return (product(shape),)
    if _ELEMENT_WISE.fullmatch(key):
        return reduce(shapes.broadcast, [*inputs, *map(_constant_shape, operands)])
    # The oldest op layers keep their axes among unnamed constants.
    if shape is None or "node_def" in given:
        return None
    # The rules below need a tensor as the first argument, and "0" means that it is a constant.
    if "0" in arguments:
        return None
    parts = [*inputs, *map(_constant_shape, as_list(arguments.get(LISTED_CONSTANTS)))]
    axis: Any = given.get("axis")
    axes = [axis] if isinstance(axis, int) else axis
    # Without an axis a reduction takes all of them, but argmax and argmin have other defaults.
    if _REDUCTION.fullmatch(key) and (axes is not None or "arg" not in key):
        reduced_axes = range(len(shape)) if axes is None else axes
        return shapes.reduced(shape, reduced_axes, bool(given.get("keepdims")))
    match key:
        case "concat" | "concatenate":
            return shapes.concatenated(parts, axis)
        case "stack":
            return shapes.inserted(shape, axis or 0, len(parts))
        case "expanddims":
            return shapes.inserted(shape, axis, 1)
        case "squeeze" if axes:
            return shapes.reduced(shape, axes, keep=False)
        # Here and in getitem, a second input means that some size or index is a tensor.
        case "reshape" if len(inputs) == 1:
            return shapes.reshaped(product(shape), given.get("newshape") or given["shape"])
        case "transpose":
            order = given.get("axes") or given.get("perm") or reversed(range(len(shape)))
            return tuple(shape[position] for position in order)
        case "getitem" if len(inputs) == 1:
            # None is a valid index, so a missing one is "", which raises and leaves no shape.
            second_argument = given.get("1", "")
            return _indexed_shape(shape, given.get("slice_spec", given.get("key", second_argument)))
        case "matmul":
            return shapes.matrix_product(*_factors(inputs, given))
        case "einsum" if "subscripts" in given:
            return shapes.einsum(given["subscripts"], inputs).shape
    return None


def _factors(inputs: Sequence[Shape], given: LayerSettings) -> list[Shape]:
    """Return the shapes of a matmul's two factors, each transposed if the call asks for that."""
    factors: list[Shape] = []
    for shape, side in zip(inputs, "ab", strict=True):
        if shape and given.get(f"transpose_{side}"):
            shape = (*shape[:-2], shape[-1], shape[-2])
        factors.append(shape)
    return factors


def op_cost(layer: LayerConfig, inputs: Sequence[Shape], arguments: LayerSettings) -> Size:
    """Count an op layer's multiply-adds for one example, or return None if they are unknown."""
    key = _normalized_name(layer)
    one_example = [(1, *shape[1:]) if shape else shape for shape in inputs]
    if any(pattern.fullmatch(key) for pattern in (_ELEMENT_WISE, _REDUCTION, _REARRANGING)):
        return 0
    if key == "matmul":
        first, second = _factors(one_example, layer.settings | arguments)
        result_elements = product(shapes.matrix_product(first, second))
        summed_size = first[-1] if first else None
        return product([result_elements, summed_size])
    if key == "einsum":
        # Only Keras 3 has this setting. For Keras 2 this raises, and the call stays unknown.
        return shapes.einsum(layer.settings["subscripts"], one_example).multiply_adds
    return None
