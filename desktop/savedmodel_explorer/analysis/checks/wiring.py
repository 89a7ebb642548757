"""Check that all that the graph names exists, and that all that it needs is fed."""

from collections.abc import Iterator

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import (
    Context,
    Evidence,
    Finding,
    NotRun,
    summarize_evidence,
)
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.ops import saver
from savedmodel_explorer.model.ops.body import ABSENT
from savedmodel_explorer.model.ops.computation import Computation
from savedmodel_explorer.model.ops.view import PLACEHOLDER_OPS, OpsView
from savedmodel_explorer.model.refs import TOP_LEVEL, FunctionRef, OpRef, SignatureRef
from savedmodel_explorer.model.signatures import INIT_KEY
from savedmodel_explorer.schema import op_table


def _entry_names(document: Document, view: OpsView) -> Iterator[tuple[str, Evidence]]:
    """Yield each name that the loader or a signature asks for, with evidence of who asks."""
    meta = view.meta
    for signature in document.signatures.values():
        for name in (*signature.fed, *signature.fetched):
            yield name, Evidence(f"{signature.key} names {name}", SignatureRef(signature.key))
    named: dict[str, list[str]] = {}
    # An init op that is stored as a signature has been yielded above.
    if INIT_KEY not in document.signatures:
        named["the init op"] = [saver.init_op(meta)]
    named["an asset's tensor"] = [asset.tensor_name for asset in document.assets]
    # A loader runs the saver only if there are variables to restore.
    if document.tensors:
        named["the restore op"] = [meta.saver_def.restore_op_name]
        named["the saver's file name"] = [meta.saver_def.filename_tensor_name]
    for role, names in named.items():
        yield from ((name, Evidence(f"{role} is {name}")) for name in names)


def _is_absent(view: OpsView, tensor: str) -> bool:
    op, output = view.output_named(tensor)
    if op.kind == ABSENT:
        return True
    # Only a stock op's outputs can be counted, and a name without a number may mean the op itself.
    if not op_table.facts_of(op.kind) or output <= 0:
        return False
    return output >= len(op.frame.body.output_dtypes(op.position))


def _absent_inputs(computation: Computation) -> Iterator[Evidence]:
    for function, census in computation.census.items():
        if not census.undefined:
            continue
        for op in computation.ops(function):
            for name in census.undefined.intersection(op.input):
                yield Evidence(f"{op.name} takes {name}", OpRef(function, op.name))
        for name in census.undefined.intersection(computation.function(function).ret.values()):
            yield Evidence(f"{function} returns {name}", FunctionRef(function))


def _absent_functions(view: OpsView) -> Iterator[Evidence]:
    for name, sites in view.computation.call_sites.items():
        # SymbolicGradient may name a stock op in place of a function.
        is_there = name in view.computation.positions or op_table.facts_of(name)
        # If an object holds the function, the check of the object graph's rules reports it.
        # A function attribute that is left empty has the name "", and calls nothing.
        if name and not is_there and name not in view.exposed:
            yield Evidence(f"{sites[0].name} calls the function {name}", sites[0])


def absent_names(context: Context) -> Iterator[Finding]:
    """Report tensors, ops and functions that are named and are not in the graph."""
    document = context.document
    if not context.sound_graph() or not (view := document.ops):
        return
    entries = _entry_names(document, view)
    # An empty name stands for something that the model does without, such as an init op.
    absent = [evidence for name, evidence in entries if name and _is_absent(view, name)]
    absent += [*_absent_functions(view), *_absent_inputs(view.computation)]
    if absent:
        yield Finding(Code.DANGLING_NAME, f"{absent[0].text}, which is not in the graph.", absent)


def unfed_inputs(context: Context) -> Iterator[Finding]:
    """Report placeholders that a signature or the init op needs and does not feed."""
    document = context.document
    # A graph without the serve tag is run by its user's code, which may feed any placeholder.
    if not context.sound_graph() or "serve" not in document.tags:
        return
    if not (served := document.served) or not (view := document.ops):
        return
    if context.report.has(Code.DANGLING_NAME):
        raise NotRun("the graph names something that is absent")
    assets = {view.output_named(asset.tensor_name).op for asset in document.assets}
    unfed = []
    for op in served.ops_in(TOP_LEVEL):
        # A placeholder that waits for a branch fails only if that branch is taken.
        if op.kind not in PLACEHOLDER_OPS or op.frame.body.controls(op.position):
            continue
        # The loader itself feeds the paths of assets to the init op.
        keys = (key for key in served.runs(op) if key != INIT_KEY or op not in assets)
        if key := next(keys, None):
            who = "The init op" if key == INIT_KEY else key
            unfed.append(Evidence(f"{who} needs {op.name}", op.ref))
    if unfed:
        message = f"{summarize_evidence(unfed)}, a placeholder that it does not feed, so it fails."
        command = "tf.compat.v1.placeholder_with_default(value, shape)"
        yield Finding(Code.INPUT_NOT_FED, message, unfed, command=command)
