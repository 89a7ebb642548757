"""This module says what a signature computes without using names, which differ between exports."""

import re
from collections import Counter
from dataclasses import dataclass, field

from savedmodel_explorer import jobs
from savedmodel_explorer.analysis.browsing.message_text import message_summary
from savedmodel_explorer.model.dataflow import data_inputs, maker_of
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects import structure
from savedmodel_explorer.model.ops.computation import Computation, Reach, producer
from savedmodel_explorer.model.refs import TOP_LEVEL
from savedmodel_explorer.schema import dtypes, messages
from savedmodel_explorer.text import shorten

_INCIDENTAL = {"shared_name", "container", "config_proto", "config", "executor_type", "token"}
_INCIDENTAL |= {"seed", "seed2", "debug_name", "frame_name", "metadata", "template", "message"}
_INCIDENTAL |= {"tensor_name", "var_name", "tag"}
_NAMING_READERS = ("Assert", "Print", "StringFormat", "Assign", "PlaceholderWithDefault", "Restore")
"""The strings that these ops read are messages with op names in them, or paths."""
_CHOSEN_TYPES = ("DstT", "out_type", "output_type", "out_idx")
"""Other types follow from the inputs."""
Fact = tuple[str, int]
"""How it reads, and a hash of what that text leaves out."""


def _is_setting(name: str, value: "messages.AttrValue") -> bool:
    if name.startswith("_") or name in _INCIDENTAL:
        return False
    if (kind := value.WhichOneof("value")) == "list":
        return any((value.list.i, value.list.f, value.list.b, value.list.s))
    return kind in ("s", "b", "f", "i") or name in _CHOSEN_TYPES


def _port(tensor: str) -> str:
    """What follows the op's name; nothing for the first output of a top-level op."""
    return tensor[len(producer(tensor)) :].removesuffix(":0")


def _spelled(source: str, port: str) -> str:
    """Without the name of the output, which is mostly just "output" or "y"."""
    return source + re.sub(r"^:[^0-9:][^:]*", "", port)


@dataclass
class Facts:
    floats: Counter[Fact] = field(default_factory=Counter)
    texts: Counter[Fact] = field(default_factory=Counter)
    integers: Counter[Fact] = field(default_factory=Counter)
    settings: Counter[Fact] = field(default_factory=Counter)
    wiring: Counter[Fact] = field(default_factory=Counter)
    """Each op with what feeds it, in order."""
    counts: Counter[str] = field(default_factory=Counter)

    def add_settings(self, op: "messages.NodeDef") -> None:
        for name, value in op.attr.items():
            if _is_setting(name, value):
                text = f"{op.op}.{name} = {message_summary(value)}"
                self.settings[text, hash(value.SerializeToString())] += 1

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
    for op in jobs.each(op for op in ops if op.name not in labels):
        labels[op.name] = ("call" if op.op in computation.positions else op.op), 0
        value = op.attr.get("value") if op.op == "Const" else None
        if value and not (op.name in unread and dtypes.dtype_name(value.tensor.dtype) == "string"):
            labels[op.name] = facts.add_constant(value.tensor)
        elif op.op not in computation.positions:
            facts.add_settings(op)
    # The arguments and results of a call are in the order of their names.
    calls = {op.name for op in jobs.each(ops) if computation.callees(op)}
    for op in jobs.each(ops):
        facts.counts[labels[op.name][0] if op.name in calls else op.op] += 1
        if (inputs := data_inputs(op)) and op.name not in calls:
            fed = [labels.get(producer(name), ("input", 0)) for name in inputs]
            ports = ["" if producer(name) in calls else _port(name) for name in inputs]
            texts = map(_spelled, (text for text, _ in fed), ports)
            facts.wiring[f"{op.op}({', '.join(texts)})", hash((*fed, *ports))] += 1


def facts_of(document: Document, reach: Reach) -> Facts:
    facts = Facts()
    if computation := document.computation:
        assets = {producer(asset.tensor_name): ("asset", 0) for asset in document.assets}
        _add_body(facts, list(reach.ops_in(TOP_LEVEL)), assets, computation)
        for function in reach.called_by:
            _add_body(facts, list(reach.ops_in(function)), {}, computation)
    return facts


def output_facts(document: Document, key: str, outputs: set[str]) -> Counter[Fact]:
    """Which op makes each of these outputs of a signature."""
    found: Counter[Fact] = Counter()
    for name in outputs:
        op, tensor = maker_of(document, document.signatures[key].outputs[name].name)
        port = _port(tensor)
        found[f"{name} from {_spelled(op.op, port) if op else 'an input'}", hash(port)] += 1
    return found
