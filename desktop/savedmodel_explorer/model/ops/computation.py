"""This module holds the ops of a graph and its functions, and parses a body only on demand."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from google.protobuf.message import DecodeError

from savedmodel_explorer import jobs
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage
from savedmodel_explorer.lazy import once, recent_answers
from savedmodel_explorer.model.refs import TOP_LEVEL, OpRef
from savedmodel_explorer.schema import messages, op_table, wire

_LAST_VAGUE_PRODUCER = 21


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


def _may_name_a_function(kind: str) -> bool:
    facts = op_table.facts_of(kind)
    return not facts or bool(facts.function_attributes)


class Computation:
    def __init__(self, graph: "messages.GraphDef", file: Path) -> None:
        self.graph, self.file = graph, file
        self.damage_met: dict[str, ExplorerError] = {}
        """This is the damage in the functions that have been parsed so far."""

    @property
    def hides_unknown_shapes(self) -> bool:
        """In an old graph, an empty shape on a placeholder is unknown, and not a scalar's."""
        return self.graph.versions.producer <= _LAST_VAGUE_PRODUCER

    @once
    def positions(self) -> dict[str, int]:
        """These are the library's functions, by name."""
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
            self.damage_met[name] = error
            return messages.FunctionDef()

    def damage(self, function: str) -> ExplorerError | None:
        """Damage inside a function shows only once it is parsed, which this does."""
        self.function(function)
        return self.damage_met.get(function)

    def damaged_functions(self) -> dict[str, ExplorerError]:
        return {name: self.damage_met[name] for name in self.op_counts if name in self.damage_met}

    def ops(self, function: str) -> Sequence["messages.NodeDef"]:
        return self.graph.node if function == TOP_LEVEL else self.function(function).node_def

    def callees(self, op: "messages.NodeDef") -> list[str]:
        """Calls, branches, loop bodies and dataset functions all count."""
        values = (value for _, value in sorted(op.attr.items()))
        named = [func.name for func in _functions_in(values)]
        return [name for name in (op.op, *named) if name in self.positions]

    @once
    def op_counts(self) -> dict[str, Counter[str]]:
        """They go by function, then by op type. Calls to library functions are left out."""
        counts = {}
        for function in (TOP_LEVEL, *self.positions):
            jobs.step()
            by_type = Counter([op.op for op in self.ops(function)])
            counts[function] = Counter(
                {t: n for t, n in by_type.items() if t not in self.positions}
            )
        return counts

    @once
    def stored_op_count(self) -> int:
        return sum(counts.total() for counts in self.op_counts.values())

    @once
    def call_sites(self) -> dict[str, list[OpRef]]:
        """For each function that some op names, whether or not it exists, these are those ops."""
        sites: dict[str, list[OpRef]] = {}
        for function in jobs.each(self.op_counts):
            ops = self.ops(function)
            calling = set(filter(_may_name_a_function, self.op_counts[function]))
            if not calling and self.op_counts[function].total() == len(ops):
                continue
            for op in ops:
                if op.op in self.positions:
                    sites.setdefault(op.op, []).append(OpRef(function, op.name))
                elif op.op in calling:
                    for func in _functions_in(op.attr.values()):
                        sites.setdefault(func.name, []).append(OpRef(function, op.name))
        return sites

    def op_types(self) -> list[str]:
        return sorted({op for counts in self.op_counts.values() for op in counts})
