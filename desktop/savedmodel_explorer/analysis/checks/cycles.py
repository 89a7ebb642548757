"""Find ops that need their own output, and functions that call themselves."""

import graphlib
from collections.abc import Iterable, Iterator

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.ops.body import BACK_EDGES, Body
from savedmodel_explorer.model.ops.computation import Computation
from savedmodel_explorer.model.ops.view import OpsView
from savedmodel_explorer.model.refs import TOP_LEVEL, FunctionRef, OpRef


def _find_recursive_functions(computation: Computation) -> Iterator[Evidence]:
    # `call_sites` also lists names that are no function of the library.
    callers = {
        name: {site.function for site in sites}
        for name, sites in computation.call_sites.items()
        if name in computation.positions
    }
    try:
        graphlib.TopologicalSorter(callers).prepare()
    except graphlib.CycleError as error:
        _, cycle = error.args
        # graphlib lists the first function of a cycle again at its end.
        for name in cycle[1:]:
            yield Evidence(f"The function {name} calls itself", FunctionRef(name))


def _find_cycles_in(body: Body, starts: Iterable[int]) -> Iterator[Evidence]:
    """Yield evidence of each cycle among the ops that `starts` need.

    `upstream` lists sources first, so an op that comes before its source is on a cycle.
    """
    seen: set[int] = set()
    for position in body.upstream(starts):
        sources = [source for source, _ in body.inputs(position)]
        sources += body.controls(position)
        # A TensorFlow 1 loop is a cycle too, but TensorFlow allows one through a back edge.
        if any(source not in seen and body.kinds[source] not in BACK_EDGES for source in sources):
            name = body.names[position]
            yield Evidence(f"The op {name} needs its own output", OpRef(body.function, name))
        seen.add(position)


def _find_op_cycles(document: Document, view: OpsView) -> Iterator[Evidence]:
    """Yield evidence of the ops that need their own output.

    Where there are signatures, only what they run is followed, as the rest can be huge.
    """
    if document.public_signatures and (served := document.served):
        for function, frame in served.frames.items():
            yield from _find_cycles_in(frame.body, (op.position for op in served.ops_in(function)))
    else:
        top = view.body(TOP_LEVEL)
        yield from _find_cycles_in(top, top.op_positions)


def cycles(context: Context) -> Iterator[Finding]:
    """Report functions that call themselves, and ops that need their own output."""
    document = context.document
    if not context.sound_graph() or not (view := document.ops):
        return
    if evidence := [*_find_recursive_functions(view.computation), *_find_op_cycles(document, view)]:
        yield Finding(Code.CYCLIC_GRAPH, f"{evidence[0].text}, which TensorFlow refuses.", evidence)
