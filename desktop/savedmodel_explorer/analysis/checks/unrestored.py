"""This check finds variables that a signature reads but that a server never fills."""

from collections.abc import Iterable, Iterator

from savedmodel_explorer import jobs
from savedmodel_explorer.analysis.browsing import relations
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding
from savedmodel_explorer.model.dataflow import data_inputs
from savedmodel_explorer.model.ops.computation import (
    CALL_OPS,
    VARIABLE_OPS,
    Computation,
    Reach,
    producer,
)
from savedmodel_explorer.model.refs import TOP_LEVEL, OpRef
from savedmodel_explorer.model.signatures import INIT_KEY
from savedmodel_explorer.schema import messages
from savedmodel_explorer.text import counted, listed

_WRITES = ("Assign", "AssignVariableOp")
_HARMLESS = ("VarIsInitializedOp", "IsVariableInitialized", "DisableCopyOnRead")


def _resource(op: "messages.NodeDef") -> str:
    """Handles with one shared name are one variable."""
    shared = op.attr.get("shared_name")
    return shared.s.decode(errors="replace") if shared and shared.s else op.name


def _variables(reach: Reach | None) -> "dict[str, tuple[str, messages.NodeDef]]":
    """With the function that each is in. A TF1 graph that was saved again has them in functions."""
    ops = reach.ops() if reach else ()
    return {
        _resource(op): (function, op)
        for function, op in ops
        if op.op in VARIABLE_OPS and (function == TOP_LEVEL or op.op != "VarHandleOp")
    }


def _accesses(computation: Computation, ops: Iterable["messages.NodeDef"], handle: str) -> set[str]:
    """Whether a handle is read or written, following it into the functions it is passed to."""
    found, seen, pending = set(), set(), [(ops, handle)]
    for body, name in pending:
        for op in body:
            inputs = [producer(tensor) for tensor in data_inputs(op)]
            if name not in inputs or op.op in _HARMLESS:
                continue
            callees = computation.callees(op) if op.op in CALL_OPS else []
            arguments = list(computation.arguments(callees[0])) if callees else []
            if len(arguments) != len(inputs):
                found.add("write" if op.op in _WRITES and inputs[0] == name else "read")
            elif (place := (callees[0], arguments[inputs.index(name)])) not in seen:
                seen.add(place)
                pending.append((computation.ops(place[0]), place[1]))
    return found


def unrestored(context: Context) -> Iterator[Finding]:
    document, computation = context.document, context.sound_graph()
    # A graph with no saver, such as a Hub module, has its variables filled by other means.
    if not computation or not document.is_saved_model or not document.restore_reach:
        return
    entries = relations.entry_points(document)
    filled = {*_variables(document.restore_reach), *_variables(entries.get(INIT_KEY))}
    found: dict[str, Evidence] = {}
    for signature in document.public_signatures:
        reach = entries[signature.key]
        for name, (function, op) in _variables(reach).items():
            jobs.step()
            if name in filled or name in found:
                continue
            if _accesses(computation, reach.ops_in(function), op.name) == {"read"}:
                found[name] = Evidence(f"{signature.key} reads {name}", OpRef(function, op.name))
    if found and "serve" not in document.tags:
        note = f"Whatever loads this graph must itself initialize {listed(found, 3)}."
        context.report.notes.append(note)
    elif found:
        message = f"A server will fail: {counted(len(found), 'variable')} that a signature reads "
        message += f"will not be restored ({listed(found, 2)})."
        evidence = list(found.values())
        yield Finding("variable-not-restored", message, evidence, command="model.export(path)")
