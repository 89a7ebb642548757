"""Describe tf.functions and their traces as a caller sees them."""

import re
from dataclasses import dataclass

from savedmodel_explorer.model.objects import structure
from savedmodel_explorer.model.objects.structure import Token, TokenRole, items_of, python_text
from savedmodel_explorer.model.signatures import trace_names
from savedmodel_explorer.schema import messages

TENSOR_SPEC = re.compile(r"\bTensorSpec\(shape=(\([^)]*\)|<unknown>), dtype=tf\.(\w+)[^)]*\)")
"""Matches a printed TensorSpec, and captures its shape and its dtype."""
_JIT_COMPILE_ON = 1
"""The value of FunctionSpec.JitCompile.ON."""


def brief_text(tokens: list[Token]) -> str:
    """Write a value out, with each tensor as its type and shape alone."""
    return TENSOR_SPEC.sub(r"\2\1", "".join(token.text for token in tokens))


@dataclass
class Argument:
    """One argument that a function was traced with."""

    name: str
    """Empty for a positional argument that has no name."""
    value: list[Token]
    differs: bool = False
    """True when the function's traces do not all agree on it."""

    @property
    def text(self) -> str:
        return "".join(token.text for token in self.value)

    @property
    def brief(self) -> str:
        """The value as text, with each tensor as its type and shape alone."""
        return brief_text(self.value)

    @property
    def frozen(self) -> bool:
        """Whether it is a Python value that is built into the trace and takes no input."""
        return all(token.role != TokenRole.SPEC for token in self.value)


@dataclass
class Trace:
    """One concrete function, with its arguments, its result and the objects it captures."""

    name: str
    arguments: list[Argument]
    returns: list[Token]
    captures: list[int]
    """The ids of the captured objects, in the order of the function's last arguments."""
    known: bool = True
    """False if the object graph has no record of the trace, so that only its name is known."""


@dataclass
class Function:
    """A saved tf.function, with its Python parameters and its traces."""

    parameters: str | None
    """What stands between the brackets of its def line, if the file records that."""
    traces: list[Trace]
    input_signature: str = ""
    jit_compile: bool = False
    keywords: list[str] | None = None
    """The names of the flat tensor inputs, for a bare concrete function."""
    positional_count: int = 0
    """How many of the `keywords` may be passed by position."""


class _ArgSpec:
    """A function's Python parameters, read from its stored inspect.FullArgSpec."""

    def __init__(self, spec: "messages.FunctionSpec") -> None:
        pairs = spec.fullargspec.named_tuple_value.values
        self._parts = {pair.key: pair.value for pair in pairs}
        self.known = bool(pairs)
        self.names = [item.string_value for item in items_of(self._part("args"))]
        # Older releases of TensorFlow store `self` too, which no caller passes.
        if self.names and (spec.is_method or self.names[0] == "self"):
            del self.names[0]

    def _part(self, name: str) -> "messages.StructuredValue":
        return self._parts.get(name) or messages.StructuredValue()

    def text(self) -> str:
        """Write the parameters as they stand in a def line."""
        defaults = items_of(self._part("defaults"))
        parts = list(self.names)
        # The defaults belong to the last parameters.
        for from_end in range(1, min(len(defaults), len(parts)) + 1):
            parts[-from_end] += f"={python_text(defaults[-from_end])}"
        keyword_only = [item.string_value for item in items_of(self._part("kwonlyargs"))]
        varargs = self._part("varargs").string_value
        if varargs or keyword_only:
            parts.append(f"*{varargs}")
        keyword_defaults = self._part("kwonlydefaults").dict_value.fields
        for name in keyword_only:
            if name in keyword_defaults:
                parts.append(f"{name}={python_text(keyword_defaults[name])}")
            else:
                parts.append(name)
        if varkw := self._part("varkw").string_value:
            parts.append(f"**{varkw}")
        return ", ".join(parts)


def read_trace(graph: "messages.SavedObjectGraph", name: str, names: list[str]) -> Trace:
    """Describe one concrete function. `names` label its positional arguments."""
    stored = graph.concrete_functions.get(name)
    if stored is None:
        return Trace(name, [], [], [], known=False)
    # The signature is stored as the pair (args, kwargs).
    parts = items_of(stored.canonicalized_input_signature)
    positional = items_of(parts[0]) if parts else []
    keywords = parts[1].dict_value.fields if len(parts) > 1 else {}
    # In a call that fills *args, Python lets none of the earlier arguments be passed by name.
    labels = names if len(positional) <= len(names) else [""] * len(positional)
    labelled = [*zip(labels, positional, strict=False), *sorted(keywords.items())]
    arguments = [Argument(label, structure.tokens(value)) for label, value in labelled]
    return Trace(name, arguments, structure.tokens(stored.output_signature), [*stored.bound_inputs])


def _mark_differences(traces: list[Trace]) -> None:
    """Mark the arguments that some trace lacks or has another value for."""
    versions: dict[str | int, list[Argument]] = {}
    for trace in traces:
        # An argument that has no name goes by its position.
        by_key = {
            argument.name or index: argument for index, argument in enumerate(trace.arguments)
        }
        for key, argument in by_key.items():
            versions.setdefault(key, []).append(argument)
    for present in versions.values():
        differs = len(present) < len(traces) or len({argument.text for argument in present}) > 1
        for argument in present:
            argument.differs = differs


def read_function(graph: "messages.SavedObjectGraph", node: "messages.SavedObject") -> Function:
    """Describe a saved function, and mark the arguments in which its traces differ."""
    bare = node.bare_concrete_function if node.HasField("bare_concrete_function") else None
    spec = (bare or node.function).function_spec
    arguments = _ArgSpec(spec)
    traces = [read_trace(graph, name, arguments.names) for name in trace_names(node)]
    _mark_differences(traces)
    fixed = spec.input_signature
    return Function(
        parameters=arguments.text() if arguments.known else None,
        traces=traces,
        input_signature=python_text(fixed) if items_of(fixed) else "",
        jit_compile=spec.jit_compile == _JIT_COMPILE_ON,
        keywords=list(bare.argument_keywords) if bare else None,
        positional_count=bare.allowed_positional_arguments if bare else 0,
    )
