"""Hold the ops of a graph and its functions, and parse a body only on demand."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once, recent_answers
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage
from savedmodel_explorer.model.refs import TOP_LEVEL, OpRef
from savedmodel_explorer.schema import messages, op_table, wire

_LAST_VAGUE_PRODUCER = 21
"""Up to this GraphDef version, a placeholder of unknown shape was written like a scalar one."""
_SIGNATURE_FIELD = 1
"""The field number of FunctionDef.signature."""
_NAME_FIELD = 1
"""The field number of OpDef.name."""


def producer(tensor_name: str) -> str:
    """Return the op or argument in `^op`, `op:1` or `op:output:1`."""
    return tensor_name.lstrip("^").partition(":")[0]


def _function_name(serialized: bytes) -> str:
    """Read the name of a FunctionDef without parsing its body, or return "" if it is damaged."""
    try:
        signature = wire.first_payload(serialized, _SIGNATURE_FIELD)
        return wire.first_payload(signature, _NAME_FIELD).decode(errors="replace")
    except ValueError:
        return ""


def _functions_in(values: Iterable["messages.AttrValue"]) -> Iterator["messages.NameAttrList"]:
    for value in values:
        kind = value.WhichOneof("value")
        if kind not in ("func", "list"):
            continue
        functions = [value.func] if kind == "func" else value.list.func
        for func in functions:
            yield func
            yield from _functions_in(func.attr.values())


def _may_name_a_function(kind: str) -> bool:
    facts = op_table.facts_of(kind)
    return not facts or bool(facts.function_attributes)


class Census(NamedTuple):
    """What the checks ask of every function, so that each body is parsed for them once."""

    op_counts: Counter[str]
    """The number of ops of each kind, leaving out the kinds that are library functions."""
    devices: set[str]
    calls: list[tuple[str, str]]
    """Pairs of an op's name and a function that it names, whether or not that exists."""
    undefined: set[str]
    """The inputs and results that name an op which the function does not have."""


class Computation:
    """A stored graph and its library, whose functions are parsed on demand."""

    def __init__(self, graph: "messages.GraphDef", file: Path) -> None:
        self.graph = graph
        self.file = file
        self.damage_met: dict[str, ExplorerError] = {}
        """The damage in the functions that have been parsed so far."""

    @property
    def hides_unknown_shapes(self) -> bool:
        """Whether the graph is so old that an empty placeholder shape is unknown, not scalar."""
        return self.graph.versions.producer <= _LAST_VAGUE_PRODUCER

    @once
    def positions(self) -> dict[str, int]:
        """Map the name of each function to its position in the library."""
        named = enumerate(map(_function_name, self.graph.library.function))
        return {name or f"(unnamed function {position})": position for position, name in named}

    @recent_answers(16)
    def function(self, name: str) -> "messages.FunctionDef":
        """Parse a library function. A damaged or unknown one has an empty body.

        Only the last few are cached here, which trades parsing again for memory.
        """
        if name not in self.positions:
            return messages.FunctionDef()
        try:
            serialized = self.graph.library.function[self.positions[name]]
            return messages.FunctionDef.FromString(serialized)
        except DecodeError:
            cause = f"is damaged inside the function {name}"
            error = ExplorerError("model-file-corrupt", self.file, cause, damage.COPY_AGAIN)
            self.damage_met[name] = error
            return messages.FunctionDef()

    def damage(self, function: str) -> ExplorerError | None:
        """Parse a function, since damage shows only then, and return its error if any."""
        self.function(function)
        return self.damage_met.get(function)

    def damaged_functions(self) -> dict[str, ExplorerError]:
        """Parse every function, and give the error of each that is damaged."""
        # Reading `op_counts` is what parses every function, and so fills `damage_met`.
        return {name: self.damage_met[name] for name in self.op_counts if name in self.damage_met}

    def ops(self, function: str) -> Sequence["messages.NodeDef"]:
        """Return the stored ops of a function, or of the TOP_LEVEL graph."""
        return self.graph.node if function == TOP_LEVEL else self.function(function).node_def

    def callees(self, op: "messages.NodeDef") -> list[str]:
        """List the library functions that an op names.

        Calls, branches, loop bodies and dataset functions all count.
        """
        # A protobuf map has no fixed order, so the attributes are sorted by name.
        values = (value for _, value in sorted(op.attr.items()))
        named = [func.name for func in _functions_in(values)]
        return [name for name in (op.op, *named) if name in self.positions]

    def _calls_among(
        self, ops: Sequence["messages.NodeDef"], kinds: Sequence[str]
    ) -> Iterator[tuple[str, str]]:
        """Yield pairs of an op's name and a function that the op names."""
        calling = {kind for kind in set(kinds) if _may_name_a_function(kind)}
        for op, kind in zip(ops, kinds, strict=True):
            if kind in self.positions:
                yield op.name, kind
            elif kind in calling:
                yield from ((op.name, func.name) for func in _functions_in(op.attr.values()))

    def _census_of(self, function: str) -> Census:
        # TOP_LEVEL gets an empty FunctionDef, and so has no arguments and no results.
        stored = self.function(function)
        # Slicing turns a protobuf field into a list in one call, which is faster than iterating.
        ops = self.ops(function)[:]
        kinds = [op.op for op in ops]
        defined = {op.name for op in ops} | {arg.name for arg in stored.signature.input_arg}
        used = set(stored.ret.values()).union(*[op.input[:] for op in ops])
        op_counts = {
            kind: count for kind, count in Counter(kinds).items() if kind not in self.positions
        }
        return Census(
            op_counts=Counter(op_counts),
            devices={op.device for op in ops},
            calls=list(self._calls_among(ops, kinds)),
            undefined={name for name in used - defined if producer(name) not in defined},
        )

    @once
    def census(self) -> dict[str, Census]:
        """The op counts, devices, calls and undefined names of the graph and each function."""
        return {name: self._census_of(name) for name in jobs.each((TOP_LEVEL, *self.positions))}

    @once
    def op_counts(self) -> dict[str, Counter[str]]:
        """Count the ops by function, then by op type."""
        return {function: census.op_counts for function, census in self.census.items()}

    @once
    def stored_op_count(self) -> int:
        return sum(counts.total() for counts in self.op_counts.values())

    @once
    def call_sites(self) -> dict[str, list[OpRef]]:
        """The ops that name each function, whether or not that function exists."""
        sites: dict[str, list[OpRef]] = {}
        for function, census in self.census.items():
            for op, callee in census.calls:
                sites.setdefault(callee, []).append(OpRef(function, op))
        return sites

    def op_types(self) -> list[str]:
        """List the op types alone, without the rest of the work that the census does."""
        functions = jobs.each((TOP_LEVEL, *self.positions))
        kinds = {op.op for function in functions for op in self.ops(function)}
        return sorted(kinds - self.positions.keys())
