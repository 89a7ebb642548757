"""This module holds the ops of a graph and its functions, and parses a body only on demand."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from google.protobuf.message import DecodeError

from savedmodel_explorer import jobs
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage
from savedmodel_explorer.model.lazy import once, recent_answers
from savedmodel_explorer.model.refs import TOP_LEVEL, OpRef
from savedmodel_explorer.schema import messages, wire

VARIABLE_OPS = ("VarHandleOp", "VariableV2", "Variable")
CALL_OPS = ("StatefulPartitionedCall", "PartitionedCall")


def producer(tensor_name: str) -> str:
    """The op or argument in `^op`, `op:1` or `op:output:1`."""
    return tensor_name.lstrip("^").partition(":")[0]


def output_index(tensor_name: str) -> int:
    """The number that ends `op:1` or `op:output:1`, and else 0."""
    _, colon, last = tensor_name.rpartition(":")
    return int(last[:9]) if colon and last.isdecimal() else 0


def _function_name(serialized: bytes) -> str:
    try:
        return wire.first_payload(wire.first_payload(serialized, 1), 1).decode(errors="replace")
    except ValueError:
        return ""


def _functions_in(values: Iterable["messages.AttrValue"]) -> Iterator["messages.NameAttrList"]:
    for value in values:
        kind = value.WhichOneof("value")
        for func in [value.func] if kind == "func" else value.list.func if kind == "list" else ():
            yield func
            yield from _functions_in(func.attr.values())


class Computation:
    def __init__(self, graph: "messages.GraphDef", file: Path) -> None:
        self.graph, self.file = graph, file
        self._damage: dict[str, ExplorerError] = {}

    @once
    def positions(self) -> dict[str, int]:
        """The library's functions, by name."""
        named = enumerate(map(_function_name, self.graph.library.function))
        return {name or f"(unnamed function {position})": position for position, name in named}

    @recent_answers(16)
    def function(self, name: str) -> "messages.FunctionDef":
        """A damaged or unknown function has an empty body."""
        if name not in self.positions:
            return messages.FunctionDef()
        try:
            serialized = self.graph.library.function[self.positions[name]]
            return messages.FunctionDef.FromString(serialized)
        except DecodeError:
            cause = f"is damaged inside the function {name}"
            error = ExplorerError("model-file-corrupt", self.file, cause, damage.COPY_AGAIN)
            self._damage[name] = error
            return messages.FunctionDef()

    def damage(self, function: str) -> ExplorerError | None:
        """Damage inside a function shows only once it is parsed, which this does."""
        self.function(function)
        return self._damage.get(function)

    def damaged_functions(self) -> dict[str, ExplorerError]:
        return {name: self._damage[name] for name in self.op_counts if name in self._damage}

    def ops(self, function: str) -> Sequence["messages.NodeDef"]:
        return self.graph.node if function == TOP_LEVEL else self.function(function).node_def

    @recent_answers(16)
    def ops_by_name(self, function: str) -> dict[str, "messages.NodeDef"]:
        return {op.name: op for op in self.ops(function)}

    @recent_answers(64)
    def arguments(self, function: str) -> dict[str, int]:
        return {arg.name: i for i, arg in enumerate(self.function(function).signature.input_arg)}

    def op(self, ref: OpRef) -> "messages.NodeDef | None":
        return self.ops_by_name(ref.function).get(ref.name)

    def callees(self, op: "messages.NodeDef") -> list[str]:
        """Calls, branches, loop bodies and dataset functions alike."""
        named = [func.name for func in _functions_in(op.attr.values())]
        return [name for name in (op.op, *named) if name in self.positions]

    @once
    def op_counts(self) -> dict[str, Counter[str]]:
        """By function, then by op type; calls to library functions are left out."""
        counts = {}
        for function in (TOP_LEVEL, *self.positions):
            jobs.step()
            by_type = Counter([op.op for op in self.ops(function)])
            counts[function] = Counter(
                {t: n for t, n in by_type.items() if t not in self.positions}
            )
        return counts

    def op_types(self) -> list[str]:
        return sorted({op for counts in self.op_counts.values() for op in counts})

    def constant(self, function: str, tensor_name: str) -> "messages.TensorProto | None":
        """The value of a tensor that is a Const, perhaps behind Identity or Reshape ops."""
        ops = self.ops_by_name(function)
        op = ops.get(producer(tensor_name))
        for _ in range(16):
            if op is None or op.op not in ("Identity", "Reshape") or not op.input:
                break
            op = ops.get(producer(op.input[0]))
        value = op.attr.get("value") if op is not None and op.op == "Const" else None
        return value.tensor if value else None


class Reach:
    """Everything that runs when some top-level tensors are fetched."""

    def __init__(
        self, computation: Computation, fetched: Iterable[str], fed: Iterable[str] = ()
    ) -> None:
        self._computation = computation
        self.top: dict[str, messages.NodeDef] = {}
        self.called_by: dict[str, OpRef] = {}
        """For each function reached, the first op that calls it."""
        graph, cut = computation.ops_by_name(TOP_LEVEL), {_with_port(name) for name in fed}
        pending = list(fetched)
        for tensor in jobs.each(pending):
            name = producer(tensor)
            if name in graph and name not in self.top and _with_port(tensor) not in cut:
                self.top[name] = graph[name]
                pending += graph[name].input
        functions = [TOP_LEVEL]
        for function in functions:
            for op in jobs.each(self.ops_in(function)):
                for callee in computation.callees(op):
                    if callee not in self.called_by:
                        self.called_by[callee] = OpRef(function, op.name)
                        functions.append(callee)

    def ops_in(self, function: str) -> Iterable["messages.NodeDef"]:
        return self.top.values() if function == TOP_LEVEL else self._computation.ops(function)

    def ops(self) -> Iterator[tuple[str, "messages.NodeDef"]]:
        for function in (TOP_LEVEL, *self.called_by):
            for op in jobs.each(self.ops_in(function)):
                yield function, op

    def includes(self, ref: OpRef) -> bool:
        return ref.name in self.top if ref.function == TOP_LEVEL else ref.function in self.called_by

    def chain(self, ref: OpRef) -> list[OpRef]:
        """The calls that lead to an op, outermost first, then the op."""
        calls = [ref]
        while calls[-1].function in self.called_by:
            calls.append(self.called_by[calls[-1].function])
        return calls[::-1]


def _with_port(tensor_name: str) -> str:
    return tensor_name if ":" in tensor_name else f"{tensor_name}:0"
