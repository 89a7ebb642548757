"""Find variables that a signature reads but that a server never fills."""

from collections import defaultdict
from collections.abc import Iterator

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding
from savedmodel_explorer.base.text import counted, listed
from savedmodel_explorer.model.flow.flow import Flows
from savedmodel_explorer.model.network.parameters import parameters
from savedmodel_explorer.model.ops.origins import resource_name
from savedmodel_explorer.model.ops.reach import Reach
from savedmodel_explorer.model.ops.saver import ASSIGN_OPS
from savedmodel_explorer.model.ops.view import VARIABLE_OPS, Op
from savedmodel_explorer.model.refs import ObjectRef
from savedmodel_explorer.model.signatures import INIT_KEY

_HARMLESS = ("VarIsInitializedOp", "IsVariableInitialized", "DisableCopyOnRead")
"""The ops that take a variable and neither read nor write its value."""


def _variables(reach: Reach) -> Iterator[Op]:
    """Yield the variable ops that are reached, at the top level or inside functions."""
    return reach.ops(VARIABLE_OPS.__contains__)


def _accesses(flows: Flows, served: Reach) -> dict[str, set[str]]:
    """Say for each variable whether the signatures read it, write it, or both."""
    accesses: dict[str, set[str]] = defaultdict(set)
    for step in flows.served.every_step:
        # The init op is the last of the runs, so it is an op's first only if no signature needs it.
        if step.kind not in _HARMLESS and served.first_run(step.op) not in (None, INIT_KEY):
            for position, (source, _) in enumerate(step.inputs):
                if source.kind in VARIABLE_OPS:
                    is_written = step.kind in ASSIGN_OPS and position == 0
                    accesses[resource_name(source.op)].add("write" if is_written else "read")
    return accesses


def unrestored(context: Context) -> Iterator[Finding]:
    """Report variables that a signature only reads and that loading never fills."""
    document = context.document
    if not context.sound_graph():
        return
    flows, served, restore = document.flows, document.served, document.restore_reach
    # A graph with no saver, such as a Hub module, has its variables filled by other means.
    if not flows or not served or not restore:
        return
    initialization = document.reach_of(INIT_KEY)
    filled = {resource_name(op) for op in _variables(restore)}
    if initialization:
        filled |= {resource_name(op) for op in _variables(initialization)}
    unfilled = [op for op in _variables(served) if resource_name(op) not in filled]
    accesses = _accesses(flows, served) if unfilled else {}
    found: dict[str, Evidence] = {}
    for op in unfilled:
        name = resource_name(op)
        # A variable that a signature also writes may get its value in that way.
        if accesses.get(name) == {"read"}:
            found.setdefault(name, Evidence(f"{served.first_run(op)} reads {name}", op.ref))
    # A graph without the serve tag is not meant for a server, so it gets only a note.
    if found and "serve" not in document.tags:
        note = f"Whatever loads this graph must itself initialize {listed(found, 3)}."
        context.report.notes.append(note)
    elif found:
        message = f"A server will fail: {counted(len(found), 'variable')} that a signature reads "
        message += f"will not be restored ({listed(found, 2)})."
        evidence = list(found.values())
        yield Finding(Code.VARIABLE_NOT_RESTORED, message, evidence, command="model.export(path)")


def unfrozen(context: Context) -> Iterator[Finding]:
    """Report a bare graph whose weights have no stored values."""
    document = context.document
    if not context.sound_graph():
        return
    if empty := [weight for weight in parameters(document) if weight.key is None]:
        message = (
            f"The graph is not frozen: it holds no values for {counted(len(empty), 'weight')}."
        )
        evidence = [Evidence(weight.name, ObjectRef(weight.node)) for weight in empty]
        yield Finding(Code.GRAPH_NOT_FROZEN, message, evidence)
