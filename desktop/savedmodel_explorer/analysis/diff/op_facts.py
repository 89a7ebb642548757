"""What a signature computes, in terms that hold no names: those differ from export to export."""

from collections import Counter
from dataclasses import dataclass, field

from savedmodel_explorer.analysis.fields import message_summary
from savedmodel_explorer.jobs import UNWATCHED
from savedmodel_explorer.model import structure
from savedmodel_explorer.model.computation import Computation, Reach, producer
from savedmodel_explorer.model.dataflow import data_inputs
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import TOP_LEVEL
from savedmodel_explorer.schema import dtypes, messages
from savedmodel_explorer.text import shorten

_INCIDENTAL = {"shared_name", "container", "config_proto", "config", "executor_type", "token"}
_INCIDENTAL |= {"seed", "seed2", "debug_name", "frame_name", "metadata", "template", "message"}
_INCIDENTAL |= {"tensor_name", "var_name", "tag"}
_NAMING_READERS = ("Assert", "Print", "StringFormat", "Assign", "PlaceholderWithDefault", "Restore")
"""The strings that these ops read are messages with op names in them, or paths."""
Fact = tuple[str, int]
"""How it reads, and a hash of what that text leaves out."""


@dataclass
class Facts:
    floats: Counter[Fact] = field(default_factory=Counter)
    texts: Counter[Fact] = field(default_factory=Counter)
    integers: Counter[Fact] = field(default_factory=Counter)
    settings: Counter[Fact] = field(default_factory=Counter)
    wiring: Counter[Fact] = field(default_factory=Counter)
    """Each op with what feeds it, in order."""

    def add_settings(self, op: "messages.NodeDef") -> None:
        for name, value in op.attr.items():
            is_setting = value.WhichOneof("value") in ("s", "b", "f", "i") or value.list.i
            if is_setting and not name.startswith("_") and name not in _INCIDENTAL:
                self.settings[f"{op.op}.{name} = {message_summary(value)}", hash(value.s)] += 1

    def add_constant(self, tensor: "messages.TensorProto") -> Fact:
        dtype = dtypes.dtype_name(tensor.dtype)
        fact = shorten(structure.literal(tensor)), hash(tensor.SerializeToString())
        numbers = self.floats if dtypes.is_inexact(dtype) else self.integers
        (self.texts if dtype == "string" else numbers)[fact] += 1
        return fact


def _add_body(
    facts: Facts, ops: "list[messages.NodeDef]", labels: dict[str, Fact], computation: Computation
) -> None:
    """`labels` starts with the ops whose values are not to be compared."""
    telling = (op for op in ops if not op.op.startswith(_NAMING_READERS))
    read = {producer(name) for op in telling for name in op.input}
    unread = {producer(name) for op in ops for name in op.input} - read
    for op in UNWATCHED.each(op for op in ops if op.name not in labels):
        labels[op.name] = ("call" if op.op in computation.positions else op.op), 0
        value = op.attr.get("value") if op.op == "Const" else None
        if value and not (op.name in unread and dtypes.dtype_name(value.tensor.dtype) == "string"):
            labels[op.name] = facts.add_constant(value.tensor)
        elif op.op not in computation.positions:
            facts.add_settings(op)
    for op in UNWATCHED.each(ops):
        # A call's arguments are in the order of their names.
        if (inputs := data_inputs(op)) and not computation.callees(op):
            fed = [labels.get(producer(name), ("input", 0)) for name in inputs]
            facts.wiring[f"{op.op}({', '.join(text for text, _ in fed)})", hash(tuple(fed))] += 1


def facts_of(document: Document, reach: Reach) -> Facts:
    facts = Facts()
    if computation := document.computation:
        assets = {producer(asset.tensor_name): ("asset", 0) for asset in document.assets}
        _add_body(facts, list(reach.ops_in(TOP_LEVEL)), assets, computation)
        for function in reach.called_by:
            _add_body(facts, list(reach.ops_in(function)), {}, computation)
    return facts
