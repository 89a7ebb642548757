"""Describe tf.functions and their traces as a caller sees them."""

import re
from dataclasses import dataclass

from savedmodel_explorer.model.objects import structure
from savedmodel_explorer.model.objects.structure import Token, TokenRole, items_of, python_text
from savedmodel_explorer.model.signatures import trace_names
from savedmodel_explorer.schema import messages

TENSOR_SPEC = re.compile(r"\bTensorSpec\(shape=(\([^)]*\)|None), dtype=tf\.(\w+)[^)]*\)")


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
    known: bool = True


@dataclass
class Function:
    """A saved tf.function, with its Python parameters and its traces."""

    parameters: str | None
    """What stands between the brackets of its def line, if the file records that."""
    traces: list[Trace]
    input_signature: str = ""
    jit_compile: bool = False
    keywords: list[str] | None = None
    """A bare concrete function gives these names to its flat tensor inputs."""
    positional_count: int = 0


class _ArgSpec:
    def __init__(self, spec: "messages.FunctionSpec") -> None:
        pairs = spec.fullargspec.named_tuple_value.values
        self._parts = {pair.key: pair.value for pair in pairs}
        self.known = bool(pairs)
        self.names = [item.string_value for item in items_of(self._part("args"))]
        if self.names and (spec.is_method or self.names[0] == "self"):
            del self.names[0]

    def _part(self, name: str) -> "messages.StructuredValue":
        return self._parts.get(name) or messages.StructuredValue()

    def text(self) -> str:
        defaults = items_of(self._part("defaults"))
        parts = list(self.names)
        for back in range(1, min(len(defaults), len(parts)) + 1):
            parts[-back] += f"={python_text(defaults[-back])}"
        keyword_only = [item.string_value for item in items_of(self._part("kwonlyargs"))]
        if (varargs := self._part("varargs").string_value) or keyword_only:
            parts.append(f"*{varargs}")
        given = self._part("kwonlydefaults").dict_value.fields
        parts += [f"{n}={python_text(given[n])}" if n in given else n for n in keyword_only]
        if varkw := self._part("varkw").string_value:
            parts.append(f"**{varkw}")
        return ", ".join(parts)


def read_trace(graph: "messages.SavedObjectGraph", name: str, names: list[str]) -> Trace:
    """Describe one concrete function. `names` label its positional arguments."""
    stored = graph.concrete_functions.get(name)
    if stored is None:
        return Trace(name, [], [], [], known=False)
    parts = items_of(stored.canonicalized_input_signature)
    positional = items_of(parts[0]) if parts else []
    keywords = parts[1].dict_value.fields if len(parts) > 1 else {}
    # Named arguments cannot come before the unnamed ones of *args.
    labels = names if len(positional) <= len(names) else [""] * len(positional)
    arguments = [
        Argument(label, structure.tokens(value))
        for label, value in (*zip(labels, positional, strict=False), *sorted(keywords.items()))
    ]
    return Trace(name, arguments, structure.tokens(stored.output_signature), [*stored.bound_inputs])


def _mark_differences(traces: list[Trace]) -> None:
    by_trace = [{a.name or i: a for i, a in enumerate(trace.arguments)} for trace in traces]
    for position in {position for arguments in by_trace for position in arguments}:
        present = [arguments[position] for arguments in by_trace if position in arguments]
        differs = len(present) < len(traces) or len({a.text for a in present}) > 1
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
        jit_compile=spec.jit_compile == 1,
        keywords=list(bare.argument_keywords) if bare else None,
        positional_count=bare.allowed_positional_arguments if bare else 0,
    )
