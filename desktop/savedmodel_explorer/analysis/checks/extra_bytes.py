"""Check for stored values that serving does not need."""

from collections.abc import Iterator
from functools import partial

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding
from savedmodel_explorer.base.text import counted, size_text
from savedmodel_explorer.model import weights
from savedmodel_explorer.model.network.naming import node_name
from savedmodel_explorer.model.refs import ObjectRef
from savedmodel_explorer.model.weights import Role


def _make_evidence_by_size(context: Context, values: list[weights.Value]) -> list[Evidence]:
    name = partial(node_name, context.document)
    evidence = []
    for value in sorted(values, key=lambda value: -value.nbytes):
        copy = "" if value.copy_of is None else f", equal to {name(value.copy_of)}"
        text = f"{name(value.node)}: {size_text(value.nbytes)}{copy}"
        evidence.append(Evidence(text, ObjectRef(value.node)))
    return evidence


def extra_bytes(context: Context) -> Iterator[Finding]:
    """Report the room that training state and second copies of weights take."""
    context.require_index()
    stored = weights.inventory(context.document)
    total = max(1, sum(value.nbytes for value in stored.values))

    def cost(values: list[weights.Value]) -> str:
        size = sum(value.nbytes for value in values)
        share = f"{size / total:.0%} of the values"
        return f"{size_text(size)} in {counted(len(values), 'tensor')}, {share}"

    if state := [value for value in stored.with_role(Role.OPTIMIZER, Role.METRIC) if value.nbytes]:
        message = f"Optimizer and metric state takes {cost(state)}."
        fix = ""  # An empty fix stands for the usual one of the finding's code.
        command = "model.save(path, include_optimizer=False)"
        if not context.document.saved_objects:
            fix = "Build the graph without its optimizer, restore the checkpoint, and export that."
            command = ""
        yield Finding(
            Code.TRAINING_STATE, message, _make_evidence_by_size(context, state), fix, command
        )
    if copies := [value for value in stored.with_role(Role.DUPLICATE) if value.nbytes]:
        message = f"Second copies of weights take {cost(copies)}."
        yield Finding(Code.DUPLICATE_WEIGHTS, message, _make_evidence_by_size(context, copies))
