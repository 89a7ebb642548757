"""Summarize a network with its totals, for the input shapes that were asked for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from savedmodel_explorer.analysis.about.about import About, Ends, about, ends_of
from savedmodel_explorer.analysis.about.sentence import about_sentence
from savedmodel_explorer.analysis.summary.overview import Totals, totals
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.main_graph import graph_document, main_flow
from savedmodel_explorer.model.network.building import build_network
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Network
from savedmodel_explorer.model.network.ports import InputShapes, Ports
from savedmodel_explorer.model.ops.view import Op
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.refs import TOP_LEVEL
from savedmodel_explorer.model.shapes import TensorType, is_sound

_SIZE = re.compile(r"[0-9]{1,12}|\?|-1|None")
"""Matches one size of a shape: a number that is sure to fit 64 bits, or a mark for unknown."""


@dataclass
class Summary:
    """A network with its totals, what the model is for, and the problems met in reading it."""

    network: Network
    totals: Totals
    about: About
    sentence: str
    ends: Ends
    problems: list[ExplorerError]
    tensors: dict[str, TensorType] | None = None
    """The type of every op's outputs, or None unless they were asked for."""


def parse_input_shapes(given: Iterable[str]) -> dict[str, Shape]:
    """Parse texts such as KEY=1,224,224,3. An only input needs no key, and ? stays unknown."""
    wanted: dict[str, Shape] = {}
    for text in chain.from_iterable(item.split(";") for item in given):
        if not text.strip():
            continue
        key, _, listed_sizes = text.rpartition("=")
        sizes = [size.strip() for size in listed_sizes.strip(" []()").split(",") if size.strip()]
        if not all(_SIZE.fullmatch(size) for size in sizes):
            raise wrong_call(f"{text!r} is not a shape", "Write it as KEY=1,224,224,3.")
        wanted[key.strip()] = tuple(int(size) if size.isdigit() else None for size in sizes)
    return wanted


def _op_outputs(document: Document, wanted: InputShapes) -> dict[str, TensorType]:
    """Give the type of each op's outputs, as NAME:INDEX or in a function as NAME:INDEX@FUNCTION."""
    flows, flow = document.flows, main_flow(document)
    if flows is None:
        return {}
    types = Ports(document, flow, wanted).types if flow else flows.types
    frames = {TOP_LEVEL: flows.view.frame()}
    tensors = {}
    if flow and (reach := document.reach_of(flow.entry.key)):
        frames = reach.frames
    for function, frame in frames.items():
        suffix = f"@{function}" if function else ""
        for position in jobs.each(frame.body.op_positions):
            op = Op(frame, position)
            for index, known in enumerate(types.of_op(op)):
                tensors[f"{op.name}:{index}" + suffix] = known
    return tensors


def summarize(
    document: Document, wanted: InputShapes | None = None, with_ops: bool = False
) -> Summary:
    """Describe a document's network, with the `wanted` input shapes if any are given."""
    if not all(is_sound(shape) for shape in (wanted or {}).values()):
        raise wrong_call(
            "An input shape holds something other than sizes", "Use whole numbers or None."
        )
    network = build_network(document, wanted) if wanted else network_of(document)
    source = graph_document(document)
    problems = document.problems(Part.GRAPH, Part.TENSORS, Part.CARD) + network.problems
    # A SavedModel has its own object graph, so damage to its checkpoint's hides no layer.
    if not document.saved_objects:
        problems += document.problems(Part.OBJECTS)
    tensors = _op_outputs(source, wanted or {}) if with_ops else None
    # Functions are parsed on first use, so their damage is known only after the work above.
    # These errors differ only in the function that they name, so the first stands for all.
    damage = list(source.computation.damage_met.values()) if source.computation else []
    if damage:
        problems.append(damage[0])
    return Summary(
        network,
        totals(document),
        about(document),
        about_sentence(document),
        ends_of(document),
        problems,
        tensors,
    )
