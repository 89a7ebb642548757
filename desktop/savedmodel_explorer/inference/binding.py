"""Bind a step of a flow to its kernel, or say what is in the way."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from savedmodel_explorer.formats.tensor import object_array
from savedmodel_explorer.inference.declaring import Unsupported, Value, keywords_of, unknown_values
from savedmodel_explorer.inference.kernels import KERNELS
from savedmodel_explorer.inference.kernels.resources import (
    TAKING_REFERENCES,
    TAKING_STORED,
    Reference,
    Stored,
)
from savedmodel_explorer.inference.kernels.table import State
from savedmodel_explorer.model.flow.step import Step
from savedmodel_explorer.model.ops.body import plain
from savedmodel_explorer.model.ops.origins import resource_name
from savedmodel_explorer.schema import dtypes, op_table

Bound = Callable[[Sequence[Value], State], Sequence[Value]]
"""A step's kernel with its attributes filled in, which takes the inputs and gives the outputs."""
_HINTS = frozenset({
    "use_cudnn_on_gpu", "validate_indices", "validate_shape", "use_locking", "summarize",
    "container", "shared_name", "debug_name", "allowed_devices", "use_node_name_sharing",
    "clear_after_read", "identical_element_shapes", "tensor_array_name", "sparse_gradient",
    "grad_a", "grad_b", "grad_x", "grad_y", "seed", "seed2", "message", "shape", "dtype", "align",
})  # fmt: skip
"""Attributes that are names, hints for speed or training, or facts that the inputs show too."""
HALF_TYPES = ("float16", "bfloat16")


@lru_cache(1024)
def _implied_attributes(kind: str) -> set[str]:
    """Name the attributes that give the types and the counts of an op's inputs and outputs.

    A kernel need not know them, since they follow from the values.
    """
    facts = op_table.facts_of(kind)
    arguments = (*facts.inputs, *facts.outputs) if facts else ()
    types = {argument.type_attribute for argument in arguments}
    counts = {argument.count_attribute for argument in arguments}
    return types | counts


def _kernel_settings(step: Step) -> dict[str, Any]:
    """Read the attributes that the kernel takes. Text is decoded, unless it wants bytes."""
    settings = {}
    for name, parameter in keywords_of(KERNELS[step.kind]).items():
        # The keyword `resource` is no attribute. It names the variable or table of the op.
        value = resource_name(step.op) if name == "resource" else step.attribute(name)
        wants_bytes = parameter.annotation in (bytes, list[bytes])
        if not wants_bytes:
            if isinstance(value, list):
                value = [_decoded(item) for item in value]
            else:
                value = _decoded(value)
        # An absent attribute leaves the kernel's default, or is passed as None if it has none.
        is_required = parameter.default is parameter.empty
        is_given_at_each_call = name == "state"
        if not is_given_at_each_call and (value is not None or is_required):
            settings[name] = value
    return settings


def _decoded(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def obstacles_in(step: Step) -> Iterator[str]:
    """Name the op if it has no kernel, and else each attribute that its kernel does not know."""
    function = KERNELS.get(step.kind)
    if function is None:
        yield f"the op {step.kind}"
        return
    known = keywords_of(function)
    implied = _implied_attributes(step.kind)
    for name, value in step.op.node.attr.items():
        # A leading underscore marks TensorFlow's own annotations, such as _output_shapes.
        if name.startswith("_") or name in known or name in implied or name in _HINTS:
            continue
        default = op_table.default_of(step.kind, name)
        if default is None or plain(value) != plain(default):
            yield f"{step.kind} with the attribute {name}"
    # A constant's only setting is its value, which may be large and is never refused.
    if known and step.kind != "Const":
        for text in unknown_values(function, _kernel_settings(step)):
            yield f"{step.kind} with {text}"


def as_type(value: Value, dtype: Any) -> Value:
    """Make a kernel's result an array of the type that the op declares, unless that is None."""
    if dtype is None or isinstance(value, Stored | Reference):
        return value
    if isinstance(value, bytes):
        # `np.asarray` would drop any zero bytes at the end.
        return object_array([value]).reshape(())
    array = np.asarray(value).astype(dtype, copy=False)
    if array.dtype == object and not all(isinstance(item, bytes) for item in array.flat):
        raise ValueError("it is declared to give strings, and gives numbers")
    return array


def _numpy_type(name: str) -> Any:
    """Return the type to cast an output to, or None for a handle or an unknown type."""
    is_handle = name in ("resource", "variant") or name.endswith("_ref")
    return None if is_handle or not name else dtypes.numpy_dtype(name)


def value_of(given: Value) -> Value:
    """Turn a reference to a variable, or a value that is still on disk, into the array."""
    if isinstance(given, Reference):
        return given.variable.value
    return given.read() if isinstance(given, Stored) else given


def _widen_half_floats(value: Value) -> Value:
    # The size is tested first because a dtype's name is slow to get.
    is_half = (
        isinstance(value, np.ndarray) and value.itemsize == 2 and value.dtype.name in HALF_TYPES
    )
    return value.astype(np.float32) if is_half else value


def bind(step: Step) -> Bound:
    """Return a function from the step's inputs to its outputs."""
    kind = step.kind
    facts = op_table.facts_of(kind)
    if kind not in KERNELS:
        raise Unsupported("no kernel")
    function = partial(KERNELS[kind], **_kernel_settings(step))
    needs_state = "state" in keywords_of(KERNELS[kind])
    types = [_numpy_type(name) for name in step.op.frame.body.output_dtypes(step.op.position)]
    # A TensorFlow 1 table's handle calls itself a string.
    if kind.endswith("HashTable"):
        types = [None]
    outputs = facts.outputs if facts else ()
    # An output that is declared as a list comes as a sequence, even if it holds only one tensor.
    # IdentityN declares its list by a list of types, and so has no count attribute.
    is_single = (
        len(outputs) == 1
        and len(types) == 1
        and not outputs[0].count_attribute
        and kind != "IdentityN"
    )
    # These ops hand on, store or reinterpret their input, so its type must stay as it is.
    keeps_half_floats = kind in ("Identity", "IdentityN", "Bitcast") or "Assign" in kind

    def run(inputs: Sequence[Value], state: State) -> Sequence[Value]:
        if kind not in TAKING_REFERENCES:
            if kind in TAKING_STORED:
                inputs = [x if isinstance(x, Stored) else value_of(x) for x in inputs]
            else:
                inputs = [value_of(x) for x in inputs]
        if not keeps_half_floats:
            inputs = [_widen_half_floats(x) for x in inputs]
        result = function(*inputs, state=state) if needs_state else function(*inputs)
        results = (result,) if is_single else result
        # A kernel may give more than an older version of its op declares, as for FusedBatchNorm.
        return [as_type(value, dtype) for value, dtype in zip(results, types, strict=False)]

    if kind == "Const":
        # A constant is decoded on first use, and kept for later calls and rounds of a loop.
        constant = lru_cache(1)(lambda: run((), State()))
        return lambda inputs, state: constant()
    return run
