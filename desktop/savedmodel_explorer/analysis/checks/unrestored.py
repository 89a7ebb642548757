"""This check finds variables that a signature reads but that a server never fills."""

from collections.abc import Iterator
from functools import cache

from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding
from savedmodel_explorer.locating.location import ModelKind
from savedmodel_explorer.model.layers.parameters import parameters
from savedmodel_explorer.model.ops.origins import resource_name
from savedmodel_explorer.model.ops.reach import Reach
from savedmodel_explorer.model.ops.saver import ASSIGN_OPS
from savedmodel_explorer.model.ops.view import VARIABLE_OPS, Op, OpsView
from savedmodel_explorer.model.refs import ObjectRef
from savedmodel_explorer.model.signatures import INIT_KEY
from savedmodel_explorer.text import counted, listed

_HARMLESS = ("VarIsInitializedOp", "IsVariableInitialized", "DisableCopyOnRead")


def _variables(reach: Reach) -> Iterator[Op]:
    """A TensorFlow 1 graph that was saved again has its variables in functions."""
    variables = reach.ops(VARIABLE_OPS.__contains__)
    return (op for op in variables if op.is_top_level or op.kind != "VarHandleOp")


class _Accesses:
    """It says whether signatures read or write a handle, following it into functions."""

    def __init__(self, view: OpsView, served: Reach) -> None:
        self._view, self._served = view, served
        self._places = cache(_places_of_inputs)

    def of(self, handle: Op) -> set[str]:
        accesses, seen, pending = set(), {handle}, [handle]
        for holder in pending:
            for position in holder.frame.body.readers.get(holder.position, ()):
                reader = Op(holder.frame, position)
                if reader.kind in _HARMLESS or self._served.first_run(reader) in (None, INIT_KEY):
                    continue
                place = self._places(reader)[holder.position]
                inner = self._view.inlined(reader)
                if inner is None or place >= inner.body.argument_count:
                    accesses.add("write" if reader.kind in ASSIGN_OPS and not place else "read")
                elif (argument := self._served.place(Op(inner, place))) not in seen:
                    seen.add(argument)
                    pending.append(argument)
        return accesses


def _places_of_inputs(op: Op) -> dict[int, int]:
    links = op.frame.body.inputs(op.position)
    return {link[0]: place for place, link in reversed(list(enumerate(links)))}


def unrestored(context: Context) -> Iterator[Finding]:
    document = context.document
    if not context.sound_graph() or not document.is_saved_model:
        return
    view, served, restore = document.ops, document.served, document.restore_reach
    # A graph with no saver, such as a Hub module, has its variables filled by other means.
    if not view or not served or not restore:
        return
    loading = filter(None, (restore, document.reach_of(INIT_KEY)))
    filled = {resource_name(op) for reach in loading for op in _variables(reach)}
    accesses = _Accesses(view, served)
    found: dict[str, Evidence] = {}
    for op in _variables(served):
        if (name := resource_name(op)) not in filled and accesses.of(op) == {"read"}:
            found.setdefault(name, Evidence(f"{served.first_run(op)} reads {name}", op.ref))
    if found and "serve" not in document.tags:
        note = f"Whatever loads this graph must itself initialize {listed(found, 3)}."
        context.report.notes.append(note)
    elif found:
        message = f"A server will fail: {counted(len(found), 'variable')} that a signature reads "
        message += f"will not be restored ({listed(found, 2)})."
        evidence = list(found.values())
        yield Finding("variable-not-restored", message, evidence, command="model.export(path)")


def unfrozen(context: Context) -> Iterator[Finding]:
    document = context.document
    if document.kind != ModelKind.GRAPH_DEF or not context.sound_graph():
        return
    if empty := [weight for weight in parameters(document) if weight.key is None]:
        message = (
            f"The graph is not frozen: it holds no values for {counted(len(empty), 'weight')}."
        )
        yield Finding(
            "graph-not-frozen", message, [Evidence(w.name, ObjectRef(w.node)) for w in empty]
        )
